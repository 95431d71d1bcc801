// Tactics for map.cuh: elementwise steps, Resample, Gather and LocalResponse.
#include <algorithm>
#include <bit>
#include <numeric>

#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

constexpr int kThreads = 256;

/// A Map or a Gather treats all axes alike, so its views may be merged for longer rows and simpler
/// offsets.
Step with_merged_axes(Step step) {
  const std::vector<size_t> order = step.output().axis_order();
  std::vector<View> views;
  for (const auto* list : {&step.inputs, &step.operands, &step.outputs})
    for (const View& view : *list) views.push_back(view.transposed(order));
  const int64_t leading = order.empty() ? 1 : views[0].shape[0];
  views = merge_axes(views);
  auto merged = views.begin();
  for (auto* list : {&step.inputs, &step.operands, &step.outputs})
    for (View& view : *list) {
      view = *merged++;
      // The batch stays out of the columns, which are compiled in.
      if (view.rank() == 1) view = *view.reshaped({leading, view.size() / leading});
    }
  return step;
}

/// The step with the axis that threads take packets along as the last of each view.
Step arranged(const Step& step) {
  if (step.as<Map>() || step.as<Gather>()) return with_merged_axes(step);
  const std::vector<size_t> order =
      step.as<LocalResponse>() ? kChannelsLast : step.output().axis_order();
  Step result = with_output_order(step, order);
  result.inputs[0] = step.inputs[0].transposed(order);
  if (const auto* resample = step.as<Resample>())
    for (size_t axis = 0; axis < order.size(); ++axis)
      std::get<Resample>(result.anchor).axes[axis] = resample->axes[order[axis]];
  return result;
}

/// The Tap entries of all axes, innermost first.
std::vector<int32_t> tap_table(const Resample& resample) {
  std::vector<int32_t> table;
  for (auto taps = resample.axes.rbegin(); taps != resample.axes.rend(); ++taps)
    for (size_t i = 0; taps->count > 0 && i < taps->indices.size(); ++i)
      table.insert(table.end(),
                   {taps->indices[i],
                    std::bit_cast<int32_t>(taps->weights.empty() ? 1.0f : taps->weights[i])});
  return table;
}

void write_resample(SourceWriter& source, const Step& step) {
  const Resample& resample = *step.as<Resample>();
  const View& input = step.inputs[0];
  std::string axes;
  size_t first_tap = 0;
  for (size_t axis = input.rank(); axis-- > 0;) {
    const Taps& taps = resample.axes[axis];
    axes += fmt::format(", TappedAxis<{}, {}, {}, {}>", axis > 0 ? step.output().shape[axis] : 0,
                        input.strides[axis], taps.count, first_tap);
    if (taps.count > 0) first_tap += taps.indices.size();
  }
  source
      .group(
          "Fill", {},
          fmt::format("static auto value() {{ return {}; }}", literal(resample.fill, input.type)))
      .alias("Source", fmt::format("ResampleSource<{}, Fill{}>", matrix_type(input), axes));
}

void write_source(SourceWriter& source, const Step& step) {
  source.include("map_sources.cuh");
  if (step.as<Resample>()) return write_resample(source, step);
  if (const auto* gather = step.as<Gather>()) {
    View data = step.inputs[0];
    data.offset = std::gcd(
        data.offset, gather->stride);  // only its alignment is compiled in, which a jump may spoil
    source.alias("Source",
                 fmt::format("GatherSource<{}, {}, {}, {}>", matrix_type(data),
                             matrix_type(step.inputs[1]), gather->extent, gather->stride));
  } else if (const auto* lrn = step.as<LocalResponse>()) {
    std::string parameters;
    for (const auto& [name, value] :
         {std::pair("alpha", lrn->alpha), {"beta", lrn->beta}, {"bias", lrn->bias}})
      parameters += fmt::format("static float {}() {{ return {}; }} ", name,
                                literal(value, DataType::float32));
    source.group("Parameters", {}, parameters)
        .alias("Source",
               fmt::format("LocalResponseSource<{}, {}, {}, Parameters>",
                           matrix_type(step.inputs[0]), step.output().shape.back(), lrn->size));
  } else {
    source.alias("Source", "NoSource");
  }
}

}  // namespace

void propose_map(Candidates& candidates) {
  const auto step = std::make_shared<const Step>(arranged(candidates.step()));
  const auto* resample = step->as<Resample>();
  const int64_t columns = step->output().shape.back(), rows = step->output().size() / columns;
  const int vector = resample && resample->axes.back().count > 0 ? 1 : packet_width(*step, columns);
  bool transposes = false;
  Step::each_read(*step,
                  [&](const View& view) { transposes |= std::abs(view.strides.back()) >= 8; });

  for (const bool rows_fastest : {false, true}) {
    if (rows_fastest && !transposes) continue;
    auto source = [=] {
      SourceWriter writer({step.get()});
      writer.constants({{"kThreads", kThreads},
                        {"kVector", vector},
                        {"kColumns", columns},
                        {"kRowsFastest", rows_fastest}});
      write_source(writer, *step);
      return writer.epilogue("Epilogue", *step).finish("map.cuh");
    };
    auto prepare = [=, gpu = candidates.resources().gpu](const Module& module) -> Launches {
      const std::vector<int32_t> taps = resample ? tap_table(*resample) : std::vector<int32_t>{};
      const Memory table =
          resample ? gpu->upload(taps.data(), taps.size() * sizeof(int32_t)) : nullptr;
      const Launch launch = launch_of(
          module,
          ceil_div(round_up(rows, rows_fastest ? 32 : 1) * ceil_div(columns, vector), kThreads),
          kThreads);
      return [=](const Addresses& at) {
        const auto* gather = step->as<Gather>();
        int64_t* const bad_index =
            gather && at.bad_indices ? at.bad_indices + gather->check : nullptr;
        const MapArguments extra{table.get(), reinterpret_cast<long long*>(bad_index)};
        return std::vector{launch.with(arguments_of(*step, at, rows), extra)};
      };
    };
    candidates.add({rows_fastest ? "map by rows" : "map", rows_fastest && rows >= 32 ? 1.0 : 1.5,
                    source, prepare});
  }
}

}  // namespace ingot::cuda
