#pragma once

#include "network/network.hpp"

// Loops and conditionals as the program describes them.
namespace nvinfer1::library {

/// Whether a part gives one of its whole's results.
inline bool is_exit(const Node& part) {
  return part.kind == LayerType::kLOOP_OUTPUT || part.kind == LayerType::kCONDITIONAL_OUTPUT;
}

/// Null unless the loop has a limit of the kind kCOUNT.
Tensor* trip_count_of(const Node& loop);

template <typename Interface>
class Construct : public Interface {
 public:
  void setName(const char* name) noexcept override { whole_.rename(name); }
  const char* getName() const noexcept override { return whole_.name(); }

 protected:
  Construct(Network& network, const char* kind, Values (*rule)(Step&));

  template <typename Layer>
  Layer* add_part(LayerType kind, std::initializer_list<ITensor*> inputs);

  Node& whole_;
};

class Loop final : public Construct<ILoop> {
 public:
  explicit Loop(Network& network);

  IRecurrenceLayer* addRecurrence(ITensor& first) noexcept override;
  ITripLimitLayer* addTripLimit(ITensor& limit, TripLimit kind) noexcept override;
  IIteratorLayer* addIterator(ITensor& iterated, int32_t axis, bool reverse) noexcept override;
  ILoopOutputLayer* addLoopOutput(ITensor& inner, LoopOutput kind, int32_t axis) noexcept override;
};

class Conditional final : public Construct<IIfConditional> {
 public:
  explicit Conditional(Network& network);

  IConditionLayer* setCondition(ITensor& condition) noexcept override;
  IIfConditionalInputLayer* addInput(ITensor& outer) noexcept override;
  IIfConditionalOutputLayer* addOutput(ITensor& if_true, ITensor& if_false) noexcept override;
};

}  // namespace nvinfer1::library
