// Ordering by keys. A key holds an element's rank among values and then its position, so no two are
// equal, and of equal values the earlier has the larger key.
#pragma once

#include "packet.cuh"

using Key = unsigned long long;
/// Below every key.
constexpr Key kNoKey = 0;
constexpr Key kAboveEveryKey = ~Key{0};
constexpr unsigned kAllLanes = 0xFFFFFFFF;

/// Grows with the value. A NaN is above every number, and the two zeros are equal.
inline unsigned rank_of(float value) {
  if (value != value) return 0xFFFFFFFE;
  const unsigned bits = value == 0 ? 0 : __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 0x80000000;
}
template <class Integer>
inline unsigned rank_of(Integer value) {
  constexpr bool kIsSigned = Integer(-1) < Integer(0);
  return static_cast<unsigned>(value) ^ (kIsSigned ? 0x80000000 : 0);
}

inline Key key_of(unsigned rank, int position) {
  return static_cast<Key>(rank) << 32 | (0x7FFFFFFF - position);
}
inline int position_of(Key key) { return 0x7FFFFFFF - static_cast<int>(key & 0x7FFFFFFF); }

/// The sum over this lane and those before it.
inline int sum_up_to_lane(int value) {
  UNROLLED_FOR (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (threadIdx.x % 32 >= distance) value += earlier;
  }
  return value;
}

/// A block's shared memory for finding the largest of many keys. Histograms of their digits narrow
/// them down to a few more than are wanted, which are then sorted. All threads make each call.
template <int kThreads, int kCapacity>
struct BestFirst {
  static constexpr int kDigitBits = 11;
  static constexpr int kBins = 1 << kDigitBits;
  static constexpr int kBinsEach = kBins / kThreads;

  /// The largest first.
  Key keys[kCapacity];

  /// Fills `keys` from those below `ceiling`, and gives how many it took: `wanted` at least, if
  /// there are as many. `key_at(i)` may give `kNoKey`. If `are_few`, all may well fit.
  template <class KeyAt>
  int take(int length, KeyAt key_at, int wanted, Key ceiling = kAboveEveryKey,
           bool are_few = false) {
    int room = 32;
    while (room < kCapacity && room < wanted + wanted / 4) room *= 2;
    int count = are_few || length <= room ? gather(length, key_at, kNoKey + 1, ceiling) : room + 1;
    const bool threads_outnumber_wanted = wanted <= kThreads / 2 && length > 2 * kThreads;
    if (count > room && threads_outnumber_wanted) {
      count = gather(length, key_at, rough_floor(length, key_at, ceiling, wanted), ceiling);
      room = min(max(2 * room, kThreads), kCapacity);
    }
    if (count > room) {
      const Key floor = find_floor(length, key_at, ceiling, wanted, room);
      count = gather(length, key_at, floor, ceiling);
    }
    if (count <= kThreads)
      sort_in_registers(count);
    else
      sort_in_place(count);
    return count;
  }

 private:
  /// The bin that holds the last wanted key.
  struct Boundary {
    int digit;
    int keys_above;
    int keys_within;
  };

