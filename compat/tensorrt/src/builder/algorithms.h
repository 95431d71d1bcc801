#pragma once

#include <deque>

#include "ingot/tactic_chooser.h"
#include "support.h"

// Ingot's steps and tactics, as an IAlgorithmSelector sees them.
namespace ingot::trt {

/// The number that a program knows a tactic by. It is the same in every build.
uint64_t hash_of(const TacticChoice::Tactic& tactic);

class AlgorithmOperand final : public nv::IAlgorithmIOInfo {
 public:
  explicit AlgorithmOperand(const TacticChoice::Operand& operand);

  nv::TensorFormat getTensorFormat() const noexcept override { return format_; }
  nv::DataType getDataType() const noexcept override { return type_; }
  nv::Dims getStrides() const noexcept override { return strides_; }
  int64_t getVectorizedDim() const noexcept override { return -1; }
  int64_t getComponentsPerElement() const noexcept override { return 1; }

  const nv::Dims dimensions;

 private:
  nv::TensorFormat format_;
  nv::DataType type_;
  nv::Dims strides_;
};

class Algorithm final : public nv::IAlgorithm {
 public:
  Algorithm(const TacticChoice::Tactic& tactic, const std::deque<AlgorithmOperand>& operands)
      : variant_(hash_of(tactic)), tactic_(tactic), operands_(operands) {}

  const nv::IAlgorithmIOInfo& getAlgorithmIOInfo(int32_t index) const noexcept override;
  const nv::IAlgorithmIOInfo* getAlgorithmIOInfoByIndex(int32_t index) const noexcept override;
  const nv::IAlgorithmVariant& getAlgorithmVariant() const noexcept override { return variant_; }
  float getTimingMSec() const noexcept override { return static_cast<float>(tactic_.milliseconds); }
  size_t getWorkspaceSize() const noexcept override { return tactic_.workspace_bytes; }

 private:
  struct Variant final : nv::IAlgorithmVariant {
    explicit Variant(uint64_t hash) : hash(hash) {}
    int64_t getImplementation() const noexcept override { return 0; }
    int64_t getTactic() const noexcept override { return static_cast<int64_t>(hash); }
    uint64_t hash;
  };

  Variant variant_;
  TacticChoice::Tactic tactic_;
  const std::deque<AlgorithmOperand>& operands_;
};

class AlgorithmContext final : public nv::IAlgorithmContext {
 public:
  AlgorithmContext(std::string name, const TacticChoice& choice);

  const char* getName() const noexcept override { return name_.c_str(); }
  /// A step is tuned for one shape, so the selector has no effect.
  nv::Dims getDimensions(int32_t index, nv::OptProfileSelector) const noexcept override;
  int32_t getNbInputs() const noexcept override { return input_count_; }
  int32_t getNbOutputs() const noexcept override {
    return static_cast<int32_t>(operands_.size()) - input_count_;
  }

  /// One for each tactic, in order.
  std::deque<Algorithm> algorithms;

 private:
  std::string name_;
  int32_t input_count_;
  std::deque<AlgorithmOperand> operands_;
};

}  // namespace ingot::trt
