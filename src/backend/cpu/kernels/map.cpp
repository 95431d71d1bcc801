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
    for (int64_t row = 0; row < region.rows; ++row) {
      const Block data = data_.at(addresses, region.row + row, region.column);
      const Block indices = indices_.at(addresses, region.row + row, region.column);
      gather_row(data, indices, results.at(row, 0), region.columns, addresses.bad_indices);
    }
    epilogue_.apply(addresses, region, results);
  }

  void gather_row(const Block& data, const Block& indices, const Block& out, int64_t columns,
                  int64_t* bad_indices) const {
    const auto bytes = static_cast<int64_t>(size_of(type_));
    // One index may serve the whole row, as in an embedding.
    const int64_t length = indices.stride == 0 && data.stride == 1 ? columns : 1;
    for (int64_t column = 0; column < columns; column += length) {
      const int64_t at = column * indices.stride;
      const int64_t given = indices.type == DataType::int32
                                ? static_cast<const int32_t*>(indices.data)[at]
                                : static_cast<const int64_t*>(indices.data)[at];
      const int64_t index = given < 0 ? given + gather_.extent : given;
      char* const target = static_cast<char*>(out.data) + column * bytes;
      if (index >= 0 && index < gather_.extent) {
        const int64_t offset = column * data.stride + index * gather_.stride;
        std::memcpy(target, static_cast<const char*>(data.data) + offset * bytes, length * bytes);
      } else {
        std::memset(target, 0, length * bytes);
        if (bad_indices)
          std::atomic_ref(bad_indices[gather_.check]).store(given, std::memory_order_relaxed);
      }
    }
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
  return tactic_of<MapKernel>("map", machine, step, in_memory_order(epilogue_views(step)));
}

Tactic gather_tactic(const SharedMachine& machine, const Step& step) {
  std::vector<View> views = epilogue_views(step);
  views.insert(views.end(), step.inputs.begin(), step.inputs.end());
  return tactic_of<GatherKernel>("gather", machine, step, in_memory_order(views));
}

}  // namespace ingot::cpu
