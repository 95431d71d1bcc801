#include "ingot/file_draft.h"
#include "vision/codecs/encoders.h"
#include "vision/pipeline/resize.h"
#include "vision/support.h"

namespace ingot::vision {

void save_encoded_image(std::string_view bytes, const std::filesystem::path& path) {
  check_destination(path, "a PNG or JPEG image", [](std::string_view start) {
    return start.starts_with("\x89PNG") || start.starts_with("\xFF\xD8");
  });
  FileDraft(path, {bytes}).commit();
}

void write_image(const Image& image, const std::filesystem::path& path) {
  check_size(image);
  const std::string extension = lower_case(path.extension());
  if (extension == ".png")
    save_encoded_image(encode_png(image.pixels.data(), image.width, image.height, 3, 8), path);
  else if (extension == ".jpg" || extension == ".jpeg")
    save_encoded_image(encode_jpeg(image), path);
  else
    fail("cannot write '{}': an image is saved as .png or .jpg", path.string());
}

}  // namespace ingot::vision
