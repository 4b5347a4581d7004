#include "engine/variants.hpp"

#include <algorithm>

namespace ingot {
namespace {

/// Each holds its own rearranged weights.
constexpr size_t most_variants = 32;

/// The caller's tensors may borrow their elements.
Tensor copy_of(const Tensor& tensor) {
  Tensor copy(tensor.dtype(), tensor.shape());
  std::ranges::copy(tensor.bytes(), copy.bytes().begin());
  return copy;
}

}  // namespace

std::shared_ptr<const Engine> Variants::find(const Engine& owner, const std::vector<Tensor>& inputs, const Log& log) {
  require(inputs.size() == owner.inputs().size(), "expected {} inputs, but was given {}", owner.inputs().size(),
          inputs.size());
  const std::lock_guard lock(mutex_);
  if (!owner.is_deferred()) {
    if (!own_) own_.emplace().parse(*owner.source());
    if (own_->suits(inputs)) return nullptr;
  }
  for (const Variant& variant : variants_) {
    if (variant.network.suits(inputs)) return variant.engine;
  }
  if (!may_plan_) {
    fail(Fault::unsupported,
         "these inputs decide ranks or axes that the engine has no plan for, and planning again is forbidden: allow "
         "it, or give such inputs when building");
  }
  variants_.push_back(build(owner, inputs, log));
  if (variants_.size() > most_variants) variants_.pop_front();
  return variants_.back().engine;
}

Variants::Variant Variants::build(const Engine& owner, const std::vector<Tensor>& inputs, const Log& log) {
  log.write(Severity::info, "these inputs decide ranks or axes: planning for them");
  Network network;
  NamedShapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    network.fix_input(owner.inputs()[i].name, copy_of(inputs[i]));
    shapes[owner.inputs()[i].name] = inputs[i].shape();
  }
  network.parse(*owner.source());
  BuildOptions options = owner.options_for_more_plans(*owner.device());
  options.shapes = {shapes};
  const auto engine = std::make_shared<Engine>(Engine::build(network, owner.device(), options, log));
  require(std::ranges::equal(engine->outputs(), owner.outputs(), {}, &Port::name, &Port::name),
          "the model's outputs are not the tensors, sequences and optionals that it declares");
  return {std::move(network), engine};
}

}  // namespace ingot
