#include "graph/ops/matrix.hpp"

#include <algorithm>
#include <map>

#include "onnx/control.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Value import_matmul(Call& in) { return matmul(in[0], in[1]); }

Value gemm(Call& in) {
  require_rank(in[0], 1, 64, "A");
  require_rank(in[1], 2, 2, "B");
  const Value a = in.flag("transA") && in[0].rank() > 1 ? move_axis(in[0], -1, -2) : in[0];
  const Value b = in.flag("transB") ? in[1] : transpose(in[1], {1, 0});
  const double alpha = in.number("alpha", 1);
  const double beta = in.number("beta", 1);
  const Value c = !in.has(2) || beta == 0 ? Value() : beta == 1 ? in[2] : in[2] * beta;
  if (c && alpha == 1 && a.rank() > 1 && c.shape() == Shape{b.size(0)}) return add_op(ops::MatMul{}, {a, b, c});

  Value y = a.rank() > 1 ? add_op(ops::MatMul{}, {a, b}) : flatten(add_op(ops::MatMul{}, {raise_rank(a, 2), b}));
  if (alpha != 1) y = y * alpha;
  return c ? y + c : y;
}

/// Every group's product is computed, in one kernel, and the chosen ones are picked from those.
Value grouped_matmul(Call& in) {
  require_rank(in[0], 2, 2, "the input");
  require_rank(in[1], 3, 3, "the weights");
  require_rank(in[2], 2, 2, "the indices");
  const Value weights = in.flag("transB") ? in[1] : transpose(in[1], {0, 2, 1});
  const Dim& groups = weights.size(0);
  const Value all = matmul_transposed(in[0], reshape(weights, {groups * weights.size(1), weights.size(2)}));
  const Value chosen = wrapped(checked_indices(in, in[2], groups), groups);
  const Value rows = positions(chosen, 0) * size_like(chosen, groups) + chosen;
  const Value y = gather(reshape(all, {in[0].size(0) * groups, weights.size(1)}), rows, 0);
  return in.has(3) ? y + gather(in[3], chosen, 0) : y;
}

/// An operand of Einsum, with one letter for each axis. The axes of an ellipsis take digits, aligned at the end.
struct Lettered {
  Value value;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int64_t axis(char letter) const { return static_cast<int64_t>(letters.find(letter)); }

  Value arranged(const std::string& order) const {
    Ints axes;
    for (const char letter : order) axes.push_back(axis(letter));
    return transpose(value, axes);
  }

  Shape sizes(const std::string& chosen) const {
    Shape shape;
    for (const char letter : chosen) shape.push_back(value.size(axis(letter)));
    return shape;
  }
};

constexpr std::string_view ellipsis_letters = "0123456789";

std::string spelled_out(std::string term, int64_t ellipsis_rank) {
  const size_t dots = term.find("...");
  if (dots == std::string::npos) return term;
  require(ellipsis_rank >= 0 && ellipsis_rank <= 10, "the ellipsis in {} must stand for 0 to 10 axes", quote(term));
  return term.replace(dots, 3, ellipsis_letters.substr(10 - ellipsis_rank));
}

/// Takes the diagonal wherever a letter is repeated.
Lettered without_repeats(Lettered x) {
  for (int64_t axis = std::ssize(x.letters) - 1; axis > 0; --axis) {
    const int64_t first = x.axis(x.letters[axis]);
    if (first == axis) continue;
    Shape shape = x.value.shape();
    shape[axis] = 1;
    x.value = remove_axes(gather_elements(x.value, broadcast(positions(x.value, first), shape), axis), {axis});
    x.letters.erase(axis, 1);
  }
  return x;
}

Lettered summed_except(const Lettered& x, const std::string& kept) {
  Ints axes;
  std::string letters;
  for (const char letter : x.letters) {
    if (kept.find(letter) == std::string::npos) {
      axes.push_back(x.axis(letter));
    } else {
      letters += letter;
    }
  }
  return {remove_axes(reduce(Reduction::sum, x.value, axes), axes), letters};
}

/// One batched matrix product, which sums over the shared letters that are not `kept`.
Lettered contracted(Lettered a, Lettered b, const std::string& kept) {
  a = summed_except(a, kept + b.letters);
  b = summed_except(b, kept + a.letters);
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char letter : a.letters)
    (!b.has(letter) ? rows : kept.find(letter) == kept.npos ? inner : batch) += letter;
  for (const char letter : b.letters) {
    if (!a.has(letter)) columns += letter;
  }
  const Shape depth = broadcast_shapes(graph_of(a.value), a.sizes(inner), b.sizes(inner));
  const auto as_matrices = [&](const Lettered& x, const std::string& own) {
    const Value full = broadcast(x.arranged(batch + own + inner), joined(x.sizes(batch + own), depth));
    return reshape(full, joined(x.sizes(batch), {product(x.sizes(own)), product(depth)}));
  };
  const Value result = matmul_transposed(as_matrices(a, rows), as_matrices(b, columns));
  const Shape shape = joined(sizes_between(result, 0, std::ssize(batch)), joined(a.sizes(rows), b.sizes(columns)));
  return {reshape(result, shape), batch + rows + columns};
}

