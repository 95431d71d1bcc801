// Tactics for chain.cuh: two pointwise convolutions as one kernel.
#include <algorithm>
#include <span>

#include "backend/cuda/tactics/chain_problem.h"
#include "backend/cuda/tactics/packing.h"
#include "core/shape.h"

namespace ingot::cuda::chain {
namespace {

constexpr int64_t kBlockChannels = 32;
/// Of the inputs and the outputs, of which a warp holds whole rows.
constexpr int64_t kMostChannels = 256;

int64_t blocks_of(int64_t channels) { return ceil_div(channels, kBlockChannels); }

/// The members mean what those of ChainLayoutConfig do.
struct Tiling {
  int warps;
  int slabs;
  int chunk;
  int64_t stages = 0;

  int threads() const { return 32 * warps; }
  int64_t rows() const { return 16L * slabs * warps; }
  int64_t chunks(const ChainProblem& problem) const { return ceil_div(problem.hidden(), chunk); }
};

constexpr Tiling kWgmmaTilings[] = {{8, 1, 128}, {12, 1, 64}, {8, 1, 64}, {12, 1, 32}, {8, 1, 32}};
constexpr Tiling kMmaTilings[] = {{8, 2, 32}, {12, 1, 64}, {8, 1, 64}, {8, 1, 32}};

int64_t input_width(const ChainProblem& problem) {
  return (blocks_of(problem.channels()) + blocks_of(problem.shortcut_channels())) * kBlockChannels;
}
int64_t output_width(const ChainProblem& problem) {
  return round_up(problem.outputs(), kBlockChannels);
}

bool fits_registers(const ChainProblem& problem, const Tiling& tiling) {
  // A lane has half a number for each column of a slab, and a register has 4 bytes.
  const int64_t outputs = output_width(problem) * 4;
  const int64_t chunk = tiling.chunk * (6 + operand_bytes(problem.first).by_element);
  const int64_t multiplying = input_width(problem) * 2 + chunk;
  const int64_t finishing = output_width(problem) * operand_bytes(problem.second).by_element;
  const int64_t normalizing =
      problem.norm ? input_width(problem) * (2 + operand_bytes(*problem.norm).by_element) : 0;
  const int64_t held = std::max(outputs + std::max(multiplying, finishing), normalizing);
  const int64_t others = 44 + (problem.norm ? 8 : 0) + 2 * operand_bytes(problem.first).by_column;
  return tiling.slabs * held / 8 + others <= std::min(65536 / tiling.threads() / 8 * 8, 255);
}

int64_t shared_bytes(const ChainProblem& problem, const Tiling& tiling) {
  constexpr int64_t kBarrierBytes = 16;
  const int64_t stage = 2L * tiling.chunk * (input_width(problem) + output_width(problem));
  const int64_t biases = tiling.chunks(problem) * tiling.chunk + output_width(problem);
  return tiling.stages * (stage + kBarrierBytes) + 4 * biases;
}

/// Gives the tiling a stage for each chunk, or else a ring, if that fits.
bool fit_stages(Tiling& tiling, const ChainProblem& problem, const Target& target) {
  constexpr int64_t kLongestRing = 8;
  tiling.stages = tiling.chunks(problem);
  if (shared_bytes(problem, tiling) <= target.shared_bytes) return true;
  const int64_t shortest_ring = target.has_wgmma() ? 4 : 2;
  for (tiling.stages = std::min(tiling.stages, kLongestRing); tiling.stages >= shortest_ring;
       --tiling.stages)
    if (shared_bytes(problem, tiling) <= target.shared_bytes) return true;
  return false;
}

/// As [chunk][panel][column], of which a convolution divides either its outputs or its inputs into
/// chunks. `rows` and `panels` are those of one chunk.
struct PanelOrder {
  int64_t chunks;
  int64_t panels;
  int64_t rows;
  bool divides_outputs;
};

PackedWeights pack(KernelResources& resources, const Step& link, const PanelOrder& order) {
  constexpr int kPacket = 8;
  const Convolution& convolution = *link.as<Convolution>();
  const int64_t channels = link.inputs[0].shape.back();
  auto fill = [&](int64_t line, float* values) {
    const int64_t chunk = line / order.rows / order.panels;
    const int64_t panel = line / order.rows % order.panels;
    const auto row = static_cast<int>(line % order.rows);
    const int64_t output = column_at(row) + (order.divides_outputs ? chunk * order.rows : 0);
    const int64_t block = panel + (order.divides_outputs ? 0 : chunk * order.panels);
    if (output >= convolution.bias.size()) return;
    const int twist = row / 2 % 4;
    for (int place = 0; place < kBlockChannels; ++place)
      if (const int64_t input = block * kBlockChannels + column_at(place); input < channels)
        values[place ^ twist * kPacket] = convolution.filter.at(output, input, 0, 0);
  };
  return pack_weights(resources, convolution,
                      fmt::format("in {} panels of {} rows", order.panels, order.rows),
                      order.chunks * order.panels * order.rows, kBlockChannels, fill);
}

std::string products_type(SourceWriter& writer, const ChainProblem& problem, const Tiling& tiling,
                          bool on_wgmma) {
  const std::string settings =
      config("ChainLayoutConfig", {{"warps", tiling.warps},
                                   {"slabs", tiling.slabs},
                                   {"main_blocks", blocks_of(problem.channels())},
                                   {"shortcut_blocks", blocks_of(problem.shortcut_channels())},
                                   {"chunk", tiling.chunk},
                                   {"chunks", tiling.chunks(problem)},
                                   {"padded_outputs", output_width(problem)},
                                   {"stages", tiling.stages}});
  const std::string layout = instance("ChainLayout", {settings});
  const TensorCore core = *tensor_core(problem.first);
  if (!on_wgmma) return instance("MmaChainProducts", {layout, device_type(core.left)});
  return instance(
      "WgmmaChainProducts",
      {layout, writer.wgmma(core, tiling.chunk, LeftFactor::in_registers),
       writer.wgmma(core, static_cast<int>(output_width(problem)), LeftFactor::in_registers)});
}

Source source_of(const ChainProblem& problem, const Tiling& tiling, Form form, bool on_wgmma) {
  const Step& shortcut = problem.shortcut ? *problem.shortcut : problem.first;
  SourceWriter writer(on_wgmma ? "chain_wgmma.cuh" : "chain_mma.cuh", form,
                      {&problem.reader(), &shortcut, &problem.first, &problem.second});
  auto input_of = [&](const Step& step) {
    const View& input = step.inputs[0];
    return instance("ChainInput",
                    {writer.matrix(input, Columns::fixed), std::to_string(input.shape.back())});
  };
  const std::string settings = config("ChainConfig", {{"hidden", problem.hidden()},
                                                      {"outputs", problem.outputs()},
                                                      {"stores_hidden", problem.stores_hidden},
                                                      {"prefetches", !problem.stores_hidden}});
  const std::string kernel = instance(
      "Chain", {settings, products_type(writer, problem, tiling, on_wgmma),
                input_of(problem.reader()), problem.shortcut ? input_of(shortcut) : "NoShortcut",
                problem.norm ? writer.norm(*problem.norm) : "void",
                writer.epilogue(problem.first, Columns::fixed),
                writer.epilogue(problem.second, Columns::fixed)});
  constexpr std::string_view kStep = SourceWriter::kStepArguments;
  return writer.finish({kernel, {kStep, kStep, kStep, "ChainWeights"}});
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const ChainProblem>& problem, const Tiling& tiling,
                 bool backwards) {
  const int64_t tiles = ceil_div(problem->rows(), tiling.rows());
  const Launch launch =
      launch_of(module, std::min<int64_t>(tiles, resources.target.multiprocessors),
                tiling.threads(), shared_bytes(*problem, tiling));
  const int64_t chunks = tiling.chunks(*problem);
  auto pack_maker = [&](const Step& link) {
    return pack(resources, link,
                {chunks, blocks_of(link.inputs[0].shape.back()), tiling.chunk, true});
  };
  const PackedWeights first = pack_maker(problem->first);
  const PackedWeights shortcut =
      problem->shortcut ? pack_maker(*problem->shortcut) : PackedWeights{};
  const PackedWeights second = pack(
      resources, problem->second, {chunks, blocks_of(tiling.chunk), output_width(*problem), false});
  return [=](const Addresses& at) {
    auto arguments = [&](const Step& step) {
      return arguments_of(step, at, problem->rows(), backwards);
    };
    return std::vector{launch.with(
        arguments(problem->reader()), arguments(problem->shortcut.value_or(problem->first)),
        arguments(problem->first), arguments(problem->second),
        ChainWeights{first.arguments(), shortcut.arguments(), second.arguments()})};
  };
}

/// The rates are roughly an H100's.
double estimate(const ChainProblem& problem, const Tiling& tiling, const Target& target) {
  const int64_t waves = ceil_div(ceil_div(problem.rows(), tiling.rows()), target.multiprocessors);
  const int64_t products =
      int64_t{tiling.slabs} * tiling.chunk * (input_width(problem) + output_width(problem)) / 25;
  const int64_t epilogue = 4L * tiling.slabs * tiling.chunk;
  // The warps of a scheduler fill each other's waits.
  const int64_t chunk = std::max(products + epilogue + 400, tiling.warps / 4 * (products + 150));
  return static_cast<double>(3000 + waves * (1500 + tiling.chunks(problem) * chunk));
}

}  // namespace

void propose(Candidates& candidates) {
  const std::optional<ChainProblem> found = find_chain(candidates);
  if (!found ||
      std::max({found->channels(), found->shortcut_channels(), found->outputs()}) > kMostChannels)
    return;
  const auto problem = std::make_shared<const ChainProblem>(*found);
  const Target& target = candidates.target();
  const bool on_wgmma = target.has_wgmma();
  const bool backwards = candidates.walks_backwards(candidates.step());
  // A warp goes through all the weights, which is slow unless there are rows for every one.
  const bool fills_gpu = problem->rows() >= 64L * target.multiprocessors;
  for (Tiling tiling : on_wgmma ? std::span<const Tiling>(kWgmmaTilings) : kMmaTilings) {
    const bool is_half_empty = tiling.chunk > 32 && tiling.chunk >= 2 * problem->hidden();
    if (is_half_empty || !fits_registers(*problem, tiling) || !fit_stages(tiling, *problem, target))
      continue;
    candidates.add(
        {.name = fmt::format("chain of {} in {}x{}", problem->step_count(), tiling.rows(),
                             tiling.chunk),
         .estimate = estimate(*problem, tiling, target),
         .source =
             [=, form = candidates.form()] { return source_of(*problem, tiling, form, on_wgmma); },
         .prepare =
             [=, &resources = candidates.resources()](const Module& module) {
               return prepare(resources, module, problem, tiling, backwards);
             },
         .covers = problem->step_count(),
         .family = "chain",
         .may_win = fills_gpu});
  }
}

}  // namespace ingot::cuda::chain
