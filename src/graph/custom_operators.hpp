#pragma once

#include <functional>
#include <optional>

#include "graph/graph.hpp"
#include "graph/ops/custom.hpp"

// The operators that users register, for the whole process. src/api implements these classes over their callbacks.
namespace ingot {

struct CustomCall {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  /// If there is a way to get a workspace, the work is launched on `stream`, and the tensors are views of GPU memory.
  std::function<void*(int64_t bytes)> reserve_workspace;
  void* stream = nullptr;
};

/// Computes one node, for one thread at a time.
class CustomInstance {
 public:
  virtual ~CustomInstance() = default;
  virtual void run(const CustomCall& call) = 0;
};

class CustomOperator {
 public:
  virtual ~CustomOperator() = default;

  virtual bool computes_on_host() const = 0;
  virtual bool launches() const = 0;
  /// Runs the shape rule, which fills in the rest of `op` and may add conditions to `graph`.
  virtual void complete(ops::Custom& op, const Values& inputs, size_t output_count, Graph& graph) const = 0;
  /// This and `op` outlive the result.
  virtual std::unique_ptr<CustomInstance> instantiate(const ops::Custom& op) const = 0;
};

using CustomOperatorPtr = std::shared_ptr<const CustomOperator>;

/// With no domain it serves any, and a null operator unregisters. Returns the one that it replaces, or null.
CustomOperatorPtr register_custom_operator(const std::optional<std::string>& domain, const std::string& type,
                                           CustomOperatorPtr definition);
/// Null if there is none.
CustomOperatorPtr find_custom_operator(const std::string& domain, const std::string& type);
/// Throws, naming the operator, unless it is registered and has a function that suits the device.
CustomOperatorPtr require_custom_operator(const ops::Custom& op, bool on_gpu);

}  // namespace ingot
