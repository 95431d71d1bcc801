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

}  // namespace

std::optional<vision::Preprocessing> choose_preprocessing(
    const ImageArguments& given, const std::optional<vision::Preprocessing>& fallback) {
  if (given.preset.empty() && !fallback) {
    const bool gives_part = !given.resize.empty() || !given.filter.empty() ||
                            !given.channel_order.empty() || !given.mean.empty() ||
                            !given.deviation.empty() || !given.scale.empty() ||
                            given.crop_fraction.has_value();
    if (gives_part) fail<UsageError>("name the preset to change with --preprocess");
    return std::nullopt;
  }
  vision::Preprocessing chosen =
      given.preset.empty() ? *fallback : vision::Preprocessing::preset(given.preset);
  if (given.resize == "stretch" && given.crop_fraction)
    fail<UsageError>("--crop-fraction is for --resize crop");
  if (given.resize == "stretch") chosen.crop_fraction = 0;
  if (given.resize == "crop" && chosen.crop_fraction == 0) chosen.crop_fraction = 224.0f / 256;
  if (given.crop_fraction) chosen.crop_fraction = *given.crop_fraction;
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

std::vector<std::string> choose_labels(const ImageArguments& given) {
  return given.labels.empty() ? std::vector<std::string>() : vision::read_labels(given.labels);
}

}  // namespace ingot::cli
