// LSTM, GRU and RNN. A round is a matrix product of the states with packed weights, and the two
// formulas on its results while they are in the cache.
#include <atomic>

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

/// How the threads share the work.
enum class Division {
  /// Each takes some sequences from their start to their end, and waits for no other.
  by_sequences,
  /// Each takes some units, and so reads only its share of the weights. They meet every round.
  by_units,
};

/// Some units of some samples, in one direction.
struct UnitTile {
  static constexpr int64_t kMostSamples = 2 * PanelProduct::kTileRows;
  static constexpr int64_t kMostUnits = 4 * kWidestPanel;

  int64_t direction = 0;
  int64_t first_sample = 0;
  int64_t samples = 0;
  int64_t first_unit = 0;
  int64_t units = 0;
};

/// What is done for all units before any goes on.
enum class Phase {
  /// A round of a layer that has no late gates.
  whole,
  cells,
  states,
};

/// The arrays of one round, each [D, N, H].
struct Round {
  int64_t index;
  float* states;
  float* cells;
  float* new_states;
  float* new_cells;
};

using Operands = std::array<Block, Recurrence::kOperands>;
/// For each gate, the tile's samples by its units.
using Products = float[Recurrence::kMostGates][UnitTile::kMostSamples * UnitTile::kMostUnits];

/// Runs a formula on a block, in as many pieces as the interpreter needs.
void run_formula(const Interpreter& formula, const Operands& operands, const Block& results,
                 int64_t rows, int64_t columns) {
  const int64_t width = std::min(columns, formula.capacity());
  const int64_t height = formula.capacity() / width;
  for (int64_t row = 0; row < rows; row += height)
    for (int64_t column = 0; column < columns; column += width) {
      Operands piece = operands;
      for (Block& operand : piece)
        if (operand.data) operand.data = &operand.element<float>(row, column);
      formula.run({}, piece.data(), results.at(row, column), std::min(height, rows - row),
                  std::min(width, columns - column));
    }
}

