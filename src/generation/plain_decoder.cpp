#include "engine/runtime/context.hpp"
#include "engine/runtime/device_memory.hpp"
#include "generation/decoder.hpp"
#include "graph/build.hpp"
#include "passes/driver/copier.hpp"
#include "plan/shapes.hpp"

namespace ingot::generation {
namespace {

struct DeviceTensor {
  Ints shape;
  DeviceMemory memory;
};

struct PlainCache final : SequenceCache {
  /// By input: the states, and the request's own inputs.
  std::map<size_t, DeviceTensor> inputs;
  /// The most tokens that it will hold.
  int64_t room = 0;
};

/// An engine that chooses a token from one row of logits.
Engine plan_token_choice(const Engine& model, const Type& logits, const Log& log) {
  const auto graph = std::make_shared<Graph>();
  const Value row = graph->add_input("logits", {logits.dtype, {1, logits.shape.back()}});
  add_token_outputs(
      row, graph->add_input("settings", {DType::f32, {Dim::symbol("draws"), int64_t{ops::Sample::setting_count}}}));
  return model.derive(graph, model.device(), {}, log);
}

class PlainDecoder final : public Decoder {
 public:
  PlainDecoder(const Engine& engine, const Log& log)
      : graph_(engine.portable_graph()),
        ports_(*graph_),
        logits_(with_past(graph_)->outputs()[ports_.logits].value.type()),
        device_(engine.device()),
        stream_(device_->make_stream()),
        inputs_(engine.inputs().size()),
        outputs_(engine.outputs().size()),
        context_(engine),
        choice_(plan_token_choice(engine, logits_, log)) {}

  Traits traits() const override { return {.run_tokens = ports_.takes_one_token() ? 1 : INT32_MAX}; }
  const Engine& engine() const override { return context_.engine(); }

  void check(const Request& request) const override {
    for (const auto& [name, tensor] : request.inputs) {
      const Ports::Input& input = ports_.inputs[engine().input_index(name)];
      require(input.kind == Ports::Kind::other, "the generator fills the input {} itself", quote(name));
      require(tensor.dtype() == input.value.dtype(), "input {} must be {}, but was given {}", quote(name),
              input.value.type(), tensor.type());
      check_input_shape(input.value, tensor.shape());
    }
    for (const Ports::Input& input : ports_.inputs) {
      require(input.kind != Ports::Kind::other || request.inputs.contains(label_of(input.value)),
              "the request must give the model's input {}, which is {}", quote(label_of(input.value)),
              input.value.type());
    }
  }

  std::unique_ptr<SequenceCache> open(const Request& request, int64_t tokens) override {
    auto cache = std::make_unique<PlainCache>();
    cache->room = tokens;
    for (const auto& [name, tensor] : request.inputs) upload(tensor, cache->inputs[engine().input_index(name)]);
    return cache;
  }

  std::vector<int32_t> run(std::span<const Chunk> chunks) override {
    const Chunk& chunk = chunks.front();
    auto& cache = static_cast<PlainCache&>(*chunk.cache);
    if (chunk.earlier == 0) reset_states(cache);
    const OutputAllocator allocator = [&](size_t output, const Ints& shape, int64_t bytes) {
      outputs_[output].shape = shape;
      return outputs_[output].memory.reserve(*device_, bytes);
    };
    context_.execute(place_inputs(chunk, cache), std::vector<void*>(outputs_.size()), stream_.get(), allocator);
    for (auto& [input, state] : cache.inputs) {
      if (ports_.inputs[input].kind != Ports::Kind::state) continue;
      // A merged decoder gives an empty tensor for a state that stays as it was, as the encoder's keys do.
      DeviceTensor& next = outputs_[ports_.inputs[input].present];
      if (product(next.shape) > 0) std::swap(state, next);
    }
    return {choose_token(chunk)};
  }

 private:
  void upload(const Tensor& tensor, DeviceTensor& to) {
    to.shape = tensor.shape();
    to.memory.upload(*device_, tensor, stream_.get());
  }

