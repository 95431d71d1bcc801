#include "common/step_text.h"
#include "model.h"

namespace ingot::trt {
namespace {

using Format = nv::LayerInformationFormat;

class Inspector final : public nv::IEngineInspector {
 public:
  Inspector(std::shared_ptr<const Model> model, const Reporting& engine)
      : model_(std::move(model)) {
    reportLike(engine);
  }

  const nv::IExecutionContext* getExecutionContext() const noexcept override { return context_; }

  bool setExecutionContext(const nv::IExecutionContext* context) noexcept override {
    return succeeds(*this, "setExecutionContext", [&] {
      steps_ = context ? std::optional(steps_of(*context)) : std::nullopt;
      context_ = context;
    });
  }

  const char* getLayerInformation(int32_t index, Format format) const noexcept override {
    return guarded(*this, "getLayerInformation", [&] {
      text_ = describe_step(element(steps(), index, "layer"), format == Format::kJSON);
      return text_.c_str();
    });
  }

  const char* getEngineInformation(Format format) const noexcept override {
    return guarded(*this, "getEngineInformation", [&] {
      const auto first = model_->binding_names.begin();
      text_ = describe_engine(steps(), {first, first + model_->binding_count()},
                              format == Format::kJSON);
      return text_.c_str();
    });
  }

 private:
  const std::vector<StepInfo>& steps() const {
    if (!steps_) steps_ = model_->steps();
    return *steps_;
  }

  std::shared_ptr<const Model> model_;
  const nv::IExecutionContext* context_ = nullptr;
  mutable std::optional<std::vector<StepInfo>> steps_;
  mutable std::string text_;
};

}  // namespace

nv::IEngineInspector* new_inspector(std::shared_ptr<const Model> model,
                                    const nv::detail::Reporting& engine) {
  return new Inspector(std::move(model), engine);
}

}  // namespace ingot::trt
