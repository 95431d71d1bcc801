#include "lower/rules/elementwise.h"

#include <cmath>
#include <numbers>

#include "core/types.h"

namespace ingot {
namespace {

Definition primitive(Function function) {
  return [=](Formula&, Symbol x) { return x.apply(function); };
}

Definition binary(Function function) {
  return [=](Formula& f, Symbol x) { return x.apply(function, {f.input(1)}); };
}

/// Whether float32 holds an input's integers, and all the integers near them.
bool is_known_and_small(const Operand& input) {
  constexpr double kLimit = 1 << 23;
  const auto is_small = [](double value) { return std::abs(value) < kLimit; };
  return input.value && std::ranges::all_of(to_vector<double>(input.value), is_small);
}

/// Rounding keeps the order of numbers, so against small ones integers may be compared as reals,
/// for which every backend has vectors.
Rule comparison(Symbol (*compare)(Symbol, Symbol)) {
  return [=](StepBuilder& builder) {
    const DataType type = builder.inputs()[0].type;
    const bool is_integer = !is_floating(type) && type != DataType::boolean;
    const bool as_reals = is_integer && std::ranges::any_of(builder.inputs(), is_known_and_small);
    const DataType compared = as_reals ? DataType::float32 : computed_as(type);
    Formula f(builder, builder.output().shape);
    const Symbol left = f.input(0).cast(compared);
    const Symbol right = f.input(1).cast(compared);
    builder.set_output(f.emit_once(compare(left, right)));
    return true;
  };
}

/// The remainder of real numbers is left to the reference, as a quotient would round.
bool lower_integer_mod(StepBuilder& builder) {
  if (is_floating(builder.output().type)) return false;
  Formula f(builder, builder.output().shape);
  const Symbol x = f.input(0);
  const Symbol divisor = f.input(1);
  Symbol remainder = x - x / divisor * divisor;
  if (builder.node().get<int64_t>("fmod", 0) == 0) {
    const Symbol has_sign_of_divisor = equal(remainder < 0, divisor < 0);
    remainder =
        select(max(has_sign_of_divisor, equal(remainder, 0)), remainder, remainder + divisor);
  }
  builder.set_output(f.emit_once(remainder));
  return true;
}

float attribute(const Formula& f, std::string_view name, float fallback) {
  return f.node().get<float>(name, fallback);
}

Symbol hard_sigmoid(Symbol x, double alpha, double beta) {
  return min(max(x * alpha + beta, 0), 1);
}

Symbol elu(Symbol x, double alpha) { return select(x < 0, (exp(x) - 1) * alpha, x); }

Symbol celu(Formula& f, Symbol x) {
  const float alpha = attribute(f, "alpha", 1);
  return select(x < 0, (exp(x / alpha) - 1) * alpha, x);
}

Symbol gelu(Formula& f, Symbol x) {
  if (f.node().get<std::string>("approximate", "none") == "none")
    return x * 0.5 * (erf(x * std::sqrt(0.5)) + 1);
  // (1 + tanh(y)) / 2 is sigmoid(2 y).
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * sigmoid(x * (x * x * (0.044715 * scale) + scale));
}

Symbol clip(Formula& f, Symbol x) {
  if (f.node().has_input(1)) x = max(x, f.input(1).cast(x.type()));
  if (f.node().has_input(2)) x = min(x, f.input(2).cast(x.type()));
  return x;
}

Symbol is_infinite(Formula& f, Symbol x) {
  const auto is = [&](std::string_view attribute, double infinity) {
    const bool is_sought = f.node().get<int64_t>(attribute, 1) != 0;
    return is_sought ? equal(x, infinity) : f.literal(0, DataType::boolean);
  };
  return max(is("detect_negative", -INFINITY), is("detect_positive", INFINITY));
}

Symbol shrink(Formula& f, Symbol x) {
  const float threshold = attribute(f, "lambd", 0.5f);
  const float bias = attribute(f, "bias", 0);
  return select(x < -threshold, x + bias, select(threshold < x, x - bias, x.like(0)));
}

Symbol multiply(Formula& f, Symbol x) {
  if (f.node().inputs[0] == f.node().inputs[1]) f.widen();
  return x * f.input(1);
}

Symbol exponential(Formula& f, Symbol x) {
  f.widen();
  return exp(x);
}

Symbol reciprocal(Formula& f, Symbol x) {
  f.widen();
  return 1 / x;
}

/// `exponent` is NaN unless it is one known number.
Symbol power(Formula& f, Symbol x, float exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return sqrt(x);
  return x.apply(Function::pow, {f.input(1).cast(DataType::float32)});
}

bool lower_pow(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  Formula f(builder, builder.output().shape);
  f.widen();
  const Tensor& known = builder.inputs()[1].value;
  const float exponent = known.size() == 1 ? to_vector<float>(known)[0] : NAN;
  const Symbol x = f.input(0);
  builder.set_output(f.emit_once(power(f, x, exponent)));
  return true;
}

bool lower_cast(StepBuilder& builder) {
  const DataType from = builder.inputs()[0].type;
  const DataType to = builder.output().type;
  if (from == to || computed_as(from) == to) {
    builder.set_output(builder.input(0));
    return true;
  }
  Formula f(builder, builder.output().shape);
  builder.set_output(f.emit_once(f.input(0).cast(to)));
  return true;
}

/// The factor and the addend that a batch norm's scale, shift, mean and variance come to.
std::vector<Tensor> scale_and_shift(const std::vector<Tensor>& parameters, float epsilon) {
  std::vector<float> scale = to_vector<float>(parameters[0]);
  std::vector<float> shift = to_vector<float>(parameters[1]);
  const std::vector<float> mean = to_vector<float>(parameters[2]);
  const std::vector<float> variance = to_vector<float>(parameters[3]);
  for (size_t c = 0; c < scale.size(); ++c) {
    scale[c] /= std::sqrt(variance[c] + epsilon);
    shift[c] -= mean[c] * scale[c];
  }
  return {make_vector(scale), make_vector(shift)};
}

/// A batch norm whose statistics only a run tells, which is how TensorFlow writes a layer norm.
View emit_computed_batch_norm(StepBuilder& builder, const Shape& per_channel, float epsilon) {
  const auto parameter = [&](Formula& f, size_t index) {
    return f.read(*builder.input(index).reshaped(per_channel)).cast(DataType::float32);
  };
  Formula of_factor(builder, per_channel);
  const Symbol scale = parameter(of_factor, 1);
  const Symbol variance = parameter(of_factor, 4);
  const View factor = of_factor.emit(scale / sqrt(variance + epsilon), DataType::float32);

  const View x = builder.input(0);
  Formula f(builder, x.shape);
  const Symbol given = f.read(x);
  const Symbol centred = given - parameter(f, 3);
  const Symbol scaled = centred * f.read(factor);
  return f.emit(scaled + parameter(f, 2), builder.type_after(x));
}

bool lower_batch_normalization(StepBuilder& builder) {
  const Shape& shape = builder.output().shape;
  if (!is_real(builder) || !builder.has_one_output() || shape.size() < 2) return false;
  if (builder.node().get<int64_t>("training_mode", 0) != 0) return false;
  const float epsilon = builder.node().get<float>("epsilon", 1e-5f);
  Shape per_channel(shape.size() - 1, 1);
  per_channel[0] = shape[1];
  std::vector<Tensor> parameters;
  for (size_t i = 1; i <= 4; ++i) {
    if (!builder.inputs()[i].value) {
      builder.set_output(emit_computed_batch_norm(builder, per_channel, epsilon));
      return true;
    }
    parameters.push_back(builder.inputs()[i].value);
  }
  const std::vector<Tensor> affine =
      builder.derived().get_all(parameters, fmt::format("batch norm with {}", epsilon),
                                [&] { return scale_and_shift(parameters, epsilon); });
  Formula f(builder, shape);
  const Symbol scale = f.constant(affine[0].reshaped(per_channel));
  const Symbol scaled = f.input(0) * scale;
  const Symbol shift = f.constant(affine[1].reshaped(per_channel));
  builder.set_output(f.emit_once(scaled + shift));
  return true;
}

/// Sum, Mean, Max and Min take any number of inputs, and a step only a few. Each step goes on from
/// the result of the one before, which is not narrowed.
Rule variadic(Function function) {
  return [=](StepBuilder& builder) {
    constexpr size_t kInputsPerStep = 8;
    const bool averages = builder.node().op == "Mean";
    if (!builder.has_one_output() || (averages && !is_real(builder))) return false;
    const size_t count = builder.inputs().size();
    std::optional<View> result;
    size_t next = 0;
    while (next < count) {
      Formula f(builder, builder.output().shape);
      Symbol x = result ? f.read(*result) : f.input(0);
      if (!result) next = 1;
      const size_t end = std::min(count, next + kInputsPerStep - 1);
      for (; next < end; ++next) x = x.apply(function, {f.input(next)});
      if (end < count) f.widen();
      if (end == count && averages) x = x / static_cast<double>(count);
      result = f.emit_once(x);
    }
    builder.set_output(*result);
    return true;
  };
}

std::map<std::string, Definition> on_reals() {
  return {
      {"Ceil", primitive(Function::ceil)},
      {"Celu", celu},
      {"Cos", primitive(Function::cos)},
      {"Elu", [](Formula& f, Symbol x) { return elu(x, attribute(f, "alpha", 1)); }},
      {"Erf", primitive(Function::erf)},
      {"Exp", exponential},
      {"Floor", primitive(Function::floor)},
      {"Gelu", gelu},
      {"HardSigmoid",
       [](Formula& f, Symbol x) {
         return hard_sigmoid(x, attribute(f, "alpha", 0.2f), attribute(f, "beta", 0.5f));
       }},
      {"HardSwish", [](Formula&, Symbol x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
      {"IsInf", is_infinite},
      {"IsNaN", [](Formula&, Symbol x) { return equal(equal(x, x), 0); }},
      {"LeakyRelu",
       [](Formula& f, Symbol x) { return select(x < 0, x * attribute(f, "alpha", 0.01f), x); }},
      {"Log", primitive(Function::log)},
      {"Mish", [](Formula&, Symbol x) { return x * tanh(softplus(x)); }},
      {"Reciprocal", reciprocal},
      {"Round", primitive(Function::round)},
      {"Selu",
       [](Formula& f, Symbol x) {
         return elu(x, attribute(f, "alpha", 1.67326319f)) * attribute(f, "gamma", 1.05070102f);
       }},
      {"Shrink", shrink},
      {"Sigmoid", primitive(Function::sigmoid)},
      {"Sign",
       [](Formula&, Symbol x) { return select(0 < x, x.like(1), select(x < 0, x.like(-1), x)); }},
      {"Sin", primitive(Function::sin)},
      {"Softplus", primitive(Function::softplus)},
      {"Softsign", [](Formula&, Symbol x) { return x / (abs(x) + 1); }},
      {"Sqrt", primitive(Function::sqrt)},
      {"Swish", [](Formula& f, Symbol x) { return x * sigmoid(x * attribute(f, "alpha", 1)); }},
      {"Tanh", primitive(Function::tanh)},
      {"ThresholdedRelu",
       [](Formula& f, Symbol x) { return select(attribute(f, "alpha", 1) < x, x, x.like(0)); }},
  };
}

std::map<std::string, Definition> on_any_type() {
  return {
      {"Abs", primitive(Function::abs)},
      {"Add", binary(Function::add)},
      {"And", binary(Function::min)},
      {"Clip", clip},
      {"Div", binary(Function::div)},
      {"Mul", multiply},
      {"Neg", primitive(Function::neg)},
      {"Not", [](Formula&, Symbol x) { return equal(x, 0); }},
      {"Or", binary(Function::max)},
      {"PRelu", [](Formula& f, Symbol x) { return select(x < 0, x * f.input(1), x); }},
      {"Relu", [](Formula&, Symbol x) { return max(x, 0); }},
      {"Sub", binary(Function::sub)},
      {"Where", [](Formula& f, Symbol x) { return select(x, f.input(1), f.input(2)); }},
      {"Xor", [](Formula& f, Symbol x) { return equal(equal(x, f.input(1)), 0); }},
  };
}

}  // namespace

Rule elementwise(const Definition& definition, bool reals_only) {
  return [=](StepBuilder& builder) {
    if (!builder.has_one_output() || (reals_only && !is_real(builder))) return false;
    Formula formula(builder, builder.output().shape);
    const Symbol result = definition(formula, formula.input(0));
    builder.set_output(formula.emit_once(result));
    return true;
  };
}

void add_elementwise_rules(Rules& rules) {
  for (const auto& [op, definition] : on_reals()) rules[op] = elementwise(definition, true);
  for (const auto& [op, definition] : on_any_type()) rules[op] = elementwise(definition, false);
  rules["BatchNormalization"] = lower_batch_normalization;
  rules["Cast"] = lower_cast;
  rules["CastLike"] = lower_cast;
  rules["Equal"] = comparison([](Symbol a, Symbol b) { return equal(a, b); });
  rules["Greater"] = comparison([](Symbol a, Symbol b) { return b < a; });
  rules["GreaterOrEqual"] = comparison([](Symbol a, Symbol b) { return b <= a; });
  rules["Less"] = comparison([](Symbol a, Symbol b) { return a < b; });
  rules["LessOrEqual"] = comparison([](Symbol a, Symbol b) { return a <= b; });
  rules["Max"] = variadic(Function::max);
  rules["Mean"] = variadic(Function::add);
  rules["Min"] = variadic(Function::min);
  rules["Mod"] = lower_integer_mod;
  rules["Pow"] = lower_pow;
  rules["Sum"] = variadic(Function::add);
}

}  // namespace ingot
