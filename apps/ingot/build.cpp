#include <chrono>

#include "calibration.h"
#include "image_settings.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

/// Loads the saved file as a user would, and removes it if that fails.
void verify(const fs::path& plan, const Engine& built, const Options& build_options) try {
  Options options;
  options.device = built.device();
  options.threads = build_options.threads;
  options.tune = options.use_cache = false;
  const ScopedLogSink quiet([](Severity, std::string_view) {});
  Engine::open(plan, options);
} catch (const Error& error) {
  fs::remove(plan);
  fail("the plan did not load back: {}", error.what());
}

void check_table_destination(const fs::path& path) try {
  if (fs::is_regular_file(path) && fs::file_size(path) > 0) CalibrationTable::read(path);
} catch (const Error&) {
  fail("'{}' exists and is not a calibration table; remove it or choose another name", path.string());
}

void save_table(const CalibrationTable& table, const Int8Arguments& given) {
  using Format = CalibrationTable::Format;
  if (table.ranges.empty()) fail("--save-table needs an engine that was quantised with --precision int8");
  table.save(given.save_table, given.table_format == "tensorrt" ? Format::tensorrt : Format::ingot);
}

}  // namespace

int build(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  // These come before the time is spent.
  check_plan_destination(arguments.plan);
  check_table_destination(arguments.int8.save_table);
  if (!arguments.int8.save_table.empty() && arguments.options.int8.stand_in_ranges)
    fail<UsageError>("stand-in ranges are not worth saving as a table");
  const vision::Settings settings{choose_preprocessing(arguments.image, std::nullopt), choose_labels(arguments.image)};
  Options options = arguments.options;
  settings.store_in(options);

  const Engine engine = Engine::open(arguments.model, options);
  if (!arguments.int8.save_table.empty()) save_table(engine.quantization().table, arguments.int8);
  engine.save(arguments.plan);
  const bool is_file = fs::is_regular_file(arguments.plan);
  if (is_file) verify(arguments.plan, engine, options);
  const uintmax_t bytes = is_file ? fs::file_size(arguments.plan) : 0;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  if (arguments.json) {
    Json::object({{"plan", arguments.plan.string()},
                  {"bytes", bytes},
                  {"device", to_string(engine.device())},
                  {"device_name", engine.device_name()},
                  {"precision", to_string(engine.precision())},
                  {"quantization", to_json(engine.quantization())},
                  {"seconds", elapsed.count()},
                  {"from_cache", engine.from_cache()},
                  {"inputs", to_json(engine.inputs())},
                  {"outputs", to_json(engine.outputs())}})
        .print();
    return 0;
  }
  fmt::print("{}: {}, for {}, in {:.1f} s{}\n", escaped(arguments.plan.string()), in_units(bytes),
             device_and_precision(engine), elapsed.count(), engine.from_cache() ? " from the cache" : "");
  print_bindings(engine);
  return 0;
}

}  // namespace ingot::cli
