// Squeeze and excitation in one kernel: the mean of each channel, two small dense layers, and an
// epilogue whose anchor is the channel's gate. An image belongs to one block, or to a cluster whose
// blocks each take a slice of the channels in a band of the pixels. The first dense layer is
// linear, so each applies it to its own part of the mean, and one exchange gives all of them the
// hidden values.
#pragma once

#include "epilogue.cuh"
#include "hopper.cuh"
#include "thin_product.cuh"

struct GateConfig {
  int threads;
  /// The grid has a block for each slice and band of each image.
  int slices;
  int bands;
  int slice_channels;
  int channels;
  int hidden;
  int pixels;
  /// `pixels`, or 1 to store just the gates.
  int output_pixels;
};

/// The formulas are the activations of the two dense layers.
template <GateConfig kConfig, class Input, class SqueezeFormula, class ExciteFormula,
          class Epilogue>
struct Gate {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 1;
  static constexpr int kSlices = kConfig.slices;
  static constexpr int kSlice = kConfig.slice_channels;
  static constexpr int kChannels = kConfig.channels;
  static constexpr int kHidden = kConfig.hidden;
  static constexpr int kPixels = kConfig.pixels;
  static constexpr int kOutputPixels = kConfig.output_pixels;

  static constexpr int kBlocks = kSlices * kConfig.bands;
  static constexpr int kWarps = kThreads / 32;
  static constexpr int kPackets = kSlice / 8;
  static constexpr int kPixelsAtOnce = kThreads / kPackets;
  static constexpr int kBandPixels = ceil_div(kPixels, kConfig.bands);
  static constexpr int kRounds = ceil_div(kBandPixels, kPixelsAtOnce);
  static constexpr int kPaddedSlice = round_up(kSlice, 32);
  static constexpr int kPaddedHidden = round_up(kHidden, 32);
  static_assert(kBlocks <= 8 && kPaddedHidden <= kThreads);

  struct SharedMemory {
    alignas(16) half means[kPaddedSlice];
    alignas(16) half hidden[kPaddedHidden];
    alignas(16) float gates[kSlice];
    alignas(16) float hidden_parts[kBlocks][round_up(kHidden, 8)];
    unsigned long long exchanged;
    float totals[kSlice][kPixelsAtOnce | 1];  // an odd pitch spreads them over the banks
  };

  /// kOutputs outputs of a dense layer over kDepth of its inputs. Each warp takes 8 outputs at a
  /// time.
  template <int kOutputs, int kDepth, int kPitch>
  struct Layer {
    static constexpr int kChunks = ceil_div(kDepth, 32);
    static constexpr int kTurns = ceil_div(kOutputs, 8 * kWarps);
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
  using Squeeze = Layer<kHidden, kSlice, round_up(kChannels, 32)>;
  using Excite = Layer<kSlice, kHidden, kPaddedHidden>;

  /// A thread has one packet of channels, in every kPixelsAtOnce-th pixel of its block's band.
  struct Place {
    int rank = blockIdx.x % kBlocks;
    int first_channel = rank % kSlices * kSlice;
    int packet = threadIdx.x % kPackets;
    int down = threadIdx.x / kPackets;
    int channel = first_channel + packet * 8;
    Count image = blockIdx.x / kBlocks;

    /// Calls `visit(i, row, count)` for those of kCount rounds from `first` on that have a pixel.
    template <int kCount, int kImagePixels, class Visitor>
    void each_pixel(int first, Visitor visit) const {
      UNROLLED_FOR (int i = 0; i < kCount; ++i) {
        const int in_band = (first + i) * kPixelsAtOnce + down;
        const int pixel = rank / kSlices * kBandPixels + in_band;
        if (down < kPixelsAtOnce && channel < kChannels && in_band < kBandPixels &&
            pixel < kImagePixels)
          visit(i, image * kImagePixels + pixel, columns_left<8, kChannels>(channel));
      }
    }
  };

  /// Leaves the band's part of each mean in `shared.means`.
  static void average(SharedMemory& shared, const StepArguments& step, const Place& place) {
    constexpr int kAtOnce = lesser(kRounds, 12);
    float totals[8] = {};
#pragma unroll 1
    for (int first = 0; first < kRounds; first += kAtOnce) {
      Halves packets[kAtOnce] = {};
      place.template each_pixel<kAtOnce, kPixels>(first, [&](int i, Count row, int count) {
        packets[i] = Input::template load<8>(step, step.inputs[0], row, place.channel, count);
      });
      issue_loads_now(step);
      UNROLLED_FOR (const Halves& packet : packets)
        UNROLLED_FOR (int i = 0; i < 8; ++i) totals[i] += packet[i];
    }
    if (place.down < kPixelsAtOnce)
      UNROLLED_FOR (int i = 0; i < 8; ++i)
        shared.totals[place.packet * 8 + i][place.down] = totals[i];
    __syncthreads();

    // A narrow slice leaves threads over, so a team of them adds up each channel.
    constexpr int kTeam = kSlice <= 32 ? 8 : (kSlice <= 128 ? 4 : 1);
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

  /// Leaves the first layer's results in `shared.hidden` of every block.
  static void find_hidden(SharedMemory& shared, const Squeeze& squeeze, const Place& place,
                          Barrier exchanged) {
    squeeze.apply(shared.means, [&](int output, float sum, float next) {
      float* part = &shared.hidden_parts[place.rank][output];
      const int block = threadIdx.x % 32 / 4;
      if (block >= kBlocks) return;
      if constexpr (kBlocks > 1) {
        send_pair(in_block(shared_address(part), block), sum, next,
                  in_block(exchanged.address, block));
      } else {
        part[0] = sum;
        part[1] = next;
      }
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
  }

  static void run(const StepArguments& step, const Weights& first, const Weights& second) {
    // The weights, and the cluster's barrier
    __shared__ SharedMemory shared;
    const Place place{};
    const Barrier exchanged{shared_address(&shared.exchanged)};
    const Squeeze squeeze(first, 0, place.first_channel, place.rank == 0);
    const Excite excite(second, place.first_channel, 0, true);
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

    // The first operands arrive while the gates are worked out.
    using Operands = typename Epilogue::template Operands<8>;
    constexpr int kOutputRounds = kOutputPixels > 1 ? kRounds : 1;
    constexpr int kAtOnce = lesser(kOutputRounds, sizeof(Operands) > 32 ? 4 : 8);
    Operands operands[kAtOnce];
    auto load_operands = [&](int first_round) {
      place.template each_pixel<kAtOnce, kOutputPixels>(
          first_round, [&](int i, Count row, int count) {
            operands[i] = Epilogue::template load<8>(step, row, place.channel, count);
          });
    };
    load_operands(0);
    find_hidden(shared, squeeze, place, exchanged);
    excite.apply(shared.hidden, [&](int output, float sum, float next) {
      const int lane = threadIdx.x % 32;
      if (lane < 8) shared.gates[output + lane / 4] = ExciteFormula::value(lane < 4 ? sum : next);
    });
    __syncthreads();

    // The results
    const auto gates = Packet<float, 8>::load(shared.gates + place.packet * 8);
#pragma unroll 1
    for (int first_round = 0; first_round < kOutputRounds; first_round += kAtOnce) {
      if (first_round > 0) load_operands(first_round);
      place.template each_pixel<kAtOnce, kOutputPixels>(
          first_round, [&](int i, Count row, int count) {
            Epilogue::finish(step, row, place.channel, count, gates.at, operands[i]);
          });
    }
  }
};
