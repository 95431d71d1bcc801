#pragma once

#include "ingot/vision.h"

// From images and frames to a class for each pixel.
namespace ingot::vision {

/// Row by row from the top, with no padding.
struct ClassMap {
  int width = 0, height = 0;
  std::vector<uint16_t> classes;
};

/// Runs an engine whose first output is a score for each class at each position, or a class. Like a
/// Context, it is for one thread.
class INGOT_API Segmenter {
 public:
  /// Parts of `settings` that are not set come from the plan. Preprocessing must come from one or
  /// the other, unless the model's metadata tells it.
  explicit Segmenter(const Engine& engine, Settings settings = {});
  Segmenter(Segmenter&&) noexcept;
  Segmenter& operator=(Segmenter&&) noexcept;
  ~Segmenter();

  /// At the source's size.
  ClassMap segment(const Image& image);
  ClassMap segment(const Frame& frame);

  /// With all that was left open filled in.
  const Settings& settings() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// A grey PNG of the classes: 8 bits deep if they all fit, else 16. It replaces only an image.
INGOT_API void write_class_map(const ClassMap& map, const std::filesystem::path& path);

/// Tints an image of the map's size in a colour for each class, and adds a legend. Class 0 is left
/// as it is, unless its label is not the background's.
INGOT_API void draw(Image& image, const ClassMap& map, const std::vector<std::string>& labels = {});

}  // namespace ingot::vision
