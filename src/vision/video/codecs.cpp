#include "vision/video/codecs.h"

#include <dlfcn.h>

#include "ingot/installation.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

const VideoCodecs& load_codecs() {
  // It lies beside this library.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&video_codecs), &self);
  const auto path = std::filesystem::path(self.dli_fname).replace_filename("libingot_video.so");
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const codecs = library ? dlsym(library, "ingot_video_codecs") : nullptr;
  if (!codecs) fail("video needs libingot_video and FFmpeg's libraries: {}", dlerror());
  return *static_cast<const VideoCodecs*>(codecs);
}

}  // namespace

const VideoCodecs& video_codecs() {
  static const VideoCodecs& codecs = load_codecs();
  return codecs;
}

std::string describe_video_codecs() { return video_codecs().describe(); }

}  // namespace ingot::vision
