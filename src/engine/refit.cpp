#include "engine/refit.hpp"

#include <algorithm>
#include <ranges>

#include "base/threads.hpp"
#include "graph/ops/elementwise.hpp"
#include "passes/driver/copier.hpp"
#include "reference/reference.hpp"

namespace ingot {
namespace {

constexpr int most_copying_threads = 8;

/// Other floats are taken only for f32, which none of those in use for weights can overflow.
void require_fit(const Tensor& given, const ops::Weight& weight) {
  const bool converts =
      given.dtype() == weight.type.dtype || (is_float(given.dtype()) && weight.type.dtype == DType::f32);
  require(converts && given.type().shape == weight.type.shape, "the weight {} must be {}, but was given {}",
          quote(weight.label), weight.type, given.type());
}

Tensor copy_as(const Tensor& given, DType dtype) {
  if (given.dtype() != dtype) {
    Bindings none;
    return reference::evaluate(ops::Cast{dtype}, std::vector{given}, none).front();
  }
  Tensor copy(dtype, given.shape());
  std::ranges::copy(given.bytes(), copy.bytes().begin());
  return copy;
}

}  // namespace

void settle_weights(const Graph& imported, Blueprint& blueprint) {
  ConstantDigests& constants = blueprint.constant_digests;
  const Weights used = weights_in(*blueprint.portable);
  if (std::ranges::any_of(std::views::keys(used), [&](const std::string& name) { return constants.contains(name); })) {
    blueprint.portable = replace_weights(*blueprint.portable, [&](const ops::Weight& weight) {
      return constants.contains(weight.label) ? Op(ops::Constant{weight.value}) : Op(weight);
    });
  }
  for (const Node& node : imported.nodes()) {
    const auto* weight = node.op.as<ops::Weight>();
    if (weight && !used.contains(weight->label)) constants.try_emplace(weight->label);
  }
}

const ops::Weight& find_weight(const Weights& weights, const std::string& name) {
  if (const auto found = weights.find(name); found != weights.end()) return found->second;
  constexpr size_t most_listed = 5;
  require(!weights.empty(), "the engine has no weights that can be refitted: build it as refittable");
  std::vector<std::string> names;
  for (const std::string& known : std::views::keys(weights) | std::views::take(most_listed))
    names.push_back(quote(known));
  if (weights.size() > most_listed) names.push_back(text("and {} more", weights.size() - most_listed));
  fail(Fault::invalid, "the engine has no weight {}: it has {}", quote(name), join(names));
}

NamedTensors checked_copies(const NamedTensors& given, const Weights& weights, const ConstantDigests& constants) {
  NamedTensors copies;
  std::vector<NamedTensors::iterator> entries;
  for (const auto& [name, value] : given) {
    if (const auto constant = constants.find(name); constant != constants.end()) {
      require(!constant->second || constant->second == digest_of(value),
              "{} has changed, but is not refittable in this engine: build it again, and if that is an initializer "
              "which decides no size, name it among the refittable weights",
              quote(name));
      continue;
    }
    require_fit(value, find_weight(weights, name));
    entries.push_back(copies.emplace(name, value).first);
  }
  if (entries.empty()) return copies;
  ThreadPool pool(std::min({static_cast<int>(entries.size()), usable_cores(), most_copying_threads}));
  pool.for_each(std::ssize(entries), [&](int64_t index, int /*thread*/) {
    auto& [name, value] = *entries[index];
    value = copy_as(value, weights.at(name).type.dtype);
  });
  return copies;
}

}  // namespace ingot
