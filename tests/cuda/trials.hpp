#pragma once

#include <deque>
#include <map>

#include "cuda/compiler/kernel_batch.hpp"
#include "cuda/kernel_cases.hpp"

namespace ingot::cuda {

/// A candidate with its kernel written.
struct Variation {
  std::string name;
  /// This is the task's `fixed`, which decides what the kernel reads early.
  std::vector<bool> fixed;
  Program program;
};

/// One kernel's worth of a case, with some of its candidates.
struct Trial {
  std::string name;
  Task task;
  std::vector<Variation> variations;
  Shape scratch;
  double tolerance = 0;
};

/// A template's switches are the fields of its config, its parts, and the types of its Problem.
enum class Coverage {
  none,
  /// Each switch has every value at least once, with all numbers above 3 counted as one.
  switches,
  /// Each switch has every value, and any two are on and off together in all the ways that candidates offer.
  pairs_of_switches,
};

/// Takes up to `spread` candidates of every task, and then as few more as reach the coverage. INGOT_TEST_CASES keeps
/// the cases whose names hold a word, and INGOT_TEST_CANDIDATES replaces `spread`.
std::deque<Trial> write_trials(Architecture architecture, size_t spread, Coverage coverage,
                               const std::vector<KernelCase>& cases = selected_kernel_cases());

std::string template_of(const Program& program);

/// Gives the values of a program's switches by their names.
std::map<std::string, std::string> switches_of(const Program& program);

/// Fails the test for each program that does not compile.
void compile(KernelBatch& batch, const std::deque<Trial>& trials);

}  // namespace ingot::cuda
