#pragma once

#include <map>
#include <memory>
#include <span>

#include "engine/engine.hpp"
#include "generation/ports.hpp"
#include "generation/sampling.hpp"

namespace ingot::generation {

struct Request {
  std::vector<int32_t> prompt;
  int64_t max_new_tokens = 0;
  Sampling sampling;
  std::vector<int32_t> stop_tokens;
  /// By name: the model's other inputs, such as an encoder's result.
  std::map<std::string, Tensor> inputs;
};

/// For each, 0 asks for the default.
struct GenerationLimits {
  /// The most requests that run at once.
  int64_t max_batch = 0;
  /// The most tokens of one step. A longer prompt takes several, during which other requests go on.
  int64_t step_tokens = 0;
  /// The most tokens that the cache holds. By default it grows until there is no more memory.
  int64_t cache_tokens = 0;
};

/// What a decoder remembers of one sequence.
class SequenceCache {
 public:
  virtual ~SequenceCache() = default;
};

/// Some new tokens of a sequence, and how to choose the one after them.
struct Chunk {
  SequenceCache* cache = nullptr;
  /// All so far, of which the decoder has seen the first `earlier`. If that is none, it forgets any that it has.
  std::span<const int32_t> tokens;
  int64_t earlier = 0;
  /// The sequence's length, with the rest of a prompt that takes several steps.
  int64_t total = 0;
  const Sampling* sampling = nullptr;
  float uniform = 0;

  std::span<const int32_t> fresh() const { return tokens.subspan(earlier); }
};

/// Runs a model for the Generator.
class Decoder {
 public:
  struct Traits {
    bool is_paged = false;
    /// The most chunks of one run, and the most new tokens of them all.
    int64_t run_chunks = 1;
    int64_t run_tokens = 1;
    /// 0 if it is not known.
    int64_t cache_bytes_of_token = 0;
  };

  virtual ~Decoder() = default;

  virtual Traits traits() const = 0;
  virtual const Engine& engine() const = 0;
  /// Throws unless the request has the inputs that the model needs.
  virtual void check(const Request& request) const = 0;
  /// A cache with room for this many tokens, which must go before the decoder does. Throws Fault::memory if there is
  /// none.
  virtual std::unique_ptr<SequenceCache> open(const Request& request, int64_t tokens) = 0;
  /// Returns the token that follows each chunk, or `no_token`.
  virtual std::vector<int32_t> run(std::span<const Chunk> chunks) = 0;
};

/// Runs a step graph that was made from the engine.
std::unique_ptr<Decoder> make_paged_decoder(const Engine& engine, const GraphPtr& step_graph,
                                            const GenerationLimits& limits, const std::shared_ptr<Device>& device,
                                            const Log& log);

/// Runs the model as it is, for one sequence at a time.
std::unique_ptr<Decoder> make_plain_decoder(const Engine& engine, const std::shared_ptr<Device>& device,
                                            const Log& log);

}  // namespace ingot::generation
