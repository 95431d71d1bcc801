#include "targets.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "ingot/ingot.h"
#include "ingot/vision.h"
#include "npy.h"

namespace ingot::fuzz {
namespace {

// Beyond these a model is built but not run, as the time is better spent on other models.
constexpr int64_t kMostElements = 1 << 16;
constexpr int64_t kMostMultiplyAdds = 1 << 22;

Options quick_options() {
  return {.device = {Device::Kind::cpu}, .tune = false, .threads = 1, .use_cache = false};
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// For a step that must work on whatever got this far.
template <class Action>
auto without_fail(Action action) try {
  return action();
} catch (const Error& error) {
  throw std::logic_error(error.what());
}

bool is_small(Shape shape) {
  std::ranges::replace_if(shape, [](int64_t size) { return size < 1; }, 1);
  return element_count(shape) <= kMostElements;
}

/// Small whole numbers, which also serve as sizes, axes and indices.
Tensor sample(DataType type, const Shape& shape) {
  const Tensor values(DataType::int32, shape);
  for (int64_t i = 0; i < values.size(); ++i)
    values.data<int32_t>()[i] = static_cast<int32_t>((i + 1) % 3);
  return values.cast(type);
}

void run_if_small(const Engine& engine) {
  Context context = engine.create_context();
  Tensors inputs;
  for (const Binding& input : engine.inputs()) {
    Shape shape = input.default_shape;
    std::ranges::replace(shape, kFree, 4);
    if (!is_small(shape)) return;
    inputs[input.name] = sample(input.type, shape);
    context.bind(input.name, inputs[input.name].data(), shape);
  }
  for (const StepInfo& step : context.steps())
    if (!is_small(step.output.shape) || step.multiply_adds > kMostMultiplyAdds) return;
  context.run(inputs);
}

void exercise(const Engine& engine, std::string_view bytes) {
  // The length picks the dearer checks, so that an input always takes the same way.
  if (bytes.size() % 8 == 0) {
    const std::string plan = engine.serialize();
    without_fail([&] { return Engine::deserialize(plan.data(), plan.size(), quick_options()); });
  }
  // An endless loop is a valid model.
  if (bytes.find("Loop") == std::string_view::npos) run_if_small(engine);
}

void build(const Network& network, std::string_view bytes) {
  Options options = quick_options();
  if (bytes.size() % 8 == 1) {
    options.precision = Precision::int8;
    options.int8.stand_in_ranges = true;
  }
  exercise(Engine::build(network, options), bytes);
}

void feed_onnx(std::string_view bytes) {
  build(Network::from_onnx(bytes, "no-such-folder"), bytes);
}

/// A prototxt, and after a zero byte a caffemodel.
void feed_caffe(std::string_view bytes) {
  const size_t end = bytes.find('\0');
  const auto weights =
      end == std::string_view::npos ? std::nullopt : std::optional(bytes.substr(end + 1));
  build(Network::from_caffe(bytes.substr(0, end), weights), bytes);
}

/// The length and the checksum are put right first, or nothing behind them would be reached.
void feed_plan(std::string_view bytes) {
  constexpr size_t kChecksumAt = 8;
  constexpr size_t kLengthAt = 16;
  std::string plan(bytes);
  if (const uint64_t length = plan.size(); length >= kLengthAt + sizeof(length)) {
    std::memcpy(&plan[kLengthAt], &length, sizeof(length));
    const uint64_t checksum = XXH3_64bits(&plan[kLengthAt], length - kLengthAt);
    std::memcpy(&plan[kChecksumAt], &checksum, sizeof(checksum));
  }
  const Engine engine = Engine::deserialize(plan.data(), plan.size(), quick_options());
  vision::Settings::stored_in(engine);
  exercise(engine, bytes);
}

Engine transposer(DataType type, const Shape& shape, const Options& options) {
  Network network;
  network.set_outputs({network.add("Transpose", {network.add_input({"x", type, shape})})});
  return Engine::build(network, options);
}

Tensor parse_npy(const std::string& bytes) {
  std::istringstream file(bytes);
  return cli::read_npy(file, bytes.size());
}

void feed_npy(std::string_view bytes) {
  const Tensor array = parse_npy(std::string(bytes));
  without_fail([&] {
    std::ostringstream saved;
    saved << cli::npy_header(array)
          << std::string_view(static_cast<const char*>(array.data()), array.bytes());
    const Tensor again = parse_npy(saved.str());
    require(again.shape() == array.shape() &&
                std::memcmp(again.data(), array.data(), array.bytes()) == 0,
            "an array must survive being saved");
    transposer(array.type(), array.shape(), quick_options()).create_context().run({{"x", array}});
  });
}

void feed_labels(std::string_view bytes) {
  const vision::Settings settings{.labels = vision::parse_labels(bytes)};
  require(!settings.labels.empty(), "a file without labels must be refused");
  without_fail([&] {
    Options options = quick_options();
    settings.store_in(options);
    require(vision::Settings::stored_in(transposer(DataType::float32, {}, options)).labels ==
                settings.labels,
            "labels must survive in a plan");
  });
}

void feed_calibration(std::string_view bytes) {
  static const Network network = Network::from_caffe(R"(
    input: "data" input_shape { dim: [1, 4, 3, 3] }
    layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" convolution_param { num_output: 4 kernel_size: 1 } }
    layer { name: "sum" type: "Eltwise" bottom: "data" bottom: "conv" top: "sum" }
    layer { name: "fc" type: "InnerProduct" bottom: "sum" top: "fc" inner_product_param { num_output: 2 } })",
                                                     {});
  Options options = quick_options();
  options.precision = Precision::int8;
  const CalibrationTable& table = options.int8.table = CalibrationTable::parse(bytes);
  require(
      without_fail([&] { return CalibrationTable::parse(table.text()); }).ranges == table.ranges,
      "a table must survive being saved");
  exercise(Engine::build(network, options), bytes);
}

void feed_image(std::string_view bytes) {
  vision::preprocess(vision::decode_image(bytes),
                     vision::Preprocessing::preset(bytes.size() % 2 ? "imagenet" : "vgg"),
                     {DataType::float32, {1, 3, 5, 7}});
}

constexpr Target kTargets[] = {
    {"onnx", Target::Form::protobuf, feed_onnx},
    {"caffe", Target::Form::prototxt, feed_caffe},
    {"plan", Target::Form::fixed_layout, feed_plan},
    {"npy", Target::Form::plain, feed_npy},
    {"labels", Target::Form::plain, feed_labels},
    {"calibration", Target::Form::plain, feed_calibration},
    {"image", Target::Form::plain, feed_image},
};

}  // namespace

void Target::try_on(std::string_view bytes) const {
  try {
    feed(bytes);
  } catch (const Error& error) {
    require(*error.what() != '\0', "an error must name its cause");
  }
}

const Target& chosen_target(int count, char** arguments) {
  std::string names;
  for (const Target& target : kTargets) {
    if (std::count(arguments, arguments + count, fmt::format("--target={}", target.name)) > 0)
      return target;
    names += fmt::format(" {}", target.name);
  }
  fmt::print(stderr, "give --target=NAME, with one of:{}\n", names);
  std::exit(2);
}

}  // namespace ingot::fuzz
