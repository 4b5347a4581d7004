#include "cpu/check.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "cpu/backend.hpp"
#include "cpu/simd.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/text_form.hpp"
#include "reference/reference.hpp"

namespace ingot::cpu {
namespace {

using Tensors = std::vector<Tensor>;

Tensor random_tensor(DType dtype, const Ints& shape, std::mt19937& generator) {
  Tensor tensor(dtype, shape);
  const double reach = is_float(dtype) ? 1 : 9;
  std::uniform_real_distribution<double> numbers(-reach, reach);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.set_number(i, dtype == DType::boolean ? static_cast<double>(generator() % 2) : numbers(generator));
  }
  return tensor;
}

/// A tensor between bytes that spoil any float that is computed from them, and that show if they are written.
class Guarded {
 public:
  Guarded(DType dtype, Ints shape)
      : bytes_(std::make_shared<std::vector<std::byte>>(Tensor(dtype, shape).bytes().size() + 2 * margin, poison)),
        tensor_(dtype, std::move(shape), bytes_->data() + margin, bytes_) {}

  explicit Guarded(const Tensor& contents) : Guarded(contents.dtype(), contents.shape()) {
    std::ranges::copy(contents.bytes(), tensor_.bytes().begin());
  }

  const Tensor& tensor() const { return tensor_; }
  void* data() const { return tensor_.bytes().data(); }
  bool is_intact() const {
    return std::count(bytes_->begin(), bytes_->begin() + margin, poison) == margin &&
           std::count(bytes_->end() - margin, bytes_->end(), poison) == margin;
  }

 private:
  static constexpr int64_t margin = 272;
  static constexpr std::byte poison{0xff};

  std::shared_ptr<std::vector<std::byte>> bytes_;
  Tensor tensor_;
};

/// Runs a lowered graph one call at a time. An engine would take only the best instruction set, and has no guards.
class Runner {
 public:
  Runner(Device& device, const Graph& graph) : device_(device), graph_(graph), queue_(device.make_queue()) {}

  Tensors run(const Tensors& inputs, const Bindings& bindings) {
    values_.clear();
    for (size_t i = 0; i < inputs.size(); ++i) values_.emplace(graph_.inputs()[i], inputs[i]);
    for (const Node& node : graph_.nodes()) {
      if (const auto* constant = node.op.as<ops::Constant>()) {
        values_.emplace(node.result(), constant->value);
      } else if (const auto* reshape = node.op.as<ops::Reshape>()) {
        values_.emplace(node.result(),
                        values_.at(node.inputs[0]).tensor().reshaped(evaluate(reshape->shape, bindings)));
      } else if (!node.op.as<ops::Input>()) {
        call(node, bindings);
      }
    }
    Tensors outputs;
    for (const Graph::Output& output : graph_.outputs()) outputs.push_back(values_.at(output.value).tensor());
    return outputs;
  }

 private:
  void call(const Node& node, const Bindings& bindings) {
    std::vector<const void*> fixed;
    Call call;
    for (const Value input : node.inputs) {
      const auto* constant = input.as<ops::Constant>();
      fixed.push_back(constant != nullptr ? constant->value.bytes().data() : nullptr);
      call.operands.push_back(values_.at(input).data());
    }
    bool has_work = false;
    for (const Value result : node.results()) {
      const Guarded guarded(result.dtype(), evaluate(result.shape(), bindings));
      call.operands.push_back(values_.emplace(result, guarded).first->second.data());
      has_work |= guarded.tensor().count() > 0;
    }
    std::unique_ptr<LoadedTask>& task = tasks_[node.id];
    if (!task) task = device_.load({node.op}, fixed);
    call.task = task.get();
    if (has_work) queue_->run(&node, {&call, 1}, bindings, nullptr);
    for (const Value result : node.results()) EXPECT_TRUE(values_.at(result).is_intact());
  }

  Device& device_;
  const Graph& graph_;
  std::map<int, std::unique_ptr<LoadedTask>> tasks_;
  std::unique_ptr<Queue> queue_;
  std::unordered_map<Value, Guarded> values_;
};

double root_mean_square(const Tensor& tensor) {
  double squares = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (std::isfinite(tensor.number(i))) squares += tensor.number(i) * tensor.number(i);
  }
  return std::sqrt(squares / static_cast<double>(tensor.count()));
}

void expect_close(const Tensor& found, const Tensor& expected, const Check& check) {
  ASSERT_EQ(found.type(), expected.type());
  if (!is_float(expected.dtype())) {
    for (int64_t i = 0; i < found.count(); ++i) ASSERT_EQ(found.integer(i), expected.integer(i)) << "element " << i;
    return;
  }
  // A narrow float may round to its other neighbour.
  const double tolerance = found.dtype() == DType::f16    ? 0x1p-10
                           : found.dtype() == DType::bf16 ? 0x1p-7
                                                          : check.tolerance;
  const double scale = check.relative ? 1e-30 : root_mean_square(expected);
  for (int64_t i = 0; i < found.count(); ++i) {
    const double want = expected.number(i);
    const double got = found.number(i);
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    ASSERT_TRUE(std::isfinite(want) && std::abs(got - want) <= tolerance * (std::abs(want) + scale))
        << "element " << i << " is " << got << ", not " << want;
  }
}

struct Trial {
  Bindings bindings;
  Tensors inputs;
  Tensors expected;
};

std::vector<Trial> make_trials(const Graph& graph, const Check& check) {
  std::mt19937 generator(1);  // The same inputs on every run.
  std::vector<Trial> trials;
  for (const Bindings& bindings : check.sizes) {
    Tensors inputs = check.inputs;
    for (const Value input : std::span(graph.inputs()).subspan(inputs.size())) {
      inputs.push_back(random_tensor(input.dtype(), evaluate(input.shape(), bindings), generator));
    }
    trials.push_back({bindings, inputs, reference::evaluate(graph, inputs, bindings)});
  }
  return trials;
}

}  // namespace

void expect_matches_reference(const std::string& source, const Check& check) {
  SCOPED_TRACE(source);
  const GraphPtr graph =
      open_device(1, *instruction_sets().front())->make_compiler({})->lower(*parse_graph(source), {});
  const std::vector<Trial> trials = make_trials(*graph, check);
  for (const Simd* simd : instruction_sets()) {
    for (const int threads : {1, check.threads}) {
      const std::shared_ptr<Device> device = open_device(threads, *simd);
      SCOPED_TRACE(device->description());
      Runner runner(*device, *graph);
      for (const Trial& trial : trials) {
        const Tensors found = runner.run(trial.inputs, trial.bindings);
        for (size_t i = 0; i < found.size(); ++i) expect_close(found[i], trial.expected[i], check);
      }
      if (testing::Test::HasFailure()) return;
    }
  }
}

}  // namespace ingot::cpu
