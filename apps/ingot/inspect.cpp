#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "ingot/vision.h"
#include "inspect_page.h"
#include "report.h"
#include "session.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

struct Profile {
  std::vector<StepInfo> steps;
  /// For each step.
  std::vector<double> ms;
  size_t arena_bytes = 0;
  std::vector<BlockInfo> blocks;
  /// Of the inputs and outputs, as they were run.
  Shapes shapes;

  double ms_of(size_t step) const { return step < ms.size() ? ms[step] : NAN; }
};

Profile measure(const Workload& workload) {
  constexpr int kRounds = 7;
  Session session(workload, "resident");
  session.enqueue();
  session.synchronize();
  Context& context = session.context();
  Profile profile{context.steps(), {}, context.arena_bytes(), context.blocks()};
  for (const auto* bindings : {&workload.engine.inputs(), &workload.engine.outputs()})
    for (const Binding& binding : *bindings)
      profile.shapes[binding.name] = context.shape(binding.name);

  std::vector<std::vector<double>> samples(profile.steps.size());
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<double> times = context.profile();
    for (size_t i = 0; i < samples.size(); ++i) samples[i].push_back(times.at(i));
  }
  for (const std::vector<double>& times : samples) profile.ms.push_back(percentile(times, 0.5));
  return profile;
}

void print_steps(const Profile& profile) {
  std::vector<std::vector<std::string>> rows = {
      {"#", "ms", "GFLOP/s", "kind", "output", "tactic", "layers"}};
  double operations = 0;
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    const StepInfo& step = profile.steps[i];
    const double ms = profile.ms_of(i);
    const double flop = 2 * static_cast<double>(step.multiply_adds);
    operations += flop;
    rows.push_back({std::to_string(i), std::isnan(ms) ? "" : fmt::format("{:.4f}", ms),
                    flop > 0 && ms > 0 ? fmt::format("{:.0f}", flop / ms / 1e6) : "", step.kind,
                    fmt::format("{} {}", to_string(step.output.type), to_string(step.output.shape)),
                    step.tactic + (step.falls_back ? " (on the host)" : ""), step.name});
  }
  fmt::print("\n");
  print_table(">>><<<<", rows);
  fmt::print("\n{} steps, {:.3g} GFLOP, arena {}", profile.steps.size(), operations / 1e9,
             in_units(profile.arena_bytes));
  if (!profile.ms.empty())
    fmt::print(", {:.4f} ms when run a step at a time",
               std::accumulate(profile.ms.begin(), profile.ms.end(), 0.0));
  fmt::print("\n");
}

Json steps_as_json(const Profile& profile) {
  Json list = Json::array();
  for (const StepInfo& step : profile.steps)
    list.push_back(Json::object({{"name", step.name},
                                 {"kind", step.kind},
                                 {"tactic", step.tactic},
                                 {"type", to_string(step.output.type)},
                                 {"shape", step.output.shape},
                                 {"multiply_adds", step.multiply_adds},
                                 {"falls_back", step.falls_back},
                                 {"reads", step.reads},
                                 {"writes", step.writes},
                                 {"ms", profile.ms_of(list.size())}}));
  return list;
}

Json shapes_as_json(const Profile& profile) {
  Json list = Json::array();
  for (const auto& [name, shape] : profile.shapes)
    list.push_back(Json::object({{"name", name}, {"shape", shape}}));
  return list;
}

Json blocks_as_json(const Profile& profile) {
  Json list = Json::array();
  for (const auto& [binding, bytes, offset] : profile.blocks)
    list.push_back(Json::object(
        {{"binding", binding}, {"bytes", bytes}, {"offset", offset ? Json(*offset) : Json()}}));
  return list;
}

/// Without the labels and the preprocessing, which are shown in their own way.
std::map<std::string, std::string> other_metadata(const Engine& engine) {
  std::map<std::string, std::string> entries = engine.metadata();
  std::erase_if(entries, [](const auto& entry) { return entry.first.starts_with("vision."); });
  return entries;
}

void print_metadata(const Engine& engine) {
  constexpr size_t kLongestValue = 80;
  std::vector<std::vector<std::string>> rows;
  for (const auto& [key, value] : other_metadata(engine)) {
    const char* rest = value.size() > kLongestValue ? "..." : "";
    rows.push_back({"metadata", key, value.substr(0, kLongestValue) + rest});
  }
  print_table("<<<", rows);
}

}  // namespace

int inspect(const Arguments& arguments) {
  const bool wants_page = !arguments.html.empty();
  if (arguments.json && arguments.html == "-")
    fail<UsageError>("with --json, --html needs a file's name");
  if (wants_page) check_page_destination(arguments.html);
  Workload workload = open_with_inputs(arguments);
  const Engine& engine = workload.engine;
  const vision::Settings settings = vision::Settings::stored_in(engine);
  const std::string preprocessing =
      settings.preprocessing ? to_string(*settings.preprocessing) : "";
  Profile profile;
  if (has_all_shapes(workload, arguments.options)) {
    add_random_inputs(workload, arguments.options);
    profile = measure(workload);
  } else {
    constexpr const char* kNoShapes =
        "the steps depend on the inputs' free sizes; give them with --shape";
    if (wants_page) fail("{}", kNoShapes);
    show_message("note", kNoShapes);
  }

  const Json report = Json::object({{"model", arguments.model.filename().string()},
                                    {"version", version()},
                                    {"device", to_string(engine.device())},
                                    {"device_name", engine.device_name()},
                                    {"precision", to_string(engine.precision())},
                                    {"inputs", to_json(engine.inputs())},
                                    {"outputs", to_json(engine.outputs())},
                                    {"preprocessing", preprocessing},
                                    {"labels", settings.labels.size()},
                                    {"shapes", shapes_as_json(profile)},
                                    {"arena_bytes", profile.arena_bytes},
                                    {"steps", steps_as_json(profile)},
                                    {"blocks", blocks_as_json(profile)},
                                    {"metadata", other_metadata(engine)}});
  if (wants_page) write_page(arguments.html, report);
  if (arguments.json) print_json(report);
  if (wants_page || arguments.json) return 0;

  fmt::print("{}\n", device_and_precision(engine));
  print_bindings(engine);
  if (!preprocessing.empty()) fmt::print("preprocessing: {}\n", preprocessing);
  if (!settings.labels.empty()) fmt::print("labels: {}\n", settings.labels.size());
  print_metadata(engine);
  if (!profile.steps.empty()) print_steps(profile);
  return 0;
}

}  // namespace ingot::cli
