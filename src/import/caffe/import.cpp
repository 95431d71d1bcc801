#include "import/caffe/import.h"

#include <algorithm>
#include <climits>
#include <set>

#include "core/shape.h"
#include "import/caffe/layers.h"
#include "import/caffe/prototxt.h"

namespace ingot::caffe {
namespace {

using Layers = std::vector<LayerDefinition>;

const std::map<std::string_view, LayerType>& layer_types() {
  static const auto types = [] {
    std::map<std::string_view, LayerType> all;
    for (const auto family : {elementwise_layers(), window_layers(), reduction_layers(),
                              shape_layers(), recurrent_layers(), detection_layers()})
      for (const LayerType& type : family) all.emplace(type.name, type);
    return all;
  }();
  return types;
}

bool is_input(const Layer& layer) {
  return layer.type() == "Input" || layer.type() == "MemoryData";
}

bool is_claimed(const Layer& layer, const CaffeSource& source) {
  return !is_input(layer) && source.claims && source.claims(layer.name());
}

std::string title(const LayerDefinition& layer) {
  return fmt::format("line {}: layer '{}'", layer.line, layer.settings.name());
}

/// Drops the layers that `outputs` do not depend on. If one is no blob, all stay, and it is looked
/// for in the graph.
void keep_needed(Layers& layers, const std::vector<std::string>& outputs) {
  std::set<std::string> needed(outputs.begin(), outputs.end());
  std::set<std::string> unseen = needed;
  Layers kept;
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    const Layer& settings = layer->settings;
    for (const std::string& top : settings.top()) unseen.erase(top);
    if (!is_input(settings) &&
        std::ranges::none_of(settings.top(), [&](auto& top) { return needed.contains(top); }))
      continue;
    needed.insert(settings.bottom().begin(), settings.bottom().end());
    kept.push_back(*layer);
  }
  if (!outputs.empty() && unseen.empty()) layers.assign(kept.rbegin(), kept.rend());
}

/// Throws one error for all the layers that cannot run.
void check_types(const Layers& layers) {
  constexpr int kMostShown = 24;
  std::vector<std::string> known = {"Input"};
  for (const auto& [name, type] : layer_types()) known.emplace_back(name);
  std::string problems;
  int count = 0;
  for (const LayerDefinition& layer : layers) {
    const std::string& type = layer.settings.type();
    if (is_input(layer.settings) || layer_types().contains(type)) continue;
    if (type.ends_with("Data"))
      fail(
          "{}: this is a training network, whose {} layer gives no input shape; give the deploy "
          "prototxt",
          title(layer), type);
    if (++count > kMostShown) continue;
    const bool is_for_training = type.ends_with("Loss") || type == "Accuracy";
    problems += fmt::format("{}{} has the unsupported type '{}'{}", count > 1 ? "\n" : "",
                            title(layer), type,
                            is_for_training ? ", which is for training; give the deploy prototxt"
                                            : suggestion(type, known));
  }
  if (count > kMostShown) fail("{}\nand {} more", problems, count - kMostShown);
  if (count > 0) fail("{}", problems);
}

void check_count(std::string_view what, int count, Count allowed) {
  if (count < allowed.least) fail("it has {} {}, but needs {}", count, what, allowed.least);
  if (count > allowed.most) fail("it has {} {}, but takes at most {}", count, what, allowed.most);
}

class Importer {
 public:
  Importer(const CaffeSource& source, const Layers& layers) : source_(source) {
    if (source.caffemodel) stored_ = read_caffemodel(*source.caffemodel);
    for (const LayerDefinition& layer : layers)
      for (const std::string& top : layer.settings.top())
        if (writes_left_[top]++ == 0) names_.fresh(top);
  }

  void add(const Layer& layer) {
    const std::set<std::string_view> tops(layer.top().begin(), layer.top().end());
    if (tops.contains("") || tops.size() < layer.top_size())
      fail("its tops need names of their own");
    is_input(layer) ? add_inputs(layer) : add_computation(layer);
  }

  /// The network's own outputs are the blobs that no layer reads, in Caffe's order, which is
  /// alphabetical.
  Graph finish() {
    for (const std::string& blob : unread_) graph_.outputs.push_back(blobs_.at(blob).name);
    select_outputs(graph_, source_.outputs);
    check_structure(graph_);
    return std::move(graph_);
  }

