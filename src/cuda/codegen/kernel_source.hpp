#pragma once

#include <map>
#include <string>
#include <vector>

#include "cuda/codegen/job.hpp"

namespace ingot::cuda {

/// One kernel, ready to compile, and how to launch it.
struct Program {
  std::string source;
  /// All but the image.
  Kernel kernel;
  Dim blocks;
  std::vector<Argument> arguments;
  /// The arguments that bear on its speed.
  Shape sizes;
  /// For work that takes a second kernel.
  std::shared_ptr<const Program> next;
};

struct BlockShape {
  int threads = 0;
  int shared_bytes = 0;
  /// How many must fit on a multiprocessor, which limits their registers.
  int per_multiprocessor = 1;
  int cluster = 1;
};

/// Whether a kernel counts elements in 32 bits, which is faster, or in 64.
enum class Indices : uint8_t { narrow, wide };

/// Writes the few lines that turn a template in cuda/kernels into a kernel: named constants, and a struct `Problem`
/// that holds the kernel's arguments and the fused expressions. No name from a model gets into the source.
class KernelSource {
 public:
  KernelSource(const Job& job, std::string_view template_name, Indices indices);

  const Job& job() const { return *job_; }
  /// Goes on with another part of the same routine.
  void switch_to(const Job& job) { job_ = &job; }

  void constant(std::string_view name, int64_t value);
  void flag(std::string_view name, bool value);
  void real(std::string_view name, double value);
  void type(std::string_view name, DType dtype);
  /// Writes what operand.cuh expects.
  void operand_type(DType dtype);
  /// Picks an enumerator of the template's own enumeration.
  void choice(std::string_view macro, std::string_view enumerator);

  /// Members that are functions, `name()` and `name(axis)`, in which the compiler sees all that is constant.
  void size(std::string_view name, const Dim& value);
  void sizes(std::string_view name, const Shape& values);

  /// Members that are arguments. A size that is passed lets problems of different sizes share one kernel.
  void passed_size(std::string_view name, const Dim& value);
  void passed_sizes(std::string_view name, const Shape& values);
  void reads(std::string_view name, const View& view);
  void writes(std::string_view name, int operand, DType dtype);
  void tensor_map(std::string_view name, TensorMapRecipe recipe);
  /// `name(index)`.
  void tensor_maps(std::string_view name, std::vector<TensorMapRecipe> recipes);

  void add_function(const std::string& definition) { functions_ += definition; }

  /// For use inside functions. Each adds the arguments that it needs.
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
  std::string template_name_;
  Indices indices_;
  std::string constants_;
  std::string members_;
  std::string functions_;
  std::vector<std::string> parameters_;
  std::vector<std::string> initializers_;
  std::vector<Argument> arguments_;
  Shape sizes_;
  /// The arguments that were added on demand, by what they hold.
  std::map<std::string, std::string> implicit_;
};

/// The type as kernels spell it, and the type that they compute it in.
std::string stored_name(DType dtype);
DType computed_type(DType dtype);

}  // namespace ingot::cuda
