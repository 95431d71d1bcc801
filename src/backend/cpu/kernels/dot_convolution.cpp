// A convolution with few output channels in a group, such as a network's last, or a filter on a
// signal. A matrix product would leave most lanes idle, so vectors run along the window instead.
#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {
namespace {

/// Whether a row of the window is contiguous in the input, and so is one piece.
bool has_one_piece_a_row(const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  const Image input(step.inputs[0]);
  return convolution.groups == 1 && convolution.window.dilation[1] == 1 &&
         input.pixel_pitch == input.channels;
}

class DotConvolution : public Kernel {
 public:
  DotConvolution(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        window_(step.as<Convolution>()->window),
        groups_(step.as<Convolution>()->groups),
        input_(step.inputs[0]),
        output_(step.output()),
        inputs_(input_.channels / groups_),
        joins_taps_(has_one_piece_a_row(step)),
        epilogue_(image_epilogue(*machine_, step)),
        bias_(step.as<Convolution>()->bias.clone()),
        weights_(pack(step.as<Convolution>()->filter)),
        pieces_(Partition::at_most(output_.width,
                                   std::min(kRegionElements / output_.channels, kMostPixels))) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    machine_->pool.for_each(output_.batch * output_.height * pieces_.count(), [&](int64_t task) {
      const GridCursor at(task, output_.height, pieces_.count());
      const int64_t x = pieces_.begin(at.x);
      const int64_t pixel = (at.image * output_.height + at.y) * output_.width + x;
      const Region region{pixel, pieces_.size(at.x), 0, output_.channels};
      epilogue_.produce(addresses, region, [&](const Destination& out) {
        convolve_row(addresses, at, x, region.rows, out);
      });
    });
  }

 private:
  static constexpr int64_t kMostPixels = 512;

  /// As [output][row][column][input].
  std::shared_ptr<const float> pack(const Filter& filter) const {
    const int64_t rows = window_.size[0];
    const int64_t columns = window_.size[1];
    const std::string layout =
        fmt::format("dots {} {} {}x{}", output_.channels, inputs_, rows, columns);
    const auto write = [&](float* packed) {
      for (int64_t output = 0; output < output_.channels; ++output)
        for (int64_t tap = 0; tap < window_.taps(); ++tap)
          for (int64_t input = 0; input < inputs_; ++input)
            *packed++ = filter.at(output, input, tap / columns, tap % columns);
    };
    return machine_->packed(filter, layout, output_.channels * window_.taps() * inputs_, write);
  }

  /// Pixels whose windows are wholly inside the image go together, and each other goes alone, with
  /// the taps that are.
  void convolve_row(const Addresses& addresses, const GridCursor& at, int64_t first_x,
                    int64_t pixels, const Destination& out) const {
    const TapRange rows(at.y * window_.stride[0] - window_.pad_before[0], window_.size[0],
                        window_.dilation[0], input_.height);
    const int64_t reach = (window_.size[1] - 1) * window_.dilation[1];
    const int64_t row_weights = window_.size[1] * inputs_;
    WindowDots dots{
        .outputs = output_.channels / groups_,
        .rows = rows.count,
        .input = {.piece_step = input_.pixel_pitch * window_.dilation[1],
                  .row_step = input_.row_pitch * window_.dilation[0],
                  .step = input_.pixel_pitch * window_.stride[1]},
        .weights = {
            .piece_step = inputs_, .row_step = row_weights, .step = window_.taps() * inputs_}};
    for (int64_t done = 0; done < pixels; done += dots.pixels) {
      const int64_t left = (first_x + done) * window_.stride[1] - window_.pad_before[1];
      const TapRange taps(left, window_.size[1], window_.dilation[1], input_.width);
      const bool is_inside = taps.count == window_.size[1];
      const int64_t alike =
          is_inside ? ceil_div(input_.width - reach - left, window_.stride[1]) : 1;
      dots.pixels = std::min(alike, pixels - done);
      dots.pieces = joins_taps_ ? 1 : taps.count;
      dots.depth = joins_taps_ ? taps.count * inputs_ : inputs_;
      const float* const corner =
          input_.data(addresses) + input_.offset(at.image, rows.position, taps.position);
      const int64_t first_weight = rows.first * row_weights + taps.first * inputs_;
      for (int64_t group = 0; group < groups_; ++group) {
        const int64_t output = group * dots.outputs;
        dots.input.data = corner + group * inputs_;
        dots.weights.data = weights_.get() + output * dots.weights.step + first_weight;
        dots.bias = bias_.data<float>() + output;
        machine_->routines.window_dots(dots, out.from_row(done).from_column(output));
      }
    }
  }

  SharedMachine machine_;
  Window2d window_;
  int64_t groups_;
  Image input_;
  Image output_;
  /// Of a group.
  int64_t inputs_;
  bool joins_taps_;
  Epilogue epilogue_;
  Tensor bias_;
  std::shared_ptr<const float> weights_;
  Partition pieces_;
};

}  // namespace

std::optional<Candidate> dot_candidate(const SharedMachine& machine, const Step& step) {
  constexpr int64_t kMostChannels = 256;
  const Convolution& convolution = *step.as<Convolution>();
  const Image output(step.output());
  const int64_t lanes = machine->routines.lanes;
  const bool fills_vectors = output.channels / convolution.groups >= lanes;
  if (is_integer(step) || fills_vectors || output.channels > kMostChannels) return std::nullopt;

  // Adding up a vector's lanes takes about as long as this many multiply-adds.
  constexpr int64_t kFinishingVectors = 8;
  const int64_t inputs = step.inputs[0].shape[1] / convolution.groups;
  const int64_t joined = has_one_piece_a_row(step) ? convolution.window.size[1] : 1;
  const int64_t vectors = convolution.window.taps() / joined * ceil_div(joined * inputs, lanes);
  const double cycles = 0.5 * output.pixels() * output.channels * (vectors + kFinishingVectors);
  return Candidate{tactic_of<DotConvolution>("dots", machine, step), cycles};
}

}  // namespace ingot::cpu
