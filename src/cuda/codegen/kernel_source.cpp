#include "cuda/codegen/kernel_source.hpp"

#include <bit>
#include <numeric>

namespace ingot::cuda {
namespace {

/// Keeps letters and digits, and puts one underscore for each run of anything else, so a model's names cannot become
/// code.
std::string identifier_of(std::string_view words) {
  constexpr size_t longest = 160;
  std::string identifier;
  for (const char c : words.substr(0, longest)) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')) {
      identifier += c;
    } else if (!identifier.ends_with('_')) {
      identifier += '_';
    }
  }
  return identifier;
}

}  // namespace

std::string stored_name(DType dtype) { return to_string(dtype); }

DType computed_type(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype; }

KernelSource::KernelSource(const Job& job, std::string_view description, Indices indices)
    : job_(&job),
      name_(identifier_of(job.label.empty() ? text("ingot {}", description)
                                            : text("ingot {} for {}", description, job.label))),
      indices_(indices) {}

void KernelSource::type(std::string_view name, DType dtype) {
  types_ += text("  using {} = {};\n", name, stored_name(dtype));
}

void KernelSource::size(std::string_view name, const Dim& value) {
  add_function(text("  INLINE Index {}() const {{ return {}; }}\n", name, expression(value)));
}

void KernelSource::add_table(std::string_view type, std::string_view name, const std::vector<std::string>& entries) {
  std::string choices;
  for (size_t i = 0; i + 1 < entries.size(); ++i) choices += text("i == {} ? {} : ", i, entries[i]);
  choices += entries.empty() ? "0" : entries.back();
  add_function(text("  INLINE {} {}(int i) const {{ return {}; }}\n", type, name, choices));
}

void KernelSource::sizes(std::string_view name, const Shape& values) {
  std::vector<std::string> entries;
  for (const Dim& value : values) entries.push_back(expression(value));
  add_table("Index", name, entries);
}

void KernelSource::passed_sizes(std::string_view name, const Shape& values) {
  std::vector<std::string> entries;
  for (const Dim& value : values) passed_size(entries.emplace_back(text("{}{}", name, entries.size())), value);
  add_table("Index", name, entries);
}

void KernelSource::add_argument(const std::string& type, std::string_view name, Argument argument) {
  const bool is_map = std::holds_alternative<TensorMapRecipe>(argument);
  members_ += text(is_map ? "  const {}* {};\n" : "  {} {};\n", type, name);
  parameters_.push_back(text(is_map ? "const __grid_constant__ {} {}" : "{} {}", type, name));
  initializers_.push_back(text(is_map ? "&{}" : "{}", name));
  arguments_.push_back(std::move(argument));
}

void KernelSource::add_size_argument(const std::string& type, std::string_view name, const SizeArgument& size) {
  add_argument(type, name, size);
  sizes_.push_back(size.value);
}

void KernelSource::passed_size(std::string_view name, const Dim& value) {
  add_size_argument("Index", name, {value, indices_ == Indices::wide});
}

std::string KernelSource::passed_number(float value) {
  const std::string name = text("number{}", arguments_.size());
  add_argument("i32", name, SizeArgument{std::bit_cast<int32_t>(value)});
  return text("__int_as_float({})", name);
}

void KernelSource::reads(std::string_view name, const View& view) {
  const DType dtype = view.base.dtype();
  add_argument(text("const {}*", stored_name(dtype)), name,
               Address{job_->operand_of(view.base), view.offset * bytes_of(dtype)});
}

void KernelSource::writes(std::string_view name, int operand, DType dtype) {
  add_argument(stored_name(dtype) + "*", name, Address{operand});
}

void KernelSource::tensor_map(std::string_view name, TensorMapRecipe recipe) {
  add_argument("TensorMap", name, std::move(recipe));
}

void KernelSource::tensor_maps(std::string_view name, std::vector<TensorMapRecipe> recipes) {
  std::vector<std::string> entries;
  for (TensorMapRecipe& recipe : recipes)
    tensor_map(entries.emplace_back(text("{}{}", name, entries.size())), std::move(recipe));
  add_table("const TensorMap*", name, entries);
}

std::string KernelSource::expression(const Dim& value, Indices indices) {
  const bool wide = indices == Indices::wide;
  if (value.is_constant())
    return text(wide ? "i64({}ull)" : "{}",
                wide ? text("{}", static_cast<uint64_t>(value.constant())) : text("{}", value));

  // The host computes the symbolic part. The factor stays in sight, as it tells the compiler about alignment.
  int64_t factor = 0;
  for (const Term& term : value.terms()) factor = std::gcd(factor, term.coefficient);
  const Dim symbolic = floor_div(value - value.constant_term(), factor);
  const auto [entry, added] = implicit_.try_emplace(text("{} {}", wide, symbolic), text("size{}", implicit_.size()));
  if (added) add_size_argument(wide ? "i64" : "i32", entry->second, {symbolic, wide});
  std::string result = factor == 1 ? entry->second : text("{} * {}", factor, entry->second);
  if (value.constant_term() != 0) result += text(" + {}", value.constant_term());
  return result == entry->second ? result : "(" + result + ")";
}

std::string KernelSource::input_pointer(Value input) {
  const auto [entry, added] =
      implicit_.try_emplace(text("operand {}", job_->operand_of(input)), text("input{}", implicit_.size()));
  if (added) reads(entry->second, View::whole(input));
  return entry->second;
}

Program KernelSource::finish(const Dim& blocks, const BlockShape& shape) const {
  constexpr std::string_view layout = R"({0}#include "common/checks.cuh"
#include "common/functions.cuh"
#include "{1}"

{2}
struct Problem {{
{3}  bool goes_backward;
{4}  mutable Checks checks;

{5}}};

using Kernel = {6};

extern "C" __global__ void {7} {8}(
    bool goes_backward, RunStatus* status, u32 work_id, {9}) {{
  const Problem problem{{goes_backward, {10}}};
  Kernel::run(problem);
  problem.checks.report(status, work_id);
}}
)";
  std::string attributes = text("__launch_bounds__({}, {})", shape.threads, shape.per_multiprocessor);
  if (shape.cluster > 1) attributes = text("__cluster_dims__({}, 1, 1) {}", shape.cluster, attributes);
  return {text(layout, indices_ == Indices::wide ? "#define WIDE_INDICES\n" : "", header_, config_, types_, members_,
               functions_, kernel_type_, attributes, name_, join(parameters_), join(initializers_)),
          {.name = name_,
           .threads = shape.threads,
           .shared_bytes = shape.shared_bytes,
           .cluster = shape.cluster,
           .allows_dependent_launch = job_->architecture.features().dependent_launch,
           .carveout = shape.carveout},
          blocks,
          arguments_,
          sizes_};
}

}  // namespace ingot::cuda
