// Squeeze and excitation in one kernel: the mean of each channel, two small dense layers, and an
// epilogue whose anchor is the channel's gate. An image belongs to one block, or to a cluster whose
// blocks each take a slice of the channels in a band of the pixels. The first dense layer is
// linear, so each applies it to its own part of the mean, and one exchange gives all of them the
// hidden values.
//
// Given: kThreads, kSlices, kBands, kSlice, kChannels, kHidden, kPixels, kOutputPixels (kPixels, or
// 1 to store just the gates), CLUSTER, Input, SqueezeFormula, ExciteFormula, Epilogue. The grid has
// kSlices * kBands blocks an image.
#pragma once

#include "hopper.cuh"
#include "thin_product.cuh"

constexpr int kBlocks = kSlices * kBands, kWarps = kThreads / 32;
constexpr int kPackets = kSlice / 8, kPixelsAtOnce = kThreads / kPackets;
constexpr int kBandPixels = ceil_div(kPixels, kBands),
              kRounds = ceil_div(kBandPixels, kPixelsAtOnce);
constexpr int kPaddedSlice = ceil_div(kSlice, 32) * 32, kPaddedHidden = ceil_div(kHidden, 32) * 32,
              kSentHidden = ceil_div(kHidden, 8) * 8;
static_assert(kBlocks <= 8 && kPaddedHidden <= kThreads);

struct SharedMemory {
  alignas(16) half means[kPaddedSlice], hidden[kPaddedHidden];
  alignas(16) float gates[kSlice], hidden_parts[kBlocks][kSentHidden];
  unsigned long long exchanged;
  float totals[kSlice][kPixelsAtOnce | 1];  // an odd pitch spreads them over the banks
};

/// kOutputs outputs of a dense layer over kDepth of its inputs. Each warp takes 8 outputs at a
/// time.
template <int kOutputs, int kDepth, int kPitch>
struct Layer {
  static constexpr int kChunks = ceil_div(kDepth, 32), kTurns = ceil_div(kOutputs, 8 * kWarps);
  static constexpr bool kIsHeld = kChunks * kTurns <= 8;

  const half* weights;
  Halves held[kIsHeld ? kTurns : 1][kIsHeld ? kChunks : 1];
  Packet<float, 2> biases[kTurns];

  static int first_output(int turn) { return (turn * kWarps + threadIdx.x / 32) * 8; }
  Halves load(int turn, int chunk) const {
    return Halves::load(weights + (first_output(turn) + threadIdx.x % 32 / 4) * kPitch +
                        chunk * 32 + depth_in_chunk());
  }

  Layer(const Weights& all, int output_offset, int depth_offset, bool has_bias)
      : weights(static_cast<const half*>(all.values) + output_offset * kPitch + depth_offset) {
    UNROLLED_FOR (int turn = 0; turn < kTurns; ++turn) {
      if (first_output(turn) >= kOutputs) break;
      biases[turn] = {};
      if (has_bias)
        biases[turn] = Packet<float, 2>::load(all.bias + output_offset + first_output(turn) +
                                              threadIdx.x % 4 * 2);
      if constexpr (kIsHeld)
        UNROLLED_FOR (int chunk = 0; chunk < kChunks; ++chunk)
          held[turn][chunk] = load(turn, chunk);
    }
  }

  /// Each group of four lanes calls `deliver(output, sum, next_sum)` with the same eight sums.
  template <class Deliver>
  void apply(const half* inputs, Deliver deliver) const {
    UNROLLED_FOR (int turn = 0; turn < kTurns; ++turn) {
      if (first_output(turn) >= kOutputs) break;
      float sums[2][4] = {{biases[turn][0], biases[turn][1]}};
      UNROLLED_FOR (int chunk = 0; chunk < kChunks; ++chunk)
        multiply_chunk(sums[chunk % 2], Halves::load(inputs + chunk * 32 + depth_in_chunk()),
                       kIsHeld ? held[turn][chunk] : load(turn, chunk));
      deliver(first_output(turn) + threadIdx.x % 4 * 2, sums[0][0] + sums[1][0],
              sums[0][1] + sums[1][1]);
    }
  }
};

/// A thread has one packet of channels, in every kPixelsAtOnce-th pixel of its block's band.
struct Place {
  int rank = blockIdx.x % kBlocks, first_channel = rank % kSlices * kSlice;
  int packet = threadIdx.x % kPackets, down = threadIdx.x / kPackets,
      channel = first_channel + packet * 8;
  Count image = blockIdx.x / kBlocks;

  /// Calls `visit(i, row, count)` for those of kCount rounds from `first` on that have a pixel.
  template <int kCount, int kImagePixels, class Visitor>
  void each_pixel(int first, Visitor visit) const {
    UNROLLED_FOR (int i = 0; i < kCount; ++i) {
      const int in_band = (first + i) * kPixelsAtOnce + down,
                pixel = rank / kSlices * kBandPixels + in_band;
      if (down < kPixelsAtOnce && channel < kChannels && in_band < kBandPixels &&
          pixel < kImagePixels)
        visit(i, image * kImagePixels + pixel, columns_left<8, kChannels>(channel));
    }
  }
};

