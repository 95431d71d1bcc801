// Prints as JSON how long a detector takes from a frame in its device's memory to boxes, and how
// many frames a second a video gives when it is only decoded.
//   detector_times MODEL VIDEO CALLS
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>

#include "ingot/detection.h"
#include "ingot/video.h"

namespace {

using namespace ingot;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double resident_mib() {
  double all_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * static_cast<double>(getpagesize()) / (1 << 20);
}

/// What all processes have taken of a GPU's memory; 0 on a CPU.
double device_mib(const Device& device) {
  if (device.kind != Device::Kind::cuda) return 0;
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto call = [&](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver, name));
    if (function(arguments...) != 0) throw Error(std::string(name) + " failed");
  };
  const Stream stream(device);
  void* context = nullptr;
  size_t free = 0;
  size_t total = 0;
  call("cuStreamGetCtx", stream.handle(), &context);
  call("cuCtxPushCurrent_v2", context);
  call("cuMemGetInfo_v2", &free, &total);
  call("cuCtxPopCurrent_v2", &context);
  return static_cast<double>(total - free) / (1 << 20);
}

/// The video's first frame, in the device's memory.
vision::VideoFrame first_frame_on(const Device& device, const char* source) {
  const vision::Image image = vision::to_image(vision::Video(source).next().value().frame);
  const auto buffer = std::make_shared<Buffer>(device, MemoryKind::device, image.pixels.size());
  const Stream stream(device);
  stream.copy(buffer->data(), image.pixels.data(), image.pixels.size());
  stream.synchronize();
  return {.frame = {buffer->data(), image.width, image.height, 0, vision::PixelFormat::rgb, true},
          .owner = buffer};
}

void time_frames(const Engine& engine, const char* source, size_t count) {
  constexpr int kWarmUp = 100;
  const vision::VideoFrame held = first_frame_on(engine.device(), source);
  vision::Detector detector(engine);
  size_t boxes = 0;
  for (int i = 0; i < kWarmUp; ++i) boxes = detector.detect(held.frame).size();

  std::vector<double> times(count);
  const double device_before = device_mib(engine.device());
  const double memory_before = resident_mib();
  for (double& milliseconds : times) {
    const auto start = Clock::now();
    detector.detect(held.frame);
    milliseconds = 1000 * seconds_since(start);
  }
  const double growth = resident_mib() - memory_before;
  std::ranges::sort(times);
  std::printf(R"("boxes": %zu, "median_ms": %.4f, "p99_ms": %.4f, "growth_mib": %.2f, )", boxes,
              times[count / 2], times[count * 99 / 100], growth);
  std::printf(R"("device_growth_mib": %.2f, )", device_mib(engine.device()) - device_before);
}

/// Frames a second, from the first frame on.
double decoding_rate(const char* source, const Device& device) {
  vision::Video video(source, device);
  video.next();
  const auto start = Clock::now();
  double frames = 0;
  while (video.next()) ++frames;
  return frames / seconds_since(start);
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) return 2;
  const Engine engine = Engine::open(words[1]);
  std::printf("{");
  time_frames(engine, words[2], std::stoul(words[3]));
  std::printf(R"("device_decoding": %.1f, )", decoding_rate(words[2], engine.device()));
  std::printf(R"("cpu_decoding": %.1f})", decoding_rate(words[2], {Device::Kind::cpu}));
}
