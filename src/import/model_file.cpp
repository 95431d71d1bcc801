#include "import/model_file.h"

#include <algorithm>
#include <fstream>
#include <optional>

#include "core/files.h"
#include "core/text.h"
#include "core/wire_format.h"
#include "import/caffe/import.h"
#include "import/onnx/import.h"
#include "import/onnx/metadata.h"
#include "ingot/file_draft.h"
#include "ingot/model_file.h"
#include "plan/header.h"
#include "plan/plan.h"

namespace ingot {
namespace {

using namespace std::string_view_literals;

bool holds(std::string_view bytes, std::string_view part) {
  return bytes.find(part) != std::string_view::npos;
}

/// Tells the two protobuf formats apart by their outermost fields. A file that is cut short is
/// still recognised.
std::optional<ModelFormat> protobuf_format(std::string_view bytes) {
  constexpr uint64_t kOnnxVersion = 1;
  constexpr uint64_t kOnnxGraph = 7;
  constexpr uint64_t kCaffeLayer = 100;
  constexpr uint64_t kCaffeV1Layer = 2;
  bool has_v1_layer = false;
  while (!bytes.empty()) {
    const std::optional<WireField> field = take_field(bytes);
    if (!field || (field->kind != WireField::varint && field->kind != WireField::delimited))
      return std::nullopt;
    if (field->is(kOnnxVersion, WireField::varint) || field->is(kOnnxGraph, WireField::delimited))
      return ModelFormat::onnx;
    if (field->is(kCaffeLayer, WireField::delimited)) return ModelFormat::caffemodel;
    has_v1_layer |= field->is(
        kCaffeV1Layer, WireField::delimited);  // or it is ONNX's producer, which a graph follows
  }
  return has_v1_layer ? std::optional(ModelFormat::caffemodel) : std::nullopt;
}

void refuse_other_binary_formats(std::string_view bytes) {
  constexpr std::string_view kCheckpoint =
      "a PyTorch checkpoint, not ONNX; export the model with torch.onnx.export";
  constexpr std::string_view kImage = "an image, not a model";
  constexpr std::string_view kArchive = "a compressed archive; unpack it first";
  constexpr struct {
    size_t offset;
    std::string_view signature;
    std::string_view description;
  } kFormats[] = {
      {0, "PK\3\4", "a zip archive; unpack it first"},
      {0, "\x1F\x8B", kArchive},
      {0,
       "\xFD"
       "7zXZ",
       kArchive},
      {257, "ustar\0"sv, "a tar archive; unpack it first"},
      {0, "\x80\x02\x8A\x0A", kCheckpoint},
      {0, "\x89HDF",
       "an HDF5 file; convert a Keras model to ONNX with tf2onnx, or save Caffe's weights as "
       "BINARYPROTO"},
      {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX with tf2onnx"},
      {4, "ORTM", "in ONNX Runtime's own format; give the ONNX file that it was made from"},
      {0, "GGUF", "a GGUF file, not ONNX"},
      {5, "\0\0\0{\""sv,
       "a safetensors file, which holds weights but no network; export the model to ONNX"},
      {0, "\x93NUMPY", "a NumPy array, not a model"},
      {0, "\xFF\xD8\xFF", kImage},
      {0, "\x89PNG", kImage},
  };
  if (is_tensorrt_plan(bytes))
    fail(
        "this is a TensorRT engine, which only TensorRT can read; give the ONNX or Caffe model "
        "that it was built from");
  if (bytes.starts_with("PK\3\4") && holds(bytes, "data.pkl"))
    fail("this is a zip laid out like {}", kCheckpoint);
  for (const auto& [offset, signature, description] : kFormats)
    if (bytes.size() > offset && bytes.substr(offset).starts_with(signature))
      fail("this is {}", description);
}

void refuse_other_text_formats(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  if (text.empty()) fail("the file is empty but for blank space");
  if (text.starts_with("version https://git-lfs")) {
    const size_t field = text.find("\nsize ");
    const std::string_view size = field == std::string_view::npos ? "" : text.substr(field + 6);
    fail("this is a Git LFS pointer to a {}-byte file, not the model; fetch it with 'git lfs pull'",
         size.substr(0, size.find('\n')));
  }
  if (text.starts_with("<?xml") && !holds(text, "<html"))
    fail("this is XML, not an ONNX or Caffe model");
  if (text.starts_with('<'))
    fail("this is a web page, not the model; download the raw file instead");
  if (text.starts_with('{') || text.starts_with('['))
    fail("this is JSON or a settings file, not an ONNX or Caffe model");
}

/// Enough to tell a format by. Empty unless it is a regular file that can be read.
std::string first_bytes(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  std::string start(64, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return start;
}

Bytes read_caffemodel(const std::filesystem::path& path) {
  Bytes bytes = read_file(path);
  with_error_context(fmt::format("weights '{}'", path.string()), [&] {
    switch (identify_model(bytes.view)) {
      case ModelFormat::caffemodel: return;
      case ModelFormat::prototxt: fail("this is a prototxt, not a caffemodel");
      case ModelFormat::onnx: fail("this is an ONNX model or a solver's state, not a caffemodel");
      case ModelFormat::plan: fail("this is a plan, not a caffemodel");
    }
  });
  return bytes;
}

}  // namespace

void refuse_if_mistaken_for_a_plan(std::string_view bytes) {
  if (bytes.empty() || is_plan(bytes) || is_tensorrt_plan(bytes)) return;
  refuse_other_binary_formats(bytes);
  if (const std::optional<std::string> text = decode_text(bytes)) refuse_other_text_formats(*text);
}

ModelFormat identify_model(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (is_plan(bytes)) return ModelFormat::plan;
  refuse_other_binary_formats(bytes);
  if (const std::optional<std::string> text = decode_text(bytes)) {
    refuse_other_text_formats(*text);
    if (!holds(*text, ":")) fail("this is text, but not a prototxt");
    return ModelFormat::prototxt;
  }
  if (const std::optional<ModelFormat> format = protobuf_format(bytes)) return *format;
  fail("this is not an ONNX model, a Caffe model or a plan");
}

Graph import_model(const std::filesystem::path& path, std::string_view bytes,
                   const Options& options) {
  const ModelFormat format = identify_model(bytes);
  if (format == ModelFormat::plan) fail("this is a plan; give the model that it was built from");
  if (format == ModelFormat::caffemodel)
    fail(
        "this is a caffemodel, which holds the weights; give the deploy prototxt as the model, and "
        "this as its "
        "weights");
  if (format == ModelFormat::onnx) {
    if (!options.weights.empty() || options.random_weights)
      fail("an ONNX model holds its own weights; separate or random ones are for a prototxt");
    const Shapes shapes = options.shapes.empty() ? Shapes() : options.shapes.front();
    return import_onnx(bytes, path.parent_path(), shapes);
  }
  CaffeSource source{
      .prototxt = bytes, .random_weights = options.random_weights, .outputs = options.outputs};
  if (options.weights.empty()) return import_caffe(source);
  if (options.random_weights) fail("give a caffemodel or ask for random weights, not both");
  const Bytes weights = read_caffemodel(options.weights);
  source.caffemodel = weights.view;
  return import_caffe(source);
}

std::map<std::string, std::string> model_metadata(std::string_view bytes) {
  std::map<std::string, std::string> entries;
  if (identify_model(bytes) != ModelFormat::onnx) return entries;
  for (auto& [key, value] : read_onnx_metadata(bytes)) {
    // Ingot's own libraries read these keys, and would take a model's value for damage.
    const bool is_reserved = key == "tensorrt" || key.starts_with("vision.");
    entries[is_reserved ? "onnx." + key : key] = std::move(value);
  }
  return entries;
}

bool is_plan_file(const std::filesystem::path& path) { return is_plan(first_bytes(path)); }

void check_plan_destination(const std::filesystem::path& path) {
  if (is_tensorrt_plan(first_bytes(path)))
    fail(
        "'{}' exists and is a TensorRT engine, not an Ingot plan; remove it or choose another name",
        path.string());
  check_destination(path, "an Ingot plan", is_plan);
}

Tensor read_binaryproto(const std::filesystem::path& path) {
  const Bytes bytes = read_file(path);
  return with_error_context(fmt::format("'{}'", path.string()),
                            [&] { return import_caffe_blob(bytes.view); });
}

}  // namespace ingot
