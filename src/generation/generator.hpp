#pragma once

#include <deque>
#include <random>

#include "generation/decoder.hpp"
#include "generation/model_limits.hpp"

namespace ingot::generation {

/// The numbers are those of ingot_finish.
enum class Finish : uint8_t { none, stop, length, error };

/// A request's next token. With an error there is none.
struct TokenEvent {
  uint64_t request = 0;
  int32_t token = no_token;
  Finish finish = Finish::none;
  std::string error;
};

/// Generates tokens with continuous batching (Yu and others, "Orca", 2022): requests join and leave between steps.
/// A request gets all the cache that it may need before it starts, so none that runs is ever evicted.
class Generator {
 public:
  /// `options` are used only if the engine is on no device.
  Generator(const Engine& engine, GenerationLimits limits, const DeviceOptions& options, const Log& log);

  const ModelLimits& model() const { return model_; }
  const Decoder& decoder() const { return *decoder_; }
  /// The most tokens that one sequence may read.
  int64_t longest() const { return std::min(model_.context, limits_.cache_tokens); }

  /// Throws if the request could never run. Otherwise it waits for its turn.
  uint64_t submit(Request request);
  /// It does nothing if the request has ended.
  void cancel(uint64_t id);
  size_t pending() const { return waiting_.size() + running_.size(); }

  /// Starts the requests that there is room for, and moves on all that run. Those with more prompt to read have no
  /// event.
  std::vector<TokenEvent> step();

 private:
  struct Sequence {
    uint64_t id = 0;
    Request request;
    /// The prompt and then the new tokens, of which the decoder has seen the first `done`.
    std::vector<int32_t> tokens;
    int64_t done = 0;
    /// How many tokens it has when it ends for its length.
    int64_t most_tokens = 0;
    std::mt19937_64 random;
    float uniform = 0;
    /// Null before it runs, and after.
    std::unique_ptr<SequenceCache> cache;

    void draw_uniform();
    /// These release the cache if the request ends.
    TokenEvent append(int32_t token);
    TokenEvent fail(std::string message);
  };

  void admit(std::vector<TokenEvent>& events);
  void advance(std::span<Sequence> sequences, std::vector<TokenEvent>& events);

  ModelLimits model_;
  GenerationLimits limits_;
  std::unique_ptr<Decoder> decoder_;
  uint64_t last_id_ = 0;
  std::deque<Sequence> waiting_;
  std::vector<Sequence> running_;
};

}  // namespace ingot::generation
