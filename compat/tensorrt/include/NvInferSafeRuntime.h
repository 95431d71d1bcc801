// Ingot has no safety runtime. These types let a program compile that looks for one as it runs.
#pragma once

#include "NvInferRuntime.h"

namespace nvinfer1 {
namespace safe {

class IExecutionContext;

class ICudaEngine : public nvinfer1::ICudaEngine {
 public:
  virtual IExecutionContext* createExecutionContext() noexcept = 0;

 private:
  nvinfer1::IExecutionContext* createExecutionContext(
      ExecutionContextAllocationStrategy) noexcept override = 0;
};

class IExecutionContext : public nvinfer1::IExecutionContext {
 public:
  const ICudaEngine& getEngine() const noexcept override = 0;
};

class IRuntime : public detail::Reporting {
 public:
  virtual ICudaEngine* deserializeCudaEngine(const void* plan, std::size_t size) noexcept = 0;
};

}  // namespace safe

namespace consistency {

class IConsistencyChecker : public detail::Owned {
 public:
  virtual bool validate() const noexcept = 0;
};

}  // namespace consistency
}  // namespace nvinfer1
