// The emulated driver's modules, launches and graphs.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "emulator/driver/host_compiler.hpp"
#include "emulator/driver/stream.hpp"
#include "emulator/gpu/grid.hpp"

namespace ingot::emulator {
namespace {

class Function {
 public:
  Function(const Image& image, std::string name) : image_(image), name_(std::move(name)) {}

  const HostKernel& compiled() {
    const std::lock_guard lock(mutex_);
    if (kernel_.entry == nullptr) kernel_ = compile_for_host(image_, name_);
    return kernel_;
  }

  const std::string& name() const { return name_; }

  unsigned most_shared_bytes = 48 << 10;
  uint64_t launches = 0;

 private:
  const Image& image_;
  std::string name_;
  std::mutex mutex_;
  HostKernel kernel_;
};

struct Module {
  Image image;
  std::list<Function> functions;
};

/// A launch with its own copy of the arguments.
class PreparedLaunch {
 public:
  explicit PreparedLaunch(const cuda::KernelNode& node) : function_(static_cast<Function*>(node.function)) {
    const HostKernel& kernel = function_->compiled();
    launch_ = {.entry = kernel.entry,
               .grid = {node.grid[0], node.grid[1], node.grid[2]},
               .block = {node.block[0], node.block[1], node.block[2]},
               .cluster = kernel.cluster,
               .shared_bytes = node.shared_bytes};
    check_limits();
    size_t used = 0;
    for (size_t i = 0; const size_t bytes = kernel.entry->parameter_bytes[i]; ++i) {
      const size_t alignment = std::min<size_t>(bytes & -bytes, 64);
      used = (used + alignment - 1) / alignment * alignment;
      insist(used + bytes <= arguments_.size(), Result::invalid_value, "the arguments take more than 4 KiB");
      launch_.arguments.push_back(std::memcpy(&arguments_[used], node.arguments[i], bytes));
      used += bytes;
    }
    launch_.argument_memory = arguments_;
  }

  void run(bool is_dependent) {
    static const uint64_t seed = std::stoull(environment("INGOT_EMULATOR_SEED").value_or("0"));
    launch_.is_dependent = is_dependent;
    // The order of threads must not depend on earlier kernels, or a failure would go away when its test is run alone.
    const std::string failure = run_kernel(launch_, hash_combine(seed, function_->launches++));
    insist(failure.empty(), Result::launch_failed, "{}: {}", function_->name(), failure);
  }

 private:
  void check_limits() const {
    const auto [x, y, z] = launch_.grid;
    const uint64_t threads = uint64_t{launch_.block.x} * launch_.block.y * launch_.block.z;
    insist(x > 0 && y > 0 && z > 0 && x <= INT32_MAX && y < 65536 && z < 65536 && x % launch_.cluster == 0,
           Result::invalid_value, "a grid cannot be {}x{}x{}, in clusters of {}", x, y, z, launch_.cluster);
    insist(launch_.cluster <= 8, Result::invalid_value, "a cluster cannot have {} blocks", launch_.cluster);
    insist(threads > 0 && threads <= 1024, Result::invalid_value, "a block cannot have {} threads", threads);
    insist(launch_.shared_bytes <= function_->most_shared_bytes, Result::invalid_value,
           "the kernel may have {} bytes of shared memory, not {}", function_->most_shared_bytes, launch_.shared_bytes);
  }

