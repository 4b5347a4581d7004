#include "cuda/codegen/function_writer.hpp"

#include <algorithm>

namespace ingot::cuda {
namespace {

/// Moves `part` into the quotient if the divisor is known to divide it.
void share_out(const Dim& part, const Dim& divisor, Dim& quotient, Dim& remainder) {
  const Dim share = floor_div(part, divisor);
  const bool exact = share * divisor == part;
  quotient = exact ? share : 0;
  remainder = exact ? 0 : part;
}

Affine without_zeros(Affine x) {
  std::erase_if(x.terms, [](const auto& term) { return term.second == 0; });
  return x;
}

}  // namespace

Affine operator+(Affine a, const Affine& b) {
  a.offset += b.offset;
  a.step += b.step;
  for (const auto& [local, coefficient] : b.terms) a.terms[local] += coefficient;
  return without_zeros(std::move(a));
}

Affine operator+(Affine a, const Dim& b) {
  a.offset += b;
  return a;
}

Affine operator*(Affine a, const Dim& factor) {
  a.offset *= factor;
  a.step *= factor;
  for (auto& term : a.terms) term.second *= factor;
  return without_zeros(std::move(a));
}

Affine FunctionWriter::add_local(std::string name, const Dim& limit, int64_t multiple) {
  if (known_at_most(limit, multiple)) return {};
  locals_.push_back({std::move(name), limit, multiple});
  return {0, {{static_cast<int>(locals_.size()) - 1, 1}}, 0};
}

Affine FunctionWriter::index_parameter(std::string_view name, const Dim& limit) {
  add_parameter(text("Index {}", name));
  return add_local(std::string(name), limit, 1);
}

Affine FunctionWriter::vector_parameter(std::string_view name, const Dim& limit) {
  add_parameter(text("Index {}", name));
  return add_local(std::string(name), limit, width_) + Affine{0, {}, width_ > 1 ? 1 : 0};
}

void FunctionWriter::add_function_parameter(std::string_view name) {
  template_head_ = "  template <typename Function>\n";
  add_parameter(text("Function {}", name));
}

Affine FunctionWriter::define(const std::string& expression, const Dim& limit, int64_t multiple) {
  const std::string key = text("{} below {} by {}", expression, limit, multiple);
  if (const std::string* name = recall(key)) {
    const auto found =
        std::find_if(locals_.begin(), locals_.end(), [&](const Local& local) { return local.name == *name; });
    return {0, {{static_cast<int>(found - locals_.begin()), 1}}, 0};
  }
  const std::string name = fresh_name("index");
  Affine local = add_local(name, limit, multiple);
  if (local.terms.empty()) return local;
  line(text("const Index {} = {};", name, expression));
  remember(key, name);
  return local;
}

std::optional<Dim> FunctionWriter::highest(const Affine& x) const {
  if (!known_at_most(0, x.offset) || !known_at_most(0, x.step)) return std::nullopt;
  Dim sum = x.offset + x.step * (width_ - 1);
  for (const auto& [number, coefficient] : x.terms) {
    if (!known_at_most(0, coefficient)) return std::nullopt;
    const Local& local = locals_[number];
    sum += coefficient * (local.limit - (local.limit.is_multiple_of(local.multiple) ? local.multiple : 1));
  }
  return sum;
}

Affine FunctionWriter::bounded(const Affine& x, const Dim& limit) {
  if (const auto top = highest(x); top && known_at_most(*top + 1, limit)) return x;
  const bool aligned = x.step == 1 && is_multiple(x, width_);
  if (x.is_vector() && !aligned) return x;
  return define(print(x), limit, aligned ? width_ : 1) + Affine{0, {}, x.step};
}

std::optional<FunctionWriter::Division> FunctionWriter::divide(const Affine& x, const Dim& divisor) {
  if (divisor == 1) return Division{x, {}};
  if (divisor == 0) return Division{};
  Affine whole;
  Affine rest;
  share_out(x.offset, divisor, whole.offset, rest.offset);
  if (x.offset.is_constant() && x.offset.constant() > 0 && divisor.is_constant()) {
    whole.offset = floor_div(x.offset, divisor);
    rest.offset = floor_mod(x.offset, divisor);
  }
  share_out(x.step, divisor, whole.step, rest.step);
  for (const auto& [local, coefficient] : x.terms)
    share_out(coefficient, divisor, whole.terms[local], rest.terms[local]);
  whole = without_zeros(whole);
  rest = without_zeros(rest);

  const std::optional<Dim> top = highest(rest);
  if (top && known_at_most(*top + 1, divisor)) return Division{whole, rest};
  if (!top) {
    // Only the sum of the parts is known not to be negative.
    whole = {};
    rest = x;
  }
  const bool aligned = rest.step == 1 && is_multiple(rest, width_) && divisor.is_multiple_of(width_);
  if (rest.is_vector() && !aligned) return std::nullopt;
  const std::string operands[] = {print(rest), source_.expression(divisor)};
  const Dim quotient_limit = top ? ceil_div(*top + 1, divisor) : largest_symbol;
  return Division{whole + define(text("unsigned_div<Index>({}, {})", operands[0], operands[1]), quotient_limit),
                  define(text("unsigned_mod<Index>({}, {})", operands[0], operands[1]), divisor, aligned ? width_ : 1) +
                      Affine{0, {}, rest.step}};
}

std::optional<std::vector<Affine>> FunctionWriter::split(Affine index, const Shape& shape) {
  std::vector<Affine> coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    std::optional<Division> division = divide(index, shape[axis]);
    if (!division) return std::nullopt;
    coordinates[axis] = std::move(division->remainder);
    index = std::move(division->quotient);
  }
  if (!shape.empty()) coordinates[0] = bounded(index, shape[0]);
  return coordinates;
}

