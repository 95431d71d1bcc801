#include <algorithm>
#include <map>

#include "core/shape.h"
#include "core/types.h"
#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// All the results of a merged step are in memory at once, however late they are read.
constexpr size_t kMostSiblings = 4;
/// A tensor with more readers than this is not worth comparing them all.
constexpr size_t kMostReaders = 16;

int64_t channels_of(const View& image) { return image.shape[1]; }

bool are_siblings(const Step& a, const Step& b) {
  const Convolution& first = *a.as<Convolution>();
  const Convolution& second = *b.as<Convolution>();
  return a.inputs == b.inputs && first.window == second.window &&
         first.arithmetic == second.arithmetic && a.epilogue.terms == b.epilogue.terms &&
         a.output().type == b.output().type;
}

/// The filters one after another, with their channels innermost.
template <class Weight>
Tensor stacked_filters(const std::vector<const Step*>& siblings, const Shape& shape) {
  const Tensor stacked(type_of<Weight>(), shape);
  Weight* to = stacked.data<Weight>();
  for (const Step* sibling : siblings) {
    const Convolution& convolution = *sibling->as<Convolution>();
    for (int64_t output = 0; output < convolution.bias.size(); ++output)
      for (int64_t tap = 0; tap < shape[1] * shape[2]; ++tap)
        for (int64_t input = 0; input < shape[3]; ++input)
          *to++ = Weight(convolution.filter.at(output, input, tap / shape[2], tap % shape[2]));
  }
  return stacked;
}

Tensor stacked_biases(const std::vector<const Step*>& siblings, int64_t count) {
  const Tensor stacked(DataType::float32, {count});
  float* to = stacked.data<float>();
  for (const Step* sibling : siblings) {
    const Tensor& bias = sibling->as<Convolution>()->bias;
    to = std::copy_n(bias.data<float>(), bias.size(), to);
  }
  return stacked;
}

Convolution stacked(const std::vector<const Step*>& siblings, DerivedConstants& derived) {
  Convolution merged = *siblings.front()->as<Convolution>();
  const auto [height, width] = merged.window.size;
  Shape shape{0, height, width, channels_of(siblings.front()->inputs[0])};
  DerivedConstants::TensorList sources;
  std::string recipe = fmt::format("stacked for {}", merged.arithmetic.name);
  for (const Step* sibling : siblings) {
    const Convolution& convolution = *sibling->as<Convolution>();
    shape[0] += convolution.bias.size();
    sources.insert(sources.end(), {convolution.filter.values, convolution.bias});
    for (const int64_t stride : convolution.filter.strides) recipe += fmt::format(" {}", stride);
  }
  const auto compute = [&]() -> DerivedConstants::TensorList {
    // They would be rounded so anyway, and take half the memory.
    const bool are_halves = merged.arithmetic == kFloat16;
    return {are_halves ? stacked_filters<Half>(siblings, shape)
                       : stacked_filters<float>(siblings, shape),
            stacked_biases(siblings, shape[0])};
  };
  const DerivedConstants::TensorList results = derived.get_all(sources, recipe, compute);
  const Shape strides = dense_strides(shape);
  merged.filter = {results[0], {strides[0], strides[3], strides[1], strides[2]}};
  merged.bias = results[1];
  return merged;
}

class SiblingMerger {
 public:
  SiblingMerger(StepList& step_list, const Backend& backend, DerivedConstants& derived)
      : step_list_(step_list), backend_(backend), derived_(derived), editor_(step_list) {}

  void try_to_merge(size_t index) {
    const std::vector<size_t> siblings = siblings_of(index);
    if (siblings.size() < 2) return;

    // Their homes move side by side into one image.
    const View joint = joint_home(siblings);
    std::map<size_t, Step> moved;
    int64_t channel = 0;
    for (const size_t sibling : siblings) {
      const View home = *home_of(step_list_.steps[sibling]);
      const Relocation relocation{home, joint.sliced(1, channel, channels_of(home))};
      if (!relocation.move_users(step_list_, editor_, backend_, moved)) return;
      channel += channels_of(home);
    }

    Step merged = moved.at(siblings.front());
    std::vector<const Step*> parts{&moved.at(siblings.front())};
    for (const size_t sibling : std::span(siblings).subspan(1)) {
      const Step& part = *parts.emplace_back(&moved.at(sibling));
      merged.outputs[0].shape[1] += channels_of(part.output());
      merged.layers.insert(merged.layers.end(), part.layers.begin(), part.layers.end());
    }
    merged.anchor = stacked(parts, derived_);
    if (!backend_.accepts(merged)) return;

    editor_.add_storage({.bytes = joint.size() * size_of(joint.type), .whole = joint});
    for (auto& [user, step] : moved) editor_.replace(user, std::move(step));
    for (const size_t sibling : siblings) editor_.remove(sibling);
    editor_.replace(index, std::move(merged));
  }

