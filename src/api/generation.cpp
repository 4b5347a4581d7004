#include <ingot/generation.h>

#include <nlohmann/json.hpp>

#include "api/handles.hpp"
#include "generation/generator.hpp"

using namespace ingot;
using namespace ingot::api;

struct ingot_request {
  generation::Request request;
};

struct ingot_generator {
  generation::Generator generator;
  /// The latest step's.
  std::vector<generation::TokenEvent> events;
  std::vector<ingot_token_event> public_events;
};

ingot_status ingot_options_set_generation_limits(ingot_options* options, int64_t max_batch, int64_t step_tokens,
                                                 int64_t cache_tokens) {
  return guard([&] { given(options, "options").generation = {max_batch, step_tokens, cache_tokens}; });
}

ingot_status ingot_request_create(const int32_t* prompt, size_t count, int64_t max_new_tokens,
                                  ingot_request** request) {
  return hand_out(request, [&] {
    const std::span tokens = given(prompt, count, "prompt");
    return generation::Request{{tokens.begin(), tokens.end()}, max_new_tokens};
  });
}

void ingot_request_destroy(ingot_request* request) { delete request; }

ingot_status ingot_request_set_sampling(ingot_request* request, double temperature, int64_t top_k, double top_p,
                                        uint64_t seed) {
  return guard([&] {
    const generation::Sampling sampling = {temperature, top_k, top_p, seed};
    sampling.check();
    given(request, "request").request.sampling = sampling;
  });
}

ingot_status ingot_request_set_stop_tokens(ingot_request* request, const int32_t* tokens, size_t count) {
  return guard([&] {
    const std::span stops = given(tokens, count, "tokens");
    given(request, "request").request.stop_tokens.assign(stops.begin(), stops.end());
  });
}

ingot_status ingot_request_set_input(ingot_request* request, const char* name, const ingot_tensor* tensor) {
  return guard([&] { given(request, "request").request.inputs[given_text(name, "name")] = copy_of(tensor); });
}

ingot_status ingot_generator_create(const ingot_engine* engine, const ingot_options* options,
                                    ingot_generator** generator) {
  return hand_out(generator, [&] {
    const ingot_options chosen = options ? *options : ingot_options();
    return generation::Generator(given(engine, "engine").engine, chosen.generation, chosen.build.device, chosen.log);
  });
}

void ingot_generator_destroy(ingot_generator* generator) { delete generator; }

ingot_status ingot_generator_describe(const ingot_generator* generator, ingot_buffer** json) {
  return hand_out(json, [&] {
    const generation::Generator& described = given(generator, "generator").generator;
    const Device& device = *described.decoder().engine().device();
    const nlohmann::ordered_json description = {
        {"device", kind_of_device(&device)},
        {"device_name", device.description()},
        {"paged", described.decoder().traits().is_paged},
        {"vocabulary", described.model().vocabulary},
        {"longest_prompt", described.longest()},
        {"weight_bytes_per_token", described.model().weight_bytes},
        {"cache_bytes_per_token", described.decoder().traits().cache_bytes_of_token},
    };
    return description.dump();
  });
}

ingot_status ingot_generator_submit(ingot_generator* generator, const ingot_request* request, uint64_t* id) {
  return guard([&] {
    uint64_t& result = given(id, "id");
    result = given(generator, "generator").generator.submit(given(request, "request").request);
  });
}

ingot_status ingot_generator_cancel(ingot_generator* generator, uint64_t id) {
  return guard([&] { given(generator, "generator").generator.cancel(id); });
}

size_t ingot_generator_pending(const ingot_generator* generator) {
  return generator ? generator->generator.pending() : 0;
}

ingot_status ingot_generator_step(ingot_generator* generator, const ingot_token_event** events, size_t* count) {
  return guard([&] {
    given(events, "events") = nullptr;
    given(count, "count") = 0;
    generator->events = given(generator, "generator").generator.step();
    generator->public_events.clear();
    for (const auto& [request, token, finish, error] : generator->events) {
      generator->public_events.push_back(
          {request, token, static_cast<ingot_finish>(finish), error.empty() ? nullptr : error.c_str()});
    }
    *events = generator->public_events.data();
    *count = generator->public_events.size();
  });
}
