#include "cuda/codegen/job.hpp"

#include <algorithm>

#include "graph/ops/control.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {

Job::Job(const Task& fused, const Architecture& target, const Bindings& likely)
    : task(fused),
      body(*fused.op.as<ops::Fused>()->body),
      anchor(anchor_of(body)),
      architecture(target),
      hint(likely) {}

Values Job::outputs() const {
  Values values;
  for (const Graph::Output& output : body.outputs()) values.push_back(output.value);
  return values;
}

int Job::operand_of(Value input) const {
  const auto found = std::find(body.inputs().begin(), body.inputs().end(), input);
  if (found == body.inputs().end())
    fail(Fault::internal, "a kernel cannot read the result of {} from memory", input.node->op.name());
  return in_routine(static_cast<int>(found - body.inputs().begin()));
}

View Job::view(size_t anchor_operand) const { return parts(anchor_operand).front(); }

std::vector<View> Job::parts(size_t anchor_operand) const {
  std::vector<View> views;
  for (const Value part : parts_of(anchor->inputs.at(anchor_operand))) {
    std::optional<View> view = view_of(part);
    if (!view) fail(Fault::internal, "operand {} of {} is not a view", anchor_operand, anchor->op.name());
    views.push_back(*std::move(view));
  }
  return views;
}

bool Job::is_fixed(Value value) const {
  std::vector<bool> fixed(body.nodes().size(), true);
  for (size_t i = 0; i < body.inputs().size(); ++i) fixed[body.inputs()[i].node->id] = task.fixed[i];
  for (const Node& node : body.nodes()) {
    for (const Value input : node.inputs) fixed[node.id] = fixed[node.id] && fixed[input.node->id];
  }
  return fixed[value.node->id];
}

int bytes_of(DType dtype) { return bits_of(dtype) / 8; }

int common_width(const Shape& sizes, int most) {
  int width = most;
  for (const Dim& size : sizes) {
    while (width > 1 && !size.is_multiple_of(width)) width /= 2;
  }
  return width;
}

int load_width(const View& view) {
  if (view.strides.back() != 1) return 1;
  Shape spacings = view.strides;
  spacings.back() = view.shape.back();
  spacings.push_back(view.offset);
  return common_width(spacings, 16 / bytes_of(view.base.dtype()));
}

}  // namespace ingot::cuda
