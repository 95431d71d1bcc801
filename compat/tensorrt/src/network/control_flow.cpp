// Loops and conditionals: how a program defines them, and how they become Ingot's Loop and If.
#include <numeric>
#include <utility>

#include "translation.h"

namespace ingot::trt {
namespace {

using LayerKind = nv::LayerType;

class BoundaryAdder : public Scope {
 public:
  BoundaryAdder(Definition& network, std::string_view kind) : network_(network) {
    name = fmt::format("(Unnamed {}* {})", kind, network.scopes.size());
  }

 protected:
  template <class Facade>
  Facade* add(LayerKind type, const std::vector<nv::ITensor*>& inputs,
              const Settings& settings = {}) {
    Node* node = network_.add_layer(type, inputs, settings);
    if (!node) return nullptr;
    node->scope = this;
    boundary.push_back(node);
    return static_cast<Facade*>(node->facade.get());
  }

 private:
  Definition& network_;
};

class Loop final : public nv::ILoop, public BoundaryAdder {
 public:
  explicit Loop(Definition& network) : BoundaryAdder(network, "Loop") {}

  nv::IRecurrenceLayer* addRecurrence(nv::ITensor& initial) noexcept override {
    return add<nv::IRecurrenceLayer>(LayerKind::kRECURRENCE, {&initial});
  }
  nv::ITripLimitLayer* addTripLimit(nv::ITensor& tensor, nv::TripLimit limit) noexcept override {
    return add<nv::ITripLimitLayer>(LayerKind::kTRIP_LIMIT, {&tensor},
                                    {.operation = static_cast<int32_t>(limit)});
  }
  nv::IIteratorLayer* addIterator(nv::ITensor& tensor, int32_t axis,
                                  bool reverse) noexcept override {
    return add<nv::IIteratorLayer>(LayerKind::kITERATOR, {&tensor},
                                   {.axis = axis, .is_reversed = reverse});
  }
  nv::ILoopOutputLayer* addLoopOutput(nv::ITensor& tensor, nv::LoopOutput kind,
                                      int32_t axis) noexcept override {
    return add<nv::ILoopOutputLayer>(LayerKind::kLOOP_OUTPUT, {&tensor},
                                     {.operation = static_cast<int32_t>(kind), .axis = axis});
  }
  void setName(const char* text) noexcept override { name = text_of(text); }
  const char* getName() const noexcept override { return name.c_str(); }
};

class Conditional final : public nv::IIfConditional, public BoundaryAdder {
 public:
  explicit Conditional(Definition& network) : BoundaryAdder(network, "If") {}

  nv::IConditionLayer* setCondition(nv::ITensor& condition) noexcept override {
    return add<nv::IConditionLayer>(LayerKind::kCONDITION, {&condition});
  }
  nv::IIfConditionalInputLayer* addInput(nv::ITensor& input) noexcept override {
    return add<nv::IIfConditionalInputLayer>(LayerKind::kCONDITIONAL_INPUT, {&input});
  }
  nv::IIfConditionalOutputLayer* addOutput(nv::ITensor& if_true,
                                           nv::ITensor& if_false) noexcept override {
    return add<nv::IIfConditionalOutputLayer>(LayerKind::kCONDITIONAL_OUTPUT,
                                              {&if_true, &if_false});
  }
  void setName(const char* text) noexcept override { name = text_of(text); }
  const char* getName() const noexcept override { return name.c_str(); }
};

template <class Kind>
Kind* add_scope(Definition& network) {
  if (network.is_implicit) fail("it needs a network with an explicit batch");
  network.scopes.push_back(std::make_unique<Kind>(network));
  return static_cast<Kind*>(network.scopes.back().get());
}

std::vector<const Node*> boundary_of(const Scope& scope, LayerKind type) {
  std::vector<const Node*> nodes;
  for (const Node* node : scope.boundary)
    if (node->type == type) nodes.push_back(node);
  return nodes;
}

/// The layers that depend on what enters the scope, with the whole of any scope among them.
NodeSet layers_inside(const Scope& scope, const Definition& network) {
  std::unordered_map<const Node*, std::vector<const Node*>> readers;
  for (const Node& node : network.nodes)
    for (const Value* input : node.inputs)
      if (input && input->maker && node.scope != &scope) readers[input->maker].push_back(&node);

  std::vector<const Node*> waiting;
  for (const LayerKind entry :
       {LayerKind::kRECURRENCE, LayerKind::kITERATOR, LayerKind::kCONDITIONAL_INPUT})
    std::ranges::copy(boundary_of(scope, entry), std::back_inserter(waiting));
  NodeSet inside;
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (!inside.insert(node).second) continue;
    std::ranges::copy(readers[node], std::back_inserter(waiting));
    if (node->scope && node->scope != &scope)
      std::ranges::copy(node->scope->boundary, std::back_inserter(waiting));
  }
  return inside;
}

/// A body's outputs must be its own, and differ.
void set_body_outputs(Translation& body, Names outputs, const std::string& layer) {
  for (std::string& output : outputs) output = body.add("Identity", layer, {output});
  body.network.set_outputs(std::move(outputs));
}

void write_conditional(Translation& out, const Scope& scope) {
  const auto conditions = boundary_of(scope, LayerKind::kCONDITION);
  if (conditions.size() != 1) fail("it has {} conditions, but needs one", conditions.size());
  const auto exits = boundary_of(scope, LayerKind::kCONDITIONAL_OUTPUT);
  const NodeSet inside = layers_inside(scope, out.definition);
  Translation branches[] = {{out, inside}, {out, inside}};
  for (const size_t side : {0, 1}) {
    Names results;
    for (const Node* exit : exits) results.push_back(branches[side].name_of(*exit->inputs[side]));
    set_body_outputs(branches[side], results, scope.name);
  }
  Layer layer{"If", scope.name, {out.name_of(*conditions[0]->inputs[0])}};
  for (const Node* exit : exits) layer.outputs.push_back(out.choose_name(*exit->outputs[0]));
  out.network.add_layer(
      layer, {{"then_branch", &branches[0].network}, {"else_branch", &branches[1].network}});
  for (size_t i = 0; i < exits.size(); ++i) out.assume(*exits[i], {layer.outputs[i]});
}

class LoopWriter {
 public:
  LoopWriter(Translation& out, const Scope& scope)
      : out_(out),
        scope_(scope),
        inside_(layers_inside(scope, out.definition)),
        body_(out, inside_),
        recurrences_(boundary_of(scope, LayerKind::kRECURRENCE)),
        exits_(boundary_of(scope, LayerKind::kLOOP_OUTPUT)) {
    for (const Node* limit : boundary_of(scope, LayerKind::kTRIP_LIMIT)) {
      const bool counts = limit->settings.operation == static_cast<int32_t>(nv::TripLimit::kCOUNT);
      (counts ? count_ : condition_) = limit->inputs[0];
    }
    if (!count_ && !condition_) fail("it has no trip limit");
  }

