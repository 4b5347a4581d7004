#include "graph/strings.hpp"
#include "onnx/strings.hpp"
#include "reference/regex.hpp"

namespace ingot::onnx {
namespace {

Value string_concat(Call& in) {
  const Shape shape = broadcast_shapes(in.graph(), shape_without_bytes(in.any(0)), shape_without_bytes(in.any(1)));
  Values parts;
  for (const Value part : in.inputs()) parts.push_back(broadcast(part, joined(shape, {part.size(-1)})));
  return add_text(in, {TextWork::join}, parts)[0];
}

Values string_split(Call& in) {
  const std::string delimiter = in.has("delimiter") ? in.word("delimiter") : "";
  return add_text(in, {TextWork::split, {}, delimiter, in.integer("maxsplit", -1)}, {in.any(0)});
}

Value regex_full_match(Call& in) {
  const reference::Regex checked(in.word("pattern"));
  return add_text(in, {TextWork::matches, {}, in.word("pattern")}, {in.any(0)})[0];
}

/// If no word is left, there is one empty string.
Value without_stop_words(Call& in, Value words) {
  const Strings listed = in.words("stopwords");
  if (listed.empty()) return words;
  Values compared = {words, constant(in.graph(), tensor_of(listed, {std::ssize(listed)}))};
  if (!in.flag("is_case_sensitive")) {
    for (Value& some : compared) some = add_text(in, {TextWork::lower}, {some})[0];
  }
  const Values codes = StringCodes(in, compared).codes;
  const Value hits = cast(equal(insert_axis(codes[0], 1), codes[1]), DType::i64);
  const Value kept = gather(words, in.true_places(equal(reduce(Reduction::sum, hits, {1}), 0)), 0);
  return resized(kept, 0, max(kept.size(0), 1));
}

Value string_normalizer(Call& in) {
  const std::string locale = in.has("locale") ? in.word("locale") : "";
  if (locale.starts_with("tr") || locale.starts_with("az")) {
    fail(Fault::unsupported, "the locale {} has its own cases of i and I, which are not supported", quote(locale));
  }
  const Shape shape = shape_without_bytes(in.any(0));
  require(shape.size() == 1 || shape.size() == 2, "the input must have 1 or 2 axes, but has {}", shape.size());
  if (shape.size() == 2) in.require_equal(shape[0], 1, "the input must have one row");
  Value words = without_stop_words(in, reshape(in.any(0), {shape.back(), in.any(0).size(-1)}));
  if (const std::string_view change = in.choice("case_change_action", {"NONE", "LOWER", "UPPER"}); change != "NONE") {
    words = add_text(in, {change == "LOWER" ? TextWork::lower : TextWork::upper}, {words})[0];
  }
  return raise_rank(words, in.any(0).rank());
}

constexpr Operator text_table[] = {
    {"RegexFullMatch", regex_full_match, 1, "pattern", "RE2's syntax, without the Unicode classes (`\\p`)."},
    {"StringConcat", string_concat, 2},
    {"StringNormalizer", string_normalizer, 1, "case_change_action is_case_sensitive locale stopwords",
     "Case follows Unicode's simple mappings, so Turkish and Azeri locales are refused."},
    {"StringSplit", string_split, 1, "delimiter maxsplit"},
};

}  // namespace

Operators text_operators() { return text_table; }

}  // namespace ingot::onnx
