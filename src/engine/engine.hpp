#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "engine/build/options.hpp"
#include "engine/description.hpp"
#include "passes/precision/widening.hpp"
#include "plan/backend.hpp"

namespace ingot {

struct Blueprint;
class LoadedPlans;
class Network;
class Revisions;
class UnreadStatuses;
class Variants;

/// A network made ready for one device. It is cheap to copy, and threads may share it. Copies and contexts keep what
/// they need alive, so they may be destroyed in any order. It changes only by a refit, and by widening layers that
/// overflow f16.
class Engine {
 public:
  /// Optimises an imported graph and plans it. The engine shares the graph's constants, but does not need the graph.
  static Engine build(const Graph& imported, const BuildOptions& options, const Log& log = {});
  /// As above, on a device that is already open.
  static Engine build(const Graph& imported, std::shared_ptr<Device> device, const BuildOptions& options,
                      const Log& log = {});

  /// These two take the options that come from the network too, and its model if runs may have to import it again.
  static Engine build(const Network& network, const BuildOptions& options, const Log& log = {});
  static Engine build(const Network& network, std::shared_ptr<Device> device, BuildOptions options, const Log& log);

  /// Plans a graph that is optimised already, to `options.precision`.
  static Engine plan(const GraphPtr& portable, const BuildOptions& options, const Log& log = {});
  /// Plans the same network afresh. Only an engine of the model's own precision can be given another.
  Engine rebuild(BuildOptions options, const Log& log = {}) const;

  /// Plans a graph that was made from this engine's, at the same precision. On this engine's device they share weights.
  Engine derive(const GraphPtr& portable, std::shared_ptr<Device> device, const std::vector<NamedShapes>& shapes,
                const Log& log) const;

  static Engine load(const std::string& path, const LoadOptions& options, const Log& log = {});
  /// Uses the bytes in place if they have an owner and are 64-byte aligned, and otherwise copies them.
  static Engine load(const SharedBytes& file, const LoadOptions& options, const Log& log = {});
  static Engine load(const SharedBytes& file, std::shared_ptr<Device> device, const LoadOptions& options,
                     const Log& log = {});

  /// A failure leaves any file at `path` as it was.
  void save(const std::string& path) const;
  /// Hands over the same bytes, piece by piece.
  void write(const WriteBytes& write) const;

  /// Those that can be refitted, with their present values.
  Weights weights() const;
  /// Throws if there is no such one.
  ops::Weight weight(const std::string& name) const;
  /// Gives any of the weights new values, which it copies. Each run has all the old values or all the new, and a
  /// failure changes nothing. On a GPU their addresses stay, so captured graphs see the new ones.
  void refit(const NamedTensors& weights) const;
  /// The same for the tensors of a file. Of those that it does not know, int64 ones and those in nodes are passed over.
  void refit_from_file(NamedTensors tensors, const NamedTensors& in_nodes) const;
  /// A copy on no device, whose weights have no values.
  Engine without_weights() const;

  /// Waits for a stream, and throws if a run that was enqueued on it, or any replay of a captured run, has failed.
  void synchronize(Stream stream) const;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// Both throw, listing the names that there are, if there is no such one.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  /// The model, if the inputs of a run may call for importing it again. Otherwise null.
  const std::shared_ptr<const ModelSource>& source() const;
  /// Whether it has no plans but those that its runs make. Its ports are then as the model declares them.
  bool is_deferred() const;

  /// By input: the shapes that the first plan was tuned for.
  std::vector<Ints> default_shapes() const;

  /// Null if the engine can only be described and saved.
  const std::shared_ptr<Device>& device() const;
  /// Its weights have no values.
  GraphPtr portable_graph() const;
  const std::string& note() const;
  EngineDescription describe() const;
  /// Empty unless the engine was just built, with ranges.
  const std::string& calibration_cache() const;

 private:
  friend class Context;
  friend class Runner;
  friend class Variants;
  struct State;

  Engine(Blueprint blueprint, std::shared_ptr<Device> device, bool may_plan = true,
         const LoadedPlans* lender = nullptr);
  /// The latest, with the weights' values.
  Blueprint blueprint() const;
  BuildOptions options_for_more_plans(const Device& device) const;
  Revisions& revisions() const;
  Variants& variants() const;
  UnreadStatuses& unread_statuses() const;

  std::shared_ptr<State> state_;
};

/// The next two look at no more of a file than this.
inline constexpr size_t identifying_bytes = size_t{1} << 17;

/// Whether a file starts as an engine does.
bool is_engine_file(std::span<const std::byte> file);

/// If a file is of a kind that people mistake for a model or an engine (a TensorRT plan, a Git LFS pointer, a PyTorch
/// checkpoint...), what it is and what to do, as "a Git LFS pointer, not the file itself: run ...". Else empty.
std::string explain_foreign_file(std::span<const std::byte> file);

}  // namespace ingot
