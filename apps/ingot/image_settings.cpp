#include "image_settings.h"

#include <charconv>
#include <cmath>

#include "terminal.h"

namespace ingot::cli {
namespace {

/// Empty unless `text` is finite numbers with `separator` between them.
std::vector<float> parse_numbers(std::string_view text, char separator) {
  std::vector<float> numbers;
  const char *at = text.data(), *end = at + text.size();
  do {
    while (at != end && *at == ' ') ++at;
    float number = NAN;
    at = std::from_chars(at, end, number).ptr;
    if (!std::isfinite(number) || (at != end && *at != separator)) return {};
    numbers.push_back(number);
  } while (at++ != end);
  return numbers;
}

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

}  // namespace

std::optional<vision::Preprocessing> choose_preprocessing(const ImageArguments& given,
                                                          const std::optional<vision::Preprocessing>& fallback) {
  if (given.preset.empty() && !fallback) {
    const std::string parts =
        given.resize + given.filter + given.channel_order + given.mean + given.deviation + given.scale;
    if (!parts.empty() || given.crop_fraction) fail<UsageError>("name the preset to change with --preprocess");
    return std::nullopt;
  }
  vision::Preprocessing steps = given.preset.empty() ? *fallback : vision::Preprocessing::preset(given.preset);
  if (given.resize == "stretch" && given.crop_fraction) fail<UsageError>("--crop-fraction is for --resize crop");
  if (given.resize == "stretch") steps.crop_fraction = 0;
  if (given.resize == "crop" && steps.crop_fraction == 0) steps.crop_fraction = 224.0f / 256;
  if (given.crop_fraction) steps.crop_fraction = *given.crop_fraction;
  if (!given.filter.empty())
    steps.filter = given.filter == "bilinear" ? vision::Filter::bilinear : vision::Filter::antialiased;
  if (!given.channel_order.empty()) steps.bgr = given.channel_order == "bgr";
  if (!given.scale.empty()) steps.scale = parse_ratio(given.scale);
  if (!given.deviation.empty()) steps.deviation = per_channel("--deviation", given.deviation);
  if (!given.mean.empty()) {
    const bool is_file = parse_numbers(given.mean, ',').empty();
    steps.mean_image = is_file ? read_binaryproto(given.mean) : Tensor();
    if (!is_file) steps.mean = per_channel("--mean", given.mean);
  }
  return steps;
}

std::vector<std::string> choose_labels(const ImageArguments& given) {
  return given.labels.empty() ? std::vector<std::string>() : vision::read_labels(given.labels);
}

}  // namespace ingot::cli
