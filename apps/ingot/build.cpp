#include <chrono>
#include <nlohmann/json.hpp>

#include "calibration.h"
#include "image_settings.h"
#include "ingot/file_draft.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

/// Loads the file as a user would.
void verify(const fs::path& plan, const Engine& built, const Options& build_options) try {
  Options options;
  options.device = built.device();
  options.threads = build_options.threads;
  options.tune = options.use_cache = false;
  const ScopedLogSink quiet([](Severity, std::string_view) {});
  Engine::open(plan, options);
} catch (const Error& error) {
  fail("the plan did not load back: {}", error.what());
}

bool is_table_file(const fs::path& path) try {
  CalibrationTable::read(path);
  return true;
} catch (const Error&) {
  return false;
}

void check_table_options(const Arguments& arguments) {
  const fs::path& table = arguments.int8.save_table;
  if (arguments.options.int8.stand_in_ranges)
    fail<UsageError>("stand-in ranges are not worth saving as a table");
  check_destination(table, "a calibration table",
                    [&](std::string_view) { return is_table_file(table); });
  if (fs::is_other(table)) return;
  const fs::path table_file = fs::weakly_canonical(fs::absolute(table));
  if (fs::is_other(arguments.plan) ||
      table_file != fs::weakly_canonical(fs::absolute(arguments.plan)))
    return;
  fail<UsageError>("-o and --save-table both name '{}'", table.string());
}

void save_table(const CalibrationTable& table, const Int8Arguments& given) {
  using Format = CalibrationTable::Format;
  if (table.ranges.empty())
    fail("--save-table needs an engine that was quantised with --precision int8");
  table.save(given.save_table, given.table_format == "tensorrt" ? Format::tensorrt : Format::ingot);
}

/// Nothing is replaced until the new plan has been written and has loaded back. Gives its size.
uintmax_t save(const Engine& engine, const Arguments& arguments) {
  check_plan_destination(arguments.plan);  // again, as a build is long
  FileDraft plan(arguments.plan, {engine.serialize()});
  uintmax_t bytes = 0;
  if (!plan.location().empty()) {
    verify(plan.location(), engine, arguments.options);
    bytes = fs::file_size(plan.location());
  }
  if (!arguments.int8.save_table.empty()) save_table(engine.quantization().table, arguments.int8);
  plan.commit();
  return bytes;
}

}  // namespace

int build(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  // These come before the time is spent.
  check_plan_destination(arguments.plan);
  if (!arguments.int8.save_table.empty()) check_table_options(arguments);
  const vision::Settings settings{choose_preprocessing(arguments.image, std::nullopt),
                                  choose_labels(arguments.image), arguments.image.labels};
  Options options = arguments.options;
  settings.store_in(options);

  const Engine engine = Engine::open(arguments.model, options);
  vision::Settings stored = vision::Settings::stored_in(engine);
  stored.labels_file = settings.labels_file;
  stored.check_against(engine);
  const uintmax_t bytes = save(engine, arguments);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  if (arguments.json) {
    print_json({{"plan", arguments.plan.string()},
                {"bytes", bytes},
                {"device", to_string(engine.device())},
                {"device_name", engine.device_name()},
                {"precision", to_string(engine.precision())},
                {"quantization", to_json(engine.quantization())},
                {"seconds", elapsed.count()},
                {"from_cache", engine.from_cache()},
                {"inputs", to_json(engine.inputs())},
                {"outputs", to_json(engine.outputs())}});
    return 0;
  }
  fmt::print("{}: {}, for {}, in {:.1f} s{}\n", escaped(arguments.plan.string()), in_units(bytes),
             device_and_precision(engine), elapsed.count(),
             engine.from_cache() ? " from the cache" : "");
  print_bindings(engine);
  return 0;
}

}  // namespace ingot::cli
