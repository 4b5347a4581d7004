#include "cuda/compiler/custom_kernel.hpp"

#include "base/error.hpp"
#include "graph/ops/custom.hpp"

namespace ingot::cuda {
namespace {

/// Follows the user's source, so that NVRTC's line numbers are theirs. Every kernel takes three arguments first.
constexpr std::string_view custom_entry_point = R"({}
struct IngotOperand {{
  void* address;
  template <typename T> __device__ operator T*() const {{ return static_cast<T*>(address); }}
}};
extern "C" __global__ void __launch_bounds__({}) ingot_custom(bool, void*, unsigned, {}) {{ kernel({}); }}
)";

}  // namespace

bool is_custom_kernel(const Op& op) { return op.as<ops::Custom>() && !op.as<ops::Custom>()->kernel.empty(); }

Routine compile_custom_kernel(const Task& task, const Toolchain& toolchain) {
  const ops::Custom& op = *task.op.as<ops::Custom>();
  Launch launch = {.grid = {op.blocks, 1, 1}};
  std::vector<std::string> parameters;
  std::vector<std::string> names;
  const auto add = [&](std::string_view type, Argument argument) {
    names.push_back(text("a{}", names.size()));
    parameters.push_back(text("{} {}", type, names.back()));
    launch.arguments.push_back(std::move(argument));
  };
  for (int i = 0; i < std::ssize(task.inputs) + std::ssize(task.results); ++i) add("IngotOperand", Address{i});
  for (const Dim& size : op.sizes) add("long long", SizeArgument{size, true});
  try {
    launch.kernel = std::make_shared<Kernel>(Kernel{
        .name = "ingot_custom",
        .image = toolchain.compile(text(custom_entry_point, op.kernel, op.threads, join(parameters), join(names))),
        .oldest_driver = toolchain.oldest_driver(),
        .threads = static_cast<int>(op.threads)});
  } catch (const Error& error) {
    throw error.within(text("the custom operator {}", quote(op.full_name())));
  }
  return {{{"its own source", {}, {launch}}}};
}

}  // namespace ingot::cuda
