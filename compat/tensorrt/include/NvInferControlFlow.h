// Loops and conditionals. The layers inside one are those that depend on what enters it.
#pragma once

#include "NvInferTensor.h"

namespace nvinfer1 {

class ILoop;
class IIfConditional;

class TENSORRTAPI ILoopBoundaryLayer : public ILayer {
 public:
  ILoop* getLoop() const noexcept;
};

/// Its second input is the value for the next iteration.
class IRecurrenceLayer : public ILoopBoundaryLayer {};

class ITripLimitLayer : public ILoopBoundaryLayer {
 public:
  TripLimit getTripLimit() const noexcept { return static_cast<TripLimit>(settings().operation); }
};

class IIteratorLayer : public ILoopBoundaryLayer {
 public:
  INGOT_SETTING(int32_t, Axis, axis)
  INGOT_SETTING(bool, Reverse, is_reversed)
};

/// A second input gives the length of a concatenation, which zeros fill up.
class ILoopOutputLayer : public ILoopBoundaryLayer {
 public:
  INGOT_SETTING(int32_t, Axis, axis)
  LoopOutput getLoopOutput() const noexcept {
    return static_cast<LoopOutput>(settings().operation);
  }
};

class ILoop {
 public:
  virtual IRecurrenceLayer* addRecurrence(ITensor& initial) noexcept = 0;
  virtual ITripLimitLayer* addTripLimit(ITensor& tensor, TripLimit limit) noexcept = 0;
  virtual IIteratorLayer* addIterator(ITensor& tensor, int32_t axis = 0,
                                      bool reverse = false) noexcept = 0;
  virtual ILoopOutputLayer* addLoopOutput(ITensor& tensor, LoopOutput kind,
                                          int32_t axis = 0) noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;

 protected:
  virtual ~ILoop() = default;
};

class TENSORRTAPI IIfConditionalBoundaryLayer : public ILayer {
 public:
  IIfConditional* getConditional() const noexcept;
};

class IConditionLayer : public IIfConditionalBoundaryLayer {};
class IIfConditionalInputLayer : public IIfConditionalBoundaryLayer {};
class IIfConditionalOutputLayer : public IIfConditionalBoundaryLayer {};

class IIfConditional {
 public:
  virtual IConditionLayer* setCondition(ITensor& condition) noexcept = 0;
  virtual IIfConditionalInputLayer* addInput(ITensor& input) noexcept = 0;
  virtual IIfConditionalOutputLayer* addOutput(ITensor& ifTrue, ITensor& ifFalse) noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;

 protected:
  virtual ~IIfConditional() = default;
};

}  // namespace nvinfer1
