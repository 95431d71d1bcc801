#include <unistd.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "ingot/installation.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

struct Finding {
  std::string part;
  bool is_usable = false;
  /// What was found, or else why the part cannot be used.
  std::string detail;
  std::string remedy;
};

/// `remedy` is for a probe whose errors do not give one.
Finding examine(const std::string& part, const std::function<std::string()>& probe,
                const std::string& remedy = "") {
  try {
    return {part, true, probe(), ""};
  } catch (const Error& error) {
    return {part, false, error.what(), remedy};
  }
}

/// Builds and runs a network of one layer, which takes all that a model would. Gives the name.
std::string try_out(const Device& device) {
  Network network;
  const auto x = network.add_input({"x", DataType::float32, {1}});
  network.set_outputs({network.add("Neg", {x})});
  const Engine engine = Engine::build(network, {.device = device, .use_cache = false});

  Tensor one(DataType::float32, {1});
  *one.data<float>() = 1;
  const Tensors outputs = engine.create_context().run({{"x", one}});
  const float negated = *outputs.begin()->second.data<float>();
  if (negated != -1) fail("the {} gives {} as the negative of 1", engine.device_name(), negated);
  return engine.device_name();
}

std::string describe_cache() {
  const std::filesystem::path folder = std::filesystem::absolute(cache_folder());
  // The folder is made on first use, so until then the nearest one above it decides.
  std::filesystem::path nearest = folder;
  std::error_code ignored;
  while (!exists(nearest, ignored) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!is_directory(nearest, ignored) || access(nearest.c_str(), W_OK | X_OK) != 0)
    fail("{} cannot be written, so every start builds its engine again", folder.string());

  const size_t count = ingot::list_cache().size();
  return fmt::format("{} engine{} in {}", count, count == 1 ? "" : "s", folder.string());
}

std::vector<Finding> examine_all() {
  std::vector<Finding> findings;
  findings.push_back(examine("CPU", [] { return try_out({Device::Kind::cpu}); }));
  findings.push_back(examine(
      "Driver", [] { return "for CUDA " + cuda_driver_version(); },
      "to use a GPU, install NVIDIA's driver 525 or later; give a container the GPU with --gpus"));
  findings.push_back(examine("NVRTC", cuda_compiler_version));
  for (int index = 0; index < cuda_device_count(); ++index) {
    const Device gpu{Device::Kind::cuda, index};
    findings.push_back(examine(fmt::format("GPU {}", index), [&] { return try_out(gpu); }));
  }
  findings.push_back(examine("Video", vision::describe_video_codecs,
                             "install your distribution's ffmpeg package"));
  findings.push_back(
      examine("Cache", describe_cache, "set INGOT_CACHE_DIR to a folder that you can write to"));
  return findings;
}

}  // namespace

int doctor(const Arguments& arguments) {
  std::vector<std::vector<std::string>> rows;
  Json parts = Json::array();
  for (const Finding& finding : examine_all()) {
    rows.push_back({finding.part, finding.is_usable ? "ok" : "unusable", finding.detail});
    if (!finding.remedy.empty()) rows.push_back({"", "", finding.remedy});
    parts.push_back(Json::object({{"part", finding.part},
                                  {"usable", finding.is_usable},
                                  {"detail", finding.detail},
                                  {"remedy", finding.remedy}}));
  }
  if (arguments.json)
    print_json({{"version", std::string(version())}, {"parts", parts}});
  else
    print_table("<<<", rows);
  return 0;
}

}  // namespace ingot::cli
