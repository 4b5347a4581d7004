#include "console.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "system.hpp"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct Console {
  ingot_severity most_detailed = INGOT_LOG_INFO;
  bool is_terminal = false;
  Clock::time_point last_progress;
  // The signal handler uses these.
  std::atomic<bool> bar_shown = false;
  std::atomic<bool> holding_signals = false;
  std::atomic<int> held_signal = 0;
};

constinit Console console;

void erase_bar() noexcept {
  constexpr std::string_view erase_line = "\r\x1b[K";
  if (console.bar_shown.exchange(false)) std::ignore = write(STDERR_FILENO, erase_line.data(), erase_line.size());
}

void on_signal(int number) {
  if (console.holding_signals) {
    console.held_signal = number;
    return;
  }
  erase_bar();
  constexpr std::string_view message = "interrupted\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  // Dying of the signal, rather than exiting, tells a calling shell to stop its script too.
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void draw_bar(const std::string& stage, int64_t done, int64_t total) {
  constexpr int64_t width = 24;
  const int64_t filled = width * done / total;
  std::string bar;
  for (int64_t cell = 0; cell < width; ++cell) bar += cell < filled ? "█" : "░";
  std::fputs(text("\r{} {}/{} {:.40}\x1b[K", bar, done, total, stage).c_str(), stderr);
  console.bar_shown = true;
}

/// In characters, of which UTF-8 has one for each byte that does not continue another.
size_t width_of(const std::string& cell) {
  return std::ranges::count_if(cell, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; });
}

}  // namespace

void open_console(ingot_severity most_detailed) {
  const char* terminal = std::getenv("TERM");
  console.most_detailed = most_detailed;
  console.is_terminal = prepare_terminal() && (!terminal || std::string_view(terminal) != "dumb");
  console.last_progress = Clock::now();
  for (const int number : {SIGINT, SIGTERM}) {
    if (std::signal(number, on_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void log(ingot_severity severity, const std::string& message) {
  if (severity > console.most_detailed) return;
  erase_bar();
  std::fprintf(stderr, "%s%s\n", severity == INGOT_LOG_WARNING ? "warning: " : "", message.c_str());
}

void log_error(const char* message) noexcept {
  erase_bar();
  std::fprintf(stderr, "error: %s\n", message);
}

void show_progress(const std::string& stage, int64_t done, int64_t total) {
  using namespace std::chrono_literals;
  if (console.most_detailed < INGOT_LOG_INFO) return;
  if (done >= total) {
    erase_bar();
    return;
  }
  // A log file gets a line now and then, so that a long build is seen to be alive.
  const bool due = Clock::now() - console.last_progress >= (console.is_terminal ? 50ms : 5s);
  if (console.is_terminal && (due || !console.bar_shown)) {
    draw_bar(stage, done, total);
  } else if (due) {
    log(INGOT_LOG_INFO, text("{}: {} of {}", stage, done, total));
  }
  if (due) console.last_progress = Clock::now();
}

void without_interruption(const std::function<void()>& work) {
  struct Hold {
    Hold() { console.holding_signals = true; }
    ~Hold() {
      console.holding_signals = false;
      if (console.held_signal != 0) on_signal(console.held_signal);
    }
  };
  const Hold hold;
  work();
}

void print_line(const std::string& line) {
  erase_bar();
  std::puts(line.c_str());
}

void print_table(std::string_view alignment, const std::vector<Row>& rows, std::string_view indent) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(printable(row[column])));
    }
  }
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - width_of(cell), ' ');
      line.append(alignment[column] == '>' ? padding + cell : cell + padding).append("  ");
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace ingot::cli
