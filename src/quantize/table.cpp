#include <bit>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "core/files.h"
#include "ingot/file_draft.h"
#include "ingot/int8.h"

// Both formats are a heading, then "tensor: value" lines. Ours holds the range in decimal;
// TensorRT's holds the bits of the float32 step, range / 127, in hexadecimal.
namespace ingot {
namespace {

constexpr std::string_view kOurHeading = "Ingot calibration table 1, for model";
constexpr std::string_view kTensorRtHeading = "TRT-8601-EntropyCalibration2";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r")));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

std::string_view take_line(std::string_view& text, char line_end) {
  const std::string_view line = text.substr(0, text.find(line_end));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

/// NaN if it is not a number.
float parse_our_range(std::string_view text) {
  const char* end = text.data() + text.size();
  float range = NAN;
  const auto [stop, error] = std::from_chars(text.data(), end, range);
  return error == std::errc() && stop == end ? range : NAN;
}

/// NaN if it is not a number.
float parse_tensorrt_range(std::string_view text) {
  const char* end = text.data() + text.size();
  uint32_t bits = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, bits, 16);
  if (error != std::errc() || stop != end) return NAN;
  const bool is_cut_short = text.size() != 8 && bits != 0;
  return is_cut_short ? NAN : std::bit_cast<float>(bits) * 127;
}

bool begins_a_table(std::string_view start) try {
  if (start.starts_with(kOurHeading)) return true;
  const std::string_view whole_lines = start.substr(0, start.rfind('\n'));
  const bool has_two_lines = whole_lines.find('\n') != std::string_view::npos;
  CalibrationTable::parse(has_two_lines ? whole_lines : start);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

CalibrationTable CalibrationTable::parse(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // Where "\n" ends lines, a "\r" may be a part of a name.
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  const std::string_view heading = trimmed(take_line(text, line_end));
  if (heading.empty() && text.empty()) fail("the table is empty");
  if (heading.starts_with("\xFF\xFE") || heading.starts_with("\xFE\xFF"))
    fail("it is UTF-16; save it as UTF-8");
  const bool is_ours = heading.starts_with(kOurHeading);
  if (!is_ours && !heading.starts_with("TRT-") && heading != "1")
    fail(
        "it is neither an Ingot calibration table nor a TensorRT calibration cache, "
        "which begin with '{}' and 'TRT-'",
        kOurHeading);
  CalibrationTable table{is_ours ? std::string(trimmed(heading.substr(kOurHeading.size()))) : ""};
  const auto parse_range = is_ours ? parse_our_range : parse_tensorrt_range;
  for (int number = 2; !text.empty(); ++number) {
    const std::string_view line = take_line(text, line_end);
    if (trimmed(line).empty()) continue;
    const size_t colon = line.rfind(':');
    const float range =
        colon == std::string_view::npos ? NAN : parse_range(trimmed(line.substr(colon + 1)));
    if (!std::isfinite(range) || range < 0)
      fail("line {} of the table is not a tensor's name and range", number);
    table.ranges[std::string(line.substr(0, colon))] = range;
  }
  if (table.ranges.empty()) fail("the table holds no ranges");
  return table;
}

CalibrationTable CalibrationTable::read(const std::filesystem::path& path) {
  const Bytes bytes = read_file(path);
  return with_error_context(path.string(), [&] { return parse(bytes.view); });
}

std::string CalibrationTable::text(Format format) const {
  const bool is_ours = format == Format::ingot;
  std::string lines =
      is_ours ? fmt::format("{} {}\n", kOurHeading, model) : fmt::format("{}\n", kTensorRtHeading);
  for (const auto& [name, range] : ranges) {
    if (name.find('\n') != std::string::npos)
      fail("a table cannot hold tensor '{}', whose name has a line break", name);
    lines += is_ours ? fmt::format("{}: {}\n", name, range)
                     : fmt::format("{}: {:08x}\n", name, std::bit_cast<uint32_t>(range / 127));
  }
  return lines;
}

void CalibrationTable::save(const std::filesystem::path& path, Format format) const {
  check_destination(path, "a calibration table", begins_a_table);
  write_file(path, text(format));
}

}  // namespace ingot
