#pragma once

#include <string>
#include <variant>
#include <vector>

#include "plan/backend.hpp"

// A plan is plain data: a tree of steps over numbered buffers. Its sizes are Dims, so it is right for every valid
// shape, and its buffers have lifetimes in place of offsets, so the arena is laid out afresh, and tightly, for each.
namespace ingot {

/// Inclusive, on a clock that ticks once for each step, those of nested blocks too.
struct Lifetime {
  int first = 0;
  int last = 0;
};

struct Buffer {
  enum class Storage : uint8_t {
    input,     ///< The caller's.
    output,    ///< The caller's.
    constant,  ///< The engine's.
    arena,     ///< Its size follows from the input shapes.
    pool,      ///< Its size depends on data, and is found each time it is written.
    counter,   ///< The context's count of Draws: number 0 for seeded ones, and 1 for the others.
  };

  Storage storage = Storage::arena;
  /// Which input, output, constant, counter or slot of the pool.
  int index = 0;
  Dim bytes;
  Lifetime lifetime;
  /// Whether any step reads or writes it. None does if it is a constant that only packings read.
  bool is_used = false;
};

/// A number that steers a run: the element of `buffer` if there is one, else `value`.
struct Scalar {
  Dim value;
  int buffer = -1;
  DType dtype = DType::i64;
};

/// The work of one node.
struct Work {
  int task = 0;
  /// Buffers: the task's inputs, results and scratch.
  std::vector<int> operands;
  Origins origins;
  /// Its place among all the work of its plan.
  int number = 0;
};

namespace steps {

/// A straight segment of calls, which the device gets in one go.
struct Calls {
  std::vector<Work> calls;
};

/// The reference does the work, on the host. It may bind symbols.
struct Host {
  Work work;
};

struct Copy {
  int from = 0;
  int to = 0;
};

/// Reads the values of symbols from a buffer.
struct Bind {
  int from = 0;
  DType dtype = DType::i64;
  Shape symbols;
  Origins origins;
  /// As in `ops::Bind`.
  Shape limits;
};

/// Gives symbols new values, all at once.
struct Define {
  Shape symbols;
  Shape values;
};

struct Check {
  std::vector<Condition> conditions;
};

struct If {
  Scalar condition;
  int then_block = 0;
  int else_block = 0;
};

/// Adds an item to the end of one of the innermost loop's stacks or carried values.
struct Append {
  int item = 0;
  int stack = 0;
};

struct Loop {
  Scalar most_trips;
  Scalar start;
  /// Read after each trip.
  Scalar go_on;
  /// The buffer that takes each trip's number, or -1.
  int trip_number = -1;
  int body = 0;
  /// Buffers that start empty.
  std::vector<int> stacks;
  /// Symbols that are given the number of trips made.
  Shape trip_counts;
  Origins origins;
};

}  // namespace steps

using Step = std::variant<steps::Calls, steps::Host, steps::Copy, steps::Bind, steps::Define, steps::Check, steps::If,
                          steps::Append, steps::Loop>;
using Block = std::vector<Step>;

struct Plan {
  /// What it was tuned for. Symbols that depend on data have a guess.
  Bindings hint;
  /// On the input symbols alone; they hold before any step runs.
  std::vector<Condition> conditions;
  std::vector<Buffer> buffers;
  /// The first is the root.
  std::vector<Block> blocks;
  /// By output: its buffer. Unless that is the output's own, it is copied out after the last step.
  std::vector<int> outputs;
  int pool_slots = 0;
};

/// A tensor that is fixed when the engine is loaded.
struct Fixed {
  int64_t bytes = 0;
  /// Whether a packing computes it. If not, it is the engine's weight of that name, or with no name `value`.
  bool packed = false;
  Tensor value;
  std::string weight;
};

/// Work on constants alone, done at load, and again when a weight that goes into it is refitted.
struct Packing {
  int task = 0;
  /// Constants: the task's inputs, results and scratch.
  std::vector<int> operands;
  Origins origins;
};

/// The plans for one target, and what they share.
struct PlanSet {
  std::string target;
  /// Those that the device computes.
  std::vector<Task> tasks;
  /// Those that `steps::Host` names.
  std::vector<Task> host_tasks;
  std::vector<Fixed> constants;
  /// In an order that can run.
  std::vector<Packing> packings;
  std::vector<Plan> plans;
};

struct WorkItem {
  const Work* work = nullptr;
  const Task* task = nullptr;
  bool on_host = false;
};

/// For the front of an error: `node "conv1"`.
std::string place_of(const Origins& origins);

/// All the work of a plan, by number.
std::vector<WorkItem> list_work(const PlanSet& set, const Plan& plan);

}  // namespace ingot