  void write() {
    write_body();
    for (const Node* recurrence : recurrences_)
      initial_.push_back(out_.name_of(*recurrence->inputs[0]));
    Layer loop{
        "Loop",
        scope_.name,
        {count_ ? out_.name_of(*count_) : "", condition_ ? condition_at(out_, initial_) : ""}};
    loop.attributes["body_output_types"] = body_output_types();
    std::ranges::copy(initial_, std::back_inserter(loop.inputs));
    while (loop.outputs.size() + 1 < body_.network.outputs().size())
      loop.outputs.push_back(out_.fresh_name(scope_.name));
    out_.network.add_layer(loop, {{"body", &body_.network}});

    auto stacked = loop.outputs.begin() + std::ssize(recurrences_);
    for (const Node* exit : exits_) {
      const std::string result =
          stacks(*exit) ? arrange(*stacked++, *exit) : loop.outputs[state_of(*exit)];
      const std::string name = out_.choose_name(*exit->outputs[0]);
      out_.network.add_layer({"Identity", exit->name, {result}, {name}});
      out_.assume(*exit, {name});
    }
  }

 private:
  static bool stacks(const Node& exit) {
    return exit.settings.operation != static_cast<int32_t>(nv::LoopOutput::kLAST_VALUE);
  }

  size_t state_of(const Node& exit) const {
    const auto found = std::ranges::find(recurrences_, exit.inputs[0]->maker);
    if (found == recurrences_.end())
      fail("the last value '{}' must be that of one of its recurrences", exit.name);
    return found - recurrences_.begin();
  }

  std::string add_body_input(const TensorType& type) {
    return body_.network.add_input(
        {body_.fresh_name(scope_.name + "/input"), type.type, type.shape});
  }

  void write_body() {
    body_.iteration = add_body_input({DataType::int64});
    const std::string goes_on = add_body_input({DataType::boolean});
    for (const Node* recurrence : recurrences_)
      body_.assume(*recurrence, {add_body_input(out_.definition.type_of(*recurrence->inputs[0]))});
    Names results;
    for (const Node* recurrence : recurrences_) {
      if (recurrence->inputs.size() < 2)
        fail("recurrence '{}' lacks its second input", recurrence->name);
      results.push_back(body_.name_of(*recurrence->inputs[1]));
    }
    for (const Node* exit : exits_)
      if (stacks(*exit)) results.push_back(body_.name_of(*exit->inputs[0]));
    results.insert(results.begin(), condition_ ? condition_at(body_, results) : goes_on);
    set_body_outputs(body_, results, scope_.name);
  }

  /// What the Loop stacks if it never runs. Without it, not even a stack's rank would be known.
  Shape body_output_types() const {
    Shape words(2 * (1 + recurrences_.size()), 0);
    for (const Node* exit : exits_) {
      if (!stacks(*exit)) continue;
      const TensorType item = out_.definition.type_of(*exit->inputs[0]);
      words.insert(words.end(), {cast_code(item.type), std::ssize(item.shape)});
      for (const int64_t size : item.shape) words.push_back(std::max<int64_t>(size, 0));
    }
    return words;
  }

