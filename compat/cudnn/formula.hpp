// A call writes down what it computes as a Formula. That is cheap enough to do on every call, and is both the key to
// the call's engine and the recipe for building it, so nothing that shapes an engine can be missing from its key.
#pragma once

#include <compare>
#include <string_view>

#include "layout.hpp"

namespace ingot {
inline namespace v1 {
class Network;
}
}  // namespace ingot

namespace ingot::cudnn {

class Formula;

/// A tensor in a formula, with its axes in cuDNN's order.
struct Term {
  Formula* formula = nullptr;
  int64_t step = 0;
};

/// An attribute of an ONNX operator.
struct Setting {
  Setting(std::string_view key, int64_t value) : name(key), values{value}, is_list(false) {}
  Setting(std::string_view key, Ints list) : name(key), values(std::move(list)), is_list(true) {}
  auto operator<=>(const Setting&) const = default;

  std::string_view name;
  Ints values;
  bool is_list;
};

/// All of a formula but its addresses and its factors.
struct Recipe {
  struct Step {
    /// An ONNX operator, or one of "input", "output", "number" and "integers".
    std::string_view op;
    Ints inputs;
    std::vector<Setting> settings;
    int32_t type = 0;
    /// An input's shape, or a constant's contents.
    Ints numbers;
    auto operator<=>(const Step&) const = default;
  };

  std::vector<Step> steps;
  bool allows_tf32 = false;
  auto operator<=>(const Recipe&) const = default;

  void add_to(Network& network) const;
};

/// What an engine's input or output is in this call: the caller's memory, or else a factor.
struct Binding {
  const Layout* layout = nullptr;
  std::byte* address = nullptr;
  float factor = 0;
};

/// A descriptor and its data. The name is the data's, for messages.
struct Operand {
  Operand(const Layout* described, const void* data, const char* label);

  const Layout* layout;
  std::byte* address;
  const char* name;
};

#define INGOT_OPERAND(descriptor, data) ::ingot::cudnn::Operand(descriptor, data, #data)

/// An output becomes alpha * result + beta * what it held.
struct Blend {
  float alpha = 1;
  float beta = 0;
};

Blend blend_of(const void* alpha, const void* beta);
void require_same_sizes(const Operand& first, const Operand& second);
/// Each of the sizes of `part` must be 1, or that of `whole`.
void require_broadcast(const Operand& part, const Operand& whole);
void require_computable(const Layout& layout, const char* name);

class Formula {
 public:
  /// In the type that it is stored in.
  Term read_stored(const Operand& operand);
  /// In FP32.
  Term read(const Operand& operand);
  void write(Term result, const Operand& operand, Blend blend = {});

  Term apply(std::string_view op, std::initializer_list<Term> inputs, std::vector<Setting> settings = {});
  Term cast(Term term, int32_t type);
  /// Constants: each value has an engine of its own.
  Term number(double value);
  Term integers(Ints values);
  /// All factors but 1 share one engine.
  Term scale(Term term, float factor);
  void allow_tf32() { recipe_.allows_tf32 = true; }

  const Recipe& recipe() const { return recipe_; }
  const std::vector<Binding>& inputs() const { return inputs_; }
  const std::vector<Binding>& outputs() const { return outputs_; }

 private:
  Term add(Recipe::Step step);

  Recipe recipe_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
};

inline Term apply(std::string_view op, std::initializer_list<Term> inputs, std::vector<Setting> settings = {}) {
  return inputs.begin()->formula->apply(op, inputs, std::move(settings));
}

inline Term operator+(Term a, Term b) { return apply("Add", {a, b}); }
inline Term operator-(Term a, Term b) { return apply("Sub", {a, b}); }
inline Term operator*(Term a, Term b) { return apply("Mul", {a, b}); }
inline Term operator+(Term a, double b) { return a + a.formula->number(b); }
inline Term operator*(Term a, double b) { return a * a.formula->number(b); }

Term widened(Term term);
/// Along the spatial axes.
Term slice(Term term, const Ints& starts, const Ints& ends, int64_t step);

}  // namespace ingot::cudnn
