#include "vision.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "conversions.h"
#include "ingot/detection.h"
#include "ingot/evaluation.h"
#include "ingot/segmentation.h"
#include "ingot/video.h"
#include "options.h"

namespace ingot::python {
namespace {

using Pixels = nb::ndarray<const uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;
template <class Element>
using Plane = nb::ndarray<const Element, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
/// A frame with what keeps it alive, whether or not it is from a video.
using HeldFrame = vision::VideoFrame;

template <class Element>
NumpyArray as_array(std::vector<Element> values, DataType type, const Shape& shape) {
  const auto owner = std::make_shared<std::vector<Element>>(std::move(values));
  return to_numpy(Tensor(type, shape, owner->data(), owner));
}

NumpyArray as_array(vision::Image image) {
  return as_array(std::move(image.pixels), DataType::uint8, {image.height, image.width, 3});
}

/// A file's contents, its pixels, or its path. Reading one needs no GIL.
using ImageSource = std::variant<nb::bytes, Pixels, std::filesystem::path>;

vision::Image to_image(const ImageSource& source) {
  if (const auto* bytes = std::get_if<nb::bytes>(&source))
    return vision::decode_image(contents(*bytes));
  if (const auto* path = std::get_if<std::filesystem::path>(&source))
    return vision::read_image(*path);
  const auto& pixels = std::get<Pixels>(source);
  if (std::max({pixels.size() / 3, pixels.shape(0), pixels.shape(1)}) > vision::kMostPixels)
    throw Error("the image has more than 2^27 pixels");
  return {static_cast<int>(pixels.shape(1)),
          static_cast<int>(pixels.shape(0)),
          {pixels.data(), pixels.data() + pixels.size()}};
}

auto described(const std::vector<vision::Prediction>& predictions) {
  std::vector<std::tuple<int64_t, std::string, float>> list;
  for (const auto& [index, label, score] : predictions) list.emplace_back(index, label, score);
  return list;
}

void bind_classifier(nb::module_& module) {
  using vision::Classifier;
  nb::class_<Classifier>(module, "Classifier")
      .def("__init__",
           [](Classifier* self, const Engine& engine, const nb::dict& given) {
             without_gil(
                 [&, settings = to_settings(given)] { new (self) Classifier(engine, settings); });
           })
      .def("classify",
           [](Classifier& classifier, const ImageSource& image, int top) {
             return described(
                 without_gil([&] { return classifier.classify(to_image(image), top); }));
           })
      .def("classify_batch", [](Classifier& classifier, const std::vector<ImageSource>& images,
                                int top, int threads) {
        nb::list results;
        const auto load = [&](size_t index) { return to_image(images[index]); };
        const auto report = [&](const std::vector<vision::Outcome>& outcomes) {
          const nb::gil_scoped_acquire lock;
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
          for (const vision::Outcome& outcome : outcomes)
            results.append(nb::make_tuple(described(outcome.top), to_text(outcome.error)));
        };
        without_gil(
            [&] { classifier.classify(images.size(), load, report, top, {.threads = threads}); });
        return results;
      });
}

void bind_frame(nb::module_& module) {
  using enum vision::PixelFormat;
  nb::enum_<vision::PixelFormat>(module, "PixelFormat")
      .value("rgb", rgb)
      .value("bgr", bgr)
      .value("rgba", rgba)
      .value("bgra", bgra)
      .value("grey", grey)
      .value("nv12", nv12)
      .value("nv12_bt709", nv12_bt709)
      .value("nv12_jpeg", nv12_jpeg);

  nb::class_<HeldFrame>(module, "Frame")
      .def_static("at",
                  [](uintptr_t address, int width, int height, size_t stride,
                     vision::PixelFormat format, bool on_device) {
                    const auto* pixels = reinterpret_cast<const void*>(address);
                    return HeldFrame{.frame = {pixels, width, height, stride, format, on_device}};
                  })
      .def_static("read",
                  [](const ImageSource& source) {
                    const auto image = std::make_shared<vision::Image>(
                        without_gil([&] { return to_image(source); }));
                    return HeldFrame{.frame = vision::frame_of(*image), .owner = image};
                  })
      .def_ro("number", &HeldFrame::number)
      .def_ro("seconds", &HeldFrame::seconds)
      .def_ro("error", &HeldFrame::error)
      .def("is_on_gpu", [](const HeldFrame& held) { return held.frame.on_device; })
      .def("to_rgb", [](const HeldFrame& held) {
        return as_array(without_gil([&] { return vision::to_image(held.frame); }));
      });
}

void bind_video(nb::module_& module) {
  using vision::Video;
  using vision::VideoWriter;
  nb::class_<Video>(module, "Video")
      .def(
          "__init__",
          [](Video* self, const std::filesystem::path& source, const std::string& device) {
            new (self) Video(source, Device::parse(device));
          },
          WithoutGil())
      .def("wait", &Video::wait, WithoutGil())
      .def("next", &Video::next, WithoutGil())
      .def("close", &Video::close, WithoutGil())
      .def("is_live", &Video::is_live)
      .def("rate", &Video::rate)
      .def("dropped", &Video::dropped);

  nb::class_<VideoWriter>(module, "VideoWriter")
      .def(nb::init<std::filesystem::path, double>(), WithoutGil())
      .def(
          "write",
          [](VideoWriter& writer, const HeldFrame& held, std::optional<double> seconds) {
            writer.write(vision::to_image(held.frame), seconds);
          },
          nb::arg(), nb::arg().none(), WithoutGil())
      .def("finish", &VideoWriter::finish, WithoutGil());
}

nb::tuple described(vision::Detection detection) {
  std::vector<std::array<float, 3>> keypoints;
  for (const auto& [x, y, score] : detection.keypoints) keypoints.push_back({x, y, score});
  nb::object mask = nb::none();
  if (detection.mask) {
    auto& [left, top, width, height, pixels] = *detection.mask;
    mask =
        nb::make_tuple(left, top, as_array(std::move(pixels), DataType::boolean, {height, width}));
  }
  return nb::make_tuple(detection.index, to_text(detection.label), detection.score, detection.box,
                        keypoints, mask);
}

using DescribedDetection =
    std::tuple<int64_t, std::string, float, std::array<float, 4>, std::vector<std::array<float, 3>>,
               std::optional<std::tuple<int, int, Plane<bool>>>>;

vision::Detection to_detection(const DescribedDetection& described) {
  const auto& [index, label, score, box, keypoints, mask] = described;
  vision::Detection detection{index, label, score, box};
  for (const auto& [x, y, visibility] : keypoints)
    detection.keypoints.push_back({x, y, visibility});
  if (!mask) return detection;
  const auto& [left, top, pixels] = *mask;
  detection.mask = {left,
                    top,
                    static_cast<int>(pixels.shape(1)),
                    static_cast<int>(pixels.shape(0)),
                    {pixels.data(), pixels.data() + pixels.size()}};
  return detection;
}

/// Binds what a detector and a segmenter have in common.
template <class Task>
nb::class_<Task> bind_task(nb::module_& module, const char* name) {
  return nb::class_<Task>(module, name)
      .def("__init__",
           [](Task* self, const Engine& engine, const nb::dict& given) {
             without_gil([&, settings = to_settings(given)] { new (self) Task(engine, settings); });
           })
      .def("labels", [](const Task& task) { return task.settings().labels; });
}

void bind_detector(nb::module_& module) {
  using vision::Detector;
  bind_task<Detector>(module, "Detector")
      .def("decoder", [](const Detector& detector) { return detector.settings().decoder; })
      .def(
          "detect",
          [](Detector& detector, const HeldFrame& held) {
            nb::list results;
            for (vision::Detection& each : without_gil([&] { return detector.detect(held.frame); }))
              results.append(described(std::move(each)));
            return results;
          })
      .def("inputs_for", [](const Detector& detector, const HeldFrame& held) {
        const Tensors inputs =
            without_gil([&] { return detector.inputs_for(vision::to_image(held.frame)); });
        nb::dict arrays;
        for (const auto& [name, tensor] : inputs) arrays[to_text(name)] = to_numpy(tensor);
        return arrays;
      });
  module.def("draw_detections",
             [](const HeldFrame& held, const std::vector<DescribedDetection>& given) {
               std::vector<vision::Detection> detections;
               for (const DescribedDetection& each : given)
                 detections.push_back(to_detection(each));
               vision::Image image = vision::to_image(held.frame);
               without_gil([&] { vision::draw(image, detections); });
               return as_array(std::move(image));
             });
}

void bind_segmenter(nb::module_& module) {
  using vision::Segmenter;
  bind_task<Segmenter>(module, "Segmenter")
      .def("segment", [](Segmenter& segmenter, const HeldFrame& held) {
        vision::ClassMap map = without_gil([&] { return segmenter.segment(held.frame); });
        return as_array(std::move(map.classes), DataType::uint16, {map.height, map.width});
      });
  module.def("draw_classes", [](const HeldFrame& held, const Plane<uint16_t>& classes,
                                const std::vector<std::string>& labels) {
    const vision::ClassMap map{static_cast<int>(classes.shape(1)),
                               static_cast<int>(classes.shape(0)),
                               {classes.data(), classes.data() + classes.size()}};
    vision::Image image = vision::to_image(held.frame);
    without_gil([&] { vision::draw(image, map, labels); });
    return as_array(std::move(image));
  });
}

void bind_evaluation(nb::module_& module) {
  using std::filesystem::path;
  module.def("evaluate", [](const Engine& engine, const path& dataset, const path& images,
                            const nb::dict& given) {
    const auto allow_ctrl_c = [](const Progress&) {
      const nb::gil_scoped_acquire lock;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    };
    const vision::Evaluation result = without_gil([&, settings = to_settings(given)] {
      return vision::evaluate(engine, vision::Dataset(dataset, images), settings, allow_ctrl_c);
    });
    nb::list errors;
    for (const std::string& error : result.errors) errors.append(to_text(error));
    return nb::make_tuple(result.top1, result.top5, result.map50, result.map50_95, result.miou,
                          result.images, errors, result.latency_ms);
  });
}

}  // namespace

void bind_vision(nb::module_& module) {
  bind_frame(module);
  bind_video(module);
  bind_classifier(module);
  bind_detector(module);
  bind_segmenter(module);
  bind_evaluation(module);
}

}  // namespace ingot::python
