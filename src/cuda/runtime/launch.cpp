#include "cuda/runtime/launch.hpp"

#include <bit>
#include <limits>

#include "base/error.hpp"

namespace ingot::cuda {
namespace {

template <typename T>
std::vector<T> converted(const Ints& values) {
  return {values.begin(), values.end()};
}

}  // namespace

BoundLaunch::BoundLaunch(const Driver& driver, const Launch& launch, Resource function, const Bindings& bindings,
                         size_t position, Reporting reporting)
    : driver_(&driver), launch_(&launch), function_(std::move(function)) {
  for (size_t axis = 0; axis < grid_.size(); ++axis) {
    const int64_t blocks = launch.grid[axis].evaluate(bindings);
    if (blocks > std::numeric_limits<int32_t>::max()) {
      fail(Fault::unsupported, "the kernel {} would need {} blocks, more than a GPU takes", launch.kernel->name,
           blocks);
    }
    grid_[axis] = blocks;
  }
  // Before its own arguments, every kernel takes `goes_backward`, `status` and `work_id`.
  slots_ = {
      {.word = position % 2}, {.word = reinterpret_cast<uintptr_t>(reporting.status)}, {.word = reporting.work_id}};
  for (const Argument& argument : launch.arguments) {
    Slot& slot = slots_.emplace_back();
    const auto* address = std::get_if<Address>(&argument);
    if (const auto* size = std::get_if<SizeArgument>(&argument)) slot.word = size->value.evaluate(bindings);
    if (const auto* recipe = std::get_if<TensorMapRecipe>(&argument)) {
      address = &recipe->address;
      slot.map = static_cast<int>(map_settings_.size());
      map_settings_.push_back({recipe, converted<uint64_t>(evaluate(recipe->sizes, bindings)),
                               converted<uint64_t>(evaluate(recipe->strides, bindings)),
                               converted<int>(evaluate(recipe->lower_corner, bindings)),
                               converted<int>(evaluate(recipe->upper_corner, bindings))});
    }
    if (address != nullptr) {
      slot.operand = address->operand;
      slot.offset = address->offset.evaluate(bindings);
    }
  }
  maps_.resize(map_settings_.size());
  arguments_.resize(slots_.size());
}

bool BoundLaunch::bind(std::span<void* const> operands) {
  bool moved = false;
  for (Slot& slot : slots_) {
    if (slot.operand < 0) continue;
    const uint64_t address = reinterpret_cast<uintptr_t>(operands[slot.operand]) + slot.offset;
    if (address == slot.word) continue;
    if (slot.map >= 0) encode(maps_[slot.map], map_settings_[slot.map], address);
    slot.word = address;
    moved = true;
  }
  return moved;
}

void BoundLaunch::encode(TensorMap& map, const MapSettings& settings, uint64_t address) const {
  const TensorMapRecipe& recipe = *settings.recipe;
  if (driver_->cuTensorMapEncodeTiled == nullptr || driver_->cuTensorMapEncodeIm2col == nullptr) {
    fail(Fault::device, "this NVIDIA driver has no tensor maps: install driver 525 or later");
  }
  const auto rank = static_cast<uint32_t>(settings.sizes.size());
  std::array<uint32_t, 5> box = {};
  std::array<uint32_t, 5> steps = {};
  std::copy_n(recipe.box.begin(), std::min(recipe.box.size(), box.size()), box.begin());
  std::copy_n(recipe.steps.begin(), std::min(recipe.steps.size(), steps.size()), steps.begin());
  // The driver numbers swizzles of 32, 64 and 128 bytes as 1, 2 and 3.
  const int swizzle = std::bit_width(static_cast<unsigned>(recipe.swizzle_bytes / 32));
  const int type = recipe.dtype == DType::f16    ? TensorMap::f16
                   : recipe.dtype == DType::bf16 ? TensorMap::bf16
                   : recipe.dtype == DType::f32  ? TensorMap::tf32
                                                 : TensorMap::bytes;
  void* start = std::bit_cast<void*>(address);
  const Status status =
      settings.lower_corner.empty()
          ? driver_->cuTensorMapEncodeTiled(&map, type, rank, start, settings.sizes.data(), settings.strides.data(),
                                            box.data(), steps.data(), 0, swizzle, TensorMap::promote_to_128_bytes, 0)
          : driver_->cuTensorMapEncodeIm2col(&map, type, rank, start, settings.sizes.data(), settings.strides.data(),
                                             settings.lower_corner.data(), settings.upper_corner.data(), box[0], box[1],
                                             steps.data(), 0, swizzle, TensorMap::promote_to_128_bytes, 0);
  driver_->check(status, "encode a TMA tensor map");

  // Drivers up to CUDA 13.1 set a bit that is wrong for tensors under 128 KiB.
  uint64_t bytes = settings.sizes[0] * bits_of(recipe.dtype) / 8;
  for (size_t axis = 1; axis < rank; ++axis) bytes += (settings.sizes[axis] - 1) * settings.strides[axis - 1];
  if (driver_->version <= 13010 && bytes < uint64_t{128} * 1024) map.words[1] &= ~(uint64_t{1} << 21);
}

KernelNode BoundLaunch::describe() {
  for (size_t i = 0; i < slots_.size(); ++i) {
    arguments_[i] = slots_[i].map >= 0 ? static_cast<void*>(&maps_[slots_[i].map]) : &slots_[i].word;
  }
  const Kernel& kernel = *launch_->kernel;
  return {function_.get(),
          {grid_[0], grid_[1], grid_[2]},
          {static_cast<unsigned>(kernel.threads), 1, 1},
          static_cast<unsigned>(kernel.shared_bytes),
          arguments_.data(),
          nullptr};
}

void BoundLaunch::enqueue(Handle stream, bool after_ours) {
  const KernelNode node = describe();
  Status status = Status::success;
  if (after_ours && allows_dependent_launch() && driver_->cuLaunchKernelEx != nullptr) {
    LaunchAttribute attribute = {LaunchAttribute::dependent_launch, {1}};
    const LaunchConfig config = {
        {grid_[0], grid_[1], grid_[2]}, {node.block[0], 1, 1}, node.shared_bytes, stream, &attribute, 1};
    status = driver_->cuLaunchKernelEx(&config, node.function, node.arguments, nullptr);
  } else {
    status = driver_->cuLaunchKernel(node.function, grid_[0], grid_[1], grid_[2], node.block[0], 1, 1,
                                     node.shared_bytes, stream, node.arguments, nullptr);
  }
  if (status != Status::success) driver_->check(status, "launch the kernel " + quote(launch_->kernel->name));
}

// The graph is built node by node. Capturing a stream would restrict what the caller's other threads may do meanwhile.
LaunchGraph::LaunchGraph(Gpu& gpu, std::span<BoundLaunch> launches) : driver_(&gpu.driver()) {
  constexpr std::string_view action = "build a CUDA graph";
  Handle graph = nullptr;
  driver_->check(driver_->cuGraphCreate(&graph, 0), action);
  graph_ = gpu.own(graph, driver_->cuGraphDestroy);

  for (BoundLaunch& launch : launches) {
    const Handle* previous = nodes_.empty() ? nullptr : &nodes_.back();
    const bool overlapped =
        previous != nullptr && launch.allows_dependent_launch() && driver_->cuGraphAddDependencies_v2 != nullptr;
    const size_t plain_edges = previous != nullptr && !overlapped ? 1 : 0;
    const KernelNode description = launch.describe();
    Handle node = nullptr;
    driver_->check(
        driver_->cuGraphAddKernelNode(&node, graph, plain_edges > 0 ? previous : nullptr, plain_edges, &description),
        action);
    if (overlapped) {
      const GraphEdge edge = {.from_port = GraphEdge::programmatic, .type = GraphEdge::programmatic};
      driver_->check(driver_->cuGraphAddDependencies_v2(graph, previous, &node, &edge, 1), action);
    }
    nodes_.push_back(node);
  }

  Handle executable = nullptr;
  driver_->check(driver_->cuGraphInstantiate_v2(&executable, graph, nullptr, nullptr, 0), action);
  executable_ = gpu.own(executable, driver_->cuGraphExecDestroy);
}

void LaunchGraph::update(size_t position, BoundLaunch& launch) {
  const KernelNode description = launch.describe();
  driver_->check(driver_->cuGraphExecKernelNodeSetParams(executable_.get(), nodes_[position], &description),
                 "update a CUDA graph");
}

void LaunchGraph::enqueue(Handle stream) const {
  driver_->check(driver_->cuGraphLaunch(executable_.get(), stream), "launch a CUDA graph");
}

}  // namespace ingot::cuda
