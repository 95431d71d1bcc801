#include <cstring>
#include <map>
#include <span>

#include "backend/cpu/kernels/kernels.h"
#include "core/types.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMostTaps = 1024;

/// Columns that come from neighbouring input columns, or are all fill.
struct ColumnRun {
  int64_t first = 0;
  int64_t count = 0;
  int32_t source = Taps::kOutside;
};

/// Those of a padded or a tiled axis. None if they are too short to be worth copying whole.
std::vector<ColumnRun> runs_of(const Taps& taps) {
  constexpr int64_t kShortestMean = 8;
  std::vector<ColumnRun> runs;
  if (taps.count != 1) return runs;
  for (int64_t i = 0; i < std::ssize(taps.indices); ++i) {
    const int32_t index = taps.indices[i];
    const int32_t previous = i > 0 ? taps.indices[i - 1] : 0;
    const bool goes_on = index == (previous == Taps::kOutside ? previous : previous + 1);
    if (i == 0 || !goes_on) runs.push_back({i, 0, index});
    ++runs.back().count;
  }
  if (std::ssize(runs) * kShortestMean > std::ssize(taps.indices)) runs.clear();
  return runs;
}

/// By a region's first column, the first input column that it reads, and the end of those.
using Reaches = std::map<int64_t, std::pair<int64_t, int64_t>>;

Reaches reaches_of(const Taps& taps) {
  Reaches reaches;
  if (taps.count == 0) return reaches;
  const Partition regions =
      columns_of_regions(std::ssize(taps.indices) / taps.count, kRegionElements);
  for (int64_t i = 0; i < regions.count(); ++i) {
    const std::span indices(&taps.indices[regions.begin(i) * taps.count],
                            regions.size(i) * taps.count);
    const auto [least, greatest] = std::ranges::minmax(indices);
    reaches[regions.begin(i)] = {std::max(least, 0), greatest + 1};
  }
  return reaches;
}

/// The axes in the order of the output's memory, with the columns last.
std::vector<size_t> axis_order_of(const View& output) {
  std::vector<size_t> order = output.axis_order();
  const size_t position = column_axis(output.transposed(order).shape);
  const auto column = order.begin() + static_cast<int64_t>(position);
  std::rotate(column, column + 1, order.end());
  return order;
}

class ResampleKernel : public Kernel {
 public:
  ResampleKernel(SharedMachine machine, const Step& step, const std::vector<size_t>& order)
      : machine_(std::move(machine)),
        input_(step.inputs[0].transposed(order)),
        shape_(step.output().transposed(order).shape),
        fill_(make_scalar(step.as<Resample>()->fill).cast(input_.type)),
        epilogue_(machine_->routines, step.epilogue, transposed(epilogue_views(step), order)) {
    for (const size_t axis : order) axes_.push_back(step.as<Resample>()->axes[axis]);
    blends_ = std::ranges::any_of(axes_, [](const Taps& taps) { return taps.count > 1; });
    runs_ = runs_of(axes_.back());
    if (blends_) reaches_ = reaches_of(axes_.back());
    const bool keeps_rows = axes_.back().count == 0 && input_.strides.back() == 1;
    has_whole_pixels_ = input_.type == DataType::float32 && keeps_rows && axes_.size() > 1 &&
                        axes_.end()[-2].count > 0;
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const Block input{addresses.of(input_), input_.type, 1, input_.strides.back()};
    for_each_region(machine_->pool, epilogue_.rows(), epilogue_.columns(), kRegionElements,
                    [&](const Region& region) {
                      if (!has_whole_pixels_) return resample(addresses, input, region);
                      epilogue_.produce(addresses, region, [&](const Destination& out) {
                        resample_pixels(input, region, out);
                      });
                    });
  }

 private:
  /// The input rows that make one output row.
  struct Sources {
    int64_t count;
    int64_t offsets[kMostTaps];
    float weights[kMostTaps];
  };

  void resample(const Addresses& addresses, const Block& input, const Region& region) const {
    alignas(64) uint64_t sampled[kRegionElements];
    const Block results{sampled, input_.type, region.columns};
    if (blends_)
      blend_rows(input, region, results);
    else
      pick_rows(input, region, results);
    epilogue_.apply(addresses, region, results);
  }

  void fill_row(const Block& out, int64_t columns) const {
    copy_block({fill_.data(), input_.type, 0, 0}, out, 1, columns);
  }

