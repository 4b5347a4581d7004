#include "onnx/refit_choice.hpp"

namespace ingot::onnx {
namespace {

/// Scalars, sizes and zero points are left out, as the patterns that make a model fast are found by their values.
bool is_usual_weight(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const bool is_quantized_matrix = is_integer(dtype) && bits_of(dtype) <= 8 && tensor.shape().size() > 1;
  return is_quantized_matrix || (is_float(dtype) && !tensor.shape().empty());
}

}  // namespace

void RefitChoice::add(const std::optional<std::string>& pattern) {
  if (pattern) {
    patterns_.try_emplace(*pattern, false);
  } else {
    takes_usual_ = true;
  }
}

bool RefitChoice::chooses(const NamedTensor& initializer) {
  if (initializer.value.count() == 0 || initializer.value.dtype() == DType::string) return false;
  bool is_chosen = takes_usual_ && is_usual_weight(initializer.value);
  for (auto& [pattern, has_matched] : patterns_) {
    if (matches_pattern(initializer.name, pattern)) is_chosen = has_matched = true;
  }
  return is_chosen;
}

void RefitChoice::add_weights(const GraphDef& model, Scope& scope) {
  if (!takes_usual_ && patterns_.empty()) return;
  for (const NamedTensor& initializer : model.initializers) {
    if (scope.find(initializer.name)) continue;
    if (chooses(initializer)) {
      scope.define(initializer.name, weight(scope.graph(), initializer.name, initializer.value));
    } else {
      others_[initializer.name] = digest_of(initializer.value);
    }
  }
}

ConstantDigests RefitChoice::constant_digests(const Knowledge& knowledge) const {
  for (const auto& [pattern, has_matched] : patterns_) {
    require(has_matched, "{} is to be refittable, but matches the name of no initializer", quote(pattern));
  }
  ConstantDigests digests = others_;
  for (const auto& [name, value] : knowledge.frozen_weights()) digests[name] = digest_of(value);
  return digests;
}

}  // namespace ingot::onnx
