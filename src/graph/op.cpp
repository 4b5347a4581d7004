#include "graph/op.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "graph/graph.hpp"

namespace ingot {
namespace {

/// Tensors up to this size are compared by their contents.
constexpr int64_t small_tensor_bytes = 1024;

uint64_t hash_of(int64_t value) { return value; }
uint64_t hash_of(bool value) { return value ? 1 : 0; }
uint64_t hash_of(double value) { return std::bit_cast<uint64_t>(value); }
uint64_t hash_of(const std::string& value) { return hash_text(value); }
uint64_t hash_of(const Dim& value) { return value.hash(); }
uint64_t hash_of(const GraphPtr& value) { return reinterpret_cast<uintptr_t>(value.get()); }
uint64_t hash_of(const Type& value);

template <typename T>
uint64_t hash_of(const std::vector<T>& items) {
  uint64_t hash = items.size();
  for (const T& item : items) hash = hash_combine(hash, hash_of(item));
  return hash;
}

uint64_t hash_of(const Type& value) { return hash_combine(static_cast<uint64_t>(value.dtype), hash_of(value.shape)); }

uint64_t hash_of(const Tensor& value) {
  const bool small = value.byte_count() <= small_tensor_bytes;
  return hash_combine(hash_of(value.shape()),
                      small ? hash_bytes(value.bytes()) : reinterpret_cast<uintptr_t>(value.identity()));
}

template <typename T>
bool same(const T& a, const T& b) {
  return a == b;
}

bool same(double a, double b) { return hash_of(a) == hash_of(b); }

bool same(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.count() == 0 || a.identity() == b.identity()) return true;
  return a.byte_count() <= small_tensor_bytes && std::memcmp(a.bytes().data(), b.bytes().data(), a.byte_count()) == 0;
}

template <typename T>
const T& value_of(const T* field) {
  return *field;
}

int64_t value_of(const EnumField& field) { return *field.value; }

void collect(const Shape& shape, std::set<std::string>& names) {
  for (const Dim& size : shape) size.collect_symbols(names);
}

void collect(const Graph& graph, std::set<std::string>& names) {
  for (const Node& node : graph.nodes()) node.op.collect_symbols(names);
  for (const Condition& condition : graph.conditions()) collect({condition.left, condition.right}, names);
}

}  // namespace

const Type& Operands::operator[](size_t index) const {
  require(index < types_.size(), "expected at least {} inputs, but found {}", index + 1, types_.size());
  return *types_[index];
}

void Operands::require_count(size_t least, size_t most) const {
  require(size() >= least, "expected at least {} inputs, but found {}", least, size());
  require(size() <= most, "expected at most {} inputs, but found {}", most, size());
}

void Operands::require_equal(const Dim& a, const Dim& b, std::string_view meaning) const {
  if (a == b) return;
  Condition condition = {a, Condition::Relation::equal, b, std::string(meaning)};
  require(condition.decided().value_or(true), "{}, but found {} and {}", meaning, a, b);
  conditions_->push_back(std::move(condition));
}

void Operands::require_at_most(const Dim& a, const Dim& b, std::string_view meaning) const {
  if (known_at_most(a, b)) return;
  Condition condition = {a, Condition::Relation::at_most, b, std::string(meaning)};
  require(condition.decided().value_or(true), "{}, but {} is more than {}", meaning, a, b);
  conditions_->push_back(std::move(condition));
}

Fields Op::edit_fields() {
  op_ = kind_->copy(op_.get());
  return fields();
}

void Op::collect_symbols(std::set<std::string>& names) const {
  for (const Field& field : fields()) {
    if (const auto* dim = std::get_if<Dim*>(&field.value)) (*dim)->collect_symbols(names);
    if (const auto* shape = std::get_if<Shape*>(&field.value)) collect(**shape, names);
    if (const auto* type = std::get_if<Type*>(&field.value)) collect((*type)->shape, names);
    if (const auto* types = std::get_if<Types*>(&field.value)) {
      for (const Type& type : **types) collect(type.shape, names);
    }
    if (const auto* graph = std::get_if<GraphPtr*>(&field.value); graph && **graph) collect(***graph, names);
  }
}

uint64_t Op::hash() const {
  uint64_t hash = hash_text(name());
  for (const Field& field : fields()) {
    hash = hash_combine(hash, std::visit([](const auto& value) { return hash_of(value_of(value)); }, field.value));
  }
  return hash;
}

bool operator==(const Op& a, const Op& b) {
  if (a.kind_ != b.kind_) return false;
  if (a.op_ == b.op_) return true;
  const Fields left = a.fields();
  const Fields right = b.fields();
  return std::equal(left.begin(), left.end(), right.begin(), [](const Field& x, const Field& y) {
    return std::visit([&]<typename T>(const T& value) { return same(value_of(value), value_of(std::get<T>(y.value))); },
                      x.value);
  });
}

}  // namespace ingot
