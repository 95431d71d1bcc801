// A convolution at stride 1 for a multiplier that gathers. Gathering each window would copy a pixel
// once for each tap. Here a band of the image is copied once, with its padding, and then every row
// of taps is a matrix whose rows overlap: each begins one pixel after the last. Those that begin in
// the padding at the end of a line give results that are dropped.
#include "backend/cpu/kernels/window_product.h"

namespace ingot::cpu {
namespace {

/// A task takes a band of one image through a slab of the panels.
struct PaddedBands {
  PaddedBands(const Machine& machine, const Step& step, const Multiplier& multiplier,
              bool by_channels)
      : window(step.as<Convolution>()->window),
        pixel_words(window_words(multiplier, step) / window.taps()),
        line(step.output().shape[3] + window.size[1] - 1),
        threads(useful_threads(machine, step)) {
    constexpr int64_t kBandPixels = 400;
    const Image output(step.output());
    const int64_t weights = window.taps() * output.channels;
    const int64_t panels = ceil_div(output.channels, multiplier.panel_width);
    slabs = Partition(panels, by_channels ? balanced_slabs(threads, weights, output.pixels()) : 1,
                      ceil_div(line_channels(step), multiplier.panel_width));
    const int64_t fewest = ceil_div(output.height * line, kBandPixels);
    bands = Partition(output.height,
                      Cuts::even_blocks(fewest, ceil_div(threads, output.batch), slabs.count()));
    const int64_t lines = bands.largest() + window.size[0] - 1;
    thread_words = round_up((lines * line + multiplier.tile_rows) * pixel_words, kLineFloats);
  }

  /// The rows of the product for so many lines of the output.
  int64_t product_rows(int64_t lines) const { return lines * line - (window.size[1] - 1); }

  Window2d window;
  int64_t pixel_words;
  /// The pixels of a padded line.
  int64_t line;
  int64_t threads;
  Partition slabs{1, 1};
  Partition bands{1, 1};
  int64_t thread_words;
};

class PaddedConvolution : public Kernel {
 public:
  PaddedConvolution(SharedMachine machine, const Step& step, const Multiplier* multiplier,
                    const PaddedBands& layout)
      : machine_(std::move(machine)),
        multiplier_(*multiplier),
        layout_(layout),
        input_(words_of(step)),
        output_(step.output()),
        padding_(padding_word(step)),
        filter_(*machine_, multiplier_, step, 1),
        epilogue_(image_epilogue(*machine_, step)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t bands = layout_.bands.count();
    machine_->pool.share(
        layout_.slabs.count() * output_.batch * bands, [&](ThreadPool::Tasks& tasks) {
          const MultiplierScope scope(multiplier_);
          float* const padded =
              static_cast<float*>(addresses.workspace) + tasks.thread() * layout_.thread_words;
          for (auto task = tasks.next(); task; task = tasks.next()) {
            const GridCursor at(*task, output_.batch, bands);
            copy_band(addresses, at.y, at.x, padded);
            convolve_band(addresses, at.image, at.y, at.x, padded);
          }
        });
  }

 private:
  void copy_band(const Addresses& addresses, int64_t image, int64_t band, float* padded) const {
    const Window2d& window = layout_.window;
    const int64_t words = layout_.pixel_words;
    const int64_t top = layout_.bands.begin(band) - window.pad_before[0];
    const int64_t end = top + layout_.bands.size(band) + window.size[0] - 1;
    for (int64_t y = top; y < end; ++y, padded += layout_.line * words) {
      const bool is_inside = y >= 0 && y < input_.height;
      const TapRange inside(-window.pad_before[1], layout_.line, 1, is_inside ? input_.width : 0);
      std::fill_n(padded, inside.first * words, padding_);
      std::fill(padded + (inside.first + inside.count) * words, padded + layout_.line * words,
                padding_);
      if (inside.count == 0) continue;
      const Rows pixels{input_.data(addresses) + input_.offset(image, y, inside.position),
                        input_.pixel_pitch};
      multiplier_.gather({.rows = inside.count, .depth = input_.channels, .a = pixels}, words,
                         padded + inside.first * words, words);
    }
  }

