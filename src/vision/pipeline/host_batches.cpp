#include <cstring>
#include <mutex>

#include "vision/pipeline/batch_source.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

struct HostBatchSource final : BatchSource {
  HostBatchSource(const Model& model, int64_t batch) : model(model), batch(batch) {}
  std::unique_ptr<BatchBuffer> make_buffer() override;

  Model model;
  int64_t batch;
  std::mutex turn;
};

class HostBatchBuffer final : public BatchBuffer {
 public:
  explicit HostBatchBuffer(HostBatchSource& source)
      : source_(source),
        model_(source.model),
        samples_(model_.input().type, model_.input_shape(source.batch)) {}

  size_t clear(const Image&) override { return samples_.bytes(); }
  size_t bytes_for(const Image&) const override { return samples_.bytes() / source_.batch; }

  void put(const Image& image, int64_t, size_t offset) override {
    const Tensor sample =
        preprocess(image, model_.preprocessing, {samples_.type(), samples_.shape()});
    std::memcpy(samples_.data<char>() + offset, sample.data(), sample.bytes());
  }

  Tensor run(int64_t count, size_t) override {
    const int64_t batch = model_.has_free_batch() ? count : source_.batch;
    const Tensor input(samples_.type(), model_.input_shape(batch), samples_.data());
    const std::lock_guard lock(source_.turn);
    const Tensor outputs = model_.context.run({{model_.input().name, input}}).begin()->second;
    check_rows(outputs.shape(), batch);
    return outputs.cast(DataType::float32).reshaped({batch, outputs.size() / batch});
  }

 private:
  HostBatchSource& source_;
  const Model& model_;
  Tensor samples_;
};

std::unique_ptr<BatchBuffer> HostBatchSource::make_buffer() {
  return std::make_unique<HostBatchBuffer>(*this);
}

}  // namespace

std::unique_ptr<BatchSource> host_source(const Model& model, int64_t batch) {
  return std::make_unique<HostBatchSource>(model, batch);
}

void check_rows(const Shape& outputs, int64_t batch) {
  if (batch > 1 && outputs[0] != batch)
    fail("the output is {} for a batch of {}; this model takes one image at a time",
         ingot::to_string(outputs), batch);
}

}  // namespace ingot::vision
