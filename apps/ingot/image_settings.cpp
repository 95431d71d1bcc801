#include "image_settings.h"

#include "option_values.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

std::array<float, 3> per_channel(std::string_view option, std::string_view text) {
  const std::vector<float> numbers = parse_numbers(text, ',');
  if (numbers.size() == 1) return {numbers[0], numbers[0], numbers[0]};
  if (numbers.size() == 3) return {numbers[0], numbers[1], numbers[2]};
  fail<UsageError>("{} takes one number or three with commas, but is '{}'", option, text);
}

float parse_ratio(std::string_view text) {
  const std::vector<float> numbers = parse_numbers(text, '/');
  if (numbers.size() == 1) return numbers[0];
  if (numbers.size() == 2 && numbers[1] != 0) return numbers[0] / numbers[1];
  fail<UsageError>("--scale must be like 0.017 or 1/255, but is '{}'", text);
}

bool gives_part(const ImageArguments& given) {
  return !given.resize.empty() || !given.filter.empty() || !given.channel_order.empty() ||
         !given.mean.empty() || !given.deviation.empty() || !given.scale.empty() ||
         given.crop_fraction || given.fill;
}

void choose_fit(const ImageArguments& given, vision::Preprocessing& chosen) {
  using vision::Letterbox;
  const bool crops = given.resize == "crop" || (given.resize.empty() && given.crop_fraction);
  if (!crops && given.crop_fraction) fail<UsageError>("--crop-fraction is for --resize crop");
  if (crops || given.resize == "stretch") chosen.letterbox = Letterbox::none;
  if (given.resize == "letterbox") chosen.letterbox = Letterbox::centred;
  if (given.resize == "letterbox-top-left") chosen.letterbox = Letterbox::top_left;
  if (!crops && !given.resize.empty()) chosen.crop_fraction = 0;
  if (crops && chosen.crop_fraction == 0) chosen.crop_fraction = 224.0f / 256;
  if (given.crop_fraction) chosen.crop_fraction = *given.crop_fraction;
  if (given.fill && chosen.letterbox == Letterbox::none)
    fail<UsageError>("--fill is for a letterbox");
  if (given.fill) chosen.fill = static_cast<uint8_t>(*given.fill);
}

std::optional<vision::Preprocessing> stored_preprocessing(const Engine& engine) {
  const ScopedLogSink quiet([](Severity, std::string_view) {});  // the task reports on labels
  return vision::Settings::stored_in(engine).preprocessing;
}

}  // namespace

std::optional<vision::Preprocessing> choose_preprocessing(
    const ImageArguments& given, const std::optional<vision::Preprocessing>& fallback) {
  if (given.preset.empty() && !fallback) {
    if (gives_part(given)) fail<UsageError>("name the preset to change with --preprocess");
    return std::nullopt;
  }
  vision::Preprocessing chosen =
      given.preset.empty() ? *fallback : vision::Preprocessing::preset(given.preset);
  choose_fit(given, chosen);
  if (!given.filter.empty())
    chosen.filter =
        given.filter == "bilinear" ? vision::Filter::bilinear : vision::Filter::antialiased;
  if (!given.channel_order.empty()) chosen.bgr = given.channel_order == "bgr";
  if (!given.scale.empty()) chosen.scale = parse_ratio(given.scale);
  if (!given.deviation.empty()) chosen.deviation = per_channel("--deviation", given.deviation);
  if (!given.mean.empty()) {
    const bool is_file = parse_numbers(given.mean, ',').empty();
    chosen.mean_image = is_file ? read_binaryproto(given.mean) : Tensor();
    if (!is_file) chosen.mean = per_channel("--mean", given.mean);
  }
  return chosen;
}

vision::Settings given_settings(const ImageArguments& given) {
  vision::Settings settings{.labels_file = given.labels,
                            .decoder = given.decoder,
                            .threshold = given.threshold,
                            .iou = given.iou};
  if (!given.labels.empty()) settings.labels = vision::read_labels(given.labels);
  return settings;
}

vision::Preprocessing preprocessing_or_guess(const Engine& engine, const Arguments& arguments) {
  std::optional<vision::Preprocessing> fallback = stored_preprocessing(engine);
  const auto task = engine.metadata().find("task");
  if (!fallback && task != engine.metadata().end() && task->second == "semantic")
    fallback = vision::Preprocessing::preset("yolo");
  if (!fallback && arguments.image.preset.empty()) {
    const bool is_caffe = !arguments.options.weights.empty() || arguments.options.random_weights;
    const char* guess = is_caffe ? "caffe" : "imagenet";
    show_message(
        "warning",
        fmt::format("assuming --preprocess {}; name the one that the model was trained with",
                    guess));
    fallback = vision::Preprocessing::preset(guess);
  }
  return *choose_preprocessing(arguments.image, fallback);
}

vision::Detector make_detector(const Engine& engine, vision::Settings given,
                               const ImageArguments& arguments) {
  if (arguments.preset.empty() && gives_part(arguments))
    given = vision::Detector(engine, given).settings();
  given.preprocessing = choose_preprocessing(arguments, given.preprocessing);
  return vision::Detector(engine, given);
}

}  // namespace ingot::cli
