#include "graph/ops/ordering.hpp"

#include "onnx/control.hpp"
#include "onnx/scope.hpp"
#include "onnx/strings.hpp"

// Operators that sort, or whose results have sizes that depend on data.
namespace ingot::onnx {
namespace {

Values top_k(Call& in) {
  const int64_t axis = in.axis(in[0].rank(), -1);
  const Value x = move_axis(in[0], axis, -1);
  const Dim count = in.size(in.has("k") ? in.input_or_attribute(1, "k") : in[1]);
  const Value places = sorted_places(x, count, in.flag("largest", true));
  return {move_axis(gather_elements(x, places, -1), -1, axis), move_axis(places, -1, axis)};
}

Value non_zero(Call& in) {
  const Value places = in.true_places(cast(in[0], DType::boolean));
  if (in[0].rank() == 0) return filled(in.graph(), DType::i64, {0, places.size(0)});
  return stack(unflattened(places, in[0].shape()), 0);
}

Value compress(Call& in) {
  const Value x = in.has("axis") ? in[0] : flatten(in[0]);
  const int64_t axis = in.axis(x.rank(), 0);
  require_rank(in[1], 1, 1, "the condition");
  return gather(x, in.true_places(slice(in[1], 0, 0, min(in[1].size(0), x.size(axis)))), axis);
}

/// The order of the rows of a matrix, as words are ordered: a stable sort by each column, from the last to the first.
Value row_order(Call& in, Value rows) {
  if (rows.size(1) == 1) return sorted_places(flatten(rows), rows.size(0));
  const auto step = [&](Scope& scope, Value trip, const Values& order) {
    const Value column = gather(scope.capture(rows), size_like(trip, rows.size(1) - 1) - trip, 1);
    return Values{gather(order[0], sorted_places(gather(column, order[0], 0), rows.size(0)), 0)};
  };
  return repeat(in, rows.size(1), {iota(in.graph(), rows.size(0))}, step)[0];
}

Value inverse_order(Value order) { return sorted_places(order, order.size(0)); }

Values unique(Call& in) {
  const Value x = in.has("axis") ? in[0] : flatten(in[0]);
  const int64_t axis = in.axis(x.rank(), 0);
  const Value by_axis = move_axis(x, axis, 0);
  const Dim& count = x.size(axis);
  const Value rows = reshape(by_axis, {count, product(sizes_from(by_axis, 1))});
  const Value order = row_order(in, rows);

  const Value sorted = gather(rows, order, 0);
  const Value place = iota(in.graph(), count);
  const Value previous = gather(sorted, place - 1, 0);
  Value repeats = equal(sorted, previous);
  if (is_float(x.dtype()))
    repeats = repeats | (apply(Function::is_nan, {sorted}) & apply(Function::is_nan, {previous}));
  const Value changes = cast(inverted(repeats), DType::i64);
  const Value is_new = equal(place, 0) | less(0, flatten(reduce(Reduction::sum, changes, {1})));
  const Value starts = in.true_places(is_new);
  const Value ends = slice(concat({starts, sizes(in.graph(), {count}, {1})}, 0), 0, 1, starts.size(0));
  Value firsts = gather(order, starts, 0);
  Value groups = gather(running_sum(is_new) - 1, inverse_order(order), 0);
  Value counts = ends - starts;
  if (!in.flag("sorted", true)) {
    const Value by_first = inverse_order(firsts);
    firsts = gather(firsts, by_first, 0);
    groups = gather(inverse_order(by_first), groups, 0);
    counts = gather(counts, by_first, 0);
  }
  return {gather(x, firsts, axis), firsts, groups, counts};
}

/// For each n-gram of `length` items in grams[G, length], how often it occurs in each row of x[rows, items]: [rows, G].
Value gram_counts(Call& in, Value x, Value grams, int64_t length) {
  Values counts;
  const int64_t most_skipped = length == 1 ? 0 : in.integer("max_skip_count");
  require(most_skipped >= 0 && most_skipped <= 64, "max_skip_count must be from 0 to 64, but is {}", most_skipped);
  for (int64_t step = 1; step <= most_skipped + 1; ++step) {
    const Dim starts = max(x.size(1) - (length - 1) * step, 0);
    Values matches;
    for (int64_t i = 0; i < length; ++i) {
      matches.push_back(equal(insert_axis(slice(x, 1, i * step, starts), 1), slice(grams, 1, i, 1)));
    }
    counts.push_back(reduce(Reduction::sum, cast(chain(Function::bit_and, matches), DType::i64), {2}));
  }
  return remove_axes(chain(Function::add, counts), {2});
}

/// The input and the pool, as i64.
Values items_and_pool(Call& in) {
  if (!holds_strings(in.any(0))) return {cast(in[0], DType::i64), constant(in.graph(), in.tensor("pool_int64s"))};
  return StringCodes(in, {in.any(0), constant(in.graph(), in.tensor("pool_strings"))}).codes;
}

Value tf_idf(Call& in) {
  const Values given = items_and_pool(in);
  require_rank(given[0], 1, 2, "the input");
  const Value x = raise_rank(given[0], 2);
  const Value pool = given[1];
  Ints bounds = in.integers("ngram_counts");
  require(!bounds.empty() && bounds.size() <= 64, "ngram_counts must have 1 to 64 values, but has {}", bounds.size());
  bounds.push_back(pool.type().count().constant());
  Values parts;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    const Dim items = Dim(bounds[length]) - bounds[length - 1];
    const Value grams = reshape(slice(pool, 0, bounds[length - 1], items), {floor_div(items, length), length});
    const bool is_wanted = length >= in.integer("min_gram_length") && length <= in.integer("max_gram_length");
    parts.push_back(is_wanted ? gram_counts(in, x, grams, length)
                              : filled(in.graph(), DType::i64, {x.size(0), grams.size(0)}));
  }

  const Value columns = constant(in.graph(), in.tensor("ngram_indexes"));
  const Value zeros = filled(in.graph(), DType::i64, {in.size(reduce(Reduction::max, columns, {0})) + 1, x.size(0)});
  const Value sums = add_op(ops::Scatter{Update::add}, {zeros, columns, transpose(concat(parts, 1), {1, 0})});
  Value y = cast(transpose(sums, {1, 0}), DType::f32);
  const std::string_view mode = in.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, 1);
  if (mode != "TF" && in.has("weights")) y = y * constant(in.graph(), in.tensor("weights"));
  return given[0].rank() == 1 ? flatten(y) : y;
}

constexpr Operator ordering_table[] = {
    {"Compress", compress, 2, "axis"},
    {"NonZero", non_zero, 1},
    {"TfIdfVectorizer", tf_idf, 1,
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s pool_strings weights"},
    {"TopK", top_k, 2, "axis k largest sorted"},
    {"Unique", unique, 1, "axis sorted"},
};

}  // namespace

Operators ordering_operators() { return ordering_table; }

}  // namespace ingot::onnx
