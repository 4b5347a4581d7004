#pragma once

#include <map>
#include <string>
#include <vector>

#include "cuda/codegen/config_text.hpp"
#include "cuda/codegen/job.hpp"

namespace ingot::cuda {

/// One kernel, ready to compile, and how to launch it.
struct Program {
  std::string source;
  /// It lacks only the image.
  Kernel kernel;
  Dim blocks;
  std::vector<Argument> arguments;
  /// These are the arguments that bear on its speed.
  Shape sizes;
  /// It is set for work that takes a second kernel.
  std::shared_ptr<const Program> next;
};

struct BlockShape {
  int threads = 0;
  int shared_bytes = 0;
  /// This many must fit on a multiprocessor, which limits their registers.
  int per_multiprocessor = 1;
  int cluster = 1;
  int carveout = Kernel().carveout;
};

/// Whether a kernel counts elements in 32 bits, which is faster, or in 64.
enum class Indices : uint8_t { narrow, wide };

/// Writes the few lines that turn a template in cuda/kernels into a kernel: its config, a struct `Problem` that holds
/// the kernel's arguments and the fused expressions, and the entry point.
class KernelSource {
 public:
  /// The entry point is named after `description` and the job's label.
  KernelSource(const Job& job, std::string_view description, Indices indices);

  const Job& job() const { return *job_; }
  /// Goes on with another part of the same routine.
  void switch_to(const Job& job) { job_ = &job; }

  /// `type` has a static `run(problem)`. It may mention `config` and `Problem`.
  template <typename Config>
  void instantiate(std::string_view header, std::string type, const Config& config) {
    header_ = header;
    kernel_type_ = std::move(type);
    config_ = text("constexpr {} config = {{\n{}}};\n", Config::type_name, fields_of(config));
  }

  /// Adds a member type.
  void type(std::string_view name, DType dtype);

  /// These add functions, `name()` and `name(axis)`, in which the compiler sees all that is constant.
  void size(std::string_view name, const Dim& value);
  void sizes(std::string_view name, const Shape& values);

  /// These add members that are arguments. A size that is passed lets problems of different sizes share one kernel.
  void passed_size(std::string_view name, const Dim& value);
  void passed_sizes(std::string_view name, const Shape& values);
  void reads(std::string_view name, const View& view);
  void writes(std::string_view name, int operand, DType dtype);
  void tensor_map(std::string_view name, TensorMapRecipe recipe);
  /// Adds `name(index)`.
  void tensor_maps(std::string_view name, std::vector<TensorMapRecipe> recipes);

  void add_function(const std::string& definition) { functions_ += definition; }

  /// These give text for use inside functions. Each adds the arguments that it needs.
  std::string expression(const Dim& value, Indices indices);
  std::string expression(const Dim& value) { return expression(value, indices_); }
  std::string passed_number(float value);
  std::string input_pointer(Value input);

  Program finish(const Dim& blocks, const BlockShape& shape) const;

 private:
  void add_table(std::string_view type, std::string_view name, const std::vector<std::string>& entries);
  void add_argument(const std::string& type, std::string_view name, Argument argument);
  void add_size_argument(const std::string& type, std::string_view name, const SizeArgument& size);

  const Job* job_;
  std::string name_;
  Indices indices_;
  std::string header_;
  std::string kernel_type_;
  std::string config_;
  std::string types_;
  std::string members_;
  std::string functions_;
  std::vector<std::string> parameters_;
  std::vector<std::string> initializers_;
  std::vector<Argument> arguments_;
  Shape sizes_;
  /// This names the arguments that were added on demand, by what they hold.
  std::map<std::string, std::string> implicit_;
};

/// These give the type as kernels spell it, and the type that they compute it in.
std::string stored_name(DType dtype);
DType computed_type(DType dtype);

}  // namespace ingot::cuda