  Function* function_;
  Launch launch_;
  alignas(64) std::array<std::byte, 4096> arguments_;
};

/// Compiles outside the context's lock, so that several threads can do that at once.
Result with_launch(const cuda::KernelNode& node, const std::function<void(std::function<void(bool)>)>& use) {
  std::shared_ptr<PreparedLaunch> launch;
  const Result result = attempt([&] { launch = std::make_shared<PreparedLaunch>(node); });
  if (result != Result::success) return result;
  return in_context([&] { use([launch](bool is_dependent) { launch->run(is_dependent); }); });
}

Result launch_in_stream(const cuda::KernelNode& node, Handle stream, bool is_dependent) {
  return with_launch(node, [&](const auto& run) { submit(stream, [=] { run(is_dependent); }); });
}

}  // namespace

extern "C" {

Result cuModuleLoadData(Module** module, const char* bytes) {
  return in_context([&] {
    std::optional<Image> image = Image::read(bytes);
    insist(image.has_value(), Result::invalid_image, "the emulator runs only engines that were built on it");
    const int own = emulated_gpu().version;
    insist(image->architecture <= own && (!image->is_cubin || image->architecture / 10 == own / 10),
           Result::no_binary_for_gpu, "the kernel is for sm_{}", image->architecture);
    *module = new Module{*std::move(image)};
  });
}

Result cuModuleUnload(Module* module) {
  return in_context([&] { delete module; });
}

Result cuModuleGetFunction(Function** function, Module* module, const char* name) {
  return in_context([&] { *function = &module->functions.emplace_back(module->image, name); });
}

Result cuFuncSetAttribute(Function* function, cuda::FunctionAttribute attribute, int value) {
  return in_context([&] {
    if (attribute != cuda::FunctionAttribute::most_dynamic_shared_bytes) return;
    insist(value <= emulated_gpu().shared_bytes_per_block, Result::invalid_value,
           "a block cannot have {} bytes of shared memory", value);
    function->most_shared_bytes = value;
  });
}

Result cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                      unsigned z, unsigned shared_bytes, Handle stream, void** arguments, void** /*extra*/) {
  return launch_in_stream({function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, arguments}, stream, false);
}

Result cuLaunchKernelEx(const cuda::LaunchConfig* config, Handle function, void** arguments, void** /*extra*/) {
  cuda::KernelNode node = {.function = function, .shared_bytes = config->shared_bytes, .arguments = arguments};
  std::ranges::copy(config->grid, node.grid);
  std::ranges::copy(config->block, node.block);
  const auto allows_overlap = [](const cuda::LaunchAttribute& attribute) {
    return attribute.id == cuda::LaunchAttribute::dependent_launch && attribute.value[0] != 0;
  };
  return launch_in_stream(node, config->stream,
                          std::ranges::any_of(std::span(config->attributes, config->attribute_count), allows_overlap));
}

Result cuGraphCreate(Graph** graph, unsigned /*flags*/) {
  return in_context([&] { *graph = new Graph; });
}

Result cuGraphDestroy(Graph* graph) {
  return in_context([&] { delete graph; });
}

Result cuGraphAddKernelNode(Graph::Node** node, Graph* graph, Graph::Node* const* dependencies, size_t count,
                            const cuda::KernelNode* description) {
  return with_launch(*description, [&](const auto& run) {
    const bool follows =
        !graph->nodes.empty() && std::count(dependencies, dependencies + count, &graph->nodes.back()) > 0;
    *node = &graph->nodes.emplace_back(Graph::Node{run, follows ? Graph::Node::Edge::full : Graph::Node::Edge::none});
  });
}

Result cuGraphAddDependencies_v2(Graph* graph, Graph::Node* const* from, Graph::Node* const* to,
                                 const cuda::GraphEdge* edge, size_t count) {
  return in_context([&] {
    const auto last = graph->nodes.rbegin();
    insist(count == 1 && graph->nodes.size() > 1 && *to == &*last && *from == &*std::next(last), Result::invalid_value,
           "only an edge between the two newest nodes is emulated");
    const bool is_programmatic = edge != nullptr && edge->type == cuda::GraphEdge::programmatic;
    last->edge_from_previous = is_programmatic ? Graph::Node::Edge::programmatic : Graph::Node::Edge::full;
  });
}

Result cuGraphInstantiateWithFlags(Graph** executable, const Graph* graph, uint64_t /*flags*/) {
  return in_context([&] {
    Graph copy = {.owned = graph->owned};
    for (const Graph::Node& node : graph->nodes) {
      insist(copy.nodes.empty() || node.edge_from_previous != Graph::Node::Edge::none, Result::invalid_value,
             "only graphs that are chains are emulated");
      copy.nodes.emplace_back(node).original = &node;
    }
    *executable = new Graph(std::move(copy));
  });
}

Result cuGraphInstantiate_v2(Graph** executable, const Graph* graph, Handle* /*failed_node*/, char* /*log*/,
                             size_t /*log_bytes*/) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}

Result cuGraphExecKernelNodeSetParams(Graph* executable, const Graph::Node* node, const cuda::KernelNode* description) {
  return with_launch(*description, [&](const auto& run) {
    const auto found = std::ranges::find(executable->nodes, node, &Graph::Node::original);
    insist(found != executable->nodes.end(), Result::invalid_value, "that node is not in the graph");
    found->run = run;
  });
}

Result cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }

Result cuGraphLaunch(const Graph* executable, Handle stream) {
  return in_context([&] {
    insist(capture_of(stream) == nullptr, Result::stream_capture_unsupported,
           "a graph cannot be launched in a capture");
    for (const Graph::Node& node : executable->nodes)
      node.run(node.edge_from_previous == Graph::Node::Edge::programmatic);
  });
}
}

}  // namespace ingot::emulator
