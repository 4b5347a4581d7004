#include "generation/generator.hpp"

#include <algorithm>

#include "backends/registry.hpp"
#include "generation/step_graph.hpp"

namespace ingot::generation {
namespace {

GenerationLimits with_defaults(GenerationLimits limits, const Device& device) {
  constexpr int64_t most_batch = 1 << 12;
  constexpr int64_t most_step_tokens = 1 << 17;
  constexpr int64_t most_cache_tokens = 1 << 30;
  const auto settle = [](int64_t& limit, std::string_view name, int64_t usual, int64_t most) {
    require(limit >= 0 && limit <= most, "{} must be from 1 to {}, or 0 for the default, but is {}", name, most, limit);
    if (limit == 0) limit = usual;
  };
  settle(limits.max_batch, "max_batch", device.is_host() ? 16 : 64, most_batch);
  settle(limits.step_tokens, "step_tokens", device.is_host() ? 256 : 1024, most_step_tokens);
  settle(limits.cache_tokens, "cache_tokens", most_cache_tokens, most_cache_tokens);
  limits.max_batch = std::min(limits.max_batch, limits.step_tokens);
  return limits;
}

/// Null if the model cannot have one.
GraphPtr step_graph_for(const Graph& model, int64_t context, const Log& log) {
  try {
    return make_step_graph(model, context);
  } catch (const Error& error) {
    log.write(Severity::info, "requests will run in turn, with no paged cache, because of this: {}", error.what());
    return nullptr;
  }
}

}  // namespace

Generator::Generator(const Engine& engine, GenerationLimits limits, const DeviceOptions& options, const Log& log)
    : model_(*with_past(engine.portable_graph())) {
  std::shared_ptr<Device> device = engine.device();
  if (!device) {
    device = open_device(options, log);
    require(device != nullptr, "a generator needs a device");
    // For want of a compiler, this may choose another.
    open_compiler(device, options, log);
  }
  limits_ = with_defaults(limits, *device);
  const GraphPtr step_graph = step_graph_for(*with_past(engine.portable_graph()), model_.context, log);
  decoder_ = step_graph ? make_paged_decoder(engine, step_graph, limits_, device, log)
                        : make_plain_decoder(engine, device, log);
}

uint64_t Generator::submit(Request request) {
  const int64_t length = std::ssize(request.prompt);
  require(length > 0, "a prompt needs at least one token");
  require(request.max_new_tokens > 0, "max_new_tokens must be positive, but is {}", request.max_new_tokens);
  require(length <= model_.context, "the prompt has {} tokens, but the model reads at most {}", length, model_.context);
  require(length <= limits_.cache_tokens, "the prompt has {} tokens, but the whole cache holds {}: raise cache_tokens",
          length, limits_.cache_tokens);
  for (const int32_t token : request.prompt) {
    require(token >= 0 && token < model_.vocabulary, "the prompt has the token {}, but the model's are 0 to {}", token,
            model_.vocabulary - 1);
  }
  request.sampling.check();
  decoder_->check(request);

  // The last token is never read.
  const int64_t most_tokens = length + std::min(request.max_new_tokens, longest() + 1 - length);
  Sequence sequence = {.id = ++last_id_, .tokens = std::move(request.prompt), .most_tokens = most_tokens};
  sequence.random.seed(request.sampling.seed);
  sequence.draw_uniform();
  sequence.request = std::move(request);
  return waiting_.emplace_back(std::move(sequence)).id;
}

void Generator::cancel(uint64_t id) {
  require(id > 0 && id <= last_id_, "there has been no request {}", id);
  const auto has_id = [&](const Sequence& sequence) { return sequence.id == id; };
  std::erase_if(waiting_, has_id);
  std::erase_if(running_, has_id);
}

std::vector<TokenEvent> Generator::step() {
  std::vector<TokenEvent> events;
  admit(events);
  const auto most = static_cast<size_t>(decoder_->traits().run_chunks);
  for (size_t first = 0; first < running_.size(); first += most) {
    advance(std::span(running_).subspan(first, std::min(most, running_.size() - first)), events);
  }
  std::erase_if(running_, [](const Sequence& sequence) { return sequence.cache == nullptr; });
  return events;
}

void Generator::admit(std::vector<TokenEvent>& events) {
  for (; !waiting_.empty() && std::ssize(running_) < limits_.max_batch; waiting_.pop_front()) {
    Sequence& next = waiting_.front();
    try {
      next.cache = decoder_->open(next.request, next.most_tokens - 1);
      running_.push_back(std::move(next));
    } catch (const Error& error) {
      // Memory comes back as the running requests end.
      if (error.fault() == Fault::memory && !running_.empty()) return;
      events.push_back(next.fail(error.what()));
    }
  }
}

// Each sequence gets one token, and the oldest prompts get what is left.
void Generator::advance(std::span<Sequence> sequences, std::vector<TokenEvent>& events) {
  int64_t spare = decoder_->traits().run_tokens - std::ssize(sequences);
  std::vector<Chunk> chunks;
  for (const Sequence& sequence : sequences) {
    const int64_t more = std::min(spare, std::ssize(sequence.tokens) - sequence.done - 1);
    spare -= more;
    chunks.push_back({sequence.cache.get(), std::span(sequence.tokens).first(sequence.done + 1 + more), sequence.done,
                      std::ssize(sequence.tokens), &sequence.request.sampling, sequence.uniform});
  }

  std::vector<int32_t> tokens;
  try {
    tokens = decoder_->run(chunks);
  } catch (const Error& error) {
    for (Sequence& sequence : sequences) events.push_back(sequence.fail(error.what()));
  }
  for (size_t i = 0; i < tokens.size(); ++i) {
    Sequence& sequence = sequences[i];
    sequence.done = std::ssize(chunks[i].tokens);
    if (sequence.done < std::ssize(sequence.tokens)) continue;
    events.push_back(sequence.append(tokens[i]));
    // The model now treats every token in another way, so it reads them all again.
    if (model_.switch_lengths.contains(std::ssize(sequence.tokens))) sequence.done = 0;
  }
}

// The standard fixes the generator's numbers, but not those of its distributions.
void Generator::Sequence::draw_uniform() { uniform = static_cast<float>(random() >> 40) * 0x1p-24F; }

TokenEvent Generator::Sequence::append(int32_t token) {
  if (token == no_token) return fail("the model's logits are NaN or infinite: if it is in FP16, try precision fp32");
  tokens.push_back(token);
  draw_uniform();
  const bool stops = std::ranges::count(request.stop_tokens, token) > 0;
  if (!stops && std::ssize(tokens) < most_tokens) return {id, token};
  cache = nullptr;
  return {id, token, stops ? Finish::stop : Finish::length};
}

TokenEvent Generator::Sequence::fail(std::string message) {
  cache = nullptr;
  return {id, no_token, Finish::error, std::move(message)};
}

}  // namespace ingot::generation
