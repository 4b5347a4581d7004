#include "graph/text_form_scanner.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "graph/integer.hpp"

namespace ingot {
namespace {

constexpr int deepest_nesting = 64;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

template <typename Number, typename... Base>
Number convert(std::string_view numeral, Base... base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(numeral.begin(), numeral.end(), number, base...);
  require(error == std::errc() && end == numeral.end(), "expected a number, but found {}", quote(numeral));
  return number;
}

}  // namespace

char Scanner::peek() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c != '#' && c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
    position_ = c == '#' ? std::min(text_.find('\n', position_), text_.size()) : position_ + 1;
  }
  return 0;
}

bool Scanner::accept(char symbol) {
  if (peek() != symbol) return false;
  ++position_;
  return true;
}

void Scanner::expect(char symbol) {
  if (!accept(symbol)) unexpected(text("'{}'", symbol));
}

std::string_view Scanner::peek_word() {
  if (!is_letter(peek())) return {};
  size_t end = position_;
  while (end < text_.size() && (is_letter(text_[end]) || is_digit(text_[end]))) ++end;
  return text_.substr(position_, end - position_);
}

std::string_view Scanner::word() {
  const std::string_view found = peek_word();
  if (found.empty()) unexpected("a name");
  position_ += found.size();
  return found;
}

bool Scanner::at_word_before(char symbol) {
  Scanner ahead = *this;
  return !ahead.peek_word().empty() && !ahead.word().empty() && ahead.peek() == symbol;
}

size_t Scanner::choice(std::span<const std::string_view> names) {
  const std::string_view name = word();
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "expected one of {}, but found {}", join(names, " "), quote(name));
  return found - names.begin();
}

std::string Scanner::quoted() {
  expect('"');
  std::string result;
  const auto take = [&](size_t count) {
    require(position_ + count <= text_.size(), "a quoted name has no end");
    position_ += count;
    return text_.substr(position_ - count, count);
  };
  for (char c = take(1)[0]; c != '"'; c = take(1)[0]) {
    const bool escaped = c == '\\';
    if (escaped) c = take(1)[0];
    result += escaped && c == 'x' ? static_cast<char>(convert<int>(take(2), 16)) : c;
  }
  return result;
}

std::string_view Scanner::numeral() {
  peek();
  const size_t begin = position_;
  const auto belongs = [&](char c) {
    const bool takes_sign = position_ == begin || text_[position_ - 1] == 'e';
    return is_digit(c) || is_letter(c) || c == '.' || (takes_sign && (c == '-' || c == '+'));
  };
  while (position_ < text_.size() && belongs(text_[position_])) ++position_;
  if (position_ == begin) unexpected("a number");
  return text_.substr(begin, position_ - begin);
}

int64_t Scanner::to_integer(std::string_view numeral) {
  return numeral.starts_with('-') ? convert<int64_t>(numeral) : static_cast<int64_t>(convert<uint64_t>(numeral));
}

double Scanner::to_real(std::string_view numeral) { return convert<double>(numeral); }

int64_t Scanner::integer() { return convert<int64_t>(numeral()); }

double Scanner::real() { return to_real(numeral()); }

Dim Scanner::dim() {
  Dim sum = accept('-') ? -term() : term();
  while (peek() == '+' || peek() == '-') {
    const bool negative = text_[position_++] == '-';
    sum += negative ? -term() : term();
  }
  return sum;
}

Dim Scanner::term() {
  Dim product = factor();
  while (accept('*')) product *= factor();
  return product;
}

Dim Scanner::factor() {
  if (is_digit(peek())) return integer();
  if (accept('$')) return labelled_size();
  if (at_word_before('(')) {
    static constexpr std::string_view names[] = {"", "", "floor_div", "min", "max", "broadcast"};
    const auto kind = static_cast<Atom::Kind>(choice(names));
    Shape operands;
    list('(', ')', [&] { operands.push_back(dim()); });
    require(operands.size() == 2, "expected two sizes, but found {}", operands);
    return combine(kind, operands[0], operands[1]);
  }
  const bool is_signed = accept('~');
  std::string name = peek() == '"' ? quoted() : std::string(word());
  return is_signed ? Dim::signed_symbol(std::move(name)) : Dim::symbol(std::move(name));
}

Dim Scanner::labelled_size() {
  int64_t label = 0;
  while (position_ < text_.size() && is_digit(text_[position_])) {
    label = checked_add(checked_multiply(label, 10), text_[position_++] - '0');
  }
  if (text_.substr(position_).starts_with('=')) {
    ++position_;
    if (!at_word_before('(')) unexpected("a function of two sizes");
    labelled_sizes_[label] = factor();
  }
  require(labelled_sizes_.contains(label), "the size ${} is used before it is given", label);
  return labelled_sizes_.at(label);
}

Type Scanner::type() {
  const auto accept_word = [&](std::string_view wanted) { return peek_word() == wanted && !word().empty(); };
  Type result;
  result.optional = accept_word("optional");
  if (accept_word("sequence")) result.kind = Type::Kind::sequence;
  result.dtype = static_cast<DType>(choice(names_of(result.dtype)));
  list('[', ']', [&] { result.shape.push_back(dim()); });
  return result;
}

void Scanner::list(char open, char close, const std::function<void()>& item) {
  expect(open);
  require(++depth_ <= deepest_nesting, "brackets may nest at most {} deep", deepest_nesting);
  if (!accept(close)) {
    item();
    while (accept(',')) item();
    expect(close);
  }
  --depth_;
}

int Scanner::line() const { return static_cast<int>(std::ranges::count(text_.substr(0, position_), '\n')) + 1; }

void Scanner::unexpected(std::string_view expected) {
  const std::string found = peek() == 0 ? "the end" : quote(text_.substr(position_, 16));
  fail(Fault::invalid, "expected {}, but found {}", expected, found);
}

}  // namespace ingot