 private:
  void add_inputs(const Layer& layer) {
    if (layer.type() == "MemoryData") {
      check_count("tops", layer.top_size(), {1, 2});  // the second is for labels
      const MemoryDataParam& param = layer.memory_data_param();
      return add_input(layer.top(0),
                       {param.batch_size(), param.channels(), param.height(), param.width()});
    }
    const auto& shapes = layer.input_param().shape();
    if (shapes.size() != 1 && shapes.size() != layer.top_size())
      fail("it declares {} inputs, but {} shapes", layer.top_size(), shapes.size());
    for (int i = 0; i < layer.top_size(); ++i) {
      const auto& sizes = shapes[shapes.size() == 1 ? 0 : i].dim();
      add_input(layer.top(i), {sizes.begin(), sizes.end()});
    }
  }

  void add_input(const std::string& name, const Shape& declared) {
    if (std::ranges::any_of(declared, [](int64_t size) { return size < 1; }))
      fail("input '{}' is {}, but every size must be positive", name, to_string(declared));
    if (blobs_.contains(name)) fail("input '{}' is declared twice", name);
    element_count(declared);  // refuses an absurd size
    Shape shape(declared.size(), kFree);
    if (shape.size() > 1) shape[1] = declared[1];
    graph_.inputs.push_back({name, DataType::float32, shape, declared});
    blobs_[name] = {{{DataType::float32, declared}}, name};
  }

  void add_computation(const Layer& layer) {
    const LayerType* type = is_claimed(layer, source_) ? nullptr : &layer_types().at(layer.type());
    check_count("bottoms", layer.bottom_size(), type ? type->bottoms : Count{1, INT_MAX});
    if (type) check_count("tops", layer.top_size(), type->tops);
    Values bottoms;
    for (const std::string& bottom : layer.bottom()) {
      if (!blobs_.contains(bottom))
        fail("it reads '{}', which no layer before it makes{}", bottom, hint_for(bottom));
      bottoms.push_back(blobs_.at(bottom));
      unread_.erase(bottom);
    }
    Emitter out(graph_, names_, source_, layer, parameters_of(layer));
    Values tops = type ? type->convert(out, bottoms) : out.add_claimed(bottoms);
    check_count("tops", layer.top_size(), {static_cast<int>(tops.size())});

    std::vector<std::string> names;
    for (const std::string& top : layer.top()) {
      // An input's own write is never counted off, so it keeps its name.
      const bool is_last_value = --writes_left_[top] == 0;
      names.push_back(is_last_value ? top
                                    : names_.fresh(layer.name().empty() ? top : layer.name()));
    }
    out.finish(tops, names);
    for (int i = 0; i < layer.top_size(); ++i) {
      blobs_[layer.top(i)] = tops[i];
      unread_.insert(layer.top(i));
      top_of_layer_[layer.name()] = layer.top(i);
    }
  }

  const std::vector<Tensor>* parameters_of(const Layer& layer) {
    if (!source_.caffemodel && layer.blobs().empty()) return nullptr;
    std::vector<Tensor>& blobs = stored_[layer.name()];
    if (blobs.empty())
      for (const Blob& blob : layer.blobs()) blobs.push_back(read_blob(blob));
    return &blobs;
  }

  std::string hint_for(const std::string& bottom) const {
    if (top_of_layer_.contains(bottom))
      return fmt::format(" (that layer's top is '{}')", top_of_layer_.at(bottom));
    std::vector<std::string> known;
    for (const auto& [name, value] : blobs_) known.push_back(name);
    return suggestion(bottom, known);
  }

  const CaffeSource& source_;
  StoredParameters stored_;
  Graph graph_;
  NameSource names_;
  /// The latest value of each blob.
  std::map<std::string, Value> blobs_;
  std::map<std::string, int> writes_left_;
  std::map<std::string, std::string> top_of_layer_;
  std::set<std::string> unread_;
};

}  // namespace
}  // namespace ingot::caffe

namespace ingot {

Graph import_caffe(const CaffeSource& source) {
  caffe::Layers layers = caffe::read_prototxt(source.prototxt);
  caffe::keep_needed(layers, source.outputs);
  caffe::Layers unclaimed = layers;
  std::erase_if(unclaimed, [&](const caffe::LayerDefinition& layer) {
    return caffe::is_claimed(layer.settings, source);
  });
  caffe::check_types(unclaimed);
  for (const caffe::LayerDefinition& layer : unclaimed)
    if (!layer.field_error.empty()) fail("{}", layer.field_error);

  caffe::Importer importer(source, layers);
  for (const caffe::LayerDefinition& layer : layers)
    with_error_context(caffe::title(layer), [&] { importer.add(layer.settings); });
  return importer.finish();
}

Tensor import_caffe_blob(std::string_view bytes) {
  caffe::Blob blob;
  if (bytes.size() > INT_MAX ||
      !blob.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      (blob.data().empty() && blob.double_data().empty() && !blob.has_raw_data()))
    fail("this is not a Caffe binaryproto, or it is cut short");
  return caffe::read_blob(blob);
}

}  // namespace ingot
