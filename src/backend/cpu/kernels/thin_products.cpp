// Products in which one factor is a row or two, as when a decoder makes its next token. Each
// element of the other is used about once, so it is read where it lies and never packed.
#include <cmath>

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMostThinRows = 2;
/// The deepest and widest that `multiply_row` takes.
constexpr int64_t kLongestRow = 2048;

bool can_be_read_in_place(const View& matrices) {
  const bool has_contiguous_columns =
      matrices.strides.end()[-2] == 1 && matrices.shape.end()[-2] > 1;
  return matrices.type == DataType::float32 &&
         (matrices.strides.back() == 1 || has_contiguous_columns);
}

/// `sums` += the row `x` times the matrix, which is contiguous one way.
void multiply_row(const Routines& routines, const Block& x, const Block& matrix, int64_t depth,
                  int64_t columns, float* sums) {
  alignas(64) float spare[kLongestRow];
  const float* const row = as_float_rows(routines, x, 1, depth, spare).data;
  const bool has_contiguous_columns = matrix.pitch == 1 && (matrix.stride != 1 || columns == 1);
  if (!has_contiguous_columns) {
    const Destination out{.data = sums, .addend_count = 1, .addends = {Rows{sums}}};
    return routines.sum_rows(matrix.rows(), row, depth, columns, out);
  }
  const float no_bias = 0;
  const WindowDots dots{.pixels = columns,
                        .outputs = 1,
                        .rows = 1,
                        .pieces = 1,
                        .depth = depth,
                        .input = {.data = matrix.floats(), .step = matrix.stride},
                        .weights = {.data = row},
                        .bias = &no_bias};
  alignas(64) float products[kLongestRow];
  routines.window_dots(dots, {products, 1});
  for (int64_t i = 0; i < columns; ++i) sums[i] += products[i];
}

class ThinProductKernel : public Kernel {
 public:
  /// `views` are those of the epilogue and then the two factors, the thin one first.
  ThinProductKernel(SharedMachine machine, const Step& step, const std::vector<View>& views)
      : machine_(std::move(machine)),
        a_(views.end()[-2]),
        b_(views.back()),
        rows_(views.front().shape.end()[-2]),
        epilogue_(machine_->routines, step.epilogue, {views.begin(), views.end() - 2}) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    constexpr int64_t kTaskMultiplies = 1 << 16;
    const int64_t depth = a_.columns();
    const int64_t widest = std::clamp(kTaskMultiplies / depth, kWidestPanel, kLongestRow);
    const Partition across = Partition::at_most(b_.columns(), widest, kWidestPanel);
    machine_->pool.for_each(a_.rows() * across.count(), [&](int64_t task) {
      const int64_t part = task % across.count();
      const Region region{task / across.count(), 1, across.begin(part), across.size(part)};
      alignas(64) float sums[kLongestRow];
      std::fill_n(sums, region.columns, 0);
      for (int64_t first = 0; first < depth; first += kLongestRow) {
        const Block matrix = b_.at(addresses, region.row / rows_ * depth + first, region.column);
        multiply_row(machine_->routines, a_.at(addresses, region.row, first), matrix,
                     std::min(kLongestRow, depth - first), region.columns, sums);
      }
      epilogue_.apply(addresses, region, Block::of(sums, region.columns));
    });
  }

 private:
  SharedMachine machine_;
  Matrix a_;
  Matrix b_;
  int64_t rows_;
  Epilogue epilogue_;
};

/// Keys come in blocks; when one raises the largest score, what has been summed is scaled to match.
class ThinAttentionKernel : public Kernel {
 public:
  ThinAttentionKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        attention_(*step.as<Attention>()),
        inputs_(step.inputs.begin(), step.inputs.end()),
        queries_(step.inputs[0].shape[2]),
        keys_(step.inputs[1].shape[2]),
        epilogue_(machine_->routines, step.epilogue, epilogue_views(step)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    machine_->pool.for_each(epilogue_.rows(), [&](int64_t row) { attend(addresses, row); });
  }

