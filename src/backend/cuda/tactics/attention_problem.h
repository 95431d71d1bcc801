#pragma once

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
                    {settings, writer.size(queries), writer.size(keys),
                     has_mask ? writer.matrix(step.inputs[3], Columns::free) : "void",
                     writer.epilogue(step, Columns::fixed)});
  }

  Form form;
  Step step;
  /// Of the whole batch.
  int64_t heads = step.output().shape[0] * step.output().shape[1];
  int64_t queries = step.output().shape[2];
  int64_t keys = step.inputs[1].shape[2];
  int64_t depth = step.inputs[0].shape[3];
  int64_t value_depth = step.output().shape[3];
  bool has_mask = step.inputs.size() > 3;
};

}  // namespace ingot::cuda
