#include "import/caffe/prototxt.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/limits.h"
#include "core/text.h"

namespace ingot::caffe {
namespace {

namespace protobuf = google::protobuf;

/// Line and column, from 0.
using Position = std::pair<int, int>;

struct UnknownField {
  Position position;
  std::string message_type;
  std::string name;
};

/// Fields that concern only training, the choice of a kernel or its precision, or a display.
bool is_harmless(std::string_view field) {
  static const std::set<std::string_view> kFields = {
      // Caffe's
      "blob_share_mode", "blobs_lr", "debug_info", "engine", "force_backward", "force_nd_im2col",
      "loss_weight", "moving_average_fraction", "param", "phase", "propagate_down", "sigmoid_param",
      "stable_prod_grad", "tanh_param", "weight_decay",
      // NVIDIA's fork
      "backward_math", "backward_type", "conv_algos_override", "cudnn_math_override",
      "default_backward_math", "default_backward_type", "default_conv_algos_override",
      "default_cudnn_math_override", "default_forward_math", "default_forward_type", "forward_math",
      "forward_type", "global_grad_scale", "global_grad_scale_adaptive", "reduce_buckets",
      // SSD's
      "save_file", "save_output_param", "visualize", "visualize_threshold"};
  return field.ends_with("filler") || kFields.contains(field);
}

bool is_solver_setting(std::string_view field) {
  return field == "net" || field == "train_net" || field == "base_lr" || field == "max_iter" ||
         field == "lr_policy";
}

class Diagnostics : public protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (first_error.empty()) first_error = fmt::format("line {}: {}", line + 1, message);
  }
  /// The parser tells of a field that it skips only in words: Message type "A" has no field named
  /// "b".
  void AddWarning(int line, int column, const std::string& message) override {
    std::vector<std::string> parts(1);
    for (const char c : message) c == '"' ? void(parts.emplace_back()) : void(parts.back() += c);
    if (parts.size() == 5)
      unknown_fields.push_back({{line, column}, parts[1], parts[3]});
    else
      AddError(line, column, message);
  }

  std::string first_error;
  std::vector<UnknownField> unknown_fields;
};

/// Blanks the optional separators between fields, which the parser rejects after a field that it
/// skips, and reports a stray closing brace in plainer words than it would. It also checks the
/// limits, before the parser takes memory.
void tidy_punctuation(std::string& text) {
  std::string open;
  size_t layers = 0;
  int line = 1;
  char ends_literal = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char& c = text[i];
    if (c == '\n') {
      ++line;
      ends_literal = 0;
    } else if (ends_literal) {
      if (c == '\\' && ends_literal != '\n') ++i;
      if (c == ends_literal) ends_literal = 0;
    } else if (c == '#' || c == '"' || c == '\'') {
      ends_literal = c == '#' ? '\n' : c;
    } else if (c == '{' || c == '<' || c == '[') {
      if (open.empty() || open == "[") check_node_count(++layers);
      open += c;
      check_nesting(open.size());
    } else if (c == '}' || c == '>' || c == ']') {
      if (open.empty()) fail("line {}: this '{}' closes nothing", line, c);
      open.pop_back();
    } else if ((c == ',' || c == ';') && !open.ends_with('[')) {
      c = ' ';
    }
  }
}

std::string describe(const UnknownField& field) {
  std::string owner = field.message_type == "ingot.caffe.Net" ? "a network" : "a layer";
  std::vector<std::string> known;
  if (const auto* type =
          protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(field.message_type)) {
    for (int i = 0; i < type->field_count(); ++i) known.emplace_back(type->field(i)->name());
    for (int i = Layer::descriptor()->field_count(); i-- > 0;)
      if (Layer::descriptor()->field(i)->message_type() == type)
        owner = Layer::descriptor()->field(i)->name();
  }
  return fmt::format("line {}: {} has no field '{}'{}", field.position.first + 1, owner, field.name,
                     suggestion(field.name, known));
}

/// The mistakes that are about the whole file, and that explain any syntax error after them.
void check_outline(const Net& net, const std::vector<UnknownField>& fields) {
  for (const UnknownField& field : fields) {
    const int line = field.position.first + 1;
    if (field.message_type == "ingot.caffe.Net" && is_solver_setting(field.name))
      fail("line {}: these are solver settings, not a network; give the deploy prototxt", line);
    if (field.name == "layer" && field.message_type == "ingot.caffe.V1Layer")
      fail("line {}: this is Caffe's oldest syntax; convert it with Caffe's upgrade_net_proto_text",
           line);
    if (field.name == "layer" && !net.layer().empty())
      fail("line {}: layer '{}' is never closed; a '}}' is missing above", line,
           net.layer().rbegin()->name());
    if (field.name == "layers" && !net.layers().empty())
      fail("line {}: layer '{}' is never closed; a '}}' is missing above", line,
           net.layers().rbegin()->name());
  }
}

