#include <fmt/format.h>

#include <csignal>

#include "NvInferPlugin.h"
#include "common/driver.h"
#include "ingot/engine.h"
#include "trtexec.h"

namespace trtexec {
namespace {

using ingot::trt::DriverCall;

void print_options(const Arguments& arguments) {
  for (const char* section : {"Model", "Build", "Inference", "Reporting", "Ignored"}) {
    info("=== {} Options ===", section);
    for (const std::string& line : arguments.given(section)) info("{}", line);
  }
}

/// Makes the device's primary context current, as the CUDA runtime would.
void select_device(int index) {
  info("=== Device Information ===");
  if (index >= std::max(ingot::cuda_device_count(), 1)) fail("There is no device {}", index);
  char name[256] = "CPU";
  if (ingot::cuda_device_count() > 0) {
    int device = 0;
    void* context = nullptr;
    DriverCall<int*, int>("cuDeviceGet")(&device, index);
    DriverCall<void**, int>("cuDevicePrimaryCtxRetain")(&context, device);
    DriverCall<void*>("cuCtxSetCurrent")(context);
    DriverCall<char*, int, int>("cuDeviceGetName")(name, sizeof name, device);
  }
  info("Selected Device: {}", name);
  info("TensorRT version: {}.{}.{} (the interface of Ingot {})", NV_TENSORRT_MAJOR,
       NV_TENSORRT_MINOR, NV_TENSORRT_PATCH, ingot::version());
}

void load_plugins(const Arguments& arguments, Logger& logger) {
  // The registry reports to the logger of a runtime.
  const std::unique_ptr<nv::IRuntime> runtime(nv::createInferRuntime(logger));
  initLibNvInferPlugins(&logger, "");
  for (const char* option : {"plugins", "staticPlugins", "dynamicPlugins", "setPluginsToSerialize"})
    for (const std::string& path : arguments.list(option))
      if (!nv::getPluginRegistry()->loadLibrary(path.c_str()))
        fail("Could not load plugin library: {}", path);
}

void report_profiles(const nv::ICudaEngine& engine) {
  for (int32_t profile = 0; profile < engine.getNbOptimizationProfiles(); ++profile) {
    for (int32_t i = 0; engine.bindingIsInput(i); ++i) {
      const char* name = engine.getIOTensorName(i);
      const auto shape = [&](nv::OptProfileSelector select) {
        return ingot::to_string(shape_of(engine.getProfileShape(name, profile, select)));
      };
      info("Model input {} (profile {}): min={}, opt={}, max={}", name, profile,
           shape(nv::OptProfileSelector::kMIN), shape(nv::OptProfileSelector::kOPT),
           shape(nv::OptProfileSelector::kMAX));
    }
  }
}

void report_layers(const Arguments& arguments, const nv::ICudaEngine& engine) {
  const std::unique_ptr<nv::IEngineInspector> inspector(engine.createEngineInspector());
  const auto text = [&](nv::LayerInformationFormat format) {
    const char* information = inspector->getEngineInformation(format);
    if (!information) fail("The layers are not known before the shapes are");
    return information;
  };
  if (arguments.has("dumpLayerInfo"))
    info("Layer Information:\n{}", text(nv::LayerInformationFormat::kONELINE));
  if (arguments.has("exportLayerInfo"))
    write_file(arguments.text("exportLayerInfo"), text(nv::LayerInformationFormat::kJSON));
}

void run(const Arguments& arguments) {
  Logger logger;
  logger.is_verbose = arguments.has("verbose");
  print_options(arguments);
  check_exports(arguments);
  select_device(static_cast<int>(arguments.number("device", 0)));
  load_plugins(arguments, logger);
  const std::unique_ptr<nv::ICudaEngine> engine = make_engine(arguments, logger);
  report_layers(arguments, *engine);
  if (arguments.has("dumpOptimizationProfile")) report_profiles(*engine);
  if (!arguments.has("buildOnly") && !arguments.has("skipInference"))
    run_inference(arguments, *engine);
}

}  // namespace
}  // namespace trtexec

int main(int count, char** words) {
  // Past a limit on file size a write then fails, instead of the process dying with a draft left.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string command =
      fmt::format("TensorRT.trtexec [TensorRT v{}] # {}", NV_TENSORRT_VERSION,
                  fmt::join(words, words + count, " "));
  std::printf("&&&& RUNNING %s\n", command.c_str());
  try {
    const trtexec::Arguments arguments(count, words);
    if (count == 1 || arguments.has("help")) {
      const int written = std::fputs(trtexec::Arguments::help().c_str(), stdout);
      return written < 0 ? 1 : 0;
    }
    trtexec::run(arguments);
  } catch (const std::exception& error) {
    trtexec::print_line(trtexec::Severity::kERROR, error.what());
    std::printf("&&&& FAILED %s\n", command.c_str());
    return 1;
  }
  std::printf("&&&& PASSED %s\n", command.c_str());
  return 0;
}
