#include "reference/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "graph/strings.hpp"
#include "reference/regex.hpp"
#include "reference/unicode.hpp"

namespace ingot::reference {
namespace {

constexpr std::string_view white_space = " \t\n\v\f\r";

/// With no delimiter, runs of white space part the pieces, and none is empty. As in onnxruntime, nor has "" any.
Strings pieces_of(std::string_view rest, std::string_view delimiter, int64_t most_splits) {
  Strings pieces;
  while (true) {
    if (delimiter.empty()) rest.remove_prefix(std::min(rest.find_first_not_of(white_space), rest.size()));
    if (rest.empty() && (delimiter.empty() || pieces.empty())) return pieces;
    const size_t end = std::ssize(pieces) == most_splits ? std::string_view::npos
                       : delimiter.empty()               ? rest.find_first_of(white_space)
                                                         : rest.find(delimiter);
    pieces.emplace_back(rest.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    rest.remove_prefix(end + delimiter.size());
  }
}

std::vector<Tensor> split_strings(const ops::Text& op, const Strings& strings, Ints shape, int64_t width) {
  const Tensor counts(DType::i64, shape);
  std::vector<Strings> rows;
  int64_t most = 0;
  for (int64_t i = 0; i < counts.count(); ++i) {
    counts.set_integer(i, std::ssize(rows.emplace_back(pieces_of(strings[i], op.pattern, op.most_splits))));
    most = std::max(most, counts.integer(i));
  }
  shape.insert(shape.end(), {most, width});
  const Tensor pieces(DType::string, shape);
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t i = 0; i < rows[row].size(); ++i) {
      std::ranges::copy(rows[row][i], pieces.elements<char>().data() + (row * most + i) * width);
    }
  }
  return {pieces, counts};
}

/// As onnxruntime prints it.
std::string printed(const Tensor& numbers, int64_t index) {
  if (numbers.dtype() == DType::u64) return std::to_string(numbers.elements<uint64_t>()[index]);
  if (!is_float(numbers.dtype())) return std::to_string(numbers.integer(index));
  const double value = numbers.number(index);
  return std::isnan(value) ? "NaN" : std::isinf(value) ? (value < 0 ? "-INF" : "INF") : text("{:.8g}", value);
}

void parse_into(const Tensor& numbers, int64_t index, std::string_view string) {
  std::string_view digits = string.substr(0, string.find_last_not_of(white_space) + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(white_space), digits.size()));
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const auto reads = [&](auto& value) {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return error == std::errc() && end == digits.data() + digits.size();
  };
  if (int64_t whole = 0; !is_float(numbers.dtype()) && reads(whole)) return numbers.set_integer(index, whole);
  if (uint64_t whole = 0; numbers.dtype() == DType::u64 && reads(whole)) {
    return numbers.set_integer(index, static_cast<int64_t>(whole));
  }
  double value = 0;
  require(reads(value), "expected a number, but found {}", quote(string.substr(0, 200)));
  numbers.set_number(index, value);
}

Tensor print_numbers(const Tensor& numbers) {
  Strings strings;
  for (int64_t i = 0; i < numbers.count(); ++i) strings.push_back(printed(numbers, i));
  return tensor_of(strings, numbers.shape(), ops::Text::printed_width);
}

std::vector<Tensor> rank_strings(const Strings& strings, const Ints& shape, int64_t width) {
  Strings sorted = strings;
  std::ranges::sort(sorted);
  const Tensor ranks(DType::i64, shape);
  for (int64_t i = 0; i < ranks.count(); ++i) {
    ranks.set_integer(i, std::ranges::lower_bound(sorted, strings[i]) - sorted.begin());
  }
  return {ranks, tensor_of(sorted, shape, width)};
}

Tensor join_strings(Strings strings, const Tensor& ends, const Ints& shape, int64_t width) {
  const Strings more = strings_in(ends);
  for (size_t i = 0; i < strings.size(); ++i) strings[i] += more[i];
  return tensor_of(strings, shape, width + ends.shape().back());
}

Tensor change_case(Strings strings, const Ints& shape, char32_t (*change)(char32_t)) {
  for (std::string& string : strings) {
    std::u32string letters = from_utf8(string);
    std::ranges::transform(letters, letters.begin(), change);
    string = to_utf8(letters);
  }
  return tensor_of(strings, shape);
}

Tensor match_strings(const Strings& strings, const Ints& shape, const Regex& regex) {
  Tensor matches(DType::boolean, shape);
  for (int64_t i = 0; i < matches.count(); ++i) matches.set_integer(i, regex.matches_all_of(strings[i]) ? 1 : 0);
  return matches;
}

Tensor parse_strings(const Strings& strings, const Ints& shape, DType dtype) {
  Tensor numbers(dtype, shape);
  for (int64_t i = 0; i < numbers.count(); ++i) parse_into(numbers, i, strings[i]);
  return numbers;
}

std::vector<Tensor> work_on_strings(const ops::Text& op, const std::vector<Tensor>& inputs) {
  using enum TextWork;
  const Strings strings = strings_in(inputs[0]);
  const Ints shape(inputs[0].shape().begin(), inputs[0].shape().end() - 1);
  const int64_t width = inputs[0].shape().back();
  switch (op.work) {
    case rank: return rank_strings(strings, shape, width);
    case join: return {join_strings(strings, inputs[1], shape, width)};
    case split: return split_strings(op, strings, shape, width);
    case matches: return {match_strings(strings, shape, Regex(op.pattern))};
    case parse: return {parse_strings(strings, shape, op.to)};
    default: return {change_case(strings, shape, op.work == lower ? lower_case : upper_case)};
  }
}

}  // namespace

std::vector<Tensor> run_text(const ops::Text& op, const std::vector<Tensor>& inputs, Bindings& bindings) {
  if (op.work == TextWork::print) return {print_numbers(inputs[0])};
  std::vector<Tensor> results = work_on_strings(op, inputs);
  // The fresh size takes the place of the input's width.
  for (const Dim& size : op.fresh) bindings[*size.symbol_name()] = results[0].shape()[inputs[0].shape().size() - 1];
  return results;
}

}  // namespace ingot::reference
