// Reduction and Normalization.
#include <cmath>

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

/// The most statistics that a task gathers at once.
constexpr int64_t kMostStatistics = 256;

/// A step's views as matrices whose rows come in groups. The columns follow the input's memory. If
/// they are a reduced axis, a group has one statistic; else it has one for each column.
struct Arrangement {
  Arrangement(const Step& step, const std::vector<size_t>& reduced_axes) {
    const View& input = step.inputs[0];
    const std::vector<size_t> memory_order = input.axis_order();
    // The statistics, as a view: its strides are 0 on just the reduced axes, so those merge with no
    // others.
    View statistics = input;
    int64_t stride = 1;
    for (auto axis = memory_order.rbegin(); axis != memory_order.rend(); ++axis) {
      const bool is_reduced = std::ranges::count(reduced_axes, *axis) > 0;
      statistics.strides[*axis] = is_reduced ? 0 : stride;
      if (is_reduced)
        elements *= input.shape[*axis];
      else
        stride *= input.shape[*axis];
    }
    for (const View& view : epilogue_views(step)) views.push_back(view.broadcast(input.shape));
    views.insert(views.end(), {input, statistics});
    views = merged(transposed(views, memory_order));
    statistics = views.back();

    const size_t column = column_axis(statistics.shape);
    std::vector<size_t> order;
    for (const bool reduced : {false, true})
      for (size_t axis = 0; axis < statistics.rank(); ++axis)
        if (axis != column && (statistics.strides[axis] == 0) == reduced) {
          order.push_back(axis);
          if (reduced)
            group_rows *= statistics.shape[axis];
          else
            groups *= statistics.shape[axis];
        }
    order.push_back(column);
    views = transposed(views, order);
    is_whole = statistics.strides[column] == 0;
  }

  const View& input() const { return views.end()[-2]; }
  std::vector<View> epilogue() const { return {views.begin(), views.end() - 2}; }
  /// With just one element along each reduced axis.
  std::vector<View> reduced_epilogue() const {
    std::vector<View> reduced = epilogue();
    for (View& view : reduced)
      for (size_t axis = 0; axis < view.rank(); ++axis)
        if (views.back().strides[axis] == 0) view.shape[axis] = 1;
    return reduced;
  }

  std::vector<View> views;
  int64_t groups = 1;
  int64_t group_rows = 1;
  /// How many go into each statistic.
  int64_t elements = 1;
  bool is_whole = false;
};

/// What both kernels do: share out the groups, and make passes over each.
class GroupKernel : public Kernel {
 protected:
  GroupKernel(SharedMachine machine, const Arrangement& arrangement)
      : machine_(std::move(machine)),
        input_(arrangement.input()),
        groups_(arrangement.groups),
        group_rows_(arrangement.group_rows),
        elements_(static_cast<float>(arrangement.elements)),
        is_whole_(arrangement.is_whole) {
    const bool has_short_groups = group_rows_ == 1 && input_.columns() <= kRegionElements / 2;
    if (is_whole_) scope_ = has_short_groups ? Scope::row : Scope::whole;
  }

  /// Calls `visit(groups)` on each of the part's groups, or on all at once if each is a short row.
  template <class Visitor>
  void each_batch(const Region& part, const Visitor& visit) const {
    if (scope_ == Scope::row) return visit(part);
    for (int64_t group = part.row; group < part.row + part.rows; ++group)
      visit(Region{group, 1, part.column, part.columns});
  }

  /// Calls `work(part)`, where the part's rows are groups, and it has at most `kMostStatistics`.
  template <class Work>
  void share_groups(const Work& work) const {
    const int64_t columns = input_.columns();
    const int64_t threads = machine_->pool.size();
    const int64_t slices = std::max(ceil_div(columns, kMostStatistics), ceil_div(threads, groups_));
    const Partition across(columns, is_whole_ ? 1 : slices, kMostLanes);
    const int64_t most_groups = kMostStatistics / statistics_in(across.largest());
    const int64_t groups_in_region = kRegionElements / (group_rows_ * across.largest());
    const Partition down =
        Partition::at_most(groups_, std::clamp<int64_t>(groups_in_region, 1, most_groups));
    machine_->pool.for_each(down.count() * across.count(), [&](int64_t task) {
      const int64_t y = task / across.count();
      const int64_t x = task % across.count();
      work(Region{down.begin(y), down.size(y), across.begin(x), across.size(x)});
    });
  }

  /// Calls `visit(region, elements, first)` on each block of a batch, with the position of the
  /// block's first statistic.
  template <class Visitor>
  void each_block(const Addresses& addresses, const Region& batch, const Visitor& visit) const {
    alignas(64) float spare[kRegionElements];
    const int64_t width = std::min(batch.columns, kRegionElements);
    const int64_t height = kRegionElements / width;
    const int64_t end = (batch.row + batch.rows) * group_rows_;
    int64_t rows = 0;
    for (int64_t row = batch.row * group_rows_; row < end; row += rows) {
      rows = std::min({height, end - row, input_.even_rows_from(row)});
      for (int64_t across = 0; across < batch.columns; across += width) {
        const Region region{row, rows, batch.column + across,
                            std::min(width, batch.columns - across)};
        const Block block = input_.at(addresses, row, region.column);
        visit(region, as_float_rows(machine_->routines, block, rows, region.columns, spare),
              scope_ == Scope::row ? row - batch.row : 0);
      }
    }
  }

