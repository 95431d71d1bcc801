#include "vision/labels/csv.h"

#include <csv.h>

#include <memory>
#include <new>

#include "vision/labels/forms.h"

namespace ingot::vision {
namespace {

struct Collector {
  std::vector<Row> rows;
  Row row;

  static void add_cell(void* bytes, size_t size, void* self) {
    const std::string_view cell(static_cast<const char*>(bytes), size);
    static_cast<Collector*>(self)->row.emplace_back(trimmed(cell));
  }

  static void end_row(int /*terminator*/, void* self) {
    auto& [rows, row] = *static_cast<Collector*>(self);
    while (!row.empty() && row.back().empty()) row.pop_back();
    if (!row.empty()) rows.push_back(row);
    row.clear();
  }
};

}  // namespace

std::vector<Row> parse_csv(std::string_view text, char separator) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> guard(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, [](unsigned char c) -> int { return c == ' '; });
  Collector collector;
  const size_t taken = csv_parse(&parser, text.data(), text.size(), Collector::add_cell,
                                 Collector::end_row, &collector);
  if (taken != text.size()) throw std::bad_alloc();  // its only failure, as it is not strict
  csv_fini(&parser, Collector::add_cell, Collector::end_row, &collector);
  return std::move(collector.rows);
}

}  // namespace ingot::vision