  /// Writes a tensor of the body once more, for these states.
  std::string value_at(Translation& place, const Value& value, const Names& states,
                       const std::string& iteration) {
    const std::string counter = std::exchange(place.iteration, iteration);
    place.forget(inside_);
    for (size_t i = 0; i < recurrences_.size(); ++i) place.assume(*recurrences_[i], {states[i]});
    const std::string name = place.name_of(value);
    place.forget(inside_);
    place.iteration = counter;
    return name;
  }

  /// TensorRT tests before an iteration, and Loop takes the answer from the one before. So the test
  /// is written twice: of the initial states, and of those that the body leaves.
  std::string condition_at(Translation& place, const Names& states) {
    return value_at(place, *condition_, states, "");
  }

  /// The sizes of what is stacked. The stack's own free ones are known only after the run, so they
  /// are read off a copy of the first iteration, of which nothing else is used or computed.
  std::string item_shape(const std::string& stack, const Node& exit) {
    const Value& item = *exit.inputs[0];
    const bool is_plain = std::ranges::none_of(inside_, [&](const Node* node) {
      return node->plugin || (node->scope && node->scope != &scope_);
    });
    if (is_fixed(out_.definition.type_of(item).shape) || !is_plain)
      return out_.add("Shape", exit.name, {stack}, {{"start", int64_t{1}}});
    const std::string zero = out_.add("Squeeze", exit.name, {out_.ints({0}, exit.name)});
    return out_.add("Shape", exit.name, {value_at(out_, item, initial_, zero)});
  }

  /// Reverses, pads and transposes what was stacked along a new first axis.
  std::string arrange(std::string y, const Node& exit) {
    const auto add = [&](std::string_view op, Names inputs, Attributes attributes = {}) {
      return out_.add(op, exit.name, std::move(inputs), std::move(attributes));
    };
    const auto ints = [&](Shape values) { return out_.ints(std::move(values), exit.name); };
    const Attributes first_axis{{"axis", int64_t{0}}};
    if (exit.settings.operation == static_cast<int32_t>(nv::LoopOutput::kREVERSE))
      y = add("Slice", {y, ints({-1}), ints({INT32_MIN}), ints({0}), ints({-1})});
    if (exit.inputs.size() > 1) {
      const std::string length =
          add("Reshape", {out_.cast(out_.name_of(*exit.inputs[1]), DataType::int64), ints({1})});
      const std::string count = add("Shape", {y}, {{"end", int64_t{1}}});
      const std::string item = item_shape(y, exit);
      const auto with_length = [&](const std::string& stack, const std::string& first_size) {
        const std::string shape = add("Concat", {first_size, item}, first_axis);
        return add("Reshape", {stack, shape}, {{"allowzero", int64_t{1}}});
      };
      const std::string pads = add("Concat", {ints({0}), add("Sub", {length, count})}, first_axis);
      y = add("Pad", {with_length(y, count), pads, "", ints({0})});
      y = with_length(y, length);  // tells the length without the count of iterations
    }
    Shape order(out_.definition.type_of(*exit.inputs[0]).shape.size());
    std::iota(order.begin(), order.end(), 1);
    if (exit.settings.axis < 0 || exit.settings.axis > std::ssize(order))
      fail("'{}' has no axis {}", exit.name, exit.settings.axis);
    order.insert(order.begin() + exit.settings.axis, 0);
    return add("Transpose", {y}, {{"perm", order}});
  }

  Translation& out_;
  const Scope& scope_;
  const NodeSet inside_;
  Translation body_;
  const std::vector<const Node*> recurrences_;
  const std::vector<const Node*> exits_;
  Names initial_;
  const Value* count_ = nullptr;
  const Value* condition_ = nullptr;
};

}  // namespace

nv::ILoop* Definition::addLoop() noexcept {
  return guarded(*this, "addLoop", [&] { return add_scope<Loop>(*this); });
}

nv::IIfConditional* Definition::addIfConditional() noexcept {
  return guarded(*this, "addIfConditional", [&] { return add_scope<Conditional>(*this); });
}

bool is_exit(const Node& node) {
  return node.type == LayerKind::kLOOP_OUTPUT || node.type == LayerKind::kCONDITIONAL_OUTPUT;
}

void write_scope(Translation& out, const Scope& scope) {
  try {
    if (dynamic_cast<const Loop*>(&scope))
      LoopWriter(out, scope).write();
    else
      write_conditional(out, scope);
  } catch (const Error& error) {
    fail("'{}': {}", scope.name, error.what());
  }
}

}  // namespace ingot::trt

nvinfer1::ILoop* nvinfer1::ILoopBoundaryLayer::getLoop() const noexcept {
  return static_cast<ingot::trt::Loop*>(node().scope);
}

nvinfer1::IIfConditional* nvinfer1::IIfConditionalBoundaryLayer::getConditional() const noexcept {
  return static_cast<ingot::trt::Conditional*>(node().scope);
}