  void reset_states(PlainCache& cache) {
    Bindings sizes = ports_.first_sizes;
    for (const KvCache& fixed : ports_.fixed_caches) {
      if (const std::string* name = fixed.after.symbol_name()) sizes[*name] = cache.room;
    }
    for (size_t i = 0; i < ports_.inputs.size(); ++i) {
      const auto& [value, kind, present] = ports_.inputs[i];
      if (kind == Ports::Kind::state) upload(Tensor(value.dtype(), evaluate(value.shape(), sizes)), cache.inputs[i]);
    }
  }

  std::vector<const void*> place_inputs(const Chunk& chunk, const PlainCache& cache) {
    // A model with no state reads the whole sequence each time.
    const int64_t earlier = ports_.find(Ports::Kind::state) ? chunk.earlier : 0;
    std::vector<const void*> addresses;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_kept = cache.inputs.contains(i);
      if (!is_kept)
        upload(ports_.fill(ports_.inputs[i], earlier, chunk.tokens.subspan(earlier), cache.room), inputs_[i]);
      const DeviceTensor& input = is_kept ? cache.inputs.at(i) : inputs_[i];
      context_.set_input_shape(i, input.shape);
      addresses.push_back(input.memory.address());
    }
    return addresses;
  }

  int32_t choose_token(const Chunk& chunk) {
    const DeviceTensor& logits = outputs_[ports_.logits];
    const int64_t skipped = product(logits.shape) - logits_.shape.back().constant();
    require(skipped >= 0, "the model gave logits of the shape {}", logits.shape);
    const void* last_row = static_cast<std::byte*>(logits.memory.address()) + skipped * bits_of(logits_.dtype) / 8;

    const auto settings = chunk.sampling->settings(chunk.uniform);
    const int64_t draws = chunk.sampling->is_greedy() ? 0 : 1;
    upload(Tensor(DType::f32, {draws, std::ssize(settings)}, settings.data(), nullptr), settings_);
    choice_.set_input_shape(1, settings_.shape);
    // Each of the two results starts where a vector may.
    constexpr int64_t drawn = 4;
    const Tensor tokens(DType::i32, {drawn + draws});
    auto* results = static_cast<int32_t*>(tokens_.reserve(*device_, tokens.byte_count()));
    choice_.execute(std::array<const void*, 2>{last_row, settings_.memory.address()},
                    std::array<void*, 2>{results, results + drawn}, stream_.get());
    download(*device_, results, tokens, stream_.get());
    const std::span<const int32_t> chosen = tokens.elements<int32_t>();
    return chosen[0] == no_token || draws == 0 ? chosen[0] : chosen[drawn];
  }

  GraphPtr graph_;
  Ports ports_;
  Type logits_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<void> stream_;
  std::vector<DeviceTensor> inputs_;
  std::vector<DeviceTensor> outputs_;
  DeviceTensor settings_;
  DeviceMemory tokens_;
  Context context_;
  Context choice_;
};

/// Some exports in FP16 give a present state in another type than they take it back in.
GraphPtr with_presents_typed_as_pasts(const GraphPtr& graph) {
  std::vector<Ports::Input> mistyped = Ports(*graph).inputs;
  std::erase_if(mistyped, [&](const Ports::Input& port) {
    return port.kind != Ports::Kind::state || graph->outputs()[port.present].value.dtype() == port.value.dtype();
  });
  if (mistyped.empty()) return graph;
  Copier copier(*graph);
  const UseLists use_lists(*graph);
  for (const Node* node : use_lists.nodes()) copier.copy(*node);
  for (const Ports::Input& port : mistyped) {
    const Value present = graph->outputs()[port.present].value;
    Values results = copier[present.node->results()];
    results[present.index] = cast(results[present.index], port.value.dtype());
    copier.set(*present.node, std::move(results));
  }
  return copier.finish();
}

}  // namespace

std::unique_ptr<Decoder> make_plain_decoder(const Engine& engine, const std::shared_ptr<Device>& device,
                                            const Log& log) {
  const GraphPtr graph = with_presents_typed_as_pasts(engine.portable_graph());
  if (engine.device() && graph == engine.portable_graph()) return std::make_unique<PlainDecoder>(engine, log);
  NamedShapes shapes;
  const std::vector<Ints> defaults = engine.default_shapes();
  for (size_t i = 0; i < defaults.size(); ++i) shapes[engine.inputs()[i].name] = defaults[i];
  return std::make_unique<PlainDecoder>(engine.derive(graph, device, {shapes}, log), log);
}

}  // namespace ingot::generation
