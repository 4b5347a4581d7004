#pragma once

#include <ingot/ingot.h>

#include <functional>
#include <string>
#include <vector>

#include "text.hpp"

// Results go to stdout. Logs and the progress bar share stderr.
namespace ingot::cli {

/// Sets how much is logged, and makes Ctrl-C end the program at once but tidily.
void open_console(ingot_severity most_detailed);

void log(ingot_severity severity, const std::string& message);
void log_error(const char* message) noexcept;
void show_progress(const std::string& stage, int64_t done, int64_t total);

/// Holds back Ctrl-C until `work` is over, so that no half-written file is left.
void without_interruption(const std::function<void()>& work);

void print_line(const std::string& line);

template <typename... Values>
void print(std::string_view pattern, const Values&... values) {
  print_line(text(pattern, values...));
}

using Row = std::vector<std::string>;

/// `alignment` has a '<' or a '>' for each column.
void print_table(std::string_view alignment, const std::vector<Row>& rows, std::string_view indent = "  ");

}  // namespace ingot::cli
