// Steps that have no window and no sum: Map and Gather.
#include <atomic>
#include <cstring>

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

class MapKernel : public Kernel {
 public:
  MapKernel(SharedMachine machine, const Step& step, const std::vector<View>& views)
      : machine_(std::move(machine)), epilogue_(machine_->routines, step.epilogue, views) {
    // A transposition goes in narrow regions, so that each cache line is used up while it is at
    // hand.
    const bool transposes = std::ranges::any_of(
        views, [](const View& view) { return std::abs(view.strides.back()) > 1; });
    if (!transposes)
      widest_ = kRegionElements;
    else if (epilogue_.rows() >= kMostLanes)
      widest_ = 64;
    else
      widest_ = kRegionElements / kMostLanes;
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    for_each_region(machine_->pool, epilogue_.rows(), epilogue_.columns(), widest_,
                    [&](const Region& region) { epilogue_.apply(addresses, region, {}); });
  }

 private:
  SharedMachine machine_;
  Epilogue epilogue_;
  int64_t widest_;
};

/// A copy that takes two runs of floats in turns, as a shuffle of two groups of channels does.
class InterleavingKernel : public Kernel {
 public:
  /// `views` are the output and the operand, in the output's order.
  static bool suits(const Step& step, const std::vector<View>& views) {
    const bool only_copies = step.epilogue.is_identity() && views.size() == 2;
    if (!only_copies || views[0].rank() < 2) return false;
    const View& to = views[0];
    const View& from = views[1];
    return to.type == DataType::float32 && from.type == to.type && to.shape.back() == 2 &&
           to.strides.back() == 1 && to.strides.end()[-2] == 2 && from.strides.end()[-2] == 1;
  }

  InterleavingKernel(SharedMachine machine, const Step&, const std::vector<View>& views)
      : machine_(std::move(machine)),
        output_(run_of(views[0], 0)),
        even_(run_of(views[1], 0)),
        odd_(run_of(views[1], 1)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    for_each_region(machine_->pool, even_.rows(), even_.columns(), kRegionElements,
                    [&](const Region& region) { copy_region(addresses, region); });
  }

 private:
  static View run_of(View view, int64_t index) {
    view.offset += index * view.strides.back();
    view.shape.pop_back();
    view.strides.pop_back();
    return view;
  }

  void copy_region(const Addresses& addresses, const Region& region) const {
    const int64_t end = region.row + region.rows;
    int64_t rows = 0;
    for (int64_t row = region.row; row < end; row += rows) {
      rows = std::min({end - row, output_.even_rows_from(row), even_.even_rows_from(row)});
      const Block out = output_.at(addresses, row, region.column);
      machine_->routines.interleave(even_.at(addresses, row, region.column).rows(),
                                    odd_.at(addresses, row, region.column).rows(), rows,
                                    region.columns, out.floats(), out.pitch);
    }
  }

  SharedMachine machine_;
  Matrix output_;
  Matrix even_;
  Matrix odd_;
};

class GatherKernel : public Kernel {
 public:
  /// `views` are those of the epilogue, then the data and the indices.
  GatherKernel(SharedMachine machine, const Step& step, const std::vector<View>& views)
      : machine_(std::move(machine)),
        gather_(*step.as<Gather>()),
        data_(views.end()[-2]),
        indices_(views.back()),
        type_(step.inputs[0].type),
        epilogue_(machine_->routines, step.epilogue, {views.begin(), views.end() - 2}) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    for_each_region(machine_->pool, epilogue_.rows(), epilogue_.columns(), kRegionElements,
                    [&](const Region& region) { gather_region(addresses, region); });
  }

 private:
  void gather_region(const Addresses& addresses, const Region& region) const {
    alignas(64) char gathered[kRegionElements * sizeof(uint64_t)];
    const Block results{gathered, type_, region.columns};
    int64_t rows = 0;
    for (int64_t done = 0; done < region.rows; done += rows) {
      const int64_t row = region.row + done;
      const Block data = data_.at(addresses, row, region.column);
      const Block indices = indices_.at(addresses, row, region.column);
      const Block out = results.at(done, 0);
      rows =
          std::min({region.rows - done, data_.even_rows_from(row), indices_.even_rows_from(row)});
      // One index may serve a whole row, as in an embedding, or even all of them.
      if (indices.stride == 0 && indices.pitch == 0) {
        gather_block(addresses, data, indices, out, rows, region.columns);
        continue;
      }
      for (int64_t i = 0; i < rows; ++i) {
        if (indices.stride == 0)
          gather_block(addresses, data.at(i, 0), indices.at(i, 0), out.at(i, 0), 1, region.columns);
        else
          gather_elements(addresses, data.at(i, 0), indices.at(i, 0), out.at(i, 0), region.columns);
      }
    }
    epilogue_.apply(addresses, region, results);
  }

  void gather_block(const Addresses& addresses, Block data, const Block& index, const Block& out,
                    int64_t rows, int64_t columns) const {
    uint64_t zero = 0;
    const std::optional<int64_t> offset = offset_at(addresses, index, 0);
    if (!offset) return copy_block({&zero, type_, 0, 0}, out, rows, columns);
    data.data = Block{data.data, type_}.at(0, *offset).data;
    copy_block(data, out, rows, columns);
  }

  /// The blocks are copies, which the stores cannot alias.
  void gather_elements(const Addresses& addresses, const Block data, const Block indices,
                       const Block out, int64_t columns) const {
    with_bits_of(type_, [&]<class Bits>(Bits) {
      for (int64_t column = 0; column < columns; ++column) {
        const std::optional<int64_t> offset = offset_at(addresses, indices, column);
        Bits element = 0;
        if (offset) std::memcpy(&element, &data.element<Bits>(0, column) + *offset, sizeof(Bits));
        std::memcpy(&out.element<Bits>(0, column), &element, sizeof(Bits));
      }
    });
  }

  /// Nothing for an index that is out of range, which it reports.
  std::optional<int64_t> offset_at(const Addresses& addresses, const Block& indices,
                                   int64_t column) const {
    const int64_t given = indices.type == DataType::int32 ? indices.element<int32_t>(0, column)
                                                          : indices.element<int64_t>(0, column);
    const int64_t index = given < 0 ? given + gather_.extent : given;
    if (index >= 0 && index < gather_.extent) return index * gather_.stride;
    if (addresses.bad_indices)
      std::atomic_ref(addresses.bad_indices[gather_.check]).store(given, std::memory_order_relaxed);
    return std::nullopt;
  }

  SharedMachine machine_;
  Gather gather_;
  Matrix data_;
  Matrix indices_;
  DataType type_;
  Epilogue epilogue_;
};

}  // namespace

Tactic map_tactic(const SharedMachine& machine, const Step& step) {
  const std::vector<View> ordered =
      merged(transposed(epilogue_views(step), step.output().axis_order()));
  if (InterleavingKernel::suits(step, ordered))
    return tactic_of<InterleavingKernel>("interleave", machine, step, ordered);
  Tactic tactic = tactic_of<MapKernel>("map", machine, step, in_memory_order(epilogue_views(step)));
  tactic.works_in_place = true;
  return tactic;
}

Tactic gather_tactic(const SharedMachine& machine, const Step& step) {
  std::vector<View> views = epilogue_views(step);
  views.insert(views.end(), step.inputs.begin(), step.inputs.end());
  return tactic_of<GatherKernel>("gather", machine, step, in_memory_order(views));
}

}  // namespace ingot::cpu
