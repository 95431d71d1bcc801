#include "vision/detection/head.h"

#include <algorithm>

#include "vision/support.h"

namespace ingot::vision {

std::vector<Candidate> Head::candidates(const Tensors& results) const {
  if (read) return read(results);
  const Tensor& rows = results.at(kRows);
  return candidates_in(first_values(rows, false), rows.shape()[1]);
}

bool is_real(const Binding& output) { return output.type <= DataType::float64; }

bool is_dense(const Binding& output, size_t rank) {
  const bool has_sizes = std::ranges::all_of(output.shape, [](int64_t size) { return size > 0; });
  return is_real(output) && output.shape.size() == rank && has_sizes;
}

bool is_named(const Binding& output, std::initializer_list<std::string_view> words) {
  const std::string name = lower_case(output.name);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

Floats first_values(const Tensor& tensor, bool has_batch) {
  if (tensor.size() == 0) return {};
  const Tensor reals = tensor.cast(DataType::float32);
  const int64_t count = reals.size() / (has_batch ? reals.shape()[0] : 1);
  return {reals.data<float>(), reals.data<float>() + count};
}

std::vector<Candidate> candidates_in(const Floats& rows, size_t width) {
  std::vector<Candidate> candidates;
  for (size_t start = 0; start < rows.size(); start += width) {
    const float* row = &rows[start];
    candidates.push_back(
        {{row[0], row[1], row[2], row[3]}, row[4], row[5], {row + 6, row + width}});
  }
  return candidates;
}

}  // namespace ingot::vision
