#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "config.h"

namespace ingot::triton {

/// One version of a model in Triton's repository.
class Model {
 public:
  /// Opens it for the first instance's device, and completes and checks its configuration.
  explicit Model(TRITONBACKEND_Model* model);

  /// The instances on a device share one.
  Engine engine_on(const Device& device);
  bool has_batch() const { return config_.max_batch_size() > 0; }

 private:
  Options options_for_folder(const std::filesystem::path& folder) const;
  std::vector<Shapes> shapes_to_tune_for(const Options& options) const;
  bool may_batch(const Engine& engine) const;

  std::string name_;
  Config config_;
  std::filesystem::path file_;
  Options options_;
  std::mutex mutex_;
  std::map<std::string, Engine> engines_by_device_;
};

}  // namespace ingot::triton
