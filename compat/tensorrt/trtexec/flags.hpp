#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.hpp"

// trtexec's grammar: each word is --name or --name=value.
namespace ingot::cli::trtexec {

/// A command line that is wrong whatever the files hold. The help is printed with it.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Flag {
  std::string name;
  std::string value;

  [[noreturn]] void reject(std::string_view expected) const;

  double number(double least, double most) const;
  int integer(int least, int most) const;
  /// `choices` are separated by '|'.
  const std::string& one_of(std::string_view choices) const;
  /// Of "name:value,name:value", each as a flag of that name. A name may hold colons, and may be in single quotes.
  std::vector<std::pair<std::string, Flag>> entries() const;
  /// Of "name:1x3x224x224,name:scalar".
  NamedShapes shapes() const;
};

/// The flags that nobody has taken yet.
class Flags {
 public:
  explicit Flags(const std::vector<std::string>& words);

  /// Removes and returns, in order, those with any of the names. These are separated by spaces, and may hold a '*'.
  std::vector<Flag> take_all(std::string_view names);
  /// The last of those.
  std::optional<Flag> take(std::string_view names);
  /// Whether there was any. Its value does not matter: --fp16=0 is on.
  bool take_switch(std::string_view names) { return take(names).has_value(); }
  /// Empty if there is no such flag.
  std::string take_path(std::string_view name);

  void require_all_taken() const;

 private:
  std::vector<Flag> flags_;
};

/// Empty text has no parts.
std::vector<std::string> split(std::string_view list, char separator);

/// One '*' in the pattern stands for any text.
bool matches(std::string_view pattern, std::string_view name);

}  // namespace ingot::cli::trtexec
