// Functions of real numbers, with IEEE results for infinities and NaN. The polynomials are minimax
// fits.
namespace ingot::cpu::HWY_NAMESPACE {

/// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0)
    return splat(c0);
  else
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
}

/// Adding this rounds a small number to an integer n, and leaves n + 127, the exponent field of
/// 2^n, in the low bits.
constexpr float kExponentBias = kRounder + 127;

HWY_INLINE Vector power_of_two(Vector biased) {
  return hn::BitCast(
      kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(kFloats)>(), biased)));
}

constexpr float kLog2E = 1.44269504f;

/// exp(kSign (x - n ln 2)), where n is the integer nearest to x / ln 2. The relative error is 1e-7.
template <int kSign = 1>
HWY_INLINE Vector exp_of_remainder(Vector x, Vector n) {
  constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return polynomial(r, 1.0f, kSign * 0.999999706f, 0.499991481f, kSign * 0.166676377f,
                    0.0418981309f, kSign * 0.00829029547f);
}

HWY_INLINE Vector biased_exponent(Vector x) {
  return hn::MulAdd(x, splat(kLog2E), splat(kExponentBias));
}

/// Gives 0 below 1e-38 and infinity above 2.4e38, a little early, which is as good inside a sigmoid
/// or a softmax.
HWY_INLINE Vector quick_exp(Vector x) {
  x = clamp(x, -88, 89);
  const Vector biased = biased_exponent(x);
  return exp_of_remainder(x, biased - splat(kExponentBias)) * power_of_two(biased);
}

/// Applies 2^n in two halves, so as to reach the subnormal and the very largest numbers.
HWY_INLINE Vector exp(Vector x) {
  x = clamp(x, -105, 89);
  const Vector bias = splat(kExponentBias), n = biased_exponent(x) - bias,
               half = hn::MulAdd(n, splat(0.5f), bias);
  return exp_of_remainder(x, n) * power_of_two(half) * power_of_two(n - (half - bias) + bias);
}

HWY_INLINE Vector log(Vector x) {
  const Vector zero = splat(0),
               inside = hn::IfThenElse(x < splat(kInfinity), hn::Log(kFloats, x), x);
  return hn::IfThenElse(x > zero, inside, hn::IfThenElse(x == zero, splat(-kInfinity), splat(NAN)));
}

#if HWY_TARGET == HWY_AVX3
/// 2^(i / 32)
alignas(64) constexpr auto kRootsOfTwo = [] {
  std::array<float, 2 * kLanes> roots{};
  double power = 1;
  for (float& root : roots)
    root = static_cast<float>(std::exchange(power, power * 1.0218971486541166));
  return roots;
}();

/// 1 + exp(-x). A look-up takes off 32nds of an octave, which leaves little for a polynomial.
HWY_INLINE Vector logistic_divisor(Vector x) {
  constexpr float kStepRounder = kRounder / 32;
  constexpr __mmask16 kAll = 0xFFFF;
  x = clamp(x, -89, 88);
  const Vector biased = hn::MulAdd(x, splat(-kLog2E), splat(kStepRounder));
  const Vector octaves = biased - splat(kStepRounder);
  const Vector rest = hn::MulAdd(octaves, splat(0.693147182f), x);
  const __m512 root = _mm512_permutex2var_ps(
      load(&kRootsOfTwo[0]).raw, _mm512_castps_si512(biased.raw), load(&kRootsOfTwo[kLanes]).raw);
  const Vector power{_mm512_maskz_scalef_ps(kAll, root, octaves.raw)};
  return hn::MulAdd(polynomial(rest, 1.0f, -1.0000147f, 0.5f), power, splat(1));
}
#else
/// 1 + quick_exp(-x), in fewer steps.
HWY_INLINE Vector logistic_divisor(Vector x) {
  x = clamp(x, -89, 88);
  const Vector biased = hn::MulAdd(x, splat(-kLog2E), splat(kExponentBias));
  const Vector minus_n = splat(kExponentBias) - biased;
  return hn::MulAdd(exp_of_remainder<-1>(x, minus_n), power_of_two(biased), splat(1));
}
#endif

HWY_INLINE Vector sigmoid(Vector x) { return splat(1) / logistic_divisor(x); }
HWY_INLINE Vector silu(Vector x) { return x / logistic_divisor(x); }

