#pragma once

#include "backend/cuda/tactics/candidates.h"

namespace ingot::cuda {

/// A Reduction or a Normalization in the terms of the kernels that reduce: its axes ordered as
/// kept, reduced, column.
struct ReduceProblem {
  /// `source` is the Map or the softmax that makes the input, if the kernel is to do its work too.
  ReduceProblem(const Step& plain, const Step* source, Form form);

  /// The same norm with all the channels of a pixel as its columns, if its sets are groups of them.
  std::optional<ReduceProblem> by_groups() const;

  size_t covers() const { return source ? 2 : 1; }
  bool is_expectation() const { return source && source->as<Normalization>(); }
  /// The elements that a thread loads at once.
  int vector(bool has_free_columns) const;
  std::string kind() const;
  float epsilon() const;
  SourceWriter writer(std::string_view file) const;
  std::string write_input(SourceWriter& writer, Columns columns) const;
  /// A ComputedInput.
  std::string write_source(SourceWriter& writer, Columns columns) const;
  StepArguments arguments(const Addresses& at) const;

  Form form;
  Step step;
  std::optional<Step> source;
  bool along_columns = false;
  int64_t outer = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  /// How many columns a set spans, unless it spans all.
  int64_t group = 1;
};

/// That of the step at hand, or if it is a Map, that of a Reduction that alone reads it.
std::optional<ReduceProblem> find_reduce_problem(const Candidates& candidates);
/// That of the softmax at hand with the sum that alone reads it, if both are along the same axes.
std::optional<ReduceProblem> find_expectation(const Candidates& candidates);

/// The least power of two from `least` on, but no more than `most`.
int power_of_two(int64_t least, int most);

/// The rough cycles of blocks whose threads each load `rounds` packets, and then add up in teams.
double reduce_cycles(int64_t blocks, int threads, int64_t rounds, int vector, int team, int sets,
                     const Target& target);

}  // namespace ingot::cuda
