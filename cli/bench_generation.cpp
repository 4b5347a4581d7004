#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "model.hpp"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

struct GenerationTimes {
  /// Until every prompt has its first token.
  double first_token_ms = 0;
  /// The mean of the later steps.
  double token_ms = 0;
};

void step_without_errors(Generator& generator, std::map<uint64_t, int64_t>& counts) {
  for (const TokenEvent& event : generator.step()) {
    if (event.finish == INGOT_FINISH_ERROR) fail("{}", event.error);
    ++counts.at(event.request);
  }
}

GenerationTimes time_generation(Generator& generator, const GenerationWork& work, int64_t vocabulary) {
  const Clock::time_point start = Clock::now();
  // The first requests go on while the last prompts are read, and must not end early for that.
  std::map<uint64_t, int64_t> counts;
  for (int64_t request = 0; request < work.batch; ++request) {
    Tokens prompt(work.prompt);
    for (int64_t i = 0; i < work.prompt; ++i)
      prompt[i] = static_cast<int32_t>((request * work.prompt + i) * 7919 % vocabulary);
    counts[generator.submit(Request(prompt, work.new_tokens + work.head_start()))] = 0;
  }
  const auto has_no_token = [](const auto& entry) { return entry.second == 0; };
  while (std::ranges::any_of(counts, has_no_token)) step_without_errors(generator, counts);
  const double first_token_ms = milliseconds_since(start);

  for (int64_t token = 1; token < work.new_tokens; ++token) {
    if (generator.pending() < counts.size()) fail("the whole batch does not fit the model's context or the memory");
    step_without_errors(generator, counts);
  }
  const double token_ms = (milliseconds_since(start) - first_token_ms) / static_cast<double>(work.new_tokens - 1);
  for (const auto& [request, count] : counts) generator.cancel(request);
  return {first_token_ms, token_ms};
}

/// In GB/s: how fast the device sums a tensor that is too large for its caches.
double measure_bandwidth(const Options& options) {
  const Shape shape = {16384, 8192};
  Network network;
  const Value x = network.add_input("x", INGOT_FLOAT32, {shape[0], shape[1]});
  network.add_output("sums", network.add("ReduceSum", {x, network.add_constant(Tensor::of<int64_t>({1}, {1}))}));
  const std::vector<float> ones(shape[0] * shape[1], 1);
  const std::vector<double> times =
      Context(Engine::build(network, options)).time({Tensor::wrap(INGOT_FLOAT32, shape, ones.data())}, 5);
  return static_cast<double>(ones.size() * sizeof(float)) / std::ranges::min(times) / 1e6;
}

/// The model's own plans would never run, so they are not made.
Generator open_generator(const Arguments& arguments, const GenerationWork& work) {
  Arguments unplanned = arguments;
  unplanned.device = "none";
  Options options = Model(arguments).options();
  options.generation_limits(work.batch, std::max(work.batch, GenerationWork::step_tokens));
  return Generator(Model(unplanned).open(), options);
}

}  // namespace

ExitStatus bench_generation(const Arguments& arguments) {
  const GenerationWork& work = arguments.generation.value();
  Generator generator = open_generator(arguments, work);
  const auto about = nlohmann::json::parse(generator.describe());
  // The first round makes the CUDA graphs and grows the cache.
  std::vector<GenerationTimes> rounds(1 + (arguments.repeats > 0 ? arguments.repeats : 3));
  for (GenerationTimes& round : rounds) round = time_generation(generator, work, about["vocabulary"]);
  const auto median = [&](double GenerationTimes::* time) {
    std::ranges::sort(rounds.begin() + 1, rounds.end(), {}, time);
    return rounds[(1 + rounds.size()) / 2].*time;
  };
  const double first_token_ms = median(&GenerationTimes::first_token_ms);
  const double token_ms = median(&GenerationTimes::token_ms);

  const auto batch = static_cast<double>(work.batch);
  const double context = static_cast<double>(work.prompt) + static_cast<double>(work.new_tokens) / 2;
  const double weights = about["weight_bytes_per_token"].get<double>() * (about["paged"] ? 1 : batch);
  const double read = (weights + batch * context * about["cache_bytes_per_token"].get<double>()) / token_ms / 1e6;
  const double bandwidth = measure_bandwidth(Model(arguments).options());
  const double prompt_rate = 1e3 * batch * static_cast<double>(work.prompt) / first_token_ms;
  if (arguments.json) {
    const nlohmann::ordered_json result = {{"model", arguments.model},
                                           {"device", about["device_name"]},
                                           {"paged", about["paged"]},
                                           {"prompt_tokens", work.prompt},
                                           {"new_tokens", work.new_tokens},
                                           {"batch", work.batch},
                                           {"first_token_ms", first_token_ms},
                                           {"prompt_tokens_per_second", prompt_rate},
                                           {"token_ms", token_ms},
                                           {"tokens_per_second", 1e3 * batch / token_ms},
                                           {"read_gb_per_second", read},
                                           {"bandwidth_gb_per_second", bandwidth},
                                           {"bandwidth_share", read / bandwidth}};
    print_line(result.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
    return ExitStatus::success;
  }
  print("{} on {}", printable(arguments.model), about["device_name"].get<std::string>());
  print("  first token after {:.4g} ms: {:.0f} tokens of prompt a second", first_token_ms, prompt_rate);
  print("  then {:.4g} ms a token: {:.1f} tokens a second", token_ms, 1e3 * batch / token_ms);
  print("  weights and cache are read at {:.0f} GB/s, {:.0f}% of the {:.0f} GB/s of a plain sum", read,
        100 * read / bandwidth, bandwidth);
  return ExitStatus::success;
}

}  // namespace ingot::cli
