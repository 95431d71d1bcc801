#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/engine.h"

// Images, their preprocessing, and their classes. This is libingot_vision, the only part of Ingot
// that links image codecs.
namespace ingot::vision {

/// Upright 8-bit RGB, row by row from the top, with no padding.
struct Image {
  int width = 0, height = 0;
  std::vector<uint8_t> pixels;
};

enum class PixelFormat {
  rgb,
  bgr,
  rgba,
  bgra,
  grey,
  nv12,        ///< with BT.601's colours and luma from 16 to 235, as most cameras give it
  nv12_bt709,  ///< with BT.709's colours, as in most HD video
  nv12_jpeg,   ///< with BT.601's colours and luma from 0 to 255
};

/// 8-bit pixels in the caller's memory, row by row from the top.
struct Frame {
  const void* pixels = nullptr;
  int width = 0, height = 0;
  /// The bytes from one row to the next; 0 if there is no padding.
  size_t stride = 0;
  PixelFormat format = PixelFormat::rgb;
  /// Whether they are in the memory of the engine's device. Work that writes them must be finished.
  bool on_device = false;
  /// For NV12, the bytes from `pixels` to the rows of chroma, which have the same stride; 0 if they
  /// follow the rows of luma.
  size_t chroma_offset = 0;
};

/// The image's own pixels. Throws unless there are as many as its sides say.
INGOT_API Frame frame_of(const Image& image);
/// A copy of a frame in host memory.
INGOT_API Image to_image(const Frame& frame);

/// Larger images are refused before they are decoded.
inline constexpr int64_t kMostPixels = int64_t{1} << 27;

/// JPEG, PNG, WebP, TIFF, BMP or PPM, told apart by content. It applies EXIF orientation and drops
/// alpha. A damaged or incomplete picture is an error. Deeper samples are scaled as docs/cli.md
/// says.
INGOT_API Image decode_image(std::string_view bytes);
INGOT_API Image read_image(const std::filesystem::path& path);

/// PNG or JPEG, by the path's extension. It replaces only an image, and only once it is whole.
INGOT_API void write_image(const Image& image, const std::filesystem::path& path);

/// Reads image files on all cores, a few ahead of the caller.
class INGOT_API ImageQueue {
 public:
  explicit ImageQueue(std::vector<std::filesystem::path> files);
  ~ImageQueue();

  /// The next file's image. If that throws, the following files can still be had.
  Image next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The files in a folder and below it, by extension and in order of name.
struct FolderContents {
  std::vector<std::filesystem::path> images, arrays, others;
};

/// Hidden files and folders are left out. Links are followed, but no folder is read twice.
INGOT_API FolderContents read_folder(const std::filesystem::path& folder);

enum class Filter {
  bilinear,     ///< as OpenCV's INTER_LINEAR
  antialiased,  ///< as Pillow's BILINEAR, which widens the filter when it shrinks
};

INGOT_API Image resize(const Image& image, int width, int height, Filter filter);

/// Where an image lies in the input, if it is to keep its proportions and lose nothing.
enum class Letterbox { none, centred, top_left };

/// How an image becomes a network's input. Each value is (pixel * scale - mean) / deviation.
struct INGOT_API Preprocessing {
  /// If 0, the image is stretched to the input's size. Otherwise it keeps its proportions, and the
  /// input is cut from its centre, taking this fraction of the short side.
  float crop_fraction = 0;
  Filter filter = Filter::bilinear;
  bool bgr = false;
  float scale = 1;
  /// In the input's channel order. An input with one channel gets the image's luma, and the average
  /// of each of these.
  std::array<float, 3> mean = {0, 0, 0}, deviation = {1, 1, 1};
  /// Replaces `mean`: [1x]CxHxW, as `read_binaryproto` gives it. At another size than the input's,
  /// each channel's average is used.
  Tensor mean_image;
  /// It excludes a crop. The rest of the input gets pixels of the grey `fill`.
  Letterbox letterbox = Letterbox::none;
  uint8_t fill = 114;

  /// "imagenet", "vgg", "inception", "caffe", "yolo", "yolox", "detr" or "rt-detr".
  static Preprocessing preset(std::string_view name);
};

/// One line for people to read.
INGOT_API std::string to_string(const Preprocessing& preprocessing);

/// One sample for an input of shape NxCxHxW or NxHxWxC, with 1 or 3 channels: its first size is 1.
/// An input of type uint8 gets the resized pixels as they are.
INGOT_API Tensor preprocess(const Image& image, const Preprocessing& preprocessing,
                            const TensorType& input);

/// Class names, by index, from any of the usual forms; docs/cli.md lists them.
INGOT_API std::vector<std::string> parse_labels(std::string_view bytes);
INGOT_API std::vector<std::string> read_labels(const std::filesystem::path& path);

/// What a task needs besides its network.
struct INGOT_API Settings {
  std::optional<Preprocessing> preprocessing;
  std::vector<std::string> labels;
  /// For an error about the labels to name. It is not stored.
  std::filesystem::path labels_file;

  /// How a detector's outputs become boxes; docs/vision.md lists the decoders. If it is empty, the
  /// model's metadata and outputs must leave no doubt.
  std::string decoder;
  /// The score that a box must exceed, and the overlap above which the weaker of two boxes of a
  /// class is dropped. Each decoder has defaults.
  std::optional<float> threshold, iou;

  /// Has the parts that are set saved in the plan that is built with `options`.
  void store_in(Options& options) const;
  /// Without stored labels, it has the class names in an ONNX model's metadata, if there are any.
  static Settings stored_in(const Engine& engine);
  /// Throws if the labels do not match the engine's classes, or the decoder its outputs.
  void check_against(const Engine& engine) const;
};

struct Prediction {
  /// The position in the network's output.
  int64_t index = 0;
  /// Empty if there are no labels.
  std::string label;
  /// A probability: softmax is applied unless the output already is one.
  float score = 0;
};

/// What became of one of many images.
struct Outcome {
  size_t index = 0;
  /// The best classes, best first. It is empty if the image could not be loaded, and `error` then
  /// says why.
  std::vector<Prediction> top;
  std::string error;
};

struct Batching {
  /// Images to run at once, if the model's batch is free. 0 is the engine's own, but at least 16,
  /// or 32 on a GPU.
  int64_t batch = 0;
  /// Threads that load images; 0 is enough to keep all cores busy.
  int threads = 0;
  /// Whether the engine's device resizes and normalises, instead of those threads. The pixels are
  /// the same either way. By default a GPU does, if NVRTC is there.
  std::optional<bool> preprocess_on_device;
};

/// Runs an engine that has one image input and one output of class scores. Like a Context, it is
/// for one thread.
class INGOT_API Classifier {
 public:
  /// Parts of `settings` that are not set come from the plan. Preprocessing must come from one or
  /// the other.
  explicit Classifier(const Engine& engine, Settings settings = {});

  /// The best `top` classes, best first.
  std::vector<Prediction> classify(const Image& image, int top = 5);

  /// Gives the image of an index, or throws an `Error`. Many threads call it at once.
  using Loader = std::function<Image(size_t index)>;
  /// Gets the next few outcomes, in order, on the calling thread.
  using Reporter = std::function<void(const std::vector<Outcome>&)>;
  /// Classifies `count` images, loading some while others run. Memory does not grow with their
  /// number.
  void classify(size_t count, const Loader& load, const Reporter& report, int top = 5,
                const Batching& batching = {});

  const Preprocessing& preprocessing() const { return *settings_.preprocessing; }

 private:
  Engine engine_;
  Context context_;
  Settings settings_;
};

}  // namespace ingot::vision