class RecurrenceKernel : public Kernel {
 public:
  RecurrenceKernel(SharedMachine machine, const Step& step, Division division)
      : machine_(std::move(machine)),
        step_(step),
        recurrence_(*step_.as<Recurrence>()),
        division_(division),
        positions_(step.output().shape[0]),
        samples_(step.output().shape[1]),
        units_(recurrence_.units()),
        padded_units_(round_up(units_, machine_->routines.lanes)),
        next_cell_(machine_->routines, recurrence_.next_cell, DataType::float32),
        next_state_(machine_->routines, recurrence_.next_state, DataType::float32),
        weights_(pack()),
        shares_(divide()) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    ThreadPool& pool = machine_->pool;
    if (division_ == Division::by_sequences) {
      pool.for_each(std::ssize(shares_), [&](int64_t task) {
        each_phase(addresses, [&](const Round& round, Phase phase) {
          run_share(addresses, round, phase, shares_[task]);
        });
      });
    } else {
      each_phase(addresses, [&](const Round& round, Phase phase) {
        pool.for_each(std::ssize(shares_),
                      [&](int64_t task) { run_share(addresses, round, phase, shares_[task]); });
      });
    }
  }

 private:
  /// Where the panel that begins at `unit` is among the packed weights.
  int64_t panel_offset(int64_t direction, int64_t gate, int64_t unit) const {
    return ((direction * recurrence_.gates + gate) * padded_units_ + unit) * units_;
  }

  std::shared_ptr<const float> pack() const {
    const Routines& routines = machine_->routines;
    const int64_t floats = panel_offset(recurrence_.directions(), 0, 0);
    return machine_->packed({recurrence_.weights}, "recurrence", floats, [&](float* packed) {
      std::fill_n(packed, floats, 0.0f);
      for (int64_t matrix = 0; matrix < recurrence_.directions() * recurrence_.gates; ++matrix) {
        for (int64_t unit = 0; unit < units_; unit += routines.panel_width) {
          const int64_t columns = std::min(routines.panel_width, units_ - unit);
          float* lines = recurrence_.weights.data<float>() + (matrix * units_ + unit) * units_;
          float* panel = packed + panel_offset(0, matrix, unit);
          copy_block(Block::of(lines, 1, units_),
                     Block::of(panel, round_up(columns, routines.lanes)), units_, columns);
        }
      }
    });
  }

  /// About one for each thread. They may be larger than a tile's limits.
  std::vector<UnitTile> divide() const {
    const int64_t parts = ceil_div(machine_->pool.size(), recurrence_.directions());
    const bool is_by_units = division_ == Division::by_units;
    const Partition across(units_, is_by_units ? parts : 1, machine_->routines.panel_width);
    const Partition down(samples_, is_by_units ? parts / across.count() : parts);
    std::vector<UnitTile> shares;
    for (int64_t direction = 0; direction < recurrence_.directions(); ++direction)
      for (int64_t y = 0; y < down.count(); ++y)
        for (int64_t x = 0; x < across.count(); ++x)
          shares.push_back(
              {direction, down.begin(y), down.size(y), across.begin(x), across.size(x)});
    return shares;
  }

  template <class Visitor>
  void each_phase(const Addresses& addresses, const Visitor& visit) const {
    Round round{.states = addresses.of<float>(step_.inputs[Recurrence::kFirstState]),
                .cells = addresses.of<float>(step_.inputs[Recurrence::kFirstCell]),
                .new_cells = addresses.of<float>(step_.outputs[Recurrence::kLastCell])};
    for (round.index = 0; round.index < positions_; ++round.index) {
      // The states take turns in two outputs, and end in the right one.
      const int64_t rounds_left = positions_ - 1 - round.index;
      const size_t output = rounds_left % 2 == 0 ? Recurrence::kLastState : Recurrence::kSpareState;
      round.new_states = addresses.of<float>(step_.outputs[output]);
      if (recurrence_.has_late_gates()) {
        visit(round, Phase::cells);
        visit(round, Phase::states);
      } else {
        visit(round, Phase::whole);
      }
      round.states = round.new_states;
      round.cells = round.new_cells;
    }
  }

  void run_share(const Addresses& addresses, const Round& round, Phase phase,
                 const UnitTile& share) const {
    const Partition down = Partition::at_most(share.samples, UnitTile::kMostSamples);
    for (int64_t unit = 0; unit < share.units; unit += UnitTile::kMostUnits) {
      for (int64_t part = 0; part < down.count(); ++part) {
        const UnitTile tile{share.direction, share.first_sample + down.begin(part), down.size(part),
                            share.first_unit + unit,
                            std::min(UnitTile::kMostUnits, share.units - unit)};
        alignas(64) Products products;
        // Going to and fro, a round begins with the weights that are still in the cache.
        for (int64_t i = 0; i < recurrence_.gates; ++i) {
          const int64_t gate = round.index % 2 == 0 ? i : recurrence_.gates - 1 - i;
          if (is_needed(gate, phase)) multiply(round, tile, gate, products[gate]);
        }
        int64_t count = 0;
        for (int64_t row = 0; row < tile.samples; row += count) {
          count = samples_of_one_length(addresses, tile.first_sample + row, tile.samples - row);
          finish_samples(addresses, round, phase, tile, row, count, products);
        }
      }
    }
  }

  bool is_needed(int64_t gate, Phase phase) const {
    if (phase == Phase::whole) return true;
    const Term product{.function = Function::operand,
                       .operand = static_cast<int>(Recurrence::kProduct + gate)};
    const Expression& formula =
        phase == Phase::cells ? recurrence_.next_cell : recurrence_.next_state;
    return std::ranges::count(formula.terms, product) > 0;
  }

  void multiply(const Round& round, const UnitTile& tile, int64_t gate, float* products) const {
    const Routines& routines = machine_->routines;
    const float* factors = gate < recurrence_.early_gates ? round.states : round.new_cells;
    const int64_t first_row = tile.direction * samples_ + tile.first_sample;
    for (int64_t done = 0; done < tile.units; done += routines.panel_width) {
      const PanelProduct product{
          .rows = tile.samples,
          .columns = std::min(routines.panel_width, tile.units - done),
          .depth = units_,
          .a = {factors + first_row * units_, units_},
          .panel = weights_.get() + panel_offset(tile.direction, gate, tile.first_unit + done)};
      routines.multiply(product, {products + done, tile.units});
    }
  }

  int64_t length_of(const Addresses& addresses, int64_t sample) const {
    const View& lengths = step_.inputs[Recurrence::kLengths];
    const int64_t given = lengths.type == DataType::int32 ? addresses.of<int32_t>(lengths)[sample]
                                                          : addresses.of<int64_t>(lengths)[sample];
    const int64_t length = std::clamp<int64_t>(given, 0, positions_);
    if (length != given && recurrence_.check && addresses.bad_indices) {
      const std::atomic_ref entry(addresses.bad_indices[*recurrence_.check]);
      entry.store(given, std::memory_order_relaxed);
    }
    return length;
  }

  int64_t samples_of_one_length(const Addresses& addresses, int64_t first, int64_t most) const {
    const int64_t length = length_of(addresses, first);
    int64_t count = 1;
    while (count < most && length_of(addresses, first + count) == length) ++count;
    return count;
  }

  /// Applies the phase's formulas to `count` rows of the tile, whose sequences are equally long.
  void finish_samples(const Addresses& addresses, const Round& round, Phase phase,
                      const UnitTile& tile, int64_t row, int64_t count, Products& products) const {
    const int64_t sample = tile.first_sample + row;
    const int64_t own = (tile.direction * samples_ + sample) * units_ + tile.first_unit;
    const int64_t length = length_of(addresses, sample);
    const bool has_ended = round.index >= length;
    const bool is_reverse = tile.direction == 1 || recurrence_.is_reverse;
    const int64_t position = is_reverse && !has_ended ? length - 1 - round.index : round.index;
    auto part_of_sequence = [&](const View& sequence) {
      const int64_t offset = position * sequence.strides[0] + sample * sequence.strides[1] +
                             tile.direction * sequence.strides[2] + tile.first_unit;
      return Block::of(addresses.of<float>(sequence) + offset, sequence.strides[1]);
    };
    auto part_of = [&](float* states) { return Block::of(states + own, units_); };
    auto copy = [&](const Block& from, const Block& to) {
      copy_block(from, to, count, tile.units);
    };
    const Block output = part_of_sequence(step_.output());
    if (has_ended) {
      if (round.index == 0 && phase != Phase::states)
        copy(part_of(round.cells), part_of(round.new_cells));
      copy(part_of(round.states), part_of(round.new_states));
      float zero = 0;
      return copy(Block::of(&zero, 0, 0), output);
    }

    Operands operands;
    const Block given = part_of_sequence(step_.inputs[Recurrence::kGivenGates]);
    for (int64_t gate = 0; gate < recurrence_.gates; ++gate) {
      operands[Recurrence::kGiven + gate] = Block::of(given.floats() + gate * units_, given.pitch);
      operands[Recurrence::kProduct + gate] =
          Block::of(products[gate] + row * tile.units, tile.units);
    }
    for (int64_t index = 0; index < Recurrence::kUnitWeights; ++index) {
      const int64_t line = tile.direction * Recurrence::kUnitWeights + index;
      operands[Recurrence::kUnitWeight + index].data =
          recurrence_.unit_weights.data<float>() + line * units_ + tile.first_unit;
    }
    operands[Recurrence::kState] = part_of(round.states);
    operands[Recurrence::kCell] = part_of(round.cells);
    if (phase != Phase::states)
      run_formula(next_cell_, operands, part_of(round.new_cells), count, tile.units);
    if (phase == Phase::cells) return;

    operands[Recurrence::kCell] = part_of(round.new_cells);
    run_formula(next_state_, operands, part_of(round.new_states), count, tile.units);
    copy(part_of(round.new_states), output);
  }

  SharedMachine machine_;
  Step step_;
  const Recurrence& recurrence_;
  Division division_;
  int64_t positions_;
  int64_t samples_;
  int64_t units_;
  int64_t padded_units_;
  Interpreter next_cell_;
  Interpreter next_state_;
  std::shared_ptr<const float> weights_;
  std::vector<UnitTile> shares_;
};

}  // namespace

