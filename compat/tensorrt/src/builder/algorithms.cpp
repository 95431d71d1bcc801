#include "algorithms.h"

#include <xxhash.h>

namespace ingot::trt {
namespace {

nv::TensorFormat format_of(const TacticChoice::Operand& operand) {
  const bool is_image = operand.strides.size() == 4 && operand.type.shape[1] > 1;
  const bool has_channels_last = is_image && operand.strides[1] == 1 && operand.strides[3] > 1;
  return has_channels_last ? nv::TensorFormat::kHWC : nv::TensorFormat::kLINEAR;
}

/// Inside an engine a tensor may have more axes than Dims holds.
nv::Dims last_dims_of(const Shape& shape) {
  return dims_of(shape, shape.size() - std::min<size_t>(shape.size(), nv::Dims::MAX_DIMS));
}

/// It may also have a type that TensorRT lacks, which shows as the real or the integer one.
nv::DataType nearest_type_of(DataType type) try { return type_of(type); } catch (const Error&) {
  return is_real(type) ? nv::DataType::kFLOAT : nv::DataType::kINT32;
}

}  // namespace

uint64_t hash_of(const TacticChoice::Tactic& tactic) {
  // Programs print it as a signed number, and read it back as either.
  return XXH3_64bits(tactic.name.data(), tactic.name.size()) >> 1;
}

AlgorithmOperand::AlgorithmOperand(const TacticChoice::Operand& operand)
    : dimensions(last_dims_of(operand.type.shape)),
      format_(format_of(operand)),
      type_(nearest_type_of(operand.type.type)),
      strides_(last_dims_of(operand.strides)) {}

const nv::IAlgorithmIOInfo* Algorithm::getAlgorithmIOInfoByIndex(int32_t index) const noexcept {
  return index >= 0 && index < std::ssize(operands_) ? &operands_[index] : nullptr;
}

const nv::IAlgorithmIOInfo& Algorithm::getAlgorithmIOInfo(int32_t index) const noexcept {
  const nv::IAlgorithmIOInfo* found = getAlgorithmIOInfoByIndex(index);
  return found ? *found : operands_.front();
}

AlgorithmContext::AlgorithmContext(std::string name, const TacticChoice& choice)
    : name_(std::move(name)), input_count_(static_cast<int32_t>(choice.inputs.size())) {
  for (const auto* list : {&choice.inputs, &choice.outputs})
    for (const TacticChoice::Operand& operand : *list) operands_.emplace_back(operand);
  for (const TacticChoice::Tactic& tactic : choice.tactics)
    algorithms.emplace_back(tactic, operands_);
}

nv::Dims AlgorithmContext::getDimensions(int32_t index, nv::OptProfileSelector) const noexcept {
  return index >= 0 && index < std::ssize(operands_) ? operands_[index].dimensions : kInvalidDims;
}

}  // namespace ingot::trt
