#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The forms of a label file. Each reader takes UTF-8 with "\n" line ends.
namespace ingot::vision {

using Labels = std::vector<std::string>;
using IndexedLabels = std::vector<std::pair<int64_t, std::string>>;

/// The keys under which a settings file or a model's metadata lists classes, the likeliest first.
inline constexpr const char* kClassListKeys[] = {"id2label", "names", "class_names", "classes",
                                                 "labels"};

/// JSON, or a Python literal.
Labels parse_json_labels(std::string_view text);
/// Rewrites a Python list, tuple or dictionary of strings and numbers. It checks nothing.
std::string python_as_json(std::string_view text);
/// Nothing unless it is a list or a map in brackets, or has one under a key of `kClassListKeys`.
std::optional<Labels> parse_yaml_labels(std::string_view text);
/// Nothing unless a heading stands above several columns.
std::optional<Labels> parse_label_table(std::string_view text);
/// A name on each line, perhaps with an index.
Labels parse_label_lines(std::string_view text);

/// Throws unless the indices count up from 0 or 1 without a gap, in any order.
Labels in_index_order(IndexedLabels labels);
/// Whether they do.
bool are_indices(std::vector<int64_t> numbers);
/// Nothing unless all of the text is a whole number, as "7" or "7.0".
std::optional<int64_t> as_index(std::string_view text);

/// How surely a column's heading says that it holds names, or indices. 0 if it does not.
int name_heading_rank(std::string_view heading);
int index_heading_rank(std::string_view heading);
/// A heading of this rank is over names even if they are numbers, which "label" or "class" is not.
inline constexpr int kRankOfName = 4;

/// Without quotes, or a WordNet id such as n01440764 before it.
std::string plain_name(std::string_view text);
std::string_view trimmed(std::string_view text, std::string_view padding = " \t");
/// The parts between separators, trimmed, bar the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator,
                                    std::string_view padding = " \t");

}  // namespace ingot::vision
