// Products of two activations: MatrixProduct and Attention. Their right-hand panels are packed on
// the stack as they go.
#include <cmath>

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

/// Of an attention head.
constexpr int64_t kMostFeatures = 256;

/// Gives the panel's pitch.
int64_t pack_panel(const Routines& routines, const Block& from, int64_t depth, int64_t columns,
                   float* panel) {
  const int64_t pitch = round_up(columns, routines.lanes);
  if (pitch != columns) std::fill_n(panel, depth * pitch, 0);
  copy_block(from, Block::of(panel, pitch), depth, columns);
  return pitch;
}

/// `sums` = `a` times `panel`, plus what `sums` held if `adds`.
void multiply(const Routines& routines, const Block& a, int64_t rows, int64_t depth,
              const float* panel, int64_t columns, float* sums, bool adds) {
  routines.multiply({.rows = rows,
                     .columns = columns,
                     .depth = depth,
                     .stride = a.stride,
                     .a = a.rows(),
                     .panel = panel},
                    {.data = sums,
                     .pitch = columns,
                     .addend_count = adds ? 1 : 0,
                     .addends = {Rows{sums, columns}}});
}

class MatrixProductKernel : public Kernel {
 public:
  MatrixProductKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        a_(step.inputs[0]),
        b_(step.inputs[1]),
        rows_(step.output().shape.end()[-2]),
        epilogue_(machine_->routines, step.epilogue, epilogue_views(step)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const Routines& routines = machine_->routines;
    const Partition down =
        Partition::at_most(rows_, kRegionElements / routines.panel_width, PanelProduct::kTileRows);
    const Partition across =
        Partition::at_most(b_.columns(), routines.panel_width, routines.panel_width);
    const Partition deep = Partition::at_most(a_.columns(), kRegionElements / routines.panel_width);
    const int64_t per_product = down.count() * across.count();
    machine_->pool.for_each(a_.rows() / rows_ * per_product, [&](int64_t task) {
      const int64_t product = task / per_product;
      const int64_t y = task % per_product / across.count();
      const int64_t x = task % across.count();
      const Region region{product * rows_ + down.begin(y), down.size(y), across.begin(x),
                          across.size(x)};
      alignas(64) float panel[kRegionElements];
      alignas(64) float sums[kRegionElements];
      int64_t pitch = 0;
      for (int64_t part = 0; part < deep.count(); ++part) {
        const int64_t first = deep.begin(part);
        const int64_t depth = deep.size(part);
        const Block left = a_.at(addresses, region.row, first);
        const Block right = b_.at(addresses, product * a_.columns() + first, region.column);
        pitch = pack_panel(routines, right, depth, region.columns, panel);
        multiply(routines, left, region.rows, depth, panel, pitch, sums, part > 0);
      }
      epilogue_.apply(addresses, region, Block::of(sums, pitch));
    });
  }

 private:
  SharedMachine machine_;
  Matrix a_;
  Matrix b_;
  int64_t rows_;
  Epilogue epilogue_;
};

/// Works on the transposes, a panel of queries at a time: S' = K Q' and O' = V' P'. So K and V are
/// read in place, the scores come out as the next product's panel, and the softmax runs down
/// columns, with no sums across lanes. Keys come in blocks; when one raises a query's largest
/// score, what has been summed so far is scaled down to match.
class AttentionKernel : public Kernel {
 public:
  AttentionKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        attention_(*step.as<Attention>()),
        inputs_(step.inputs.begin(), step.inputs.end()),
        queries_(step.inputs[0].shape[2]),
        keys_(step.inputs[1].shape[2]),
        epilogue_(machine_->routines, step.epilogue, epilogue_views(step)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t width = machine_->routines.panel_width;
    const Partition panels = Partition::at_most(queries_, width, width);
    machine_->pool.for_each(epilogue_.rows() / queries_ * panels.count(), [&](int64_t task) {
      const int64_t head = task / panels.count();
      const int64_t panel = task % panels.count();
      attend(addresses, head, head * queries_ + panels.begin(panel), panels.size(panel));
    });
  }

 private:
  enum Input { kQueries, kKeys, kValues, kMask };
  using PerQuery = std::array<float, kWidestPanel>;

  /// out = operation(a, b, c), over a panel.
  void compute(Operation operation, const std::array<Argument, 3>& arguments, int64_t rows,
               int64_t pitch, float* out) const {
    machine_->routines.elementwise(operation)(arguments, rows, pitch, out, pitch);
  }

