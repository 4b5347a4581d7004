#include "onnx/loops.hpp"

#include "graph/ops/control.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {

Values repeat(Call& in, const Dim& trips, const Values& state, const Step& step) {
  const std::shared_ptr<Graph> body = in.scope().session().make_graph();
  Scope scope(in.scope(), *body);
  const Value trip = body->add_input("trip", {DType::i64, {}});
  Values carried;
  for (const Value first : state) carried.push_back(body->add_input("carried", first.type()));
  const Values made = step(trip, carried, [&](Value outer) { return scope.capture(outer); });

  ops::Loop loop = {body, std::ssize(state)};
  body->add_output("going", scalar(*body, DType::boolean, 1));
  for (size_t i = 0; i < made.size(); ++i) {
    const bool is_state = i < state.size();
    body->add_output("result", is_state ? with_shape(made[i], state[i].shape()) : made[i]);
    loop.results.push_back(is_state ? state[i].type() : Type{made[i].dtype(), joined({trips}, made[i].shape())});
  }
  Values inputs = {sizes(in.graph(), {trips}, {}), scalar(in.graph(), DType::boolean, 1)};
  inputs.insert(inputs.end(), state.begin(), state.end());
  inputs.insert(inputs.end(), scope.captured().begin(), scope.captured().end());
  return in.graph().add(loop, inputs).results();
}

}  // namespace ingot::onnx
