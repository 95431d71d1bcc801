#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "ingot/installation.h"
#include "vision/pipeline/batch_source.h"
#include "vision/pipeline/preprocess_network.h"

namespace ingot::vision {
namespace {

/// A buffer grows beyond this only for a single image that needs it, as pinning memory is slow.
/// Large photos thus make smaller batches, which costs little beside decoding them.
constexpr size_t kUsualMostBytes = size_t{16} << 20;

/// The source pixels along one axis that can have a part in those that are kept.
std::pair<int64_t, int64_t> pixels_used(int64_t size, Extent extent) {
  const auto [scaled, first, count] = extent;
  const double step = static_cast<double>(size) / static_cast<double>(scaled);
  const double margin = std::max(step, 1.0) + 1;
  const auto begin = static_cast<int64_t>(static_cast<double>(first) * step - margin);
  const auto end = static_cast<int64_t>(static_cast<double>(first + count) * step + margin);
  return {std::max<int64_t>(begin, 0), std::min(end, size)};
}

/// Pinned memory, and its twin on the device. An integrated GPU needs no twin.
struct Mirror {
  Buffer host;
  Buffer device;

  Mirror(const Device& where, size_t bytes)
      : host(where, MemoryKind::mapped, bytes),
        device(is_integrated_gpu(where) ? host : Buffer(where, MemoryKind::device, bytes)) {}

  void upload(size_t bytes, const Stream& stream) const {
    if (device.data() != host.data()) stream.copy(device.data(), host.data(), bytes);
  }
};

struct DeviceBatchSource final : BatchSource {
  DeviceBatchSource(const Model& model, int64_t batch)
      : model(model),
        batch(batch),
        device(model.engine.device()),
        engine(build_preprocessor(model.preprocessing,
                                  {model.input().type, model.input_shape(batch)}, device)),
        preprocessor(engine.create_context()),
        samples(device, MemoryKind::device, engine.outputs().front().bytes) {
    preprocessor.bind(engine.outputs().front().name, samples.data());
  }
  std::unique_ptr<BatchBuffer> make_buffer() override;

  Model model;
  int64_t batch;
  Device device;
  Engine engine;
  Context preprocessor;
  Buffer samples;
  /// The buffers share it, as giving the network new addresses takes time.
  std::optional<Buffer> outputs;
  /// Guards the contexts and the buffers.
  std::mutex turn;
};

class DeviceBatchBuffer final : public BatchBuffer {
 public:
  explicit DeviceBatchBuffer(DeviceBatchSource& source)
      : source_(source),
        model_(source.model),
        layout_(model_.input().default_shape),
        layouts_(source.device, source.batch * sizeof(LayoutRow)),
        stream_(source.device) {}

  size_t clear(const Image& first) override {
    const size_t bytes = bytes_for(first);
    const size_t for_batch = std::min(bytes * source_.batch * 5 / 4, kUsualMostBytes);
    // Capacities are powers of two, as the preprocessor must be made ready for each.
    const size_t wanted = std::bit_ceil(std::max(bytes, for_batch));
    if (!pixels_ || pixels_->host.bytes() < wanted) pixels_.emplace(source_.device, wanted);
    std::memset(layouts_.host.data(), 0, layouts_.host.bytes());
    return pixels_->host.bytes();
  }

  size_t bytes_for(const Image& image) const override { return image.pixels.size(); }

  void put(const Image& image, int64_t place, size_t offset) override {
    const Fit fit({image.width, image.height}, model_.preprocessing, layout_.sides());
    static_cast<LayoutRow*>(layouts_.host.data())[place] =
        LayoutRow(Sampling(frame_of(image)), offset, fit, model_.preprocessing.fill);
    // What a crop leaves out is not copied.
    const auto [top, bottom] = pixels_used(image.height, fit.rows);
    const auto [left, right] = pixels_used(image.width, fit.columns);
    for (int64_t y = top; y < bottom; ++y) {
      const int64_t start = 3 * (y * image.width + left);
      std::memcpy(static_cast<uint8_t*>(pixels_->host.data()) + offset + start,
                  &image.pixels[start], 3 * (right - left));
    }
  }

  Tensor run(int64_t count, size_t bytes) override {
    // These copies overlap the run of the batch before.
    pixels_->upload(bytes, stream_);
    layouts_.upload(layouts_.host.bytes(), stream_);

    // The network meets few batch sizes, as each new one takes time to prepare.
    const auto rounded = static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(count)));
    const int64_t batch =
        model_.has_free_batch() ? std::min(rounded, source_.batch) : source_.batch;
    std::unique_lock lock(source_.turn);
    const Tensor outputs = enqueue(batch);
    model_.context.synchronize(stream_.handle());
    lock.unlock();
    return outputs.cast(DataType::float32);
  }

 private:
  /// Gives the outputs that will arrive.
  Tensor enqueue(int64_t batch) {
    Context& preprocessor = source_.preprocessor;
    Context& network = model_.context;
    preprocessor.bind("pixels", pixels_->device.data(),
                      {static_cast<int64_t>(pixels_->device.bytes())});
    preprocessor.bind("layouts", layouts_.device.data());
    network.bind(model_.input().name, source_.samples.data(), model_.input_shape(batch));
    const Binding& output = model_.output();
    const Shape shape = network.shape(output.name);
    check_rows(shape, batch);
    const size_t bytes = network.bytes(output.name);
    network.bind(output.name, at_least(source_.outputs, MemoryKind::device, bytes));
    void* const outputs = at_least(outputs_, MemoryKind::pinned, bytes);

    preprocessor.enqueue(stream_.handle());
    network.enqueue(stream_.handle());
    stream_.copy(outputs, source_.outputs->data(), bytes);
    return {output.type, {batch, element_count(shape) / batch}, outputs};
  }

  void* at_least(std::optional<Buffer>& buffer, MemoryKind kind, size_t bytes) const {
    if (!buffer || buffer->bytes() < bytes) buffer.emplace(source_.device, kind, bytes);
    return buffer->data();
  }

  DeviceBatchSource& source_;
  const Model& model_;
  Layout layout_;
  Mirror layouts_;
  std::optional<Mirror> pixels_;
  std::optional<Buffer> outputs_;
  Stream stream_;
};

std::unique_ptr<BatchBuffer> DeviceBatchSource::make_buffer() {
  return std::make_unique<DeviceBatchBuffer>(*this);
}

}  // namespace

std::unique_ptr<BatchSource> device_source(const Model& model, int64_t batch) {
  auto source = std::make_unique<DeviceBatchSource>(model, batch);
  // A trial on blank images shows at once whether this way works.
  DeviceBatchBuffer buffer(*source);
  buffer.clear({1, 1, {0, 0, 0}});
  buffer.run(batch, 0);
  return source;
}

}  // namespace ingot::vision
