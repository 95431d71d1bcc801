#include "vision/evaluation/class_matching.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "vision/support.h"

namespace ingot::vision {
namespace {

std::string comparable(std::string_view name) {
  std::string plain = lower_case(std::string(name));
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return plain;
}

/// A name may be a whole label, or else one of its synonyms. One that fits several has no match.
ClassMatch by_name(const Categories& categories, const Labels& labels) {
  std::map<std::string, std::set<int64_t>> whole;
  std::map<std::string, std::set<int64_t>> synonyms;
  for (int64_t index = 0; index < std::ssize(labels); ++index) {
    whole[comparable(labels[index])].insert(index);
    for (const std::string_view synonym : split(labels[index], ','))
      synonyms[comparable(synonym)].insert(index);
  }
  ClassMatch match;
  for (const auto& [category, name] : categories) {
    const std::string key = comparable(name);
    const std::set<int64_t>& classes = whole.contains(key) ? whole[key] : synonyms[key];
    if (!key.empty() && classes.size() == 1) match[category] = *classes.begin();
  }
  return match;
}

ClassMatch by_order(const Categories& categories, int64_t first) {
  ClassMatch match;
  for (const auto& [category, name] : categories)
    match.emplace(category, first + std::ssize(match));
  return match;
}

ClassMatch by_number(const Categories& categories) {
  ClassMatch match;
  for (const auto& [category, name] : categories) match[category] = category;
  return match;
}

bool agrees_with(const ClassMatch& match, const ClassMatch& named) {
  return std::ranges::includes(match, named);
}

/// The first few names of those that have no class.
std::string unmatched(const Categories& categories, const ClassMatch& match) {
  constexpr size_t kMostShown = 5;
  std::vector<std::string> names;
  for (const auto& [category, name] : categories)
    if (!match.contains(category)) names.push_back(fmt::format("'{}'", name));
  const size_t shown = std::min(names.size(), kMostShown);
  const std::string more =
      shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "";
  return fmt::format("{}{}", fmt::join(names.begin(), names.begin() + shown, ", "), more);
}

ClassMatch announced(ClassMatch match, std::string_view how) {
  log(Severity::note, how);
  return match;
}

}  // namespace

ClassMatch match_folders(const Categories& folders, const ModelClasses& model) {
  const ClassMatch named = by_name(folders, model.labels);
  if (named.size() == folders.size()) return named;

  ClassMatch numbered;
  for (const auto& [folder, name] : folders) {
    const int64_t index = as_index(name).value_or(-1);
    if (index >= 0 && index < model.count) numbered[folder] = index;
  }
  if (numbered.size() == folders.size())
    return announced(numbered, "taking each folder's name as its class's number");

  const int64_t first = model.has_background && std::ssize(folders) + 1 == model.count;
  const ClassMatch ordered = by_order(folders, first);
  // Numbers that do not start at 0 would be sorted as text.
  if (first + std::ssize(folders) == model.count && numbered.empty() && agrees_with(ordered, named))
    return announced(ordered, "taking the folders, in order of name, as the model's classes");
  fail(
      "the model has {} classes, and {} {}; name each folder by its class's label, or by its "
      "number from 0",
      model.count,
      model.labels.empty() ? "no labels to match the folders" : "no label fits the folders",
      unmatched(folders, named));
}

ClassMatch match_categories(const Dataset::Contents& dataset, const ModelClasses& model) {
  Categories used;
  for (const Example& example : dataset.examples)
    for (const TrueBox& box : example.boxes)
      used.try_emplace(box.category, dataset.categories.at(box.category));
  const ClassMatch named = by_name(used, model.labels);
  if (named.size() == used.size()) return named;

  const int64_t last = dataset.categories.rbegin()->first;
  const bool is_in_range = model.count == 0 || last < model.count;
  const bool has_names = !model.labels.empty() && !used.begin()->second.empty();
  const bool has_as_many = std::ssize(dataset.categories) + model.has_background == model.count;
  const ClassMatch ordered = by_order(dataset.categories, model.has_background);
  if (has_as_many && agrees_with(ordered, named))
    return announced(ordered, "taking the dataset's categories, in order, as the model's classes");

  // COCO's own numbers have gaps, which some models keep and others close.
  const bool starts_alike = dataset.categories.begin()->first == model.has_background;
  const bool keeps_numbers =
      dataset.has_model_numbers ? !model.has_background : starts_alike || model.count == last + 1;
  if (!has_names && is_in_range && keeps_numbers)
    return announced(by_number(used), "taking the dataset's numbers as the model's classes");
  if (!has_names)
    fail(
        "which classes the dataset's categories, {} to {}, are is not known; give names to both "
        "the model and the dataset",
        dataset.categories.begin()->first, last);
  if (named.empty())
    fail("no label of the model fits any of the categories {}", unmatched(used, named));
  log(Severity::warning,
      fmt::format("no label of the model fits the categories {}, so they count as missed",
                  unmatched(used, named)));
  return named;
}

}  // namespace ingot::vision