  /// Counts them all, even if they do not fit.
  template <class KeyAt>
  int gather(int length, KeyAt key_at, Key floor, Key ceiling) {
    __syncthreads();
    if (threadIdx.x == 0) gathered_ = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < length; i += kThreads) {
      const Key key = key_at(i);
      if (key < floor || key >= ceiling) continue;
      const int place = atomicAdd(&gathered_, 1);
      if (place < kCapacity) keys[place] = key;
    }
    __syncthreads();
    return gathered_;
  }

  /// A key that `wanted` keys reach, and mostly few more. It comes from the best key of each
  /// thread, which takes one pass over the keys in place of one for each digit.
  template <class KeyAt>
  Key rough_floor(int length, KeyAt key_at, Key ceiling, int wanted) {
    Key own_best = kNoKey;
#pragma unroll 8
    for (int i = threadIdx.x; i < length; i += kThreads) {
      const Key key = key_at(i);
      if (key < ceiling) own_best = max(own_best, key);
    }
    return find_floor(
        kThreads, [=](int) { return own_best; }, ceiling, wanted, wanted + wanted / 8);
  }

  /// A key that between `wanted` and `room` keys reach, or all if they are fewer.
  template <class KeyAt>
  Key find_floor(int length, KeyAt key_at, Key ceiling, int wanted, int room) {
    Key floor = 0;
    Key last = ceiling - 1;
    int above = 0;
    for (int undecided_bits = 64;;) {
      const int shift = max(undecided_bits - kDigitBits, 0);
      count_digits(length, key_at, floor, last, shift);
      const Boundary boundary = find_boundary(wanted - above);
      floor += static_cast<Key>(boundary.digit) << shift;
      above += boundary.keys_above;
      if (above + boundary.keys_within <= room) return max(floor, kNoKey + 1);
      last = min(last, floor + ((Key{1} << shift) - 1));
      undecided_bits = shift;
    }
  }

  template <class KeyAt>
  void count_digits(int length, KeyAt key_at, Key first, Key last, int shift) {
    UNROLLED_FOR (int i = 0; i < kBinsEach; ++i) bins_[i * kThreads + threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < length; i += kThreads) {
      const Key key = key_at(i);
      if (key != kNoKey && key >= first && key <= last)
        atomicAdd(&bins_[(key - first) >> shift], 1);
    }
    __syncthreads();
  }

  /// The last bin if there are too few keys.
  Boundary find_boundary(int wanted) {
    const int top = kBins - 1 - threadIdx.x * kBinsEach;
    int own = 0;
    UNROLLED_FOR (int i = 0; i < kBinsEach; ++i) own += bins_[top - i];
    const int in_warp = sum_up_to_lane(own);
    if (threadIdx.x % 32 == 31) warp_sums_[threadIdx.x / 32] = in_warp;
    __syncthreads();

    const bool is_earlier_warp = threadIdx.x % 32 < threadIdx.x / 32;
    const int of_warps = sum_up_to_lane(is_earlier_warp ? warp_sums_[threadIdx.x % 32] : 0);
    int above = __shfl_sync(kAllLanes, of_warps, 31) + in_warp - own;
    UNROLLED_FOR (int i = 0; i < kBinsEach; ++i) {
      const int within = bins_[top - i];
      const bool is_reached = above + within >= wanted || top == i;
      if (above < wanted && is_reached) boundary_ = {top - i, above, within};
      above += within;
    }
    __syncthreads();
    return boundary_;
  }

  /// A bitonic sort with a key for each thread. Within a warp, keys travel by shuffles.
  void sort_in_registers(int count) {
    const int own = threadIdx.x;
    Key key = own < count ? keys[own] : kNoKey;
    const auto meet = [&](Key other, int span, int distance) {
      const bool takes_larger = ((own & span) == 0) == ((own & distance) == 0);
      if ((other > key) == takes_larger) key = other;
    };
    int size = 32;
    while (size < count) size *= 2;
    const bool takes_part = own < size;
    for (int span = 2; span <= size; span *= 2) {
      for (int distance = span / 2; distance >= 32; distance /= 2) {
        if (takes_part) keys[own] = key;
        __syncthreads();
        if (takes_part) meet(keys[own ^ distance], span, distance);
        __syncthreads();
      }
      if (!takes_part) continue;
      UNROLLED_FOR (int distance = 16; distance > 0; distance /= 2)
        if (distance < span) meet(__shfl_xor_sync(kAllLanes, key, distance), span, distance);
    }
    if (takes_part) keys[own] = key;
    __syncthreads();
  }

  /// The same for more keys. Up to a distance of 32, a warp meets only those that it met before.
  void sort_in_place(int count) {
    int size = 64;
    while (size < count) size *= 2;
    for (int i = count + threadIdx.x; i < size; i += kThreads) keys[i] = kNoKey;
    __syncthreads();
    for (int span = 2; span <= size; span *= 2) {
      if (span > 64) __syncthreads();
      for (int distance = span / 2; distance > 0; distance /= 2) {
        for (int pair = threadIdx.x; pair < size / 2; pair += kThreads) {
          const int first = 2 * pair - (pair & (distance - 1));
          const Key a = keys[first];
          const Key b = keys[first + distance];
          const bool falls = (first & span) == 0;
          if ((a < b) != falls) continue;
          keys[first] = b;
          keys[first + distance] = a;
        }
        if (distance > 32)
          __syncthreads();
        else
          __syncwarp();
      }
    }
    __syncthreads();
  }

  int bins_[kBins];
  int warp_sums_[32];
  int gathered_;
  Boundary boundary_;
};

/// Writes the `run_length` largest keys of a segment to `run` in order, or all and then `kNoKey`.
template <int kThreads, int kCapacity, class KeyAt>
inline void sort_segment(int length, KeyAt key_at, Key* run, int run_length) {
  __shared__ BestFirst<kThreads, kCapacity> best;
  const int count = best.take(length, key_at, run_length);
  for (int i = threadIdx.x; i < run_length; i += kThreads)
    run[i] = i < count ? best.keys[i] : kNoKey;
}

/// How many keys of some sorted runs are larger than `key`. A whole warp calls it for one key.
inline int count_larger(Key key, const Key* runs, int run_count, int run_length) {
  int larger = 0;
  for (int i = threadIdx.x % 32; i < run_count; i += 32) {
    const Key* run = runs + static_cast<long long>(i) * run_length;
    int low = 0;
    for (int high = run_length; low < high;) {
      const int middle = (low + high) / 2;
      if (run[middle] > key)
        low = middle + 1;
      else
        high = middle;
    }
    larger += low;
  }
  return __shfl_sync(kAllLanes, sum_up_to_lane(larger), 31);
}
