#include <cstring>
#include <mutex>

#include "vision/feeder.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

struct HostFeeder final : Feeder {
  HostFeeder(const Model& model, int64_t batch) : model(model), batch(batch) {}
  std::unique_ptr<Tray> make_tray() override;

  Model model;
  int64_t batch;
  std::mutex turn;
};

class HostTray final : public Tray {
 public:
  explicit HostTray(HostFeeder& feeder)
      : feeder_(feeder), model_(feeder.model), samples_(model_.input().type, model_.input_shape(feeder.batch)) {}

  size_t clear(const Image&) override { return samples_.bytes(); }
  size_t bytes_for(const Image&) const override { return samples_.bytes() / feeder_.batch; }

  void put(const Image& image, int64_t, size_t offset) override {
    const Tensor sample = preprocess(image, model_.preprocessing, {samples_.type(), samples_.shape()});
    std::memcpy(samples_.data<char>() + offset, sample.data(), sample.bytes());
  }

  Tensor run(int64_t count, size_t) override {
    const int64_t batch = model_.has_free_batch() ? count : feeder_.batch;
    const Tensor input(samples_.type(), model_.input_shape(batch), samples_.data());
    const std::lock_guard lock(feeder_.turn);
    const Tensor scores = model_.context.run({{model_.input().name, input}}).begin()->second;
    check_rows(scores.shape(), batch);
    return scores.cast(DataType::float32).reshaped({batch, scores.size() / batch});
  }

 private:
  HostFeeder& feeder_;
  const Model& model_;
  Tensor samples_;
};

std::unique_ptr<Tray> HostFeeder::make_tray() { return std::make_unique<HostTray>(*this); }

}  // namespace

std::unique_ptr<Feeder> host_feeder(const Model& model, int64_t batch) {
  return std::make_unique<HostFeeder>(model, batch);
}

void check_rows(const Shape& scores, int64_t batch) {
  if (batch > 1 && scores[0] != batch)
    fail("the output is {} for a batch of {}; this model takes one image at a time", ingot::to_string(scores), batch);
}

}  // namespace ingot::vision
