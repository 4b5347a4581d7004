// Loops, conditionals and assertions. They need an explicit batch.
#ifndef INGOT_TENSORRT_CONTROL_H
#define INGOT_TENSORRT_CONTROL_H

#include "layer.h"

namespace nvinfer1 {

class ILoop;
class IIfConditional;

INGOT_ENUM(LoopOutput, kLAST_VALUE, kCONCATENATE, kREVERSE)
INGOT_ENUM(TripLimit, kCOUNT, kWHILE)

class ILoopBoundaryLayer : public ILayer {
  INGOT_SETTING(ILoop*, Loop, nullptr)
};

/// Input 1 is its value on the next trip.
class IRecurrenceLayer : public ILoopBoundaryLayer {};

class ITripLimitLayer : public ILoopBoundaryLayer {
  INGOT_PROPERTY(TripLimit, TripLimit, {})
};

class IIteratorLayer : public ILoopBoundaryLayer {
  INGOT_PROPERTY(int32_t, Axis, 0)
  INGOT_PROPERTY(bool, Reverse, false)
};

/// Input 1, if it is set, is the length of the new axis. Zeros stand for the trips that did not happen.
class ILoopOutputLayer : public ILoopBoundaryLayer {
  INGOT_PROPERTY(LoopOutput, LoopOutput, {})
  INGOT_PROPERTY(int32_t, Axis, 0)
};

/// The layers inside it are those that depend on its recurrences or iterators.
class ILoop : public INoCopy {
 public:
  virtual void setName(char const* name) noexcept = 0;
  virtual char const* getName() const noexcept = 0;
  virtual IRecurrenceLayer* addRecurrence(ITensor& first) noexcept = 0;
  virtual ITripLimitLayer* addTripLimit(ITensor& limit, TripLimit kind) noexcept = 0;
  virtual IIteratorLayer* addIterator(ITensor& whole, int32_t axis = 0, bool reverse = false) noexcept = 0;
  virtual ILoopOutputLayer* addLoopOutput(ITensor& inner, LoopOutput kind, int32_t axis = 0) noexcept = 0;
};

class IIfConditionalBoundaryLayer : public ILayer {
  INGOT_SETTING(IIfConditional*, Conditional, nullptr)
};

class IConditionLayer : public IIfConditionalBoundaryLayer {};
class IIfConditionalInputLayer : public IIfConditionalBoundaryLayer {};
class IIfConditionalOutputLayer : public IIfConditionalBoundaryLayer {};

/// The layers in its branches are those that depend on its inputs.
class IIfConditional : public INoCopy {
 public:
  virtual void setName(char const* name) noexcept = 0;
  virtual char const* getName() const noexcept = 0;
  virtual IConditionLayer* setCondition(ITensor& condition) noexcept = 0;
  virtual IIfConditionalInputLayer* addInput(ITensor& outer) noexcept = 0;
  virtual IIfConditionalOutputLayer* addOutput(ITensor& ifTrue, ITensor& ifFalse) noexcept = 0;
};

class IAssertionLayer : public ILayer {
  INGOT_TEXT_PROPERTY(Message)
};

}  // namespace nvinfer1

#endif
