#include "graph/custom_operators.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "base/error.hpp"

namespace ingot {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::pair<std::optional<std::string>, std::string>, CustomOperatorPtr> operators;
};

/// Never destroyed: at exit, the code or the interpreter behind an operator may be gone already.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

CustomOperatorPtr register_custom_operator(const std::optional<std::string>& domain, const std::string& type,
                                           CustomOperatorPtr definition) {
  const std::lock_guard lock(registry().mutex);
  return std::exchange(registry().operators[{domain, type}], std::move(definition));
}

CustomOperatorPtr find_custom_operator(const std::string& domain, const std::string& type) {
  const std::lock_guard lock(registry().mutex);
  for (const std::optional<std::string>& key : {std::optional(domain), std::optional<std::string>()}) {
    const auto found = registry().operators.find({key, type});
    if (found != registry().operators.end() && found->second) return found->second;
  }
  return nullptr;
}

CustomOperatorPtr require_custom_operator(const ops::Custom& op, bool on_gpu) {
  CustomOperatorPtr found = find_custom_operator(op.domain, op.type);
  if (!found) {
    fail(Fault::unsupported, "the custom operator {} is missing: register it, or load its library with --plugin",
         quote(op.full_name()));
  }
  if (!found->computes_on_host() && !(on_gpu && found->launches())) {
    fail(Fault::unsupported, "the custom operator {} has no {}", quote(op.full_name()),
         on_gpu ? "kernel, launching function or host function" : "host function, which this device needs");
  }
  return found;
}

}  // namespace ingot
