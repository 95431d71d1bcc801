#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "import/caffe/weights.pb.h"
#include "ingot/tensor.h"

// Where a layer's learned parameters come from: a file, or a seeded generator.
namespace ingot::caffe {

/// The blobs of each layer that has any, by the layer's name.
using StoredParameters = std::map<std::string, std::vector<Tensor>>;

StoredParameters read_caffemodel(std::string_view bytes);

/// As float32.
Tensor read_blob(const Blob& blob);

struct Moments {
  double mean = 0;
  double variance = 1;
};

/// Uniformly distributed, and the same on every machine for the same `seed`.
Tensor random_blob(const Shape& shape, Moments moments, std::string_view seed);

/// Shifts each slice along the first axis, so that its mean is multiplied by `factor`.
void scale_row_means(const Tensor& matrix, double factor);

/// Of max(x, 0), for a normally distributed x.
Moments rectified(Moments x);

}  // namespace ingot::caffe
