#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/runtime/context.hpp"
#include "generation/decoder.hpp"
#include "generation/page_pool.hpp"
#include "generation/step_graph.hpp"
#include "graph/integer.hpp"
#include "plan/shapes.hpp"

namespace ingot::generation {
namespace {

/// A GPU makes a CUDA graph for each shape, so its steps are padded to a few.
int64_t bucket_of(int64_t count) {
  constexpr int64_t widest_gap = 64;
  return count <= widest_gap ? static_cast<int64_t>(std::bit_ceil<uint64_t>(count))
                             : divide_up(count, widest_gap) * widest_gap;
}

/// The sizes of one step.
struct StepSizes {
  int64_t tokens = 1;
  int64_t sequences = 1;
  int64_t table_width = 1;
  int64_t draws = 0;

  /// Of the inputs before the caches, whose elements all have four bytes.
  std::array<Ints, step_input::caches> shapes() const {
    return {{{tokens},
             {tokens},
             {tokens},
             {tokens},
             {sequences},
             {sequences + 1},
             {sequences, table_width},
             {draws, ops::Sample::setting_count}}};
  }
};

Ints cache_shape(const Type& type, int64_t pages) { return evaluate(type.shape, {{"pages", pages}}); }

/// For a single token, a full batch, and a prompt.
std::vector<NamedShapes> shapes_to_tune(const Graph& graph, const GenerationLimits& limits) {
  constexpr int64_t likely_pages = 1024 / page_tokens;
  const int64_t batch = bucket_of(limits.max_batch);
  std::vector<NamedShapes> all;
  for (const auto& [tokens, sequences] : {std::pair<int64_t, int64_t>(1, 1), {batch, batch}, {limits.step_tokens, 1}}) {
    const auto shapes = StepSizes{tokens, sequences, likely_pages, 1}.shapes();
    NamedShapes& named = all.emplace_back();
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const Value input = graph.inputs()[i];
      named[label_of(input)] = i < shapes.size() ? shapes[i] : cache_shape(input.type(), likely_pages);
    }
  }
  return all;
}

Ints page_bytes_of(const Engine& engine) {
  Ints bytes;
  for (const Port& cache : std::span(engine.inputs()).subspan(step_input::caches)) {
    bytes.push_back(cache.type.bytes().evaluate({{"pages", 1}}));
  }
  return bytes;
}

class PagedCache final : public SequenceCache {
 public:
  PagedCache(PagePool& pool, int64_t count) : pool_(&pool), pages_(pool.take(count)) {}
  ~PagedCache() override { pool_->give_back(pages_); }
  PagedCache(const PagedCache&) = delete;
  PagedCache& operator=(const PagedCache&) = delete;

  static std::span<const int32_t> pages_of(const Chunk& chunk) { return static_cast<PagedCache*>(chunk.cache)->pages_; }

 private:
  PagePool* pool_;
  std::vector<int32_t> pages_;
};

/// The small inputs of a step, end to end, so that one copy takes them to the device.
class StepInputs {
 public:
  StepInputs(const StepSizes& sizes, std::span<const Chunk> chunks) : sizes_(sizes) {
    constexpr int64_t alignment = 16 / sizeof(int32_t);
    for (const Ints& shape : sizes.shapes())
      starts_.push_back(starts_.back() + divide_up(product(shape), alignment) * alignment);
    words_.resize(starts_.back());
    std::fill_n(part(step_input::slots), sizes.tokens, -1);
    // A sequence of padding has one token, which sees no key.
    const Sampling greedy;
    for (int64_t sequence = 0; sequence < sizes.sequences; ++sequence) {
      const Chunk* chunk = sequence < std::ssize(chunks) ? &chunks[sequence] : nullptr;
      int32_t* offsets = part(step_input::query_offsets) + sequence;
      offsets[1] = offsets[0] + static_cast<int32_t>(chunk ? chunk->fresh().size() : 1);
      if (chunk) add(*chunk, sequence, offsets[0]);
      if (sequence >= sizes.draws) continue;
      const auto settings = chunk ? chunk->sampling->settings(chunk->uniform) : greedy.settings(0);
      std::memcpy(part(step_input::settings) + sequence * settings.size(), settings.data(), sizeof settings);
    }
  }

  std::span<const int32_t> words() const { return words_; }
  int64_t start_of(size_t input) const { return starts_[input]; }

 private:
  int32_t* part(size_t input) { return words_.data() + starts_[input]; }

  void add(const Chunk& chunk, int64_t sequence, int64_t token) {
    const std::span<const int32_t> pages = PagedCache::pages_of(chunk);
    std::ranges::copy(pages, part(step_input::page_table) + sequence * sizes_.table_width);
    part(step_input::lengths)[sequence] = static_cast<int32_t>(chunk.tokens.size());
    for (int64_t position = chunk.earlier; position < std::ssize(chunk.tokens); ++position, ++token) {
      part(step_input::tokens)[token] = chunk.tokens[position];
      part(step_input::positions)[token] = static_cast<int32_t>(position);
      part(step_input::totals)[token] = static_cast<int32_t>(chunk.total);
      part(step_input::slots)[token] =
          static_cast<int32_t>(pages[position / page_tokens] * page_tokens + position % page_tokens);
    }
  }