std::vector<Lettered> einsum_operands(Call& in, std::string_view terms) {
  require(std::ranges::count(terms, ',') + 1 == in.input_count(), "the equation does not have {} operands",
          in.input_count());
  std::vector<Lettered> operands;
  for (const Value value : in.tensors()) {
    const std::string term(terms.substr(0, terms.find(',')));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const std::string letters = spelled_out(term, value.rank() + 3 - std::ssize(term));
    require(std::ssize(letters) == value.rank(), "{} does not fit {}", quote(term), value.type());
    operands.push_back({value, letters});
  }
  return operands;
}

/// With no result given, it has the ellipsis and then the letters that appear once, in order.
std::string einsum_result(const std::string& equation, const std::vector<Lettered>& operands) {
  std::map<char, int> counts;
  for (const Lettered& operand : operands) {
    for (const char letter : operand.letters) ++counts[letter];
  }
  std::string implied = "...";
  int64_t ellipsis_rank = 0;
  for (const auto& [letter, count] : counts) {
    if (ellipsis_letters.find(letter) != std::string_view::npos) {
      ++ellipsis_rank;
    } else if (count == 1) {
      implied += letter;
    }
  }
  const size_t arrow = equation.find("->");
  std::string result = spelled_out(arrow == std::string::npos ? implied : equation.substr(arrow + 2), ellipsis_rank);
  require(std::ranges::all_of(result, [&](char letter) { return counts.contains(letter); }),
          "the result of {} has a letter that no operand has", quote(equation));
  return result;
}

/// Makes the operand that shares the most letters with `total` the next, which puts off outer products.
void choose_next(std::span<Lettered> rest, const Lettered& total) {
  const auto shared = [&](const Lettered& x) {
    return std::ranges::count_if(x.letters, [&](char letter) { return total.has(letter); });
  };
  const auto best = std::ranges::max_element(rest, {}, shared);
  std::rotate(rest.begin(), best, best + 1);
}

Value einsum(Call& in) {
  std::string equation = in.word("equation");
  std::erase(equation, ' ');
  std::vector<Lettered> operands = einsum_operands(in, equation.substr(0, equation.find("->")));
  const std::string result = einsum_result(equation, operands);
  Lettered total = without_repeats(operands[0]);
  for (size_t i = 1; i < operands.size(); ++i) {
    choose_next(std::span(operands).subspan(i), total);
    std::string kept = result;
    for (size_t later = i + 1; later < operands.size(); ++later) kept += operands[later].letters;
    total = contracted(total, without_repeats(operands[i]), kept);
  }
  return summed_except(total, result).arranged(result);
}

/// One column of Gaussian elimination with partial pivoting. The state is the matrices and the product so far.
Values eliminate(Value column, const Values& state) {
  const Value matrices = state[0];
  const Value row = positions(matrices, 1);
  const auto column_of = [&](Value x) { return gather(x, reshape(column, {1}), 2); };
  const Value best = add_op(ops::ArgReduce{1}, {select(less(row, column), -1, abs(column_of(matrices)))});
  const Value source = select(equal(row, column), best, select(equal(row, best), column, row));
  const Value swapped = gather_elements(matrices, broadcast(source, matrices.shape()), 1);
  const Value pivot_row = gather(swapped, reshape(column, {1}), 1);
  const Value pivot = column_of(pivot_row);
  const Value factors = select(less(column, row) & inverted(equal(pivot, 0)), column_of(swapped) / pivot, 0);
  return {swapped - factors * pivot_row, state[1] * select(equal(best, column), pivot, -pivot)};
}

Value determinant(Call& in) {
  const Value x = at_least_f32(in[0]);
  const Shape batch = sizes_between(x, 0, x.rank() - 2);
  in.require_equal(x.size(-1), x.size(-2), "the matrices must be square");
  const Values start = {reshape(x, {product(batch), x.size(-1), x.size(-1)}),
                        filled(in.graph(), x.dtype(), {product(batch), 1, 1}, 1)};
  const auto step = [](Scope& /*scope*/, Value trip, const Values& state) { return eliminate(trip, state); };
  return cast(reshape(repeat(in, x.size(-1), start, step)[1], batch), in[0].dtype());
}

constexpr Operator matrix_table[] = {
    {"Det", determinant, 1},
    {"Einsum", einsum, any_number, "equation"},
    {"Gemm", gemm, 3, "alpha beta transA transB"},
    {"GroupedMatMul", grouped_matmul, 4, "transB", "Multiplies each row by every group."},
    {"MatMul", import_matmul, 2},
};

}  // namespace

Operators matrix_operators() { return matrix_table; }

}  // namespace ingot::onnx