 private:
  enum Input { kQueries, kKeys, kValues, kMask };

  void find_scores(const Addresses& addresses, int64_t row, int64_t first, int64_t count,
                   float* scores) const {
    const int64_t depth = inputs_[kQueries].columns();
    alignas(64) float query[kLongestRow];
    copy_block(inputs_[kQueries].at(addresses, row, 0), Block::of(query, depth), 1, depth);
    for (int64_t i = 0; i < depth; ++i) query[i] *= attention_.scale;
    if (inputs_.size() > kMask)
      copy_block(inputs_[kMask].at(addresses, row, first), Block::of(scores, count), 1, count);
    else
      std::fill_n(scores, count, 0);
    const Block keys = inputs_[kKeys].at(addresses, row / queries_ * keys_ + first, 0);
    multiply_row(machine_->routines, Block::of(query, depth), keys.transposed(), depth, count,
                 scores);
  }

  void attend(const Addresses& addresses, int64_t row) const {
    const Routines& routines = machine_->routines;
    const int64_t features = inputs_[kValues].columns();
    alignas(64) float scores[kLongestRow];
    alignas(64) float sums[kLongestRow];
    std::fill_n(sums, features, 0);
    float largest = std::numeric_limits<float>::lowest();
    float total = 0;
    for (int64_t first = 0; first < keys_; first += kLongestRow) {
      const int64_t count = std::min(kLongestRow, keys_ - first);
      find_scores(addresses, row, first, count, scores);
      const float so_far = largest;
      routines.fold(Fold::max, {scores}, 1, count, {Scope::whole}, &largest);
      const float shrinking = std::exp(so_far - largest);
      total *= shrinking;
      for (int64_t i = 0; i < features; ++i) sums[i] *= shrinking;

      const float one = 1;
      routines.rescale(Rescale::exponential, {scores}, 1, count, {Scope::whole, &largest}, &one,
                       {scores});
      routines.fold(Fold::sum, {scores}, 1, count, {Scope::whole}, &total);
      const Block values = inputs_[kValues].at(addresses, row / queries_ * keys_ + first, 0);
      multiply_row(routines, Block::of(scores, count), values, count, features, sums);
    }
    const bool is_zero = attention_.zeroes_empty_rows && !(total > 0);
    for (int64_t i = 0; i < features; ++i) sums[i] = is_zero ? 0 : sums[i] / total;
    epilogue_.apply(addresses, {row, 1, 0, features}, Block::of(sums, features));
  }

  SharedMachine machine_;
  Attention attention_;
  std::vector<Matrix> inputs_;
  int64_t queries_;
  int64_t keys_;
  Epilogue epilogue_;
};

}  // namespace

std::optional<Tactic> thin_product_tactic(const SharedMachine& machine, const Step& step) {
  std::vector<View> views = epilogue_views(step);
  views.insert(views.end(), step.inputs.begin(), step.inputs.end());
  const Shape& shape = step.output().shape;
  const size_t last = shape.size() - 1;
  // A B is the transpose of B' A'.
  if (shape[last] < shape[last - 1]) {
    for (View& view : views) {
      std::swap(view.shape[last - 1], view.shape[last]);
      std::swap(view.strides[last - 1], view.strides[last]);
    }
    std::swap(views.end()[-2], views.back());
  }
  const bool is_thin = views.front().shape[last - 1] <= kMostThinRows;
  if (!is_thin || !can_be_read_in_place(views.back())) return std::nullopt;
  return tactic_of<ThinProductKernel>("thin", machine, step, views);
}

std::optional<Tactic> thin_attention_tactic(const SharedMachine& machine, const Step& step) {
  const bool is_thin = step.output().shape[2] <= kMostThinRows;
  if (!is_thin || !can_be_read_in_place(step.inputs[1]) || !can_be_read_in_place(step.inputs[2]))
    return std::nullopt;
  return tactic_of<ThinAttentionKernel>("thin attention", machine, step);
}

}  // namespace ingot::cpu
