#pragma once

#include "graph/op.hpp"

// Ops that hold graphs or bind symbols. A nested graph sees the symbols around it, but values only through its inputs.
namespace ingot::ops {

/// Work that one kernel does: see passes/fusion/fusion.hpp. It appears only in graphs lowered for a device.
struct Fused {
  static constexpr std::string_view name = "fused";
  static constexpr Role role = Role::kernel;
  GraphPtr body;

  Fields fields() { return {{1, "body", &body}}; }
  Types infer(const Operands& in) const;
};

/// Gives each of `symbols` the value of one element of an integer tensor. It has no results.
struct Bind {
  static constexpr std::string_view name = "bind";
  static constexpr Role role = Role::control;
  Shape symbols;
  /// If there are any, each symbol may as well have a larger value, up to its limit. A run that cannot wait for the
  /// tensor takes the limits.
  Shape limits;

  /// The value to tune for.
  static int64_t guess_below(int64_t limit) { return limit - limit / 2; }

  Fields fields() { return {{1, "symbols", &symbols}, {2, "limits", &limits}}; }
  Types infer(const Operands& in) const;
  Shape binds() const { return symbols; }
};

/// Inputs: one boolean, then the inputs of both branches. Where the branches' sizes differ, `results` has one of the
/// `fresh` symbols.
struct If {
  static constexpr std::string_view name = "if";
  static constexpr Role role = Role::control;
  GraphPtr then_branch;
  GraphPtr else_branch;
  Types results;
  Shape fresh;

  Fields fields() {
    return {{1, "then", &then_branch}, {2, "else", &else_branch}, {3, "results", &results}, {4, "fresh", &fresh}};
  }
  Types infer(const Operands& in) const;
  Shape binds() const { return fresh; }
};

/// Inputs: the most trips (i64), whether to start (boolean), `carried` first values, then values that do not change.
/// The body takes the trip's number and those values; it returns whether to go on, the next carried values, then any
/// values to stack along a new first axis. Results: the last carried values, then the stacks.
/// A carried size that changes is one of the `varying` symbols in the body's input, bound anew on each trip. A size of
/// `results` that is known only afterwards is one of the `fresh` symbols.
/// For a carried value whose number is among `appended`, the body returns only the rows to add to its end.
struct Loop {
  static constexpr std::string_view name = "loop";
  static constexpr Role role = Role::control;
  GraphPtr body;
  int64_t carried = 0;
  Shape varying;
  Types results;
  Shape fresh;
  Ints appended;

  Fields fields() {
    return {{1, "body", &body},       {2, "carried", &carried}, {3, "varying", &varying},
            {4, "results", &results}, {5, "fresh", &fresh},     {6, "appended", &appended}};
  }
  Types infer(const Operands& in) const;
  Shape binds() const { return fresh; }
};

}  // namespace ingot::ops
