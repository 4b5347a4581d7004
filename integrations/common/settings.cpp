#include "common/settings.hpp"

#include <algorithm>
#include <charconv>

#include "common/calibration_table.hpp"
#include "common/files.hpp"
#include "common/text.hpp"

namespace ingot::integrations {
namespace {

std::optional<int64_t> parse_integer(std::string_view word) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

std::vector<std::string> split(const std::string& list, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream >> std::ws, item, separator);) {
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
  }
  return items;
}

/// Reads "a:1x8,b:1x4,a:32x8,b:32x4", in which a name's second shape is for the second plan.
std::vector<NamedShapes> take_shapes(Entries& entries, const std::string& key) {
  std::vector<NamedShapes> plans;
  for (const std::string& item : split(entries.take(key), ',')) {
    const auto refuse = [&] { fail(key, ": expected NAME:1x3x224x224, but found ", quote(item)); };
    const size_t colon = item.rfind(':');
    if (colon == std::string::npos || colon == 0) refuse();
    const std::string name = item.substr(0, colon);
    auto plan = std::ranges::find_if(plans, [&](const NamedShapes& shapes) { return !shapes.contains(name); });
    Shape& shape = (plan == plans.end() ? plans.emplace_back() : *plan)[name];
    for (const std::string& size : split(item.substr(colon + 1), 'x')) {
      if (shape.emplace_back(parse_integer(size).value_or(-1)) < 0) refuse();
    }
  }
  return plans;
}

std::string take_precision(Entries& entries) {
  std::string precision = "model";
  for (const char* name : {"bf16", "fp16", "int8"}) {
    if (entries.take_flag(text("trt_", name, "_enable"))) precision = name;
  }
  return entries.take("precision", precision);
}

}  // namespace

std::string Entries::take(const std::string& key, const std::string& fallback) {
  const auto entry = values_.extract(key);
  return entry.empty() || entry.mapped().empty() ? fallback : entry.mapped();
}

bool Entries::take_flag(const std::string& key) {
  const std::string value = take(key, "0");
  if (value == "1" || value == "true" || value == "True") return true;
  if (value == "0" || value == "false" || value == "False") return false;
  fail(key, ": expected True or False, but found ", quote(value));
}

int64_t Entries::take_number(const std::string& key, int64_t fallback) {
  const std::string value = take(key, std::to_string(fallback));
  const std::optional<int64_t> number = parse_integer(value);
  if (!number) fail(key, ": expected a whole number, but found ", quote(value));
  return *number;
}

Settings Settings::take_from(Entries& entries, const std::string& folder) {
  Settings settings = {.precision = take_precision(entries), .weights = entries.take("weights", "model")};
  settings.threads = static_cast<int>(std::clamp<int64_t>(entries.take_number("threads"), -1, INT32_MAX));
  for (const char* key : {"shapes", "trt_profile_opt_shapes", "trt_profile_min_shapes", "trt_profile_max_shapes"}) {
    std::ranges::move(take_shapes(entries, key), std::back_inserter(settings.shapes));
  }
  // The table's contents tell its format.
  entries.take_flag("trt_int8_use_native_calibration_table");
  const std::string table = entries.take("calibration_cache", entries.take("trt_int8_calibration_table_name"));
  if (!table.empty() && (settings.precision == "int8" || settings.precision == "fp8")) {
    settings.calibration_cache = read_calibration_table(as_path(folder) / as_path(table));
  }
  // This refuses a wrong value now, rather than when the engine is built.
  settings.options();
  return settings;
}

Options Settings::options() const {
  Options options;
  options.precision(precision).weights(weights).threads(threads).calibration_cache(calibration_cache);
  for (size_t plan = 0; plan < shapes.size(); ++plan) {
    for (const auto& [name, shape] : shapes[plan]) options.shape(name, shape, plan);
  }
  return options;
}

std::string Settings::key() const {
  std::string key = text(precision, ' ', weights);
  for (const NamedShapes& plan : shapes) {
    key += '\n';
    for (const auto& [name, shape] : plan) key += name + shape_text(shape);
  }
  return text(key, '\n', calibration_cache);
}

}  // namespace ingot::integrations
