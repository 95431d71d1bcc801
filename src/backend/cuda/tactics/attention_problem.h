#pragma once

#include "backend/cuda/launch.h"
#include "backend/cuda/tactics/source_writer.h"

namespace ingot::cuda {

/// An Attention step in the terms of attention_problem.cuh.
struct AttentionProblem {
  AttentionProblem(const Step& step, Form form) : form(form), step(step) {}

  /// Gives its type.
  std::string write(SourceWriter& writer) const {
    const Attention& attention = *step.as<Attention>();
    const std::string settings =
        config("HeadConfig", {{"depth", depth},
                              {"value_depth", value_depth},
                              {"scale", attention.scale},
                              {"zeroes_empty_rows", attention.zeroes_empty_rows}});
    return instance("AttentionProblem",
                    {settings, device_type(core.left), writer.size(queries), writer.size(keys),
                     write_mask(writer), writer.epilogue(step, Columns::fixed)});
  }

  std::string write_mask(SourceWriter& writer) const {
    if (band) return instance("BandMask", {writer.size(band->lowest), writer.size(band->highest)});
    if (!has_mask) return "NoMask";
    const std::string first = writer.matrix(step.inputs[3], Columns::free);
    if (masks_keys()) return instance("KeyMask", {first, writer.size(keys)});
    if (!has_grid_mask) return instance("FullMask", {first});
    const View& by_column = step.inputs[4];
    return instance("GridMask", {first, writer.matrix(by_column, Columns::free),
                                 writer.size(by_column.shape.back())});
  }

  /// Whether all the queries of a head have the same mask.
  bool masks_keys() const {
    const View& mask = step.inputs[3];
    return !has_grid_mask && step.as<Attention>()->scale > 0 && mask.shape.end()[-2] == queries &&
           mask.strides.end()[-2] == 0;
  }

  /// A key's place on the grid then takes a division at run time, and registers for it.
  bool has_free_grid() const { return has_grid_mask && form == Form::general; }

  /// That of a head in 16 bits which would take about as many registers.
  int64_t depth_in_halves() const { return std::max(depth, value_depth) * factor_bytes / 2; }

  /// Roughly how many keys a tile of so many queries goes through, on average.
  int64_t keys_for(int64_t tile_queries) const {
    if (!band) return keys;
    const int64_t first = std::max<int64_t>((queries - tile_queries) / 2 + band->lowest, 0);
    return std::max<int64_t>(std::min((queries + tile_queries) / 2 + band->highest, keys) - first,
                             1);
  }

  AttentionArguments extra_arguments(const Addresses& at) const {
    return {has_grid_mask ? at.of(step.inputs[4]) : nullptr};
  }

  Form form;
  Step step;
  /// Of the whole batch.
  int64_t heads = step.output().shape[0] * step.output().shape[1];
  int64_t queries = step.output().shape[2];
  int64_t keys = step.inputs[1].shape[2];
  int64_t depth = step.inputs[0].shape[3];
  int64_t value_depth = step.output().shape[3];
  /// A kernel shuts keys out before it scales their scores.
  std::optional<Attention::Band> band = step.as<Attention>()->scale > 0 ? step.as<Attention>()->band
                                                                        : std::nullopt;
  bool has_mask = step.inputs.size() > 3 && !band;
  bool has_grid_mask = step.inputs.size() > 4;
  TensorCore core = *tensor_core(step.as<Attention>()->arithmetic, step.inputs[0].type);
  int64_t factor_bytes = static_cast<int64_t>(size_of(core.left));
};

}  // namespace ingot::cuda
