// The statistics of a norm whose rows are spread over the blocks of a cluster. Each block has a
// tile of the same rows, so a warp trades figures with just its twins in the others.
#pragma once

#include "hopper.cuh"
#include "lane_tile.cuh"

/// `Lane` is a LaneTile, and `Norm` a RowNorm.
template <class Lane, class Norm>
struct ClusterNorm {
  static constexpr int kBands = Lane::kBands;
  static constexpr int kTileColumns = Lane::kBlocks * Lane::kBlockColumns;
  static constexpr int kCluster = ceil_div(Lane::kColumns, kTileColumns);

  /// Of a row's part in one tile: the mean, and the sum of the squares about it.
  struct Moments {
    float mean;
    float squares;
  };
  /// A twin may be a tile ahead, but no further, so two of these are used in turn.
  struct Mailbox {
    Moments from[kCluster][kBands][8];
    unsigned long long barrier;
  };

  using Values = float[kBands][Lane::kBlocks][Lane::kVector];

  /// This warp's two.
  Mailbox* mailboxes;
  unsigned tiles_done = 0;

  ClusterNorm(char* memory, int warp) : mailboxes(reinterpret_cast<Mailbox*>(memory) + 2 * warp) {}

  static void set_up(char* memory, int warps) {
    for (int i = 0; i < 2 * warps; ++i) barrier_of(reinterpret_cast<Mailbox*>(memory)[i]).init(1);
  }

  /// The whole warp calls it, as do its twins.
  void normalize(Values& values) {
    Moments moments[kBands];
    UNROLLED_FOR (int band = 0; band < kBands; ++band) moments[band] = moments_of(values[band]);
    if constexpr (kCluster > 1) trade(moments);
    UNROLLED_FOR (int band = 0; band < kBands; ++band) {
      const float factor = rsqrtf(moments[band].squares * (1.0f / Lane::kColumns) + Norm::kEpsilon);
      UNROLLED_FOR (auto& packet : values[band])
        UNROLLED_FOR (float& value : packet) value = (value - moments[band].mean) * factor;
    }
  }

 private:
  static Barrier barrier_of(const Mailbox& mailbox) { return {shared_address(&mailbox.barrier)}; }

  /// Over a row's part, which a quad of lanes holds. Several sums keep the adder busy.
  template <class Row, class Transform>
  static float total_of(const Row& row, Transform transform) {
    float sums[4] = {};
    UNROLLED_FOR (const auto& packet : row)
      UNROLLED_FOR (int i = 0; i < Lane::kVector; ++i) sums[i % 4] += transform(packet[i]);
    return sum_of_quad((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  template <class Row>
  static Moments moments_of(const Row& row) {
    const float mean =
        Norm::kCentres ? total_of(row, [](float x) { return x; }) * (1.0f / kTileColumns) : 0;
    return {mean, total_of(row, [&](float x) { return (x - mean) * (x - mean); })};
  }

  /// Turns the moments of this tile's columns into those of all.
  void trade(Moments (&moments)[kBands]) {
    Mailbox& mailbox = mailboxes[tiles_done % 2];
    const Barrier barrier = barrier_of(mailbox);
    const int row = threadIdx.x % 32 / 4;
    if (threadIdx.x % 32 == 0) barrier.arrive_expecting(sizeof(mailbox.from));
    UNROLLED_FOR (int first = 0; first < kCluster; first += 4) {
      const int twin = first + threadIdx.x % 4;
      if (twin >= kCluster) continue;
      UNROLLED_FOR (int band = 0; band < kBands; ++band) {
        const unsigned own = shared_address(&mailbox.from[blockIdx.x % kCluster][band][row]);
        send_pair(in_block(own, twin), moments[band].mean, moments[band].squares,
                  in_block(barrier.address, twin));
      }
    }
    barrier.await_cluster(tiles_done / 2);
    ++tiles_done;

    UNROLLED_FOR (int band = 0; band < kBands; ++band) {
      Moments all{};
      UNROLLED_FOR (const auto& part : mailbox.from)
        all.mean += part[band][row].mean * (1.0f / kCluster);
      UNROLLED_FOR (const auto& part : mailbox.from) {
        const float distance = part[band][row].mean - all.mean;
        all.squares += part[band][row].squares + kTileColumns * distance * distance;
      }
      moments[band] = all;
    }
  }
};
