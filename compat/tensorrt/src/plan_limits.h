#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "layout.h"

namespace ingot::trt {

/// The least, the best and the greatest shape of each input that it names.
using Profile = std::map<std::string, std::array<Shape, 3>>;

Shapes shapes_at(const Profile& profile, nv::OptProfileSelector select);

/// With `kFree` where the shapes differ.
Shape common_sizes(Shape one, const Shape& other);

/// Weights by the names that a program has for them, and the constant that holds them.
struct Refittable {
  std::string name;
  std::string layer;
  nv::WeightsRole role = nv::WeightsRole::kANY;
  std::string constant;
};

/// The metadata entry with the network of an engine that can be refitted.
inline constexpr const char* kNetworkKey = "tensorrt.network";

/// What TensorRT's interface knows of an engine and Ingot's does not. It travels in the plan's
/// metadata.
struct Limits {
  std::string name;
  /// 0 if the batch is explicit.
  int32_t max_batch = 0;
  std::vector<Profile> profiles;
  /// The inputs whose values decide shapes, and for each profile the bounds of those values.
  std::set<std::string> shape_inputs;
  std::vector<Profile> value_profiles;
  std::set<std::string> carried_inputs;
  /// Of the bindings that are not linear.
  std::map<std::string, Layout> layouts;
  std::set<std::string> debug_tensors;
  /// How many of the last outputs are only there as debug tensors.
  int64_t hidden_outputs = 0;
  /// The name of the device; empty if the build did not tune.
  std::string tuned_on;
  /// For a refit, which builds again.
  std::vector<Refittable> weights;
  std::set<std::string> float32_layers;
  int64_t workspace_bytes = 0;

  /// The best shapes of each profile; for an implicit batch, the largest batch and a single sample.
  std::vector<Shapes> shapes_to_tune(const Network& network) const;

  /// Where profiles bound the values of an input that decides shapes, each value reaches Ingot as
  /// the second size of an empty input of its own, its carrier. All shapes then follow from shapes.
  /// Gives the carriers' shapes for these values; none unless it is one of `carried_inputs`.
  Shapes carriers_of(const std::string& input, const Shape& values) const;
  /// What is added to a value to make it a size.
  int64_t carrier_offset(const std::string& input) const;
  static std::string carrier_name(const std::string& input, size_t index);
  void store(std::map<std::string, std::string>& metadata) const;
  /// None for a plan that was not built through these headers.
  static std::optional<Limits> load(const std::map<std::string, std::string>& metadata);
};

}  // namespace ingot::trt
