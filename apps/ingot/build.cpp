#include <malloc.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "calibration.h"
#include "image_settings.h"
#include "ingot/file_draft.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

/// Loads the file as a user would.
void verify(const fs::path& plan, Device device, const Options& build_options) try {
  Options options;
  options.device = device;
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

/// Writes into the draft of `destination`, straight from the engine's weights.
void fill_draft(const Engine& engine, const fs::path& draft, const fs::path& destination) try {
  engine.save(draft);
} catch (const Error& error) {
  // The user knows the file by its final name.
  std::string message = error.what();
  const size_t position = message.find(draft.string());
  if (position == std::string::npos) throw;
  fail("{}", message.replace(position, draft.string().size(), destination.string()));
}

/// Nothing is replaced until the new plan has been written and has loaded back. Gives its size.
/// The engine is dropped before that, so that two never take memory together.
uintmax_t save(std::optional<Engine> engine, const Arguments& arguments) {
  check_plan_destination(arguments.plan);  // again, as a build is long
  const CalibrationTable table = engine->quantization().table;
  const Device device = engine->device();
  // Opening a pipe for an empty draft would end its reader's input.
  std::optional<FileDraft> draft;
  if (!fs::is_other(arguments.plan)) draft.emplace(arguments.plan, std::vector<std::string_view>{});

  uintmax_t bytes = 0;
  if (draft && !draft->location().empty()) {
    fill_draft(*engine, draft->location(), arguments.plan);
    engine.reset();
    malloc_trim(0);
    verify(draft->location(), device, arguments.options);
    bytes = fs::file_size(draft->location());
  } else {
    engine->save(arguments.plan);
  }
  if (!arguments.int8.save_table.empty()) save_table(table, arguments.int8);
  if (draft) draft->commit();
  return bytes;
}

/// What is told of an engine once it is saved and gone.
struct Summary {
  explicit Summary(const Engine& engine)
      : device(engine.device()),
        device_name(engine.device_name()),
        precision(engine.precision()),
        target(device_and_precision(engine)),
        quantization(engine.quantization()),
        from_cache(engine.from_cache()),
        inputs(engine.inputs()),
        outputs(engine.outputs()) {}

  Device device;
  std::string device_name;
  Precision precision;
  std::string target;
  Quantization quantization;
  bool from_cache;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
};

}  // namespace

int build(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  // These come before the time is spent.
  check_plan_destination(arguments.plan);
  if (!arguments.int8.save_table.empty()) check_table_options(arguments);
  vision::Settings settings = given_settings(arguments.image);
  settings.preprocessing = choose_preprocessing(arguments.image, std::nullopt);
  Options options = arguments.options;
  settings.store_in(options);

  std::optional<Engine> engine = Engine::open(arguments.model, options);
  vision::Settings stored = vision::Settings::stored_in(*engine);
  stored.labels_file = settings.labels_file;
  stored.check_against(*engine);
  const Summary built(*engine);
  const uintmax_t bytes = save(std::exchange(engine, std::nullopt), arguments);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  if (arguments.json) {
    print_json({{"plan", arguments.plan.string()},
                {"bytes", bytes},
                {"device", to_string(built.device)},
                {"device_name", built.device_name},
                {"precision", to_string(built.precision)},
                {"quantization", to_json(built.quantization)},
                {"seconds", elapsed.count()},
                {"from_cache", built.from_cache},
                {"inputs", to_json(built.inputs)},
                {"outputs", to_json(built.outputs)}});
    return 0;
  }
  fmt::print("{}: {}, for {}, in {:.1f} s{}\n", escaped(arguments.plan.string()), in_units(bytes),
             built.target, elapsed.count(), built.from_cache ? " from the cache" : "");
  print_bindings(built.inputs, built.outputs);
  return 0;
}

}  // namespace ingot::cli
