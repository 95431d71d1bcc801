#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "api.h"
#include "ingot/engine.h"

namespace ingot::triton {

/// What a model's config.pbtxt says.
class Config {
 public:
  /// Throws if it asks for something that this backend does not do.
  explicit Config(TRITONBACKEND_Model* model);
  ~Config();

  /// 0 if the tensors have no batch that Triton knows of.
  int64_t max_batch_size() const;
  /// 1, the preferred sizes and the largest; none if there is no batch.
  std::vector<int64_t> usual_batch_sizes() const;
  /// Empty if it names none.
  std::string file_name() const;
  std::map<std::string, std::string> parameters() const;
  std::vector<std::string> output_names() const;
  /// The shape that the model is given for an input, with `kFree` for the batch, if it says.
  std::optional<Shape> input_shape(const std::string& name) const;
  /// That of the first instance.
  Device first_device() const;

  /// Adds the batching, tensors, types and sizes that it leaves out, if the server allows that.
  void complete(const Engine& engine, const std::function<bool()>& may_batch);
  /// Throws unless it fits the engine's inputs and outputs.
  void check_against(const Engine& engine) const;

 private:
  void complete_batching(const std::function<bool()>& may_batch, const Engine& engine);

  TRITONBACKEND_Model* model_;
  std::unique_ptr<nlohmann::json> json_;
};

}  // namespace ingot::triton
