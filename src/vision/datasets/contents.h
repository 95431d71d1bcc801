#pragma once

#include <map>

#include "ingot/evaluation.h"
#include "vision/pipeline/preprocess.h"

// The forms of a dataset. A reader throws if it can read none of it.
namespace ingot::vision {

namespace fs = std::filesystem;

struct TrueBox {
  int64_t category;
  /// Left, top, right and bottom, as fractions of the image unless the example gives them in
  /// pixels.
  std::array<double, 4> box;
  /// Many objects, which may be found or missed at no cost.
  bool is_crowd = false;
};

struct Example {
  fs::path image;
  /// For classification.
  int64_t category = 0;
  /// For detection.
  std::vector<TrueBox> boxes;
  bool is_in_pixels = false;
  /// The size that its labels are for, if they say.
  std::optional<Sides> sides;
  /// For segmentation.
  fs::path mask;
};

/// By number. A name is empty if the dataset gives none.
using Categories = std::map<int64_t, std::string>;

struct Dataset::Contents {
  Task task;
  Categories categories;
  /// Whether the categories' numbers are meant as a model's classes, as YOLO's are and COCO's not.
  bool has_model_numbers = false;
  std::vector<Example> examples;
  /// Of the examples that were left out.
  std::vector<std::string> errors;
};

Dataset::Contents read_class_folders(const fs::path& folder);
/// `images` may be empty.
Dataset::Contents read_coco(const fs::path& file, const fs::path& images);
/// Each image's labels are at the same place below a folder "labels" as it is below "images".
/// `keypoint_numbers` follow each box, if it is known how many do.
Dataset::Contents read_yolo(const std::vector<fs::path>& images, Categories categories,
                            size_t keypoint_numbers = 0);
Dataset::Contents read_masks(const fs::path& images, const fs::path& masks);
/// Ultralytics' description of a dataset, of which it takes the part for validation.
Dataset::Contents read_yaml(const fs::path& file);
/// The class names of such a description.
Categories read_yaml_categories(const fs::path& file);

/// UTF-8 with "\n" line ends.
std::string text_of(std::string_view bytes);
/// Throws if there are none.
std::vector<fs::path> images_in(const fs::path& folder);

}  // namespace ingot::vision