 private:
  /// The channels-last image that the step's result is, or is some channels of.
  std::optional<View> home_of(const Step& step) const {
    const auto* convolution = step.as<Convolution>();
    if (!convolution || convolution->groups > 1 || convolution->arithmetic.is_scaled ||
        !step.operands.empty())
      return std::nullopt;
    const View& result = step.output();
    const Storage& storage = step_list_.storage[result.storage];
    if (storage.kind != Storage::Kind::activation || !result.is_channels_last())
      return std::nullopt;
    View home = result;
    home.offset = 0;
    home.shape[1] = result.pixel_pitch();
    const int64_t alignment = backend_.channel_alignment(result.type);
    const bool is_aligned =
        channels_of(result) % alignment == 0 && channels_of(home) % alignment == 0;
    const bool fills_storage =
        home.size() == storage.whole.size() && home.size() * size_of(home.type) == storage.bytes;
    return is_aligned && fills_storage ? std::optional(home) : std::nullopt;
  }

  /// The step and the later ones like it, in an order in which their results are neighbours if
  /// their homes are. So only the first may have channels before it, and only the last any after.
  std::vector<size_t> siblings_of(size_t index) const {
    const Step& step = step_list_.steps[index];
    if (!home_of(step) || editor_.readers(step.inputs[0].storage).size() > kMostReaders) return {};
    std::optional<size_t> first;
    std::optional<size_t> last;
    std::vector<size_t> siblings;
    std::set<StorageId> homes;
    for (const size_t reader : editor_.readers(step.inputs[0].storage)) {
      const Step& other = step_list_.steps[reader];
      const std::optional<View> home = home_of(other);
      if (reader < index || !home || homes.size() == kMostSiblings ||
          homes.contains(home->storage) || home->storage == step.inputs[0].storage ||
          !are_siblings(step, other) || !have_same_pixels(step.output(), other.output()))
        continue;
      const bool starts_home = other.output().offset == 0;
      const bool ends_home =
          other.output().offset + channels_of(other.output()) == channels_of(*home);
      if (starts_home && ends_home)
        siblings.push_back(reader);
      else if (ends_home && !first)
        first = reader;
      else if (starts_home && !last)
        last = reader;
      else
        continue;
      homes.insert(home->storage);
    }
    if (first) siblings.insert(siblings.begin(), *first);
    if (last) siblings.push_back(*last);
    return std::ranges::count(siblings, index) > 0 ? siblings : std::vector<size_t>{};
  }

  static bool have_same_pixels(const View& a, const View& b) {
    return a.shape[2] == b.shape[2] && a.shape[3] == b.shape[3];
  }

  /// In the storage that would be added next.
  View joint_home(const std::vector<size_t>& siblings) const {
    const View& model = step_list_.steps[siblings.front()].output();
    Shape stored{model.shape[0], model.shape[2], model.shape[3], 0};
    for (const size_t sibling : siblings)
      stored[3] += channels_of(*home_of(step_list_.steps[sibling]));
    const auto id = static_cast<StorageId>(step_list_.storage.size());
    return View{id, model.type, 0, stored, dense_strides(stored)}.transposed({0, 3, 1, 2});
  }

  StepList& step_list_;
  const Backend& backend_;
  DerivedConstants& derived_;
  StepEditor editor_;
};

}  // namespace

void merge_siblings(StepList& step_list, const Backend& backend, DerivedConstants& derived) {
  SiblingMerger merger(step_list, backend, derived);
  for (size_t i = 0; i < step_list.steps.size(); ++i) merger.try_to_merge(i);
}

}  // namespace ingot