  void blend_rows(const Block& input, const Region& region, const Block& results) const {
    Sources sources;
    for (int64_t row = 0; row < region.rows; ++row) {
      if (find_sources(region.row + row, axes_.size() - 1, sources))
        blend(input, sources, region, results.at(row, 0).floats());
      else
        fill_row(results.at(row, 0), region.columns);
    }
  }

  void pick_rows(const Block& input, const Region& region, const Block& results) const {
    if (axes_.size() == 1) return pick(input, region, results);
    const size_t along = axes_.size() - 2;
    const Taps& taps = axes_[along];
    Sources line;
    int64_t count = 0;
    for (int64_t done = 0; done < region.rows; done += count) {
      const int64_t first = (region.row + done) % shape_[along];
      count = std::min(region.rows - done, shape_[along] - first);
      const bool has_line = find_sources((region.row + done) / shape_[along], along, line);
      int64_t previous = Taps::kOutside;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = taps.count > 0 ? taps.indices[first + i] : first + i;
        const Block out = results.at(done + i, 0);
        if (!has_line || index == Taps::kOutside)
          fill_row(out, region.columns);
        else if (index == previous)
          copy_block(out.at(-1, 0), out, 1, region.columns);
        else
          pick(input.at(line.offsets[0] + index * input_.strides[along], 0), region, out);
        previous = index;
      }
    }
  }

  /// The rows are pixels, and neighbours along a line of them share the taps of the outer axes.
  void resample_pixels(const Block& input, const Region& region, const Destination& out) const {
    const size_t along = axes_.size() - 2;
    const Taps& taps = axes_[along];
    Sources sources;
    const float* lines[kMostTaps];
    RowBlend blend{.columns = region.columns,
                   .lines = lines,
                   .line_weights = sources.weights,
                   .taps = taps.count,
                   .pitch = input_.strides[along],
                   .fill = *fill_.data<float>()};
    for (int64_t done = 0; done < region.rows; done += blend.rows) {
      const int64_t line = (region.row + done) / shape_[along];
      const int64_t position = (region.row + done) % shape_[along];
      blend.rows = std::min(region.rows - done, shape_[along] - position);
      const bool has_sources = find_sources(line, along, sources);
      for (int64_t i = 0; i < sources.count; ++i)
        lines[i] = input.floats() + sources.offsets[i] + region.column;
      blend.line_count = sources.count;
      blend.positions = has_sources ? &taps.indices[position * taps.count] : nullptr;
      if (taps.count > 1) blend.weights = &taps.weights[position * taps.count];
      machine_->routines.blend_rows(blend, out.from_row(done));
    }
  }

  /// For a position along the first `axis_count` axes. False if all there is fill.
  bool find_sources(int64_t row, size_t axis_count, Sources& sources) const {
    sources.count = 1;
    sources.offsets[0] = 0;
    sources.weights[0] = 1;
    for (size_t axis = axis_count; axis-- > 0;) {
      const Taps& taps = axes_[axis];
      const int64_t position = row % shape_[axis];
      const int64_t first = position * taps.count;
      const int64_t count = std::max<int64_t>(taps.count, 1);
      if (taps.count > 0 && taps.indices[first] == Taps::kOutside) return false;
      // Backwards, as tap 0 overwrites the sources that all taps start from.
      for (int64_t tap = count - 1; tap >= 0; --tap) {
        const int64_t index = taps.count > 0 ? std::max(taps.indices[first + tap], 0) : position;
        const int64_t offset = index * input_.strides[axis];
        const float weight = count > 1 ? taps.weights[first + tap] : 1;
        for (int64_t i = 0; i < sources.count; ++i) {
          sources.offsets[tap * sources.count + i] = sources.offsets[i] + offset;
          sources.weights[tap * sources.count + i] = sources.weights[i] * weight;
        }
      }
      sources.count *= count;
      row /= shape_[axis];
    }
    return true;
  }

  void pick(const Block& source, const Region& region, const Block& out) const {
    const Taps& taps = axes_.back();
    if (taps.count == 0) return copy_block(source.at(0, region.column), out, 1, region.columns);
    if (!runs_.empty()) return pick_runs(source, region, out);
    with_bits_of(input_.type, [&]<class Bits>(Bits) {
      const std::span indices(&taps.indices[region.column], region.columns);
      const Bits* const fill = fill_.data<Bits>();
      const Bits* const line = static_cast<Bits*>(source.data);
      const int64_t stride = source.stride;
      Bits* target = static_cast<Bits*>(out.data);
      for (const int64_t index : indices)
        std::memcpy(target++, index == Taps::kOutside ? fill : line + index * stride, sizeof(Bits));
    });
  }

  void pick_runs(const Block& source, const Region& region, const Block& out) const {
    const int64_t end = region.column + region.columns;
    auto run = std::ranges::upper_bound(runs_, region.column, {}, &ColumnRun::first) - 1;
    for (; run != runs_.end() && run->first < end; ++run) {
      const int64_t first = std::max(run->first, region.column);
      const int64_t count = std::min(run->first + run->count, end) - first;
      const Block from = run->source == Taps::kOutside
                             ? Block{fill_.data(), input_.type, 0, 0}
                             : source.at(0, run->source + first - run->first);
      copy_block(from, out.at(0, first - region.column), 1, count);
    }
  }

  void blend(const Block& input, const Sources& sources, const Region& region, float* out) const {
    const Taps& taps = axes_.back();
    if (taps.count == 0) return blend_lines(input, sources, region.column, region.columns, out);

    // The lines are blended first, once for each input column, unless those are far more.
    const auto [first, end] = reaches_.at(region.column);
    if (end - first <= std::min(kRegionElements, 2 * region.columns * taps.count)) {
      alignas(64) float line[kRegionElements];
      blend_lines(input, sources, first, end - first, line);
      return blend_columns(region, out, [&](int64_t index) { return line[index - first]; });
    }
    blend_columns(region, out, [&](int64_t index) {
      float value = 0;
      blend_lines(input, sources, index, 1, &value);
      return value;
    });
  }

  void blend_lines(const Block& input, const Sources& sources, int64_t first, int64_t count,
                   float* out) const {
    const float* lines[kMostTaps];
    for (int64_t i = 0; i < sources.count; ++i)
      lines[i] = input.floats() + sources.offsets[i] + first * input.stride;
    if (input.stride == 1 && count > 1)
      return machine_->routines.weighted_sum(lines, sources.weights, sources.count, count, out);
    for (int64_t column = 0; column < count; ++column) {
      float sum = 0;
      for (int64_t i = 0; i < sources.count; ++i)
        sum += sources.weights[i] * lines[i][column * input.stride];
      out[column] = sum;
    }
  }

  template <class Line>
  void blend_columns(const Region& region, float* out, const Line& line) const {
    const Taps& taps = axes_.back();
    const float fill = *fill_.data<float>();
    const auto each_column = [&](auto count) {
      const int32_t* indices = &taps.indices[region.column * count];
      const float* weights = count > 1 ? &taps.weights[region.column * count] : nullptr;
      for (int64_t i = 0; i < region.columns; ++i, indices += count) {
        float sum = indices[0] == Taps::kOutside ? fill : line(indices[0]);
        if (count > 1 && indices[0] != Taps::kOutside) {
          sum *= weights[i * count];
          for (int64_t tap = 1; tap < count; ++tap)
            sum += weights[i * count + tap] * line(std::max(indices[tap], 0));
        }
        out[i] = sum;
      }
    };
    if (taps.count == 2)
      each_column(std::integral_constant<int64_t, 2>());
    else
      each_column(taps.count);
  }

  SharedMachine machine_;
  View input_;
  Shape shape_;
  Tensor fill_;
  Epilogue epilogue_;
  std::vector<Taps> axes_;
  std::vector<ColumnRun> runs_;
  Reaches reaches_;
  bool blends_;
  /// Whether the columns are contiguous floats that stay as they are, as an image's channels do.
  bool has_whole_pixels_;
};

}  // namespace

bool accepts_resample(const Step& step) {
  int64_t taps = 1;
  for (const Taps& axis : step.as<Resample>()->axes)
    taps = std::min(taps * std::max<int64_t>(axis.count, 1), kMostTaps + 1);
  const bool can_blend = taps <= kMostTaps && step.inputs[0].type == DataType::float32;
  return step.output().rank() > 0 && (taps == 1 || can_blend);
}

Tactic resample_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<ResampleKernel>("resample", machine, step, axis_order_of(step.output()));
}

}  // namespace ingot::cpu
