#include <algorithm>

#include "api/handles.hpp"
#include "api/json.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

Context& context_of(ingot_context* context) { return given(context, "context").context; }

/// NULL stands for a state, whose entry the context ignores. Anywhere else it refuses the tensor's shape.
std::vector<Tensor> given_inputs(const ingot_tensor* const* inputs, size_t count) {
  std::vector<Tensor> tensors;
  for (const ingot_tensor* input : given(inputs, count, "inputs")) tensors.push_back(input ? input->tensor : Tensor());
  return tensors;
}

int given_repeats(size_t repeats) {
  constexpr size_t most_repeats = 1'000'000;
  require(repeats >= 1 && repeats <= most_repeats, "cannot repeat {} times; expected 1 to {}", repeats, most_repeats);
  return static_cast<int>(repeats);
}

}  // namespace

ingot_status ingot_context_create(const ingot_engine* engine, ingot_context** context) {
  return hand_out(context, [&] { return given(engine, "engine").engine; });
}

void ingot_context_destroy(ingot_context* context) { delete context; }

ingot_status ingot_context_run(ingot_context* context, const ingot_tensor* const* inputs, size_t input_count,
                               ingot_tensor** outputs, size_t output_count) {
  return guard([&] {
    const std::vector<Tensor> tensors = given_inputs(inputs, input_count);
    std::ranges::fill(given(outputs, output_count, "outputs"), nullptr);
    const size_t expected = context_of(context).engine().outputs().size();
    require(output_count == expected, "the engine has {} outputs, but there is room for {}", expected, output_count);

    std::vector<std::unique_ptr<ingot_tensor>> results;
    for (const Tensor& result : context->context.run(tensors)) {
      results.push_back(context->is_state[results.size()] ? nullptr
                                                          : std::make_unique<ingot_tensor>(ingot_tensor{result}));
    }
    std::ranges::transform(results, outputs, [](auto& result) { return result.release(); });
  });
}

ingot_status ingot_context_set_input_shape(ingot_context* context, size_t input, const int64_t* shape, size_t rank) {
  return guard([&] { context_of(context).set_input_shape(input, given(shape, rank, "shape")); });
}

ingot_status ingot_context_output_shape(ingot_context* context, size_t output, int64_t* shape, size_t rank) {
  return guard([&] {
    const Ints& sizes = context_of(context).output_shape(output);
    require(rank == sizes.size(), "output {} has rank {}, but there is room for {} sizes", output, sizes.size(), rank);
    std::ranges::copy(sizes, given(shape, rank, "shape").begin());
  });
}

ingot_status ingot_context_enqueue(ingot_context* context, const void* const* inputs, size_t input_count,
                                   void* const* outputs, size_t output_count, void* stream) {
  return guard([&] {
    context_of(context).enqueue(given(inputs, input_count, "inputs"), given(outputs, output_count, "outputs"), stream,
                                context->allocator);
  });
}

ingot_status ingot_context_execute(ingot_context* context, const void* const* inputs, size_t input_count,
                                   void* const* outputs, size_t output_count, void* stream) {
  return guard([&] {
    context_of(context).execute(given(inputs, input_count, "inputs"), given(outputs, output_count, "outputs"), stream,
                                context->allocator);
  });
}

ingot_status ingot_context_wait(ingot_context* context) {
  return guard([&] { context_of(context).wait(); });
}

ingot_status ingot_context_check(ingot_context* context) {
  return guard([&] { context_of(context).check(); });
}

ingot_status ingot_context_set_log_callback(ingot_context* context, ingot_log_callback callback, void* user) {
  return guard([&] { context_of(context).set_log(log_through(callback, user)); });
}

ingot_status ingot_context_set_cancel_callback(ingot_context* context, ingot_cancel_callback callback, void* user) {
  return guard([&] {
    const std::function<bool()> is_wanted = [=] { return callback(user) != 0; };
    context_of(context).set_cancellation(callback ? is_wanted : nullptr);
  });
}

ingot_status ingot_context_set_output_allocator(ingot_context* context, ingot_output_allocator allocator, void* user) {
  return guard([&] {
    given(context, "context").allocator = nullptr;
    if (!allocator) return;
    context->allocator = [=](size_t output, const Ints& shape, int64_t bytes) {
      void* memory = allocator(user, output, shape.data(), shape.size(), bytes);
      if (!memory && bytes > 0)
        fail(Fault::memory, "the allocator gave NULL for output {}, of {} bytes", output, bytes);
      return memory;
    };
  });
}

ingot_status ingot_context_arena_bytes(ingot_context* context, size_t* bytes) {
  return guard([&] { given(bytes, "bytes") = context_of(context).arena_bytes(); });
}

ingot_status ingot_context_set_arena(ingot_context* context, void* memory, size_t bytes) {
  return guard([&] { context_of(context).use_arena(memory, static_cast<int64_t>(bytes)); });
}

ingot_status ingot_context_link_state(ingot_context* context, size_t output, size_t input) {
  return guard([&] {
    context_of(context).link_state(output, input);
    context->is_state.at(output) = true;
  });
}

ingot_status ingot_context_reset_state(ingot_context* context) {
  return guard([&] { context_of(context).reset_state(); });
}

ingot_status ingot_context_set_state(ingot_context* context, size_t input, const ingot_tensor* tensor) {
  return guard([&] { context_of(context).set_state(input, copy_of(tensor)); });
}

ingot_status ingot_context_get_state(ingot_context* context, size_t input, ingot_tensor** tensor) {
  return hand_out(tensor, [&] { return context_of(context).state(input); });
}

ingot_status ingot_context_time(ingot_context* context, const ingot_tensor* const* inputs, size_t input_count,
                                double* milliseconds, size_t repeats) {
  return guard([&] {
    const std::span<double> times = given(milliseconds, repeats, "milliseconds");
    std::ranges::copy(context_of(context).time(given_inputs(inputs, input_count), given_repeats(repeats)),
                      times.begin());
  });
}

ingot_status ingot_context_describe(ingot_context* context, ingot_buffer** json) {
  return hand_out(json, [&] { return context_json(context_of(context), context_of(context).kernels(), false); });
}

ingot_status ingot_context_profile(ingot_context* context, const ingot_tensor* const* inputs, size_t input_count,
                                   size_t repeats, ingot_buffer** json) {
  return hand_out(json, [&] {
    const auto kernels = context_of(context).profile(given_inputs(inputs, input_count), given_repeats(repeats));
    return context_json(context->context, kernels, true);
  });
}
