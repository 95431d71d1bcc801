// Prints the float32 GFLOP/s that THREADS threads reach on fused multiply-adds alone, in vectors of
// VECTOR_BYTES.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

using Vector = float __attribute__((vector_size(VECTOR_BYTES)));

// Enough independent sums to cover the latency of every multiplier.
#if defined(__aarch64__)
constexpr int kSums = 24;
#else
constexpr int kSums = 12;
#endif
constexpr long kRounds = 200'000;

volatile float unknown = 0.5f;

void multiply_and_add() {
  const Vector factor = Vector{} + unknown;
  Vector sums[kSums];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
#pragma GCC unroll 24
  for (const Vector& sum : sums) [[maybe_unused]]
    volatile const Vector kept = sum;
}

}  // namespace

// An attempt lasts until every thread has finished it, so threads that share a core are not counted
// twice.
int main() {
  constexpr int kAttempts = 500;
  constexpr double kOperations = 2.0 * THREADS * kRounds * kSums * VECTOR_BYTES / sizeof(float);
  std::atomic<int> finished = 0;
  auto attempt = [&](int number) {
    multiply_and_add();
    ++finished;
    while (finished < number * THREADS) {
    }
  };
  std::vector<std::jthread> others;
  while (others.size() < THREADS - 1)
    others.emplace_back([&] {
      for (int number = 1; number <= kAttempts; ++number) attempt(number);
    });

  double best = 0;
  for (int number = 1; number <= kAttempts; ++number) {
    const auto start = std::chrono::steady_clock::now();
    attempt(number);
    best = std::max(best, kOperations / std::chrono::duration<double, std::nano>(
                                            std::chrono::steady_clock::now() - start)
                                            .count());
  }
  std::printf("%.1f\n", best);
}