  void convolve_band(const Addresses& addresses, int64_t slab, int64_t image, int64_t band,
                     const float* padded) const {
    constexpr int64_t kBlockRows = kRegionElements / kWidestPanel;
    const int64_t together = kWidestPanel / multiplier_.panel_width;
    const int64_t words = layout_.pixel_words;
    const int64_t rows = layout_.product_rows(layout_.bands.size(band));
    const int64_t first_line = image * output_.height + layout_.bands.begin(band);
    const int64_t slab_end = layout_.slabs.begin(slab + 1);
    for (int64_t first = layout_.slabs.begin(slab); first < slab_end; first += together)
      for (int64_t row = 0; row < rows; row += kBlockRows) {
        const PanelProduct windows{.rows = std::min(kBlockRows, rows - row),
                                   .depth = layout_.window.size[1] * words,
                                   .segments = layout_.window.size[0],
                                   .a = {padded + row * words, words},
                                   .segment_pitch = layout_.line * words};
        alignas(64) float results[kRegionElements];
        int64_t columns = 0;
        for (int64_t index = first; index < std::min(first + together, slab_end); ++index) {
          const bool fetches_next = row == 0 && index + together < slab_end;
          PanelProduct product = windows;
          filter_.select(index, fetches_next ? index + together : index, product);
          multiplier_.multiply(product, {results + columns, kWidestPanel});
          columns += product.columns;
        }
        send(addresses, first_line, {row, windows.rows, filter_.panel(first).column, columns},
             results);
      }
  }

  /// `block` is of the product's rows, which count from the start of `first_line`.
  void send(const Addresses& addresses, int64_t first_line, const Region& block,
            float* results) const {
    const int64_t end = block.row + block.rows;
    for (int64_t y = block.row / layout_.line; y * layout_.line < end; ++y) {
      const int64_t start = y * layout_.line;
      const int64_t first = std::max(block.row, start);
      const int64_t pixels = std::min(end, start + output_.width) - first;
      if (pixels <= 0) continue;
      epilogue_.apply(
          addresses,
          {(first_line + y) * output_.width + first - start, pixels, block.column, block.columns},
          Block::of(results + (first - block.row) * kWidestPanel, kWidestPanel));
    }
  }

  SharedMachine machine_;
  const Multiplier& multiplier_;
  PaddedBands layout_;
  Image input_;
  Image output_;
  float padding_;
  PackedFilter filter_;
  Epilogue epilogue_;
};

double padded_cycles(const Machine& machine, const Step& step, const Multiplier& multiplier,
                     const PaddedBands& layout) {
  const Image output(step.output());
  const int64_t bands = output.batch * layout.bands.count();
  const int64_t rows = layout.product_rows(layout.bands.largest());
  const int64_t columns = round_up(output.channels, multiplier.column_grain);
  const double copied = layout.thread_words * layout.slabs.count();
  return product_cycles(machine, bands * float_rows(machine.routines, multiplier, rows),
                        window_words(multiplier, step) * columns,
                        {layout.threads, layout.slabs.count(), bands}) +
         bands * ((kCyclesPerCachedFloat + multiplier.gather_cycles) * copied +
                  multiplier.result_cycles * rows * columns);
}

/// Whether a pixel is whole vectors in the multiplier's type, which then need no padding.
bool has_whole_pixels(const Step& step, const Multiplier& multiplier) {
  const int64_t per_word = is_integer(step) ? 4 : 2;
  return step.inputs[0].shape[1] % (per_word * multiplier.depth_grain) == 0;
}

}  // namespace

std::vector<Candidate> padded_candidates(const SharedMachine& machine, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  const Window2d& window = convolution.window;
  const bool is_dense =
      window.stride == Window2d::Pair{1, 1} && window.dilation == Window2d::Pair{1, 1};
  if (!is_dense || window.taps() == 1 || convolution.groups != 1) return {};

  std::vector<Candidate> candidates;
  for (const Multiplier* multiplier : multipliers_for(machine->routines, step)) {
    // Notes belong to whole windows.
    if (!multiplier->gather || multiplier->note_words || !has_whole_pixels(step, *multiplier))
      continue;
    for (const bool by_channels : {false, true}) {
      const PaddedBands layout(*machine, step, *multiplier, by_channels);
      const std::string name =
          fmt::format("{} padded by {}", multiplier->name, by_channels ? "channels" : "bands");
      Tactic tactic = tactic_of<PaddedConvolution>(name, machine, step, multiplier, layout);
      tactic.workspace_bytes = machine->pool.size() * layout.thread_words * sizeof(float);
      tactic.promising = !by_channels || layout.slabs.count() > 1;
      candidates.push_back({std::move(tactic), padded_cycles(*machine, step, *multiplier, layout)});
    }
  }
  return candidates;
}

}  // namespace ingot::cpu
