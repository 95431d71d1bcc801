#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "vision/labels/csv.h"
#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr size_t kMostRowsAboveHeading = 8;
constexpr size_t kMostColumns = 256;

struct Column {
  std::string_view heading;
  std::vector<std::string_view> cells;
  /// Empty unless every cell is a whole number.
  std::vector<int64_t> numbers;
};

/// One way to read the text: with a certain separator, and a certain row as the heading.
struct HeadedRows {
  Row heading;
  std::span<const Row> rows;
  std::vector<Column> columns;
};

Column column_at(size_t position, const Row& heading, std::span<const Row> rows) {
  Column column{heading[position]};
  for (const Row& row : rows) {
    const std::string_view cell = position < row.size() ? std::string_view(row[position]) : "";
    column.cells.push_back(cell);
    const std::optional<int64_t> number = as_index(cell);
    if (number) column.numbers.push_back(*number);
  }
  if (column.numbers.size() < rows.size()) column.numbers.clear();
  return column;
}

/// Columns with nothing in them are left out, unless they should hold the names.
HeadedRows table_below(const Row& heading, std::span<const Row> rows) {
  HeadedRows table{heading, rows};
  for (size_t position = 0; position < heading.size(); ++position) {
    Column column = column_at(position, heading, rows);
    const bool is_empty = std::ranges::all_of(column.cells, &std::string_view::empty);
    if (!is_empty || name_heading_rank(column.heading) > 0)
      table.columns.push_back(std::move(column));
  }
  return table;
}

/// How sure it is that the heading is one; 0 if it is not.
int evidence_for(const HeadedRows& table, std::span<const Row> above) {
  if (table.rows.empty() || table.columns.empty()) return 0;
  int known_words = 0;
  bool has_indices = false;
  for (const Column& column : table.columns) {
    if (as_index(column.heading)) return 0;
    if (name_heading_rank(column.heading) > 0 || index_heading_rank(column.heading) > 0)
      ++known_words;
    has_indices |= column.numbers.size() > 1 && are_indices(column.numbers);
  }
  if (has_indices && table.columns.size() > 1) return 2 * known_words + 1;
  // "label, tag" among the names of a plain list is no heading.
  const auto is_as_wide = [&](const Row& row) { return row.size() >= table.heading.size(); };
  const bool is_on_top = std::ranges::none_of(above, is_as_wide);
  return known_words > 1 || is_on_top ? 2 * known_words : 0;
}

/// The columns for which `rank` is highest, if it is not negative.
template <class Rank>
std::vector<const Column*> best_columns(const HeadedRows& table, Rank rank) {
  std::vector<const Column*> best;
  int highest = 0;
  for (const Column& column : table.columns) {
    const int value = rank(column);
    if (value > highest) best.clear();
    highest = std::max(highest, value);
    if (value == highest) best.push_back(&column);
  }
  return best;
}

/// Null if the rows are in order of class.
const Column* find_indices(const HeadedRows& table) {
  constexpr int kCountsUp = 100;
  const auto best = best_columns(table, [](const Column& column) {
    const int rank = index_heading_rank(column.heading);
    if (column.numbers.empty() || name_heading_rank(column.heading) >= kRankOfName) return -1;
    // Numbers under no heading only count the rows, as pandas does.
    if (column.heading.empty()) return are_indices(column.numbers) ? 0 : -1;
    if (are_indices(column.numbers)) return rank > 0 ? kCountsUp + rank : 1;
    return rank > 0 ? 1 + rank : -1;
  });
  if (best.empty()) return nullptr;
  for (const Column* other : best)
    if (other->numbers != best[0]->numbers)
      fail("the columns '{}' and '{}' could both hold the indices; head one 'class_index'",
           best[0]->heading, other->heading);
  if (index_heading_rank(best[0]->heading) == 0 && !std::ranges::is_sorted(best[0]->numbers))
    log(Severity::note, fmt::format("taking the column '{}' as the indices", best[0]->heading));
  return best[0];
}