bool accepts_recurrence(const Step& step) {
  const Recurrence& recurrence = *step.as<Recurrence>();
  return has_recurrence_layout(step) &&
         Interpreter::accepts(recurrence.next_cell, DataType::float32) &&
         Interpreter::accepts(recurrence.next_state, DataType::float32);
}

std::vector<Tactic> recurrence_tactics(const SharedMachine& machine, const Step& step) {
  std::vector<Tactic> tactics{
      tactic_of<RecurrenceKernel>("by sequences", machine, step, Division::by_sequences),
      tactic_of<RecurrenceKernel>("by units", machine, step, Division::by_units)};

  // Meeting takes a microsecond or two, and reading this many weights about five.
  constexpr int64_t kManyWeights = 64 << 10;
  const Recurrence& recurrence = *step.as<Recurrence>();
  const int64_t threads_per_direction = machine->pool.size() / recurrence.directions();
  const bool is_large = recurrence.weights.size() / recurrence.directions() >= kManyWeights;
  const int64_t samples = step.output().shape[1];
  const bool has_few_samples = samples < threads_per_direction * PanelProduct::kTileRows;
  tactics[1].promising = threads_per_direction > 1;
  if (tactics[1].promising && is_large && has_few_samples) std::swap(tactics[0], tactics[1]);
  return tactics;
}

}  // namespace ingot::cpu
