// YOLO's labels: a text file for each image, with a line for each object.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "vision/datasets/contents.h"
#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr size_t kBoxNumbers = 4;

/// Beside the image, if it is in no folder "images".
fs::path labels_of(const fs::path& image) {
  std::string path = fs::absolute(image).lexically_normal().replace_extension(".txt");
  const std::string_view folder = "/images/";
  const size_t position = path.rfind(folder);
  if (position != std::string::npos) path.replace(position, folder.size(), "/labels/");
  return image.is_absolute() ? fs::path(path)
                             : fs::path(path).lexically_proximate(fs::current_path());
}

double number_in(std::string_view word) {
  double number = 0;
  const auto [end, status] = std::from_chars(word.begin(), word.end(), number);
  if (status == std::errc() && end == word.end() && std::isfinite(number)) return number;
  const bool has_comma = word.find(',') != std::string_view::npos;
  fail("'{}' is not a number{}", word,
       has_comma ? "; part numbers by blanks, and write fractions with a point" : "");
}

/// Exporters' rounding lets a box pass the edge a little, but pixels pass it by far.
void check_fractions(std::span<const double> numbers) {
  constexpr double kMargin = 0.1;
  for (const double number : numbers)
    if (number < -kMargin || number > 1 + kMargin)
      fail("{} is not a fraction of the image's size, from 0 to 1", number);
}

std::array<double, 4> around_centre(std::span<const double> numbers) {
  check_fractions(numbers.first(kBoxNumbers));
  const auto [x, y, width, height] = std::array{numbers[0], numbers[1], numbers[2], numbers[3]};
  if (width < 0 || height < 0) fail("a box cannot be {} by {}", width, height);
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

std::array<double, 4> around_outline(std::span<const double> points) {
  check_fractions(points);
  std::array<double, 4> box = {points[0], points[1], points[0], points[1]};
  for (size_t i = 0; i < points.size(); ++i) {
    box[i % 2] = std::min(box[i % 2], points[i]);
    box[2 + i % 2] = std::max(box[2 + i % 2], points[i]);
  }
  return box;
}

/// A class, and then a box's centre and size, with or without keypoints, or else an outline.
TrueBox box_on(std::string line, const Categories& categories, size_t keypoint_numbers) {
  std::ranges::replace(line, '\t', ' ');
  const std::vector<std::string_view> words = split(line, ' ');
  std::vector<double> numbers;
  for (const std::string_view word : words) numbers.push_back(number_in(word));
  const double category = numbers[0];
  if (category < 0 || category > 1e9 || category != std::floor(category))
    fail("'{}' is not a class's number", words[0]);
  const auto index = static_cast<int64_t>(category);
  if (!categories.empty() && !categories.contains(index))
    fail("class {} is not among the dataset's {} names", index, categories.size());

  const std::span<const double> rest = std::span(numbers).subspan(1);
  const bool has_keypoints = keypoint_numbers > 0 ? rest.size() == kBoxNumbers + keypoint_numbers
                                                  : rest.size() >= 7 && rest.size() % 6 == 1;
  if (rest.size() == kBoxNumbers || has_keypoints) return {index, around_centre(rest)};
  if (rest.size() >= 6 && rest.size() % 2 == 0) return {index, around_outline(rest)};
  fail("there are {} numbers; expected a class, and a box's centre, width and height",
       numbers.size());
}

std::vector<TrueBox> boxes_in(std::string_view bytes, const Categories& categories,
                              size_t keypoint_numbers) {
  std::istringstream text(text_of(bytes));
  std::vector<TrueBox> boxes;
  int number = 0;
  for (std::string part; std::getline(text, part);) {
    ++number;
    const std::string_view whole = part;
    const std::string_view line = trimmed(whole.substr(0, whole.find('#')));
    try {
      if (!line.empty()) boxes.push_back(box_on(std::string(line), categories, keypoint_numbers));
    } catch (const Error& error) {
      fail("line {}: {}", number, error.what());
    }
  }
  return boxes;
}

}  // namespace

Dataset::Contents read_yolo(const std::vector<fs::path>& images, Categories categories,
                            size_t keypoint_numbers) {
  Dataset::Contents contents{Dataset::Task::detection, categories, /*has_model_numbers=*/true};
  const auto parse = [&](std::string_view bytes) {
    return boxes_in(bytes, categories, keypoint_numbers);
  };
  size_t without_labels = 0;
  for (const fs::path& image : images) {
    const fs::path file = labels_of(image);
    const bool has_labels = fs::exists(fs::symlink_status(file));
    without_labels += !has_labels;
    try {
      Example example{image};
      if (has_labels) example.boxes = parse_file(file, parse);
      for (const TrueBox& box : example.boxes) contents.categories.try_emplace(box.category);
      contents.examples.push_back(std::move(example));
    } catch (const Error& error) {
      contents.errors.emplace_back(error.what());
    }
  }
  if (!images.empty() && without_labels == images.size())
    fail("no image has labels; those of the first would be '{}'", labels_of(images[0]).string());
  if (without_labels > 0)
    log(Severity::note,
        fmt::format("taking {} images without a file of labels as showing no object",
                    without_labels));
  return contents;
}

}  // namespace ingot::vision