/// A column of indices with a hole would otherwise pass for text, and its order be lost.
void check_no_index_is_missing(const HeadedRows& table) {
  for (const Column& column : table.columns) {
    const auto is_number = [](std::string_view cell) { return as_index(cell).has_value(); };
    const bool is_mostly_numbers =
        2 * std::ranges::count_if(column.cells, is_number) > std::ssize(column.cells);
    if (index_heading_rank(column.heading) == 0 || !is_mostly_numbers || !column.numbers.empty())
      continue;
    const size_t row = std::ranges::find_if_not(column.cells, is_number) - column.cells.begin();
    fail("the row '{}' has no index in the column '{}'", fmt::join(table.rows[row], ","),
         column.heading);
  }
}

const Column& find_names(const HeadedRows& table, const Column* indices) {
  const auto best = best_columns(table, [&](const Column& column) {
    if (&column == indices) return -1;
    const int rank = name_heading_rank(column.heading);
    if (column.numbers.empty()) return index_heading_rank(column.heading) > rank ? 1 : 2 + rank;
    return rank >= kRankOfName ? 2 + rank : 0;
  });
  if (best.size() != 1)
    fail("it is not clear which of the columns '{}' holds the labels; head it 'name'",
         fmt::join(table.heading, "', '"));
  const bool has_rivals = table.columns.size() > (indices ? 2 : 1);
  if (has_rivals || name_heading_rank(best[0]->heading) == 0)
    log(Severity::note, fmt::format("taking the labels from the column '{}'", best[0]->heading));
  return *best[0];
}

std::optional<Labels> labels_of(const HeadedRows& table) {
  const auto is_too_wide = [&](const Row& row) { return row.size() > table.heading.size(); };
  const auto wide_row = std::ranges::find_if(table.rows, is_too_wide);
  if (wide_row != table.rows.end()) {
    // Beside an index alone a name may hold separators, and is read as the rest of its line.
    const auto begins_with_index = [](const Row& row) { return as_index(row.front()).has_value(); };
    const auto ends_with_index = [](const Row& row) { return as_index(row.back()).has_value(); };
    const bool has_index = std::ranges::all_of(table.rows, begins_with_index) ||
                           std::ranges::all_of(table.rows, ends_with_index);
    if (table.heading.size() == 2 && has_index) return std::nullopt;
    fail("the row '{}' has more cells than the heading has columns; put its label in quotes",
         fmt::join(*wide_row, ","));
  }

  const Column* indices = find_indices(table);
  if (!indices) check_no_index_is_missing(table);
  const Column& names = find_names(table, indices);
  IndexedLabels labels;
  for (int64_t row = 0; row < std::ssize(table.rows); ++row) {
    if (names.cells[row].empty())
      fail("the row '{}' has nothing in the column '{}'", fmt::join(table.rows[row], ","),
           names.heading);
    labels.emplace_back(indices ? indices->numbers[row] : row, plain_name(names.cells[row]));
  }
  return in_index_order(std::move(labels));
}

/// The line below the heading of a Markdown table.
bool is_rule(const Row& row) {
  const auto is_dashes = [](const std::string& cell) {
    return cell.find_first_not_of("-:") == std::string::npos;
  };
  return row.size() > 1 && std::ranges::all_of(row, is_dashes);
}

}  // namespace

std::optional<Labels> parse_label_table(std::string_view text) {
  std::vector<Row> best_rows;
  size_t best_heading = 0;
  int most_evidence = 0;
  for (const char separator : {'\t', ';', '|', ','}) {
    std::vector<Row> rows = parse_csv(text, separator);
    std::erase_if(rows, is_rule);
    const std::span<const Row> all = rows;
    for (size_t top = 0; top < all.size() && top <= kMostRowsAboveHeading; ++top) {
      // The data has begun, so what follows is no heading.
      if (all[top].size() > 1 && as_index(all[top].front())) break;
      if (all[top].size() < 2 || all[top].size() > kMostColumns) continue;
      const int evidence =
          evidence_for(table_below(all[top], all.subspan(top + 1)), all.first(top));
      if (evidence <= most_evidence) continue;
      most_evidence = evidence;
      best_rows = rows;
      best_heading = top;
    }
  }
  if (most_evidence == 0) return std::nullopt;
  return labels_of(
      table_below(best_rows[best_heading], std::span(best_rows).subspan(best_heading + 1)));
}

}  // namespace ingot::vision