/// Near 0 the quotient would cancel, and Taylor's series is used.
HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector near_zero = x * polynomial(x * x, 1.0f, -1.0f / 3, 2.0f / 15, -17.0f / 315,
                                          62.0f / 2835, -1382.0f / 155925);
  const Vector further = splat(1) - splat(2) / (quick_exp(size + size) + splat(1));
  return hn::IfThenElse(size < splat(0.4f), near_zero, hn::CopySign(further, x));
}

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, splat(0)) + hn::Log1p(kFloats, exp(hn::Neg(hn::Abs(x))));
}

/// 1 - erf(x) for x of at least 0, to within 2e-7.
HWY_INLINE Vector erfc(Vector x) {
  const Vector t = at_most(x, splat(4));
  return quick_exp(x * polynomial(t, -1.12838381f, -0.636536911f, -0.103253745f, 0.0204149263f,
                                  -0.00159579057f, -0.000319936917f, 6.94676636e-05f));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector near_zero = x * polynomial(x * x, 1.12837912f, -0.376123261f, 0.112801797f,
                                          -0.026711299f, 0.00491753561f, -0.000563135192f);
  return hn::IfThenElse(hn::Abs(x) < splat(1), near_zero,
                        hn::CopySign(splat(1) - erfc(hn::Abs(x)), x));
}

/// x Phi(x) is max(x, 0) - |x| Phi(-|x|), and the logarithm of Phi is nearly a parabola. The
/// absolute error is 2e-7.
HWY_INLINE Vector gelu(Vector x) {
  const Vector t = at_most(hn::Abs(x), splat(6));
  const Vector log2_phi = polynomial(t, -0.999999352f, -1.1511367f, -0.458969852f, -0.0531510864f,
                                     0.00791633545f, -0.000720496412f, 2.76645062e-05f);
  const Vector biased = log2_phi + splat(kExponentBias),
               fraction = log2_phi - (biased - splat(kExponentBias));
  const Vector mantissa = polynomial(fraction, 1.0f, 0.693146978f, 0.24022242f, 0.0555073377f,
                                     0.0096715204f, 0.00132647461f);
  return hn::NegMulAdd(t * power_of_two(biased), mantissa, x - at_most(x, splat(0)));
}

/// For functions that are rare in networks, and hard to get right over their whole range.
HWY_NOINLINE Vector lane_by_lane(Vector a, Vector b, float (*function)(float, float)) {
  float first[kLanes], second[kLanes];
  store(a, first);
  store(b, second);
  for (int64_t i = 0; i < kLanes; ++i) first[i] = function(first[i], second[i]);
  return load(first);
}

/// sin(x + kQuarters * pi / 2). Taking off whole quarter turns is exact only with a fused
/// multiply-add, and only for so many of them; the rest is left to `scalar`.
template <int kQuarters>
HWY_INLINE Vector sine(Vector x, float (*scalar)(float, float)) {
  constexpr float kLargest = 1 << 17;
  constexpr float kQuarterTurn[] = {0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  if (kLanes == 1 || !hn::AllTrue(kFloats, hn::Abs(x) < splat(kLargest)))
    return lane_by_lane(x, x, scalar);

  const Vector biased = hn::MulAdd(x, splat(1 / kQuarterTurn[0]), splat(kRounder));
  const Vector quarters = biased - splat(kRounder);
  Vector r = x;
  for (const float part : kQuarterTurn) r = hn::NegMulAdd(quarters, splat(part), r);

  // Taylor's series, within an eighth of a turn.
  const Vector square = r * r;
  const Vector odd =
      r * polynomial(square, 1.0f, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880);
  const Vector even =
      polynomial(square, 1.0f, -1.0f / 2, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800);
  const auto quadrant = hn::BitCast(kWords, biased) + hn::Set(kWords, kQuarters);
  const auto is_odd = hn::RebindMask(kFloats, hn::TestBit(quadrant, hn::Set(kWords, 1)));
  const auto sign = hn::ShiftLeft<31>(hn::ShiftRight<1>(quadrant));
  return hn::Xor(hn::IfThenElse(is_odd, even, odd), hn::BitCast(kFloats, sign));
}

float scalar_sin(float x, float) { return std::sin(x); }
float scalar_cos(float x, float) { return std::cos(x); }
float scalar_pow(float x, float y) { return std::pow(x, y); }
float scalar_round_to_half(float x, float) { return Half(x); }

/// Highway's scalar code would round towards zero.
HWY_INLINE Vector round_to_half(Vector x) {
  if constexpr (kLanes == 1) return lane_by_lane(x, x, scalar_round_to_half);
  const hn::Rebind<hwy::float16_t, decltype(kFloats)> halves;
  return hn::PromoteTo(kFloats, hn::DemoteTo(halves, x));
}

}  // namespace ingot::cpu::HWY_NAMESPACE