  StepSizes sizes_;
  Ints starts_ = {0};
  std::vector<int32_t> words_;
};

/// Memory that both the host and the device reach, so that a step waits only once.
class MappedWords {
 public:
  int32_t* reserve(Device& device, int64_t count) {
    if (count > capacity_) {
      block_ = device.allocate_mapped(2 * count * int64_t{sizeof(int32_t)});
      capacity_ = 2 * count;
    }
    return static_cast<int32_t*>(block_.get());
  }

 private:
  std::shared_ptr<void> block_;
  int64_t capacity_ = 0;
};

class PagedDecoder final : public Decoder {
 public:
  PagedDecoder(const Engine& engine, const GenerationLimits& limits)
      : limits_(limits),
        device_(engine.device()),
        stream_(device_->make_stream()),
        pool_(*device_, stream_.get(), page_bytes_of(engine), divide_up(limits.cache_tokens, page_tokens)),
        context_(engine) {}

  Traits traits() const override {
    return {true, limits_.max_batch, limits_.step_tokens, pool_.bytes_of_page() / page_tokens};
  }
  const Engine& engine() const override { return context_.engine(); }

  void check(const Request& request) const override {
    if (!request.inputs.empty())
      fail(Fault::invalid, "the model takes no input {}", quote(request.inputs.begin()->first));
  }

  std::unique_ptr<SequenceCache> open(const Request& /*request*/, int64_t tokens) override {
    return std::make_unique<PagedCache>(pool_, divide_up(tokens, page_tokens));
  }

  std::vector<int32_t> run(std::span<const Chunk> chunks) override {
    const StepSizes sizes = sizes_for(chunks);
    // The likeliest tokens are followed by the drawn ones.
    const int64_t drawn = divide_up(sizes.sequences, 4) * 4;
    int32_t* results = results_.reserve(*device_, drawn + sizes.draws);
    context_.execute(place_inputs(sizes, chunks), std::array<void*, 3>{results, results + drawn}, stream_.get());

    std::vector<int32_t> chosen;
    for (const Chunk& chunk : chunks) {
      const int32_t* own = results + chosen.size();
      chosen.push_back(own[0] == no_token || chunk.sampling->is_greedy() ? own[0] : own[drawn]);
    }
    return chosen;
  }

 private:
  StepSizes sizes_for(std::span<const Chunk> chunks) const {
    const auto padded = [&](int64_t count) { return device_->is_host() ? count : bucket_of(count); };
    StepSizes sizes = {.sequences = padded(std::ssize(chunks))};
    int64_t tokens = sizes.sequences - std::ssize(chunks);
    for (const Chunk& chunk : chunks) {
      tokens += std::ssize(chunk.fresh());
      sizes.table_width = std::max(sizes.table_width, padded(std::ssize(PagedCache::pages_of(chunk))));
      if (!chunk.sampling->is_greedy()) sizes.draws = sizes.sequences;
    }
    sizes.tokens = padded(tokens);
    return sizes;
  }

  std::vector<const void*> place_inputs(const StepSizes& sizes, std::span<const Chunk> chunks) {
    const StepInputs inputs(sizes, chunks);
    // Every layer reads them, so they are copied to the device's own memory.
    int32_t* staged = staged_inputs_.reserve(*device_, std::ssize(inputs.words()));
    std::ranges::copy(inputs.words(), staged);
    const auto bytes = static_cast<int64_t>(inputs.words().size_bytes());
    auto* words = static_cast<int32_t*>(inputs_.reserve(*device_, bytes));
    device_->copy(words, staged, bytes, CopyKind::within_device, stream_.get());
    std::vector<const void*> addresses;
    for (const Ints& shape : sizes.shapes()) {
      context_.set_input_shape(addresses.size(), shape);
      addresses.push_back(words + inputs.start_of(addresses.size()));
    }
    for (size_t input = step_input::caches; input < engine().inputs().size(); ++input) {
      if (shaped_pages_ != pool_.size())
        context_.set_input_shape(input, cache_shape(engine().inputs()[input].type, pool_.size()));
      addresses.push_back(pool_.address(input - step_input::caches));
    }
    shaped_pages_ = pool_.size();
    return addresses;
  }

  GenerationLimits limits_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<void> stream_;
  PagePool pool_;
  int64_t shaped_pages_ = 0;
  DeviceMemory inputs_;
  MappedWords staged_inputs_;
  MappedWords results_;
  Context context_;
};

}  // namespace

std::unique_ptr<Decoder> make_paged_decoder(const Engine& engine, const GraphPtr& step_graph,
                                            const GenerationLimits& limits, const std::shared_ptr<Device>& device,
                                            const Log& log) {
  std::vector<NamedShapes> shapes = shapes_to_tune(*step_graph, limits);
  // The host's plans are the same for all sizes.
  if (device->is_host()) shapes.resize(1);
  return std::make_unique<PagedDecoder>(engine.derive(step_graph, device, shapes, log), limits);
}

}  // namespace ingot::generation