  /// `centre` is null unless the kind has one.
  void fold(const Addresses& addresses, const Region& batch, Fold kind, const float* centre,
            float* results) const {
    std::fill_n(results, batch.rows * statistics_in(batch.columns), neutral(kind));
    each_block(addresses, batch, [&](const Region& region, Rows x, int64_t first) {
      const Statistics statistics{scope_, centre ? centre + first : nullptr};
      machine_->routines.fold(kind, x, region.rows, region.columns, statistics, results + first);
    });
  }

  int64_t statistics_in(int64_t columns) const { return is_whole_ ? 1 : columns; }

  SharedMachine machine_;
  Matrix input_;
  int64_t groups_;
  int64_t group_rows_;
  float elements_;
  bool is_whole_;
  Scope scope_ = Scope::column;
};

Fold fold_for(Reduction::Kind kind) {
  switch (kind) {
    case Reduction::Kind::max: return Fold::max;
    case Reduction::Kind::min: return Fold::min;
    case Reduction::Kind::product: return Fold::product;
    default: return Fold::sum;
  }
}

Rescale rescale_for(Normalization::Kind kind) {
  switch (kind) {
    case Normalization::Kind::softmax: return Rescale::exponential;
    case Normalization::Kind::log_softmax: return Rescale::shifted;
    default: return Rescale::linear;
  }
}

class ReductionKernel : public GroupKernel {
 public:
  ReductionKernel(SharedMachine machine, const Step& step, const Arrangement& arrangement)
      : GroupKernel(std::move(machine), arrangement),
        kind_(step.as<Reduction>()->kind),
        epilogue_(machine_->routines, step.epilogue, arrangement.reduced_epilogue()) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const Fold kind = fold_for(kind_);
    share_groups([&](const Region& part) {
      alignas(64) float results[kMostStatistics];
      const int64_t count = statistics_in(part.columns);
      each_batch(part, [&](const Region& batch) {
        fold(addresses, batch, kind, nullptr, results + (batch.row - part.row) * count);
      });
      if (kind_ == Reduction::Kind::mean)
        for (int64_t i = 0; i < part.rows * count; ++i) results[i] /= elements_;
      epilogue_.apply(addresses, {part.row, part.rows, part.column, count},
                      Block::of(results, count));
    });
  }

 private:
  Reduction::Kind kind_;
  Epilogue epilogue_;
};

class NormalizationKernel : public GroupKernel {
 public:
  NormalizationKernel(SharedMachine machine, const Step& step, const Arrangement& arrangement)
      : GroupKernel(std::move(machine), arrangement),
        kind_(step.as<Normalization>()->kind),
        epsilon_(step.as<Normalization>()->epsilon),
        epilogue_(machine_->routines, step.epilogue, arrangement.epilogue()) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    share_groups([&](const Region& part) {
      each_batch(part, [&](const Region& batch) { normalize(addresses, batch); });
    });
  }

 private:
  void normalize(const Addresses& addresses, const Region& batch) const {
    using enum Normalization::Kind;
    alignas(64) float centre[kMostStatistics];
    alignas(64) float amount[kMostStatistics];
    const int64_t count = batch.rows * statistics_in(batch.columns);
    if (kind_ == softmax || kind_ == log_softmax) {
      fold(addresses, batch, Fold::max, nullptr, centre);
      fold(addresses, batch, Fold::exponentials, centre, amount);
      for (int64_t i = 0; i < count; ++i)
        amount[i] = kind_ == softmax ? 1 / amount[i] : -std::log(amount[i]);
    } else {
      // The variance takes a second pass, as the mean of squares less the squared mean would cancel
      // badly.
      if (kind_ == standardize) fold(addresses, batch, Fold::sum, nullptr, centre);
      for (int64_t i = 0; i < count; ++i)
        centre[i] = kind_ == standardize ? centre[i] / elements_ : 0;
      fold(addresses, batch, Fold::squares, centre, amount);
      for (int64_t i = 0; i < count; ++i)
        amount[i] = 1 / std::sqrt(amount[i] / elements_ + epsilon_);
    }
    const Rescale rescale = rescale_for(kind_);
    each_block(addresses, batch, [&](const Region& region, Rows x, int64_t first) {
      epilogue_.produce(addresses, region, [&](const Destination& out) {
        machine_->routines.rescale(rescale, x, region.rows, region.columns,
                                   {scope_, centre + first}, amount + first, out);
      });
    });
  }

  Normalization::Kind kind_;
  float epsilon_;
  Epilogue epilogue_;
};

}  // namespace

Tactic reduction_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<ReductionKernel>("reduce", machine, step,
                                    Arrangement(step, step.as<Reduction>()->axes));
}

Tactic normalization_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<NormalizationKernel>("normalize", machine, step,
                                        Arrangement(step, step.as<Normalization>()->axes));
}

}  // namespace ingot::cpu
