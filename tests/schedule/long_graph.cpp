#include "schedule/long_graph.h"

#include <set>

#include "support/graph_builder.h"

namespace ingot::test {
namespace {

/// 1 x channels x 4 x 4.
struct Image {
  std::string name;
  int64_t channels;
};

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  Graph generate(int layers) {
    images_.push_back(convolve({builder_.input({1, 8, 4, 4}), 8}, 16));
    while (layers_ < layers) images_.push_back(next_image());

    // What nothing has read must reach an output, or it would be dropped.
    std::vector<std::string> outputs;
    for (const Image& image : images_)
      if (!read_.contains(image.name)) outputs.push_back(image.name);
    return builder_.finish(outputs);
  }

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  int64_t some_channels() { return 8L * between(1, 3); }

  /// Mostly a recent one, so that chains form.
  Image pick() {
    const int last = static_cast<int>(images_.size()) - 1;
    const int farthest = between(0, 3) == 0 ? 0 : std::max(last - 2, 0);
    const Image image = images_[between(farthest, last)];
    read_.insert(image.name);
    return image;
  }

  Image next_image() {
    const Image x = pick();
    switch (between(0, 9)) {
      case 0: return concatenate_branches(x);
      case 1: return grow_densely(x);
      case 2: return slice(x);
      case 3: return gate(x);
      case 4: return convolve(convolve(x, 64), 8, 3);
      case 5:
        return {add("MaxPool", {x.name}, {{"kernel_shape", Ints{3, 3}}, {"pads", Ints(4, 1)}}),
                x.channels};
      case 6: return {add("Add", {convolve(pick(), x.channels).name, x.name}), x.channels};
      case 7: return {add("Add", {linear(pick(), 16, 1), linear(x, 16, 1)}), 16};
      default: return chain(x, between(1, 4) == 1 ? 30 : 2);
    }
  }

  std::string add(const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {}) {
    ++layers_;
    return builder_.add(op, std::move(inputs), std::move(attributes));
  }
  std::string linear(const Image& x, int64_t channels, int64_t size) {
    ++layers_;
    return builder_.conv(x.name, {channels, x.channels, size, size}, {{"pads", Ints(4, size / 2)}});
  }
  /// The Tanh keeps values small at any depth.
  Image convolve(const Image& x, int64_t channels, int64_t size = 1) {
    return {builder_.add("Tanh", {linear(x, channels, size)}), channels};
  }
  Image chain(Image x, int length) {
    for (int i = 0; i < length; ++i) x = convolve(x, some_channels());
    return x;
  }
  Image concatenate(const std::vector<Image>& parts) {
    std::vector<std::string> names;
    int64_t channels = 0;
    for (const Image& part : parts) {
      names.push_back(part.name);
      channels += part.channels;
    }
    return {builder_.add("Concat", names, {{"axis", int64_t{1}}}), channels};
  }

  Image concatenate_branches(const Image& x) {
    std::vector<Image> parts(between(1, 3) == 1 ? 40 : 4);
    for (Image& part : parts) part = chain(x, between(1, 2));
    parts.push_back(pick());
    return convolve(concatenate(parts), some_channels());
  }
  Image grow_densely(const Image& x) {
    Image all = convolve(x, 8);
    for (int i = between(2, 6); i > 0; --i) all = concatenate({all, convolve(all, 8)});
    return all;
  }
  Image slice(const Image& x) {
    const int64_t first = between(0, static_cast<int>(x.channels) - 1);
    const std::string rest = builder_.add(
        "Slice", {x.name, builder_.ints({first}), builder_.ints({x.channels}), builder_.ints({1})});
    return convolve({rest, x.channels - first}, some_channels());
  }
  Image gate(const Image& x) {
    const Image mean{add("GlobalAveragePool", {x.name}), x.channels};
    return {add("Mul", {x.name, convolve(convolve(mean, 8), x.channels).name}), x.channels};
  }

  std::mt19937 random_;
  GraphBuilder builder_;
  std::vector<Image> images_;
  std::set<std::string> read_;
  int layers_ = 0;
};

}  // namespace

Graph long_graph(unsigned seed, int layers) { return Generator(seed).generate(layers); }

}  // namespace ingot::test
