// Searches for the best elements, in an order in which a NaN is above every number.
namespace ingot::cpu::HWY_NAMESPACE {

template <bool kLargest>
HWY_INLINE auto beats(Vector challenger, Vector holder) {
  const Vector low = kLargest ? holder : challenger, high = kLargest ? challenger : holder;
  return hn::AndNot(high <= low, low == low);
}

template <bool kLargest>
void best_of_columns(Rows x, int64_t rows, int64_t columns, int32_t* positions) {
  each_vector(columns, [&](int64_t column, auto lanes) INGOT_INLINE {
    Vector best = load(x.data + column, lanes);
    auto found = hn::Zero(kIntegers);
    for (int32_t row = 1; row < rows; ++row) {
      const Vector value = load(x.data + row * x.pitch + column, lanes);
      const auto wins = beats<kLargest>(value, best);
      best = hn::IfThenElse(wins, value, best);
      found = hn::IfThenElse(hn::RebindMask(kIntegers, wins), hn::Set(kIntegers, row), found);
    }
    hn::StoreU(found, kIntegers, positions + column);
  });
}

template <bool kLargest>
int64_t count_no_better(const float* x, int64_t count, float bar) {
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    const auto wins = beats<kLargest>(load(x + done), splat(bar));
    if (!hn::AllFalse(kFloats, wins)) return done + hn::FindFirstTrue(kFloats, wins);
  }
  return done;
}

}  // namespace ingot::cpu::HWY_NAMESPACE