/// Leaves the band's part of each mean in `shared.means`.
inline void average(SharedMemory& shared, const StepArguments& step, const Place& place) {
  constexpr int kAtOnce = lesser(kRounds, 12);
  float totals[8] = {};
#pragma unroll 1
  for (int first = 0; first < kRounds; first += kAtOnce) {
    Halves packets[kAtOnce] = {};
    place.each_pixel<kAtOnce, kPixels>(first, [&](int i, Count row, int count) {
      packets[i] = Input::load<8>(step.inputs[0], row, place.channel, count);
    });
    issue_loads_now(step);
    UNROLLED_FOR (const Halves& packet : packets)
      UNROLLED_FOR (int i = 0; i < 8; ++i) totals[i] += packet[i];
  }
  if (place.down < kPixelsAtOnce)
    UNROLLED_FOR (int i = 0; i < 8; ++i)
      shared.totals[place.packet * 8 + i][place.down] = totals[i];
  __syncthreads();

  constexpr int kTeam = kSlice <= 32 ? 8 : kSlice <= 128 ? 4 : 1;
  UNROLLED_FOR (int first = 0; first < kPaddedSlice; first += kThreads / kTeam) {
    const int channel = first + threadIdx.x / kTeam;
    float total = 0;
    UNROLLED_FOR (int i = 0; i < kPixelsAtOnce; i += kTeam) {
      const int down = i + threadIdx.x % kTeam;
      const float part = shared.totals[min(channel, kSlice - 1)][min(down, kPixelsAtOnce - 1)];
      total += channel < kSlice && down < kPixelsAtOnce ? part : 0;
    }
    UNROLLED_FOR (int distance = 1; distance < kTeam; distance *= 2)
      total += __shfl_xor_sync(~0u, total, distance);
    if (channel < kPaddedSlice && threadIdx.x % kTeam == 0)
      shared.means[channel] = convert<half>(total * (1.0f / kPixels));
  }
  __syncthreads();
}

KERNEL(kThreads, 1)
CLUSTER run(PARAMETER StepArguments step, PARAMETER Weights first, PARAMETER Weights second) {
  __shared__ SharedMemory shared;
  const Place place{};
  const Barrier exchanged{shared_address(&shared.exchanged)};
  const Layer<kHidden, kSlice, ceil_div(kChannels, 32) * 32> squeeze(first, 0, place.first_channel,
                                                                     place.rank == 0);
  const Layer<kSlice, kHidden, kPaddedHidden> excite(second, place.first_channel, 0, true);
  if constexpr (kBlocks > 1) {
    if (threadIdx.x == 0) {
      exchanged.init(1);
      exchanged.arrive_expecting(sizeof(shared.hidden_parts));
      publish_barriers();
    }
    sync_cluster();
  }
  compute_now(place.image + place.channel + place.down);
  await_earlier_kernels();
  average(shared, step, place);

  constexpr int kOutputRounds = kOutputPixels > 1 ? kRounds : 1,
                kAtOnce = lesser(kOutputRounds, sizeof(Epilogue::Operands<8>) > 32 ? 4 : 8);
  Epilogue::Operands<8> operands[kAtOnce];
  auto load_operands = [&](int first_round) {
    place.each_pixel<kAtOnce, kOutputPixels>(first_round, [&](int i, Count row, int count) {
      operands[i] = Epilogue::load<8>(step, row, place.channel, count);
    });
  };
  load_operands(0);

  squeeze.apply(shared.means, [&](int output, float sum, float next) {
    float* part = &shared.hidden_parts[place.rank][output];
    const int block = threadIdx.x % 32 / 4;
    if (block >= kBlocks) return;
    if constexpr (kBlocks > 1)
      send_pair(in_block(shared_address(part), block), sum, next,
                in_block(exchanged.address, block));
    else
      part[0] = sum, part[1] = next;
  });
  if constexpr (kBlocks == 1) __syncthreads();
  if (threadIdx.x < kPaddedHidden) {
    if constexpr (kBlocks > 1) exchanged.await_cluster(0);
    float sum = 0;
    if (threadIdx.x < kHidden) {
      UNROLLED_FOR (const auto& part : shared.hidden_parts) sum += part[threadIdx.x];
      sum = SqueezeFormula::value(sum);
    }
    shared.hidden[threadIdx.x] = convert<half>(sum);
  }
  __syncthreads();
  excite.apply(shared.hidden, [&](int output, float sum, float next) {
    if (const int lane = threadIdx.x % 32; lane < 8)
      shared.gates[output + lane / 4] = ExciteFormula::value(lane < 4 ? sum : next);
  });
  __syncthreads();

  const auto gates = Packet<float, 8>::load(shared.gates + place.packet * 8);
#pragma unroll 1
  for (int first_round = 0; first_round < kOutputRounds; first_round += kAtOnce) {
    if (first_round > 0) load_operands(first_round);
    place.each_pixel<kAtOnce, kOutputPixels>(first_round, [&](int i, Count row, int count) {
      Epilogue::finish(step, row, place.channel, count, gates.at, operands[i]);
    });
  }
}