  /// A mask of padding is the same for all queries, and so needs just a vector for each key.
  Argument pack_mask(const Block& mask, int64_t keys, int64_t queries, float* packed) const {
    const bool is_by_key = mask.stride == 0 && queries >= kMostLanes;
    const int64_t pitch =
        pack_panel(machine_->routines, mask, keys, is_by_key ? kMostLanes : queries, packed);
    return {packed, pitch, is_by_key ? 0 : 1};
  }

  void attend(const Addresses& addresses, int64_t head, int64_t row, int64_t count) const {
    const Routines& routines = machine_->routines;
    const int64_t depth = inputs_[kQueries].columns();
    const int64_t features = inputs_[kValues].columns();
    alignas(64) float queries[kMostFeatures * kWidestPanel];
    alignas(64) float sums[kMostFeatures * kWidestPanel];
    alignas(64) float scores[kRegionElements];
    alignas(64) float mask[kRegionElements];
    PerQuery largest;
    PerQuery totals{};
    PerQuery factors;
    largest.fill(std::numeric_limits<float>::lowest());

    const int64_t pitch = round_up(count, routines.lanes);
    auto panel = [&](const float* data) { return Argument{data, pitch, 1}; };
    auto per_query = [](const PerQuery& values) { return Argument{values.data(), 0, 1}; };
    factors.fill(attention_.scale);
    const Rows given =
        as_float_rows(routines, inputs_[kQueries].at(addresses, row, 0), count, depth, sums);
    routines.transpose(given, count, depth, {factors.data(), 0, 0}, queries, pitch);

    const Partition blocks =
        Partition::at_most(keys_, kRegionElements / routines.panel_width, PanelProduct::kTileRows);
    for (int64_t block = 0; block < blocks.count(); ++block) {
      const int64_t first = blocks.begin(block);
      const int64_t keys = blocks.size(block);
      multiply(routines, inputs_[kKeys].at(addresses, head * keys_ + first, 0), keys, depth,
               queries, pitch, scores, false);
      Argument bias{};
      if (inputs_.size() > kMask)
        bias = pack_mask(inputs_[kMask].at(addresses, row, first).transposed(), keys, count, mask);

      factors = largest;
      routines.mask_scores(scores, keys, pitch, bias, largest.data());
      if (block > 0) {
        PerQuery unused{};
        routines.exponentiate(factors.data(), 1, pitch, largest.data(), unused.data());
        compute(Operation::mul, {panel(sums), per_query(factors)}, features, pitch, sums);
        compute(Operation::mul, {per_query(totals), per_query(factors)}, 1, pitch, totals.data());
      }
      routines.exponentiate(scores, keys, pitch, largest.data(), totals.data());
      multiply(routines, inputs_[kValues].at(addresses, head * keys_ + first, 0).transposed(),
               features, keys, scores, pitch, sums, block > 0);
    }

    for (int64_t query = 0; query < count; ++query) factors[query] = 1 / totals[query];
    float* const results = queries;
    const int64_t result_pitch = round_up(features, routines.lanes);
    routines.transpose({sums, pitch}, features, count, per_query(factors), results, result_pitch);
    for (int64_t query = 0; query < count && attention_.zeroes_empty_rows; ++query) {
      const bool is_empty = !(totals[query] > 0);
      if (is_empty) std::fill_n(results + query * result_pitch, features, 0);
    }
    epilogue_.apply(addresses, {row, count, 0, features}, Block::of(results, result_pitch));
  }

  SharedMachine machine_;
  Attention attention_;
  std::vector<Matrix> inputs_;
  int64_t queries_;
  int64_t keys_;
  Epilogue epilogue_;
};

}  // namespace

Tactic matrix_product_tactic(const SharedMachine& machine, const Step& step) {
  const Tactic packed = tactic_of<MatrixProductKernel>("gemm", machine, step);
  return thin_product_tactic(machine, step).value_or(packed);
}

bool accepts_attention(const Step& step) {
  auto suits = [](const View& view) {
    return view.type == DataType::float32 && view.shape.back() <= kMostFeatures;
  };
  const bool has_grid_mask = step.inputs.size() > 4;
  const auto has_the_same_heads = [&](const View& view) {
    return view.rank() == 4 && view.shape[0] == step.output().shape[0] &&
           view.shape[1] == step.output().shape[1];
  };
  return !has_grid_mask && std::ranges::all_of(step.inputs, has_the_same_heads) &&
         suits(step.inputs[1]) && suits(step.inputs[2]);
}

Tactic attention_tactic(const SharedMachine& machine, const Step& step) {
  const Tactic packed = tactic_of<AttentionKernel>("attention", machine, step);
  return thin_attention_tactic(machine, step).value_or(packed);
}

}  // namespace ingot::cpu
