#include <cmath>
#include <numbers>

#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

using Definition = std::function<Symbol(Formula&, Symbol x)>;

Rule elementwise(const Definition& definition, bool reals_only) {
  return [=](StepBuilder& builder) {
    if (!builder.has_one_output() || (reals_only && !is_real(builder))) return false;
    Formula formula(builder, builder.output().shape);
    builder.set_output(formula.emit(definition(formula, formula.input(0))));
    return true;
  };
}

Definition primitive(Function function) {
  return [=](Formula&, Symbol x) { return x.apply(function); };
}

/// `function` over all inputs, from the left.
Definition fold(Function function) {
  return [=](Formula& f, Symbol x) {
    for (size_t i = 1; i < f.node().inputs.size(); ++i) x = x.apply(function, {f.input(i)});
    return x;
  };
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
  return f.node().has_input(2) ? min(x, f.input(2).cast(x.type())) : x;
}

Symbol multiply(Formula& f, Symbol x) {
  if (f.node().inputs[0] == f.node().inputs[1]) f.widen();
  return x * f.input(1);
}

bool lower_pow(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  Formula f(builder, builder.output().shape);
  f.widen();
  const Tensor& known = builder.inputs()[1].value;
  const float exponent = known.size() == 1 ? to_vector<float>(known)[0] : NAN;
  const Symbol x = f.input(0);
  builder.set_output(f.emit(exponent == 1   ? x
                            : exponent == 2 ? x * x
                            : exponent == 3 ? x * x * x
                            : exponent == 0.5
                                ? sqrt(x)
                                : x.apply(Function::pow, {f.input(1).cast(DataType::float32)})));
  return true;
}

bool lower_cast(StepBuilder& builder) {
  const DataType from = builder.inputs()[0].type, to = builder.output().type;
  Formula f(builder, builder.output().shape);
  builder.set_output(computed_as(from) == to || from == to ? builder.input(0)
                                                           : f.emit(f.input(0).cast(to)));
  return true;
}

bool lower_batch_normalization(StepBuilder& builder) {
  const Shape& shape = builder.output().shape;
  if (!is_real(builder) || !builder.has_one_output() || shape.size() < 2) return false;
  if (builder.node().get<int64_t>("training_mode", 0) != 0) return false;
  std::array<std::vector<float>, 4> parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!builder.inputs()[i + 1].value) return false;
    parameters[i] = to_vector<float>(builder.inputs()[i + 1].value);
  }
  auto& [scale, shift, mean, variance] = parameters;
  for (size_t c = 0; c < scale.size(); ++c) {
    scale[c] /= std::sqrt(variance[c] + builder.node().get<float>("epsilon", 1e-5f));
    shift[c] -= mean[c] * scale[c];
  }
  Shape per_channel(shape.size() - 1, 1);
  per_channel[0] = shape[1];
  Formula f(builder, shape);
  const Symbol scaled = f.input(0) * f.constant(make_tensor(per_channel, scale));
  builder.set_output(f.emit(scaled + f.constant(make_tensor(per_channel, shift))));
  return true;
}

std::map<std::string, Definition> on_reals() {
  return {
      {"Ceil", primitive(Function::ceil)},
      {"Celu", celu},
      {"Cos", primitive(Function::cos)},
      {"Elu", [](Formula& f, Symbol x) { return elu(x, attribute(f, "alpha", 1)); }},
      {"Erf", primitive(Function::erf)},
      {"Exp", [](Formula& f, Symbol x) { return f.widen(), exp(x); }},
      {"Floor", primitive(Function::floor)},
      {"Gelu", gelu},
      {"HardSigmoid",
       [](Formula& f, Symbol x) {
         return hard_sigmoid(x, attribute(f, "alpha", 0.2f), attribute(f, "beta", 0.5f));
       }},
      {"HardSwish", [](Formula&, Symbol x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
      {"IsNaN", [](Formula&, Symbol x) { return equal(equal(x, x), 0); }},
      {"LeakyRelu",
       [](Formula& f, Symbol x) { return select(x < 0, x * attribute(f, "alpha", 0.01f), x); }},
      {"Log", primitive(Function::log)},
      {"Mean",
       [](Formula& f, Symbol x) {
         return fold(Function::add)(f, x) / static_cast<double>(f.node().inputs.size());
       }},
      {"Mish", [](Formula&, Symbol x) { return x * tanh(softplus(x)); }},
      {"Reciprocal", [](Formula& f, Symbol x) { return f.widen(), 1 / x; }},
      {"Round", primitive(Function::round)},
      {"Selu",
       [](Formula& f, Symbol x) {
         return elu(x, attribute(f, "alpha", 1.67326319f)) * attribute(f, "gamma", 1.05070102f);
       }},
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
      {"Add", fold(Function::add)},
      {"And", fold(Function::min)},
      {"Clip", clip},
      {"Div", fold(Function::div)},
      {"Equal", fold(Function::equal)},
      {"Greater", [](Formula& f, Symbol x) { return f.input(1) < x; }},
      {"GreaterOrEqual", [](Formula& f, Symbol x) { return f.input(1) <= x; }},
      {"Less", fold(Function::less)},
      {"LessOrEqual", fold(Function::less_equal)},
      {"Max", fold(Function::max)},
      {"Min", fold(Function::min)},
      {"Mul", multiply},
      {"Neg", primitive(Function::neg)},
      {"Not", [](Formula&, Symbol x) { return equal(x, 0); }},
      {"Or", fold(Function::max)},
      {"PRelu", [](Formula& f, Symbol x) { return select(x < 0, x * f.input(1), x); }},
      {"Relu", [](Formula&, Symbol x) { return max(x, 0); }},
      {"Sub", fold(Function::sub)},
      {"Sum", fold(Function::add)},
      {"Where", [](Formula& f, Symbol x) { return select(x, f.input(1), f.input(2)); }},
      {"Xor", [](Formula& f, Symbol x) { return equal(equal(x, f.input(1)), 0); }},
  };
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  for (const auto& [op, definition] : on_reals()) rules[op] = elementwise(definition, true);
  for (const auto& [op, definition] : on_any_type()) rules[op] = elementwise(definition, false);
  rules["BatchNormalization"] = lower_batch_normalization;
  rules["Cast"] = rules["CastLike"] = lower_cast;
  rules["Pow"] = lower_pow;
}

}  // namespace ingot
