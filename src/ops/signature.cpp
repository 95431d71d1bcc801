#include "ops/signature.h"

#include <algorithm>
#include <array>

namespace ingot::ops {
namespace {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

bool is_of_kind(DataType type, std::string_view kind) {
  if (kind == "any") return true;
  if (kind == "real") return is_floating(type);
  if (kind == "number") return type != DataType::boolean;
  if (kind == "integer") return type != DataType::boolean && !is_floating(type);
  if (kind == "narrow") return is_narrow(type);
  if (kind == "index") return type == DataType::int32 || type == DataType::int64;
  return kind == to_string(type);
}

void check_count(std::string_view what, size_t count, const std::vector<Parameter>& parameters) {
  if (count > parameters.size() && (parameters.empty() || !parameters.back().variadic))
    fail("it has {} {}, but takes at most {}", count, what, parameters.size());
}

void check_inputs(const std::vector<Parameter>& parameters, const ShapeCall& call) {
  check_count("inputs", call.input_count(), parameters);
  for (size_t i = 0; i < std::max(call.input_count(), parameters.size()); ++i) {
    const size_t position = std::min(i, parameters.size() - 1);
    const Parameter& parameter = parameters[position];
    if (!call.has(i)) {
      const bool is_gap_in_list = parameter.variadic && i < call.input_count();
      if (!parameter.optional || is_gap_in_list)
        fail("input {} ({}) is missing", i, parameter.name);
      continue;
    }
    check_sizes(call.sizes(i));
    if (parameter.kind.empty()) continue;
    const auto named = std::ranges::find(parameters, parameter.kind, &Parameter::name);
    const size_t model = named == parameters.end() ? position : named - parameters.begin();
    if (call.type(i) != call.type(model))
      fail("input '{}' is {}, but must be {} like '{}'", call.node.inputs[i],
           to_string(call.type(i)), to_string(call.type(model)), call.node.inputs[model]);
    const auto allows = [&](std::string_view kind) { return is_of_kind(call.type(i), kind); };
    if (named == parameters.end() && std::ranges::none_of(split(parameter.kind, '|'), allows))
      fail("input '{}' is {}, but its type must be {}", call.node.inputs[i],
           to_string(call.type(i)), parameter.kind);
  }
}

void check_attribute(const Parameter& parameter, const Attribute& value) {
  constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kKinds = {
      "int", "float", "string", "ints", "floats", "strings", "tensor"};
  const bool is_choice = parameter.kind.find('|') != std::string_view::npos;
  const std::string_view kind = is_choice                  ? "string"
                                : parameter.kind == "flag" ? "int"
                                                           : parameter.kind;
  if (kind != kKinds[value.index()])
    fail("attribute '{}' is of type {}, but must be {}", parameter.name, kKinds[value.index()],
         kind);
  if (parameter.kind == "flag" && std::get<int64_t>(value) != 0 && std::get<int64_t>(value) != 1)
    fail("attribute '{}' is {}, but must be 0 or 1", parameter.name, std::get<int64_t>(value));
  if (is_choice &&
      std::ranges::count(split(parameter.kind, '|'), std::get<std::string>(value)) == 0)
    fail("attribute '{}' is '{}', but must be one of {}", parameter.name,
         std::get<std::string>(value), parameter.kind);
}

void check_attributes(const std::vector<Parameter>& parameters, const Node& node) {
  const auto declared = [&](std::string_view name) -> const Parameter& {
    const auto found = std::ranges::find(parameters, name, &Parameter::name);
    if (found != parameters.end()) return *found;
    std::vector<std::string> known;
    for (const Parameter& parameter : parameters) known.emplace_back(parameter.name);
    fail("attribute '{}' is unknown; the operator has {}", name,
         known.empty() ? "none" : quoted_list(known));
  };
  for (const auto& [name, value] : node.attributes) check_attribute(declared(name), value);
  for (const auto& [name, body] : node.bodies)
    if (declared(name).kind != "graph")
      fail("attribute '{}' is a graph, but must be {}", name, declared(name).kind);
}

}  // namespace

std::vector<Parameter> parse_signature(std::string_view signature) {
  std::vector<Parameter> parameters;
  for (const std::string_view word : split(signature, ' ')) {
    const auto has = [&](char mark) { return word.find(mark) != std::string_view::npos; };
    parameters.push_back({.name = word.substr(0, word.find_first_of("?*!:")),
                          .kind = has(':') ? word.substr(word.find(':') + 1) : "",
                          .optional = has('?'),
                          .variadic = has('*'),
                          .decides_shape = has('!')});
  }
  return parameters;
}

void check_signature(const Operator& op, const ShapeCall& call) {
  check_inputs(parse_signature(op.inputs), call);
  const std::vector<Parameter> outputs = parse_signature(op.outputs);
  check_count("outputs", call.node.outputs.size(), outputs);
  if (call.node.outputs.empty()) fail("it has no outputs");
  for (size_t i = 0; i < outputs.size(); ++i)
    if (!outputs[i].optional && !outputs[i].variadic && !call.node.has_output(i))
      fail("output {} ({}) is missing", i, outputs[i].name);
  check_attributes(parse_signature(op.attributes), call.node);
}

}  // namespace ingot::ops
