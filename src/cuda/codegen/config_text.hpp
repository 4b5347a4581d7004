#pragma once

#include <string>

#include "base/text.hpp"

namespace ingot::cuda {

/// Prints a struct that has an INGOT_CONFIG as the lines of its aggregate initialiser, with each field's name beside
/// it.
template <typename Config>
std::string fields_of(const Config& config, const std::string& prefix = "") {
  return config.visit_fields([&](std::string_view names, const auto&... values) {
    std::string lines;
    const auto add = [&]<typename T>(const T& value) {
      const size_t end = names.find(", ");
      const std::string name = prefix + std::string(names.substr(0, end));
      if (end != std::string_view::npos) names.remove_prefix(end + 2);
      if constexpr (std::is_class_v<T>) {
        lines += fields_of(value, name + '.');
      } else if constexpr (std::is_floating_point_v<T>) {
        lines += text("    /* {} */ {:.17e},\n", name, value);
      } else {
        lines += text("    /* {} */ {},\n", name, value);
      }
    };
    (add(values), ...);
    return lines;
  });
}

}  // namespace ingot::cuda
