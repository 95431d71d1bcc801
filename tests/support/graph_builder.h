#pragma once

#include <cmath>
#include <limits>
#include <random>

#include "core/types.h"
#include "graph/graph.h"

namespace ingot::test {

using Ints = std::vector<int64_t>;

/// Normally distributed float32.
inline Tensor random_tensor(const Shape& shape, unsigned seed, float deviation = 1) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal(0, deviation);
  Tensor tensor(DataType::float32, shape);
  std::generate_n(tensor.data<float>(), tensor.size(), [&] { return normal(generator); });
  return tensor;
}

/// |got - expected| / |expected|. Infinite if the types or shapes differ, and NaN if an element is.
inline double relative_error(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type() || got.shape() != expected.shape())
    return std::numeric_limits<double>::infinity();
  const std::vector<double> a = to_vector<double>(got), b = to_vector<double>(expected);
  double error = 0, norm = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    error += (a[i] - b[i]) * (a[i] - b[i]);
    norm += b[i] * b[i];
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

/// Writes small graphs tersely. Each call gives the name of the tensor that it made.
class GraphBuilder {
 public:
  std::string input(const Shape& shape, DataType type = DataType::float32) {
    graph_.inputs.push_back({names_.fresh("x"), type, shape});
    return graph_.inputs.back().name;
  }
  std::string constant(const Tensor& value) {
    return graph_.constants.emplace(names_.fresh("c"), value).first->first;
  }
  std::string ints(const Ints& values) { return constant(make_vector(values)); }
  std::string scalar(float value) { return constant(make_scalar(value)); }
  std::string random(const Shape& shape, float deviation = 1) {
    return constant(random_tensor(shape, 1000 + graph_.constants.size(), deviation));
  }

  std::vector<std::string> add_many(const std::string& op, std::vector<std::string> inputs,
                                    Attributes attributes, size_t output_count) {
    Node node{{op, "", std::move(inputs), {}, std::move(attributes)}};
    while (node.outputs.size() < output_count) node.outputs.push_back(names_.fresh(op));
    node.name = node.outputs.front();
    return graph_.nodes.emplace_back(std::move(node)).outputs;
  }
  std::string add(const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {}) {
    return add_many(op, std::move(inputs), std::move(attributes), 1).front();
  }
  /// A Conv with a bias, and weights of the given shape that keep the variance.
  std::string conv(const std::string& x, const Shape& weights, Attributes attributes = {}) {
    const auto fan_in =
        static_cast<float>(element_count(Shape(weights.begin() + 1, weights.end())));
    return add("Conv", {x, random(weights, 1 / std::sqrt(fan_in)), random({weights[0]}, 0.5f)},
               std::move(attributes));
  }

  Graph finish(std::vector<std::string> outputs) {
    graph_.outputs = std::move(outputs);
    return graph_;
  }

 private:
  Graph graph_;
  NameSource names_;
};

}  // namespace ingot::test
