#include <tiffio.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "vision/codecs/decoders.h"
#include "vision/codecs/tiff_samples.h"

namespace ingot::vision {
namespace {

/// A file in memory, with the callbacks that libtiff reads it through.
struct Source {
  std::string_view bytes;
  toff_t position = 0;
  std::string first_error;

  static Source& of(thandle_t handle) { return *static_cast<Source*>(handle); }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t count) {
    Source& source = of(handle);
    if (source.position >= source.bytes.size()) return 0;
    const size_t copied = source.bytes.copy(static_cast<char*>(to), count, source.position);
    source.position += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t size(thandle_t handle) { return of(handle).bytes.size(); }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    const toff_t base = origin == SEEK_CUR   ? of(handle).position
                        : origin == SEEK_END ? size(handle)
                                             : 0;
    return of(handle).position = base + offset;
  }
  static tmsize_t write(thandle_t, void*, tmsize_t) { return -1; }
  static int close(thandle_t) { return 0; }

  void record_error(const char* format, va_list arguments) {
    char message[256];
    std::vsnprintf(message, sizeof message, format, arguments);
    if (first_error.empty()) first_error = message;
  }
};

#ifdef TIFFLIB_MAJOR_VERSION  // since 4.5, which has handlers for each file

std::shared_ptr<TIFF> open_tiff(Source& source) {
  const auto record = [](TIFF*, void* handle, const char*, const char* format, va_list arguments) {
    Source::of(handle).record_error(format, arguments);
    return 1;  // handled, so that libtiff does not print it
  };
  const auto ignore = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  const std::shared_ptr<TIFFOpenOptions> options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 4 * kMostPixels);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), record, &source);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore, nullptr);
  TIFF* tiff = TIFFClientOpenExt("image", "r", &source, Source::read, Source::write, Source::seek,
                                 Source::close, Source::size, nullptr, nullptr, options.get());
  return tiff ? std::shared_ptr<TIFF>(tiff, TIFFClose) : nullptr;
}

#else

thread_local Source* source_being_read = nullptr;

/// Stands before the process's handler, which still hears of all files but Ingot's.
template <TIFFErrorHandler (*kSetHandler)(TIFFErrorHandler)>
void take_messages() {
  static const TIFFErrorHandler previous =
      kSetHandler([](const char* module, const char* format, va_list arguments) {
        if (!source_being_read && previous) previous(module, format, arguments);
        if (source_being_read && kSetHandler == TIFFSetErrorHandler)
          source_being_read->record_error(format, arguments);
      });
}

std::shared_ptr<TIFF> open_tiff(Source& source) {
  take_messages<TIFFSetErrorHandler>();
  take_messages<TIFFSetWarningHandler>();
  source_being_read = &source;
  TIFF* tiff = TIFFClientOpen("image", "r", &source, Source::read, Source::write, Source::seek,
                              Source::close, Source::size, nullptr, nullptr);
  return {tiff, [](TIFF* opened) {
            if (opened) TIFFClose(opened);
            source_being_read = nullptr;
          }};
}

#endif

/// False if libtiff reported an error.
bool read_as_rgba(TIFF* tiff, int orientation, Image& image) {
  // libtiff multiplies the colours by alpha unless it thinks that the file already has.
  uint16_t extra_samples = 0;
  uint16_t* kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_samples, &kinds);
  if (extra_samples == 1) {
    uint16_t associated = EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &associated);
  }

  std::vector<uint32_t> raster(image.pixels.size() / 3);
  // Asking for the file's own orientation leaves the rows as stored; libtiff cannot transpose them.
  const bool is_read = TIFFReadRGBAImageOriented(tiff, image.width, image.height, raster.data(),
                                                 orientation, /*stop_on_error=*/1);
  uint8_t* to = image.pixels.data();
  for (const uint32_t pixel : raster)
    for (const uint32_t channel : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
      *to++ = channel;
  return is_read;
}

}  // namespace

Image decode_tiff(std::string_view bytes) {
  Source source{bytes};
  const auto tiff = open_tiff(source);
  if (!tiff) fail("cannot decode the TIFF: {}", source.first_error);
  uint32_t width = 0;
  uint32_t height = 0;
  uint16_t orientation = ORIENTATION_TOPLEFT;
  TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height);
  TIFFGetField(tiff.get(), TIFFTAG_ORIENTATION, &orientation);

  Image image = blank_image(width, height);
  const bool is_read = has_deep_samples(tiff.get()) ? read_deep_samples(tiff.get(), image)
                                                    : read_as_rgba(tiff.get(), orientation, image);
  if (!is_read) fail("cannot decode the TIFF: {}", source.first_error);
  return turned_upright(std::move(image), orientation);
}

}  // namespace ingot::vision
