#include <algorithm>
#include <map>

#include "core/half.h"
#include "core/types.h"
#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

/// A float16 model has no lower number to mask with, and no score makes up for it.
bool is_blocked(float value) { return value <= -Half::kMax; }

/// The band of a stack of matrices of `queries` x `keys`, if all have the same.
std::optional<Attention::Band> band_of(const Tensor& mask, int64_t queries, int64_t keys) {
  const Tensor values = mask.cast(DataType::float32);
  const auto row_at = [&](int64_t row) {
    return std::span<const float>(values.data<float>() + row * keys, keys);
  };

  // Its edges cross the first and the last row, unless they lie outside the matrix.
  const std::span<const float> first_row = row_at(0);
  const std::span<const float> last_row = row_at(queries - 1);
  const Attention::Band band{
      .lowest = std::ranges::find(last_row, 0.0f) - last_row.begin() - (queries - 1),
      .highest = first_row.rend() - std::find(first_row.rbegin(), first_row.rend(), 0.0f) - 1};

  for (int64_t row = 0; row < values.size() / keys; ++row) {
    const int64_t begin = std::max<int64_t>(row % queries + band.lowest, 0);
    const int64_t end = std::min(row % queries + band.highest + 1, keys);
    if (begin >= end) return std::nullopt;
    const std::span<const float> line = row_at(row);
    const bool fits = std::ranges::all_of(line.first(begin), is_blocked) &&
                      std::ranges::count(line.subspan(begin, end - begin), 0.0f) == end - begin &&
                      std::ranges::all_of(line.subspan(end), is_blocked);
    if (!fits) return std::nullopt;
  }
  return band;
}

/// Whether the view's matrices are whole ones of the dense tensor that it shows.
bool shows_whole_matrices(const View& mask, int64_t queries, int64_t tensor_size) {
  const int64_t keys = mask.shape.back();
  const auto is_whole = [&](int64_t elements) { return elements % (queries * keys) == 0; };
  return mask.rank() >= 2 && mask.shape.end()[-2] == queries && mask.strides.end()[-2] == keys &&
         mask.strides.back() == 1 && is_whole(mask.offset) && is_whole(tensor_size) &&
         std::all_of(mask.strides.begin(), mask.strides.end() - 2, is_whole);
}

/// Whether the view's rows are whole ones of the dense tensor that it shows.
bool shows_whole_rows(const View& mask, int64_t tensor_size) {
  const auto is_whole = [&](int64_t elements) { return elements % mask.shape.back() == 0; };
  return mask.strides.back() == 1 && is_whole(mask.offset) && is_whole(tensor_size) &&
         std::all_of(mask.strides.begin(), mask.strides.end() - 1, is_whole);
}

/// The view in a copy of its constant that has one more element after each row.
View with_longer_rows(View mask, StepList& step_list, DerivedConstants& derived) {
  const Tensor constant = step_list.storage[mask.storage].constant;
  const int64_t keys = mask.shape.back();
  const Shape shape{constant.size() / keys, keys + 1};
  const Tensor padded = derived.get({constant}, fmt::format("rows of {} + 1", keys), [&] {
    const Tensor result(constant.type(), shape);
    const size_t bytes = size_of(constant.type());
    for (int64_t row = 0; row < shape[0]; ++row)
      std::copy_n(constant.data<const char>() + row * keys * bytes, keys * bytes,
                  result.data<char>() + row * shape[1] * bytes);
    return result;
  });
  mask.storage = static_cast<StorageId>(step_list.storage.size());
  step_list.storage.push_back({.kind = Storage::Kind::constant,
                               .bytes = padded.bytes(),
                               .whole = {mask.storage, mask.type, 0, shape, {shape[1], 1}},
                               .constant = padded});
  mask.offset += mask.offset / keys;
  for (size_t axis = 0; axis + 1 < mask.rank(); ++axis)
    mask.strides[axis] += mask.strides[axis] / keys;
  return mask;
}

}  // namespace

void prepare_known_masks(StepList& step_list, DerivedConstants& derived) {
  // A model's layers share their masks.
  std::map<std::tuple<const void*, int64_t, int64_t>, std::optional<Attention::Band>> bands;
  for (Step& step : step_list.steps) {
    auto* const attention = std::get_if<Attention>(&step.anchor);
    if (!attention || step.inputs.size() != 4) continue;
    View& mask = step.inputs[3];
    const Tensor constant = step_list.storage[mask.storage].constant;
    if (!constant) continue;
    const int64_t queries = step.output().shape[2];
    const int64_t keys = mask.shape.back();
    if (shows_whole_matrices(mask, queries, constant.size())) {
      const auto [place, is_new] = bands.try_emplace({constant.data(), queries, keys});
      if (is_new) place->second = band_of(constant, queries, keys);
      attention->band = place->second;
    }
    if (!attention->band && keys % 2 != 0 && shows_whole_rows(mask, constant.size()))
      mask = with_longer_rows(mask, step_list, derived);
  }
}

}  // namespace ingot