std::optional<Affine> FunctionWriter::restride(const Affine& index, const Shape& shape, const Shape& strides) {
  // Axes that can be walked as one need no division between them.
  Shape merged_shape;
  Shape merged_strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!merged_shape.empty() && merged_strides.back() == strides[axis] * shape[axis]) {
      merged_shape.back() *= shape[axis];
      merged_strides.back() = strides[axis];
    } else {
      merged_shape.push_back(shape[axis]);
      merged_strides.push_back(strides[axis]);
    }
  }
  if (merged_shape.size() == 1) return index * merged_strides[0];
  const auto coordinates = split(index, merged_shape);
  if (!coordinates) return std::nullopt;
  Affine result;
  for (size_t axis = 0; axis < merged_shape.size(); ++axis)
    result = result + (*coordinates)[axis] * merged_strides[axis];
  return result;
}

bool FunctionWriter::is_multiple(const Affine& x, int64_t factor) const {
  return x.offset.is_multiple_of(factor) && std::all_of(x.terms.begin(), x.terms.end(), [&](const auto& term) {
           return (term.second * locals_[term.first].multiple).is_multiple_of(factor);
         });
}

std::string FunctionWriter::print(const Affine& x) {
  std::vector<std::string> parts;
  for (const auto& [local, coefficient] : x.terms) {
    parts.push_back(coefficient == 1 ? locals_[local].name
                                     : text("{} * {}", locals_[local].name, source_.expression(coefficient)));
  }
  if (x.offset != 0 || parts.empty()) parts.push_back(source_.expression(x.offset));
  return join(parts, " + ");
}

void FunctionWriter::line(const std::string& statement) {
  body_ += std::string(2 * scopes_.size() + 2, ' ') + statement + '\n';
}

void FunctionWriter::open_block(const std::string& head) {
  line(head + " {");
  scopes_.emplace_back();
}

void FunctionWriter::close_block() {
  scopes_.pop_back();
  line("}");
}

Affine FunctionWriter::open_element_loop(const Affine& x, const std::string& counter) {
  open_block(text("EACH({}, {})", counter, width_));
  return Affine{x.offset, x.terms, 0} + add_local(counter, width_, 1) * x.step;
}

const std::string* FunctionWriter::recall(const std::string& key) const {
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return &found->second;
  }
  return nullptr;
}

void FunctionWriter::finish(std::string_view result_type, std::string_view name) {
  source_.add_function(
      text("{}  INLINE {} {}({}) const {{\n{}  }}\n", template_head_, result_type, name, join(parameters_), body_));
}

}  // namespace ingot::cuda
