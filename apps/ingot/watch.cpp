#include "watch.h"

#include "destinations.h"
#include "terminal.h"

namespace ingot::cli {

std::string Picture::title() const {
  return number ? fmt::format("{}, frame {}", escaped(file), *number) : escaped(file);
}

Watch::Watch(const Arguments& arguments)
    : sources_(find_sources(arguments.sources)),
      most_frames_(arguments.frames),
      // Drawing needs the pixels on the host.
      decodes_on_cpu_(arguments.no_nvdec || !arguments.save.empty()) {
  if (!arguments.save.empty()) drawings_ = drawing_paths(sources_, arguments.save);
}

int Watch::run(const Task& task) const {
  return visit_sources(
      sources_, [&](std::span<const Source> images) { return run_on_images(images, task); },
      [&](const Source& video) { return run_on_video(video, task); });
}

int Watch::run_on_images(std::span<const Source> images, const Task& task) const {
  std::vector<std::filesystem::path> files;
  for (const Source& image : images) files.push_back(image.path);
  // nvJPEG's pixels are not quite the CPU's, which only matters where all else is exact.
  const bool needs_cpu = decodes_on_cpu_ || task.engine.precision() == Precision::fp32;
  vision::FrameQueue queue(files, needs_cpu ? Device{Device::Kind::cpu} : task.engine.device());
  const ImageProgress progress(files.size());
  int status = 0;
  while (const std::optional<vision::VideoFrame> next = queue.next()) {
    if (!next->error.empty()) {
      show_message("error", next->error);
      status = 1;
      continue;
    }
    const size_t source = &images[next->number] - sources_.data();
    progress.hide();
    task.run({source, files[next->number], std::nullopt, next->frame});
    flush_results();
    progress.show(next->number + 1);
    if (drawings_.empty()) continue;
    vision::Image image = vision::to_image(next->frame);
    task.draw(image);
    create_folder_of(drawings_[source]);
    vision::write_image(image, drawings_[source]);
  }
  return status;
}

int Watch::run_on_video(const Source& source, const Task& task) const {
  const size_t position = &source - sources_.data();
  std::optional<vision::VideoWriter> writer;
  const auto use = [&](const vision::Video& video, const vision::VideoFrame& frame) {
    if (!drawings_.empty() && !writer) {
      create_folder_of(drawings_[position]);
      writer.emplace(drawings_[position], video.rate());
    }
    try {
      task.run({position, video.name(), frame.number, frame.frame});
      flush_results();
    } catch (const Error& error) {
      // A live source's recording cannot be made again.
      if (writer && video.is_live()) writer->finish();
      fail("'{}', frame {}: {}", video.name(), frame.number, error.what());
    }
    if (!writer) return;
    vision::Image image = vision::to_image(frame.frame);
    task.draw(image);
    writer->write(image, frame.seconds);
  };
  const Device device = decodes_on_cpu_ ? Device{Device::Kind::cpu} : task.engine.device();
  const int status = play(source, device, most_frames_, use);
  if (writer) writer->finish();
  return status;
}

}  // namespace ingot::cli
