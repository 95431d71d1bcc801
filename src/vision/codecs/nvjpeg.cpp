#include "vision/codecs/nvjpeg.h"

#include "vision/codecs/decoders.h"
#include "vision/cuda_driver.h"

namespace ingot::vision {
namespace {

/// On an H100, 12 cores were faster at 2 megapixels, and slower at 12.
constexpr int64_t kFewestPixelsForGpu = 8'000'000;

// These are all that is needed of nvjpeg.h, so that building needs no toolkit.
constexpr int kHardwareBackend = 3;
constexpr int kInterleavedRgb = 5;
constexpr unsigned kInterpolatesChroma = 1 << 5;
struct NvjpegImage {
  void* planes[4];
  size_t pitches[4];
};

void* open_nvjpeg() {
  int driver_version = 0;
  call_driver("cuDriverGetVersion", &driver_version);
  std::vector<std::string> folders{""};
  for (const char* root : {static_cast<const char*>(std::getenv("CUDA_HOME")), "/usr/local/cuda"})
    if (root) folders.push_back(std::string(root) + "/lib64/");
  for (int major = std::min(driver_version / 1000, 13); major >= 12; --major) {
    for (const std::string& folder : folders) {
      const std::string name = fmt::format("{}libnvjpeg.so.{}", folder, major);
      if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

void* nvjpeg_library() {
  static void* const library = open_nvjpeg();
  return library;
}

/// Gives nvJPEG's status, in which 0 is success.
template <class... Arguments>
int call_nvjpeg(const char* name, Arguments... arguments) {
  void* const function = dlsym(nvjpeg_library(), name);
  return function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

template <class... Arguments>
void require_of_nvjpeg(const char* name, Arguments... arguments) {
  const int status = call_nvjpeg(name, arguments...);
  if (status != 0) fail("{} gave status {}", name, status);
}

/// nvJPEG works in the calling thread's context.
class CurrentCudaContext {
 public:
  explicit CurrentCudaContext(void* context)
      : is_pushed_(call_driver("cuCtxPushCurrent_v2", context)) {}
  ~CurrentCudaContext() {
    void* popped = nullptr;
    if (is_pushed_) call_driver("cuCtxPopCurrent_v2", &popped);
  }
  CurrentCudaContext(const CurrentCudaContext&) = delete;
  CurrentCudaContext& operator=(const CurrentCudaContext&) = delete;

 private:
  bool is_pushed_;
};

}  // namespace

/// What one image needs, until its frame is let go.
struct Nvjpeg::Lane {
  Stream stream;
  void* state = nullptr;
  std::optional<Buffer> pixels;
};

Nvjpeg::Nvjpeg(const Device& device)
    : device_(device), stream_(device), context_(cuda_context_of(stream_)) {}

void Nvjpeg::start() try {
  if (!nvjpeg_library()) fail("libnvjpeg was not found");
  void* const no_allocator = nullptr;
  void* handle = nullptr;
  // The other backends read the codes on the CPU, which after `check_jpeg` would save nothing.
  require_of_nvjpeg("nvjpegCreateEx", kHardwareBackend, no_allocator, no_allocator,
                    kInterpolatesChroma, &handle);
  handle_ = handle;
} catch (const Error& error) {
  log(Severity::detail, fmt::format("decoding all JPEGs on the CPU: {}", error.what()));
}

Nvjpeg::~Nvjpeg() {
  if (!handle_) return;
  const CurrentCudaContext current(context_);
  for (const std::unique_ptr<Lane>& lane : idle_)
    call_nvjpeg("nvjpegJpegStateDestroy", lane->state);
  call_nvjpeg("nvjpegDestroy", handle_);
}

std::shared_ptr<Nvjpeg::Lane> Nvjpeg::borrow_lane() {
  const auto give_back = [self = shared_from_this()](Lane* lane) {
    const std::lock_guard lock(self->mutex_);
    self->idle_.emplace_back(lane);
  };
  std::unique_ptr<Lane> lane;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    lane = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!lane) {
    lane = std::make_unique<Lane>(Lane{Stream(device_)});
    require_of_nvjpeg("nvjpegJpegStateCreate", handle_, &lane->state);
  }
  return {lane.release(), give_back};
}

std::optional<VideoFrame> Nvjpeg::decode(std::string_view bytes) try {
  const std::optional<PlainJpeg> jpeg = as_plain_jpeg(bytes);
  if (!jpeg || int64_t{jpeg->width} * jpeg->height < kFewestPixelsForGpu) return std::nullopt;
  const CurrentCudaContext current(context_);
  std::call_once(started_, &Nvjpeg::start, this);
  if (!handle_) return std::nullopt;
  // nvJPEG would make up what a damaged file lacks.
  check_jpeg(bytes);
  const std::shared_ptr<Lane> lane = borrow_lane();
  const size_t stride = size_t{3} * jpeg->width;
  const size_t size = stride * jpeg->height;
  if (!lane->pixels || lane->pixels->bytes() < size)
    lane->pixels.emplace(device_, MemoryKind::device, size);

  NvjpegImage target{{lane->pixels->data()}, {stride}};
  const char* const data = bytes.data();
  const size_t length = bytes.size();
  // Only a batch goes to the hardware. This one is of one image, on one thread.
  require_of_nvjpeg("nvjpegDecodeBatchedInitialize", handle_, lane->state, 1, 1, kInterleavedRgb);
  require_of_nvjpeg("nvjpegDecodeBatched", handle_, lane->state, &data, &length, &target,
                    lane->stream.handle());
  lane->stream.synchronize();
  const Frame frame{lane->pixels->data(), jpeg->width, jpeg->height, stride,
                    PixelFormat::rgb,     true};
  return VideoFrame{.frame = frame, .owner = lane};
} catch (const Error& error) {
  // If the file is at fault, the CPU's decoder says how.
  log(Severity::detail, fmt::format("decoding it on the CPU: {}", error.what()));
  return std::nullopt;
}

}  // namespace ingot::vision
