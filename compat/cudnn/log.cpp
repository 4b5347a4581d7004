#include "log.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <iomanip>
#include <mutex>

#include "call.hpp"
#include "handle.hpp"

namespace ingot::cudnn {
namespace {

std::string local_time(const char* format, std::time_t moment) {
  std::tm fields{};
  std::array<char, 4096> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, localtime_r(&moment, &fields))};
}

/// A level includes those more severe than it. The variables from before cuDNN 9 are heard if it is not set.
unsigned mask_from_environment() {
  const auto number = [](const char* text) { return text != nullptr ? std::strtol(text, nullptr, 10) : 0; };
  const auto is_on = [&](const char* name) { return number(std::getenv(name)) != 0; };
  long level = is_on("CUDNN_LOGINFO_DBG") ? 3 : is_on("CUDNN_LOGWARN_DBG") ? 2 : is_on("CUDNN_LOGERR_DBG") ? 1 : 0;
  if (const char* named = std::getenv("CUDNN_LOGLEVEL_DBG")) level = std::clamp(number(named), 0L, 3L);
  return (2U << level) - 2;
}

/// A file's name may hold strftime's fields, and %i for the process.
std::FILE* destination_from_environment() {
  const char* variable = std::getenv("CUDNN_LOGDEST_DBG");
  std::string name = variable != nullptr ? variable : "";
  if (name.empty()) return nullptr;
  if (name == "stdout") return stdout;
  if (name == "stderr") return stderr;
  for (size_t at = 0; (at = name.find("%i", at)) != std::string::npos;) name.replace(at, 2, std::to_string(getpid()));
  name = local_time(name.c_str(), std::time(nullptr));
  std::FILE* file = std::fopen(name.c_str(), "we");
  if (file == nullptr) std::perror(("libingot_cudnn cannot write the log " + name).c_str());
  return file;
}

struct Listener {
  void* user = nullptr;
  cudnnCallback_t callback = nullptr;
};

class Log {
 public:
  static Log& instance() {
    static auto* const log = new Log;
    return *log;
  }

  unsigned mask() const { return mask_; }
  std::time_t start() const { return start_; }

  Listener listener() {
    const std::lock_guard lock(mutex_);
    return listener_;
  }

  void listen(unsigned mask, Listener listener) {
    const std::lock_guard lock(mutex_);
    listener_ = listener;
    mask_ = mask;
  }

  /// The file is made only once there is something to put in it.
  static void print(const std::string& text) {
    static std::FILE* const destination = destination_from_environment();
    if (destination == nullptr) return;
    std::fwrite(text.data(), 1, text.size(), destination);
    std::fflush(destination);
  }

 private:
  std::atomic<unsigned> mask_ = std::getenv("CUDNN_LOGDEST_DBG") != nullptr ? mask_from_environment() : 0;
  std::time_t start_ = std::time(nullptr);
  std::mutex mutex_;
  Listener listener_;
};

cudnnDebug_t circumstances_of(const LogEntry& entry) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  const int64_t seconds = now / 1'000'000;
  return {CUDNN_VERSION,
          entry.status,
          static_cast<unsigned>(seconds),
          static_cast<unsigned>(now % 1'000'000),
          static_cast<unsigned>(std::max<int64_t>(seconds - Log::instance().start(), 0)),
          entry.handle,
          entry.handle != nullptr ? entry.handle->stream : nullptr,
          static_cast<unsigned long long>(getpid()),
          static_cast<unsigned long long>(syscall(SYS_gettid)),
          entry.handle != nullptr ? entry.handle->device().ordinal() : -1};
}

std::vector<std::string> lines_of(const LogEntry& entry, const cudnnDebug_t& debug) {
  std::vector<std::string> lines = {
      joined("CuDNN (v", CUDNN_VERSION, " Ingot) function ", entry.function, "() called:")};
  for (const std::string& line : entry.lines) lines.push_back("    " + line);
  const unsigned age = debug.time_delta;
  lines.push_back(joined("Time: ", local_time("%FT%T", debug.time_sec), '.', std::setfill('0'), std::setw(6),
                         debug.time_usec, " (", age / 86400, "d+", age / 3600 % 24, "h+", age / 60 % 60, "m+", age % 60,
                         "s since start)"));
  lines.push_back(joined("Process=", debug.pid, "; Thread=", debug.tid,
                         "; GPU=", debug.cudaDeviceId < 0 ? "NULL" : std::to_string(debug.cudaDeviceId),
                         "; Handle=", address_text(debug.handle), "; StreamId=", address_text(debug.stream), '.'));
  return lines;
}

}  // namespace

bool is_logged(cudnnSeverity_t severity) { return (Log::instance().mask() >> severity & 1) != 0; }

void write_log(const LogEntry& entry) {
  if (!is_logged(entry.severity)) return;
  const cudnnDebug_t debug = circumstances_of(entry);
  const Listener listener = Log::instance().listener();
  std::string text;
  for (const std::string& line : lines_of(entry, debug)) {
    if (listener.callback != nullptr) {
      text += line + '\0';
    } else {
      text += joined((text.empty() ? "FEWI" : "fewi")[entry.severity], "! ", line, '\n');
    }
  }
  if (listener.callback == nullptr) return Log::print(text + "\n\n");
  listener.callback(entry.severity, listener.user, &debug, text.c_str());
}

}  // namespace ingot::cudnn

using namespace ingot::cudnn;

cudnnStatus_t cudnnSetCallback(unsigned mask, void* udata, cudnnCallback_t fptr) {
  return INGOT_CALL(mask, udata) { Log::instance().listen(mask, {udata, fptr}); };
}

cudnnStatus_t cudnnGetCallback(unsigned* mask, void** udata, cudnnCallback_t* fptr) {
  return INGOT_CALL(mask, udata, fptr) {
    const Listener listener = Log::instance().listener();
    INGOT_GIVEN(mask) = Log::instance().mask();
    INGOT_GIVEN(udata) = listener.user;
    INGOT_GIVEN(fptr) = listener.callback;
  };
}
