#include "steps/describe.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

std::string window_text(const Window2d& window) {
  std::string text = fmt::format("{}x{}", window.size[0], window.size[1]);
  if (window.stride[0] != window.stride[1])
    return text + fmt::format("/{}x{}", window.stride[0], window.stride[1]);
  return window.stride[0] > 1 ? text + fmt::format("/{}", window.stride[0]) : text;
}

struct KindOf {
  const Step& step;

  std::string operator()(const Map&) const {
    return step.epilogue.is_identity() ? "copy" : "elementwise";
  }
  std::string operator()(const Convolution& c) const {
    const char* grouping = c.groups == 1                         ? ""
                           : c.groups == step.inputs[0].shape[1] ? "depthwise "
                                                                 : "grouped ";
    return fmt::format("{}{}convolution {}",
                       c.arithmetic.is_scaled ? fmt::format("{} ", c.arithmetic.name) : "",
                       grouping, window_text(c.window));
  }
  std::string operator()(const MatrixProduct&) const { return "matrix product"; }
  std::string operator()(const Pooling& p) const {
    return fmt::format("{} pooling {}", p.kind == Pooling::Kind::max ? "max" : "average",
                       window_text(p.window));
  }
  std::string operator()(const LocalResponse&) const { return "local response norm"; }
  std::string operator()(const Reduction& r) const {
    return std::array{"sum", "mean", "maximum", "minimum", "product"}[static_cast<size_t>(r.kind)];
  }
  std::string operator()(const Normalization& n) const {
    return std::array{"softmax", "log softmax", "norm", "rms norm"}[static_cast<size_t>(n.kind)];
  }
  std::string operator()(const Resample&) const { return "resample"; }
  std::string operator()(const Gather&) const { return "gather"; }
  std::string operator()(const Attention&) const { return "attention"; }
  std::string operator()(const ResizeImages&) const { return "resize images"; }
  std::string operator()(const TopK&) const { return "top k"; }
  std::string operator()(const Compact&) const { return "compact"; }
  std::string operator()(const Recurrence& r) const {
    return r.gates == 4 ? "lstm" : r.gates == 3 ? "gru" : "rnn";
  }
  std::string operator()(const Suppression&) const { return "suppression"; }
  std::string operator()(const Accumulation&) const { return "accumulation"; }
  std::string operator()(const Scatter&) const { return "scatter"; }
  std::string operator()(const Sampling&) const { return "sampling"; }
  std::string operator()(const RegionPooling&) const { return "region pooling"; }
  std::string operator()(const Opaque& o) const { return o.node.op; }
};

int64_t multiply_adds(const Step& step) {
  if (const auto* c = step.as<Convolution>())
    return step.output().size() * (step.inputs[0].shape[1] / c->groups) * c->window.taps();
  if (step.as<MatrixProduct>()) return step.output().size() * step.inputs[0].shape.back();
  if (step.as<Attention>())
    return (step.inputs[0].size() + step.output().size()) * step.inputs[1].shape[2];
  if (const auto* r = step.as<Recurrence>()) return step.inputs[0].size() * r->units();
  return 0;
}

std::string view_text(const View& view) {
  const Shape sizes(view.shape.begin() + std::min<size_t>(view.rank(), 1), view.shape.end());
  return fmt::format(" {}[{}][{}]+{}", to_string(view.type), to_string(sizes),
                     to_string(view.strides), view.offset % 16);
}

}  // namespace

StepInfo describe(std::span<const Step> steps) {
  StepInfo info{.output = {steps.back().output().type, steps.back().output().shape}};
  auto append = [](std::string& text, const std::string& part) {
    text += (text.empty() ? "" : " + ") + part;
  };
  std::set<StorageId> seen;
  for (const Step& step : steps) {
    for (const std::string& layer : step.layers) append(info.name, layer);
    append(info.kind, std::visit(KindOf{step}, step.anchor));
    info.multiply_adds += multiply_adds(step);
    Step::each_read(step, [&](const View& view) {
      const bool is_new = seen.insert(view.storage).second;
      if (is_new) info.reads.push_back(view.storage);
    });
    for (const View& view : step.outputs) {
      info.writes.push_back(view.storage);
      seen.insert(view.storage);
    }
  }
  if (info.name.empty()) info.name = "output";
  return info;
}

std::string signature(const Step& step) {
  std::string text = std::visit(KindOf{step}, step.anchor);
  if (const auto* c = step.as<Convolution>())
    text += fmt::format(" {} {} {} {}", c->arithmetic.name, c->groups, c->window.dilation[0],
                        c->window.dilation[1]);
  if (const auto* product = step.as<MatrixProduct>()) text += product->arithmetic.name;
  if (const auto* attention = step.as<Attention>()) {
    text += attention->arithmetic.name;
    if (attention->band)
      text += fmt::format(" {} {}", attention->band->lowest, attention->band->highest);
  }
  if (const auto* recurrence = step.as<Recurrence>())
    text += fmt::format(" {} {}", recurrence->arithmetic.name, recurrence->early_gates);
  if (const auto* normalization = step.as<Normalization>())
    text += to_string(Shape(normalization->axes.begin(), normalization->axes.end()));
  for (const auto* views : {&step.inputs, &step.operands, &step.outputs})
    for (const View& view : *views) text += view_text(view);
  for (const Term& term : step.epilogue.terms) text += fmt::format(" {}", to_string(term.function));
  return text;
}

}  // namespace ingot
