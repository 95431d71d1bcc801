// Tactics for map.cuh: elementwise steps, Resample, Gather, LocalResponse and the sampling anchors.
#include <algorithm>
#include <numeric>

#include "backend/cuda/tactics/resampling.h"
#include "backend/cuda/tactics/sampling.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::map {
namespace {

constexpr int kThreads = 256;

/// What a thread takes at once.
enum class Packets {
  widest,
  /// As wide as divides a row. A wider one would be unaligned, or reach past the row's end.
  dividing,
  /// For a Resample that changes the layout: packets of the input, which share their taps.
  along_input,
};

/// A Map or a Gather treats all axes alike, so its views may be merged for longer rows and simpler
/// offsets.
Step with_merged_axes(Step step) {
  const std::vector<size_t> order = step.output().axis_order();
  std::vector<View*> places;
  std::vector<View> views;
  for (auto* list : {&step.inputs, &step.operands, &step.outputs})
    for (View& view : *list) {
      places.push_back(&view);
      views.push_back(view.transposed(order));
    }
  const int64_t leading = order.empty() ? 1 : views[0].shape[0];
  views = merge_axes(views);
  for (size_t i = 0; i < views.size(); ++i) {
    // The batch stays out of the columns, which are compiled in.
    const View& view = views[i];
    *places[i] = view.rank() > 1 ? view : *view.reshaped({leading, view.size() / leading});
  }
  return step;
}

/// The step with the axis that threads take packets along as the last of each view.
Step arranged(const Step& step, Packets packets) {
  if (step.as<Map>() || step.as<Gather>()) return with_merged_axes(step);
  if (samples(step)) return with_channels_last(step);
  const View& model = packets == Packets::along_input ? step.inputs[0] : step.output();
  return with_axis_order(step, step.as<LocalResponse>() ? kChannelsLast : model.axis_order());
}

std::string gather_source(SourceWriter& writer, const Step& step, const Gather& gather) {
  // Only the alignment of the offset is compiled in, which a jump may spoil.
  View data = step.inputs[0];
  data.offset = std::gcd(data.offset, gather.stride);
  return instance("GatherSource",
                  {writer.matrix(data, Columns::free), writer.matrix(step.inputs[1], Columns::free),
                   writer.size(gather.extent), writer.size(gather.stride)});
}

std::string local_response_source(SourceWriter& writer, const Step& step,
                                  const LocalResponse& lrn) {
  const std::string settings =
      config("LocalResponseConfig", {{"channels", step.output().shape.back()},
                                     {"size", lrn.size},
                                     {"alpha", lrn.alpha},
                                     {"beta", lrn.beta},
                                     {"bias", lrn.bias}});
  return instance("LocalResponseSource", {settings, writer.matrix(step.inputs[0], Columns::fixed)});
}

std::string anchor_source(SourceWriter& writer, const Step& step) {
  if (const auto* resample = step.as<Resample>()) return resample_source(writer, step, *resample);
  if (const auto* gather = step.as<Gather>()) return gather_source(writer, step, *gather);
  if (const auto* lrn = step.as<LocalResponse>()) return local_response_source(writer, step, *lrn);
  return samples(step) ? sampling_source(writer, step) : "NoSource";
}

struct Problem {
  Problem(const Step& plain, Form form, Packets kind) : form(form), step(arranged(plain, kind)) {
    const auto* resample = step.as<Resample>();
    const bool resamples_columns = resample && resample->axes.back().count > 0;
    if (!resamples_columns)
      vector = form == Form::general ? packet_width(step) : packet_width(step, columns);
    if (kind == Packets::dividing) vector = std::gcd(vector, static_cast<int>(columns % vector));
  }

  int64_t packets() const { return ceil_div(columns, vector); }
  bool transposes() const {
    bool found = false;
    Step::each_read(step, [&](const View& view) { found |= std::abs(view.strides.back()) >= 8; });
    return found;
  }

  Form form;
  Step step;
  int64_t columns = step.output().shape.back();
  int64_t rows = step.output().size() / columns;
  int vector = 1;
};

Source source_of(const Problem& problem, bool rows_fastest) {
  SourceWriter writer("map.cuh", problem.form, {&problem.step});
  const std::string settings =
      config("MapConfig",
             {{"threads", kThreads}, {"vector", problem.vector}, {"rows_fastest", rows_fastest}});
  return writer.finish(
      {instance("Map", {settings, writer.size(problem.columns), writer.size(problem.packets()),
                        anchor_source(writer, problem.step),
                        writer.epilogue(problem.step, Columns::free)}),
       {"MapArguments"}});
}

size_t check_of(const Step& step) {
  if (const auto* gather = step.as<Gather>()) return gather->check;
  if (const auto* pooling = step.as<RegionPooling>()) return pooling->check;
  return 0;
}

Launches prepare(Gpu& gpu, const Module& module, const std::shared_ptr<const Problem>& problem,
                 bool rows_fastest) {
  const auto* resample = problem->step.as<Resample>();
  const Memory taps = resample ? upload_taps(gpu, *resample) : nullptr;
  const int64_t threads = round_up(problem->rows, rows_fastest ? 32 : 1) * problem->packets();
  const Launch launch = launch_of(module, ceil_div(threads, kThreads), kThreads);
  return [=](const Addresses& at) {
    int64_t* const bad_index = at.bad_indices ? at.bad_indices + check_of(problem->step) : nullptr;
    const MapArguments extra{taps.get(), reinterpret_cast<long long*>(bad_index)};
    return std::vector{launch.with(arguments_of(problem->step, at, problem->rows), extra)};
  };
}

void propose_arrangement(Candidates& candidates, const Problem& arranged, std::string name,
                         bool rows_fastest, double estimate) {
  const auto problem = std::make_shared<const Problem>(arranged);
  Gpu* const gpu = candidates.resources().gpu;
  candidates.add(
      {.name = std::move(name),
       .estimate = estimate,
       .source = [=] { return source_of(*problem, rows_fastest); },
       .prepare =
           [=](const Module& module) { return prepare(*gpu, module, problem, rows_fastest); },
       .fits_any_size = !rows_fastest});
}

}  // namespace

void propose(Candidates& candidates) {
  const Step& step = candidates.step();
  const Problem widest(step, candidates.form(), Packets::widest);
  propose_arrangement(candidates, widest, "map", false, 1.5);
  if (widest.transposes())
    propose_arrangement(candidates, widest, "map by rows", true, widest.rows >= 32 ? 1.0 : 1.5);

  constexpr int64_t kLongestShortRow = 256;
  const bool has_short_tail =
      widest.columns % widest.vector != 0 && widest.columns <= kLongestShortRow;
  if (step.as<Map>() && has_short_tail && !candidates.is_general()) {
    const Problem dividing(step, candidates.form(), Packets::dividing);
    propose_arrangement(candidates, dividing, "map in narrow packets", false,
                        dividing.vector > 1 ? 1.4 : 1.6);
  }
  if (step.as<Resample>() && widest.vector == 1 && widest.transposes()) {
    const Problem along_input(step, candidates.form(), Packets::along_input);
    if (along_input.vector > 1)
      propose_arrangement(candidates, along_input, "map of input packets", true, 0.8);
  }
}

}  // namespace ingot::cuda::map