Layer upgrade(const V1Layer& old) {
  static const std::map<V1Layer::Type, std::string> kIrregular = {
      {V1Layer::ABSVAL, "AbsVal"}, {V1Layer::ARGMAX, "ArgMax"}, {V1Layer::BNLL, "BNLL"},
      {V1Layer::LRN, "LRN"},       {V1Layer::MVN, "MVN"},       {V1Layer::RELU, "ReLU"},
      {V1Layer::TANH, "TanH"}};
  std::string type;
  char previous = '_';
  for (const char c : V1Layer::Type_Name(old.type())) {
    if (c != '_') type += static_cast<char>(previous == '_' ? c : std::tolower(c));
    previous = c;
  }
  Layer layer;
  layer.ParseFromString(old.SerializeAsString());
  layer.set_type(kIrregular.contains(old.type()) ? kIrregular.at(old.type()) : type);
  return layer;
}

Layer input_layer(const Net& net) {
  Layer layer;
  layer.set_name(net.input(0));
  layer.set_type("Input");
  *layer.mutable_top() = net.input();
  auto& shapes = *layer.mutable_input_param()->mutable_shape() = net.input_shape();
  if (net.input_dim().empty()) return layer;
  if (!shapes.empty()) fail("the inputs have both input_dim and input_shape");
  if (net.input_dim_size() != 4 * net.input_size())
    fail("each input needs 4 input_dim, but there are {} for {}", net.input_dim_size(),
         net.input_size());
  for (int i = 0; i < net.input_dim_size(); ++i)
    (i % 4 == 0 ? shapes.Add() : &shapes[i / 4])->add_dim(net.input_dim(i));
  return layer;
}

bool runs_in_test_phase(const Layer& layer, const Net::State& state) {
  const auto in_stage = [&](const std::string& stage) {
    return std::ranges::count(state.stage(), stage) > 0;
  };
  const auto is_met = [&](const Rule& rule) {
    return (!rule.has_phase() || rule.phase() == TEST) &&
           (!rule.has_min_level() || state.level() >= rule.min_level()) &&
           (!rule.has_max_level() || state.level() <= rule.max_level()) &&
           std::ranges::all_of(rule.stage(), in_stage) &&
           std::ranges::none_of(rule.not_stage(), in_stage);
  };
  return (layer.include().empty() || std::ranges::any_of(layer.include(), is_met)) &&
         std::ranges::none_of(layer.exclude(), is_met);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced =
          diagonal + (std::tolower(c) != std::tolower(static_cast<unsigned char>(b[j - 1])));
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<LayerDefinition> read_prototxt(std::string_view bytes) {
  std::optional<std::string> text = decode_text(bytes);
  if (!text) fail("this is not text, so it is not a prototxt");
  tidy_punctuation(*text);

  Net net;
  Diagnostics diagnostics;
  protobuf::TextFormat::ParseInfoTree locations;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&diagnostics);
  parser.WriteLocationsTo(&locations);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  const bool parsed = parser.ParseFromString(*text, &net);
  check_outline(net, diagnostics.unknown_fields);
  if (!parsed || !diagnostics.first_error.empty()) fail("{}", diagnostics.first_error);
  if (!net.layer().empty() && !net.layers().empty())
    fail("the network mixes 'layer' with the older 'layers'");

  const auto position_of = [&](const char* field, int index) {
    const auto location = locations.GetLocation(Net::descriptor()->FindFieldByName(field), index);
    return Position(location.line, location.column);
  };
  std::vector<LayerDefinition> layers;
  std::vector<Position> starts;
  for (int i = 0; i < net.layer_size() + net.layers_size(); ++i) {
    const bool is_v1 = net.layer().empty();
    // Layers written as one list share the position of the first.
    starts.push_back(
        std::max(position_of(is_v1 ? "layers" : "layer", i), i > 0 ? starts.back() : Position()));
    layers.push_back({is_v1 ? upgrade(net.layers(i)) : net.layer(i), starts.back().first + 1});
  }
  for (const UnknownField& field : diagnostics.unknown_fields) {
    if (is_harmless(field.name)) continue;
    const size_t layers_before = std::ranges::lower_bound(starts, field.position) - starts.begin();
    if (field.message_type == "ingot.caffe.Net" || layers_before == 0) fail("{}", describe(field));
    const bool is_in_list =
        layers_before > 1 && starts[layers_before - 1] == starts[layers_before - 2];
    if (is_in_list) fail("{}", describe(field));
    if (std::string& error = layers[layers_before - 1].field_error; error.empty())
      error = describe(field);
  }
  std::erase_if(layers, [&](const LayerDefinition& layer) {
    return !runs_in_test_phase(layer.settings, net.state());
  });
  if (layers.empty()) fail("the network has no layers");
  if (!net.input().empty())
    layers.insert(layers.begin(), {input_layer(net), position_of("input", 0).first + 1});
  return layers;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  constexpr size_t kLongestWord = 100;
  std::string best;
  size_t least = word.size() > 4 ? 3 : 2;
  for (const std::string& candidate : known) {
    if (word.size() > kLongestWord || candidate.size() > kLongestWord) continue;
    if (const size_t distance = edit_distance(word, candidate); distance < least) {
      least = distance;
      best = fmt::format("; did you mean '{}'?", candidate);
    }
  }
  return best;
}

}  // namespace ingot::caffe
