#include <windows.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "doctor/child.hpp"
#include "files.hpp"
#include "paths.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

/// What the thread that stands in for a child shares with the one that waits for it.
struct Attempt {
  std::mutex mutex;
  std::condition_variable changed;
  ChildOutcome outcome;
  bool is_over = false;

  void record(const std::function<void(ChildOutcome&)>& change, bool ends) {
    const std::lock_guard lock(mutex);
    change(outcome);
    is_over |= ends;
    changed.notify_all();
  }
};

/// Never destroyed, since a thread that was given up on may still refer to it.
Attempt* latest_attempt = nullptr;

/// Any thread that crashes stops here for good, and the process goes on without it.
LONG WINAPI on_crash(EXCEPTION_POINTERS* crash) {
  const DWORD code = crash->ExceptionRecord->ExceptionCode;
  latest_attempt->record([&](ChildOutcome& outcome) { outcome.death = text("crashed (exception {:#x})", code); }, true);
  Sleep(INFINITE);
  return EXCEPTION_CONTINUE_SEARCH;
}

/// A thread that died inside a DLL's start-up holds the loader's lock, on which an orderly exit would wait for ever.
void leave_at_once() {
  std::fflush(nullptr);
  TerminateProcess(GetCurrentProcess(), EXIT_FAILURE);
}

DWORD WINAPI be_the_child(void* work) {
  Attempt& attempt = *latest_attempt;
  std::string error;
  try {
    (*static_cast<const std::function<void(const Send&)>*>(work))([&](const std::string& message) {
      attempt.record([&](ChildOutcome& outcome) { outcome.messages.push_back(message); }, false);
    });
  } catch (const std::exception& exception) {
    error = exception.what();
  }
  attempt.record([&](ChildOutcome& outcome) { outcome.error = error; }, true);
  return 0;
}

}  // namespace

ChildOutcome run_in_child(double timeout_seconds, const std::function<void(const Send&)>& work) {
  Attempt& attempt = *(latest_attempt = new Attempt);
  const auto usual_filter = SetUnhandledExceptionFilter(on_crash);
  std::unique_lock lock(attempt.mutex);
  const HANDLE thread =
      CreateThread(nullptr, 0, be_the_child, const_cast<void*>(static_cast<const void*>(&work)), 0, nullptr);
  if (thread == nullptr) fail("cannot start a thread: {}", std::system_category().message(GetLastError()));
  if (!attempt.changed.wait_for(lock, std::chrono::duration<double>(timeout_seconds),
                                [&] { return attempt.is_over; })) {
    attempt.outcome.death = text("hung for {:g} s", timeout_seconds);
  }
  if (!attempt.outcome.death.empty()) {
    SuspendThread(thread);
    std::atexit(leave_at_once);
  }
  CloseHandle(thread);
  SetUnhandledExceptionFilter(usual_filter);
  return attempt.outcome;
}

std::string open_library(const std::string& name) {
  SetErrorMode(SEM_FAILCRITICALERRORS);
  // What a file needs is looked for beside it first, as when a host opens a plug-in by its path.
  const HMODULE module = exists(name) ? LoadLibraryExW(fs::absolute(as_path(name)).make_preferred().c_str(), nullptr,
                                                       LOAD_WITH_ALTERED_SEARCH_PATH)
                                      : LoadLibraryW(as_path(name).c_str());
  if (module == nullptr) fail("{}", std::system_category().message(GetLastError()));
  std::array<wchar_t, 32768> path = {};
  GetModuleFileNameW(module, path.data(), path.size());
  return path_text(fs::path(path.data()));
}

}  // namespace ingot::cli
