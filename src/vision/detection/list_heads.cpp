// Models that select their boxes themselves, and list them.
#include <algorithm>

#include "vision/detection/head.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

/// An output for each part of the detections.
struct Lists {
  Binding boxes;
  Binding scores;
  Binding classes;
  std::optional<Binding> count;
};

/// Removes the output from the list, if there is just one that passes.
template <class Test>
std::optional<Binding> take_only(std::vector<Binding>& outputs, Test passes) {
  if (std::ranges::count_if(outputs, passes) != 1) return std::nullopt;
  const Binding output = *std::ranges::find_if(outputs, passes);
  std::erase_if(outputs, passes);
  return output;
}

std::optional<Lists> lists_of(std::vector<Binding> outputs) {
  // TensorFlow's models also give what the lists were chosen from.
  std::erase_if(outputs, [](const Binding& output) {
    return is_named(output, {"raw_detection", "multiclass", "anchor_indices"});
  });
  const auto count = take_only(outputs, [&](const Binding& output) {
    const bool is_one_each = output.shape.size() == 1 || output.shape == Shape{1, 1};
    return outputs.size() == 4 && (is_named(output, {"num", "count"}) || is_one_each);
  });
  size_t rank = 0;
  for (const Binding& output : outputs) rank = std::max(rank, output.shape.size());
  const auto boxes = take_only(outputs, [&](const Binding& output) {
    return is_real(output) && rank >= 2 && output.shape.size() == rank && output.shape.back() == 4;
  });
  const auto classes = take_only(outputs, [](const Binding& output) {
    return !is_real(output) ||
           (is_named(output, {"class", "label"}) && !is_named(output, {"score"}));
  });
  if (!boxes || !classes || outputs.size() != 1 || rank > 3) return std::nullopt;
  return Lists{*boxes, outputs[0], *classes, count};
}

std::vector<Candidate> read_lists(const Lists& lists, const Tensors& outputs) {
  const bool has_batch = lists.boxes.shape.size() == 3;
  const Floats boxes = first_values(outputs.at(lists.boxes.name), has_batch);
  const Floats scores = first_values(outputs.at(lists.scores.name), has_batch);
  const Floats classes = first_values(outputs.at(lists.classes.name), has_batch);
  if (boxes.size() != 4 * scores.size() || classes.size() != scores.size())
    fail("the model gives {} boxes, {} scores and {} classes", boxes.size() / 4, scores.size(),
         classes.size());
  const Floats counts = lists.count ? first_values(outputs.at(lists.count->name), false) : Floats();

  std::vector<Candidate> candidates;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (!counts.empty() && static_cast<float>(i) >= counts[0]) break;
    const float* box = &boxes[4 * i];
    candidates.push_back({{box[0], box[1], box[2], box[3]}, scores[i], classes[i]});
  }
  return candidates;
}

Head head_of(const Lists& lists, bool is_likely) {
  Head head{.is_likely = is_likely};
  head.read = [lists](const Tensors& outputs) { return read_lists(lists, outputs); };
  return head;
}

std::array<float, 4> in_pixels(float left, float top, float right, float bottom, Sides input) {
  const auto width = static_cast<float>(input.width);
  const auto height = static_cast<float>(input.height);
  return {left * width, top * height, right * width, bottom * height};
}

}  // namespace

std::optional<Head> as_lists(const Evidence& model) {
  const std::optional<Lists> lists = lists_of(model.outputs);
  if (!lists || lists->count) return std::nullopt;
  return head_of(*lists, true);
}

/// EfficientNMS_TRT counts in integers, and TensorFlow, under the same names, in reals.
std::optional<Head> as_counted_lists(const Evidence& model) {
  const std::optional<Lists> lists = lists_of(model.outputs);
  if (!lists || !lists->count) return std::nullopt;
  return head_of(*lists, !is_real(*lists->count));
}

/// Each box is top, left, bottom and right, as fractions of the input.
std::optional<Head> as_tensorflow_lists(const Evidence& model) {
  const std::optional<Lists> lists = lists_of(model.outputs);
  if (!lists || !lists->count) return std::nullopt;
  Head head{.is_likely = is_real(*lists->count), .has_background = true};
  head.read = [lists = *lists, input = model.input](const Tensors& outputs) {
    std::vector<Candidate> candidates = read_lists(lists, outputs);
    for (Candidate& candidate : candidates) {
      const auto [top, left, bottom, right] = candidate.box;
      candidate.box = in_pixels(left, top, right, bottom, input);
    }
    return candidates;
  };
  return head;
}

/// Rows of an image's number, a class, a score, and a box as fractions of the input. TensorRT's
/// form of the layer adds a count, which the rows' scores make needless.
std::optional<Head> as_detection_output(const Evidence& model) {
  std::vector<Binding> outputs = model.outputs;
  const auto output = take_only(outputs, [](const Binding& output) {
    const Shape& shape = output.shape;
    return is_real(output) && shape.size() == 4 && shape[1] == 1 && shape[3] == 7;
  });
  if (!output || outputs.size() > 1) return std::nullopt;
  Head head{.is_likely = true, .has_background = true};
  head.read = [name = output->name, input = model.input](const Tensors& outputs) {
    const Floats rows = first_values(outputs.at(name), true);
    std::vector<Candidate> candidates;
    for (size_t start = 0; start < rows.size(); start += 7) {
      const float* row = &rows[start];
      if (row[0] == 0 && row[1] >= 0)
        candidates.push_back({in_pixels(row[3], row[4], row[5], row[6], input), row[2], row[1]});
    }
    return candidates;
  };
  return head;
}

}  // namespace ingot::vision
