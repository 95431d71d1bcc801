#pragma once

#include "ingot/vision.h"

// How well an engine does on labelled images.
namespace ingot::vision {

/// Images and what is in them; docs/vision.md lists the forms. Copies share it.
class INGOT_API Dataset {
 public:
  enum class Task { classification, detection, segmentation };

  /// `images` is the folder of a COCO file's images, if they are not in a usual place.
  explicit Dataset(const std::filesystem::path& path, const std::filesystem::path& images = {});

  Task task() const;
  /// Without those whose labels are damaged.
  std::vector<std::filesystem::path> images() const;

  struct Contents;
  const Contents& contents() const { return *contents_; }

 private:
  std::shared_ptr<const Contents> contents_;
};

/// The figures are from 0 to 1, and only those of the dataset's task are set.
struct Evaluation {
  std::optional<double> top1, top5;
  /// As COCO defines them, for boxes.
  std::optional<double> map50, map50_95;
  std::optional<double> miou;
  /// How many images they are of.
  int64_t images = 0;
  /// Why each of the others was left out.
  std::vector<std::string> errors;
  /// The median time of the model alone, on the first image.
  double latency_ms = 0;
};

/// `settings` are as for the task's class, but a detector's threshold is 0.001 unless they give
/// one.
INGOT_API Evaluation evaluate(const Engine& engine, const Dataset& dataset, Settings settings = {},
                              const std::function<void(const Progress&)>& progress = {});

}  // namespace ingot::vision
