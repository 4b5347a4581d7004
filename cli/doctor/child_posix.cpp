#include "doctor/child.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <sstream>

#include "files.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

using Deadline = std::chrono::steady_clock::time_point;

/// A record on the pipe is one of these, some text and a zero byte.
enum Tag : char { message_tag = 'm', error_tag = 'e', end_tag = '.' };

[[noreturn]] void be_the_child(int pipe, const std::function<void(const Send&)>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file = {};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::signal(SIGINT, SIG_DFL);
  // What a library prints must not end up among the results.
  dup2(STDERR_FILENO, STDOUT_FILENO);

  const auto send = [&](Tag tag, const std::string& body) { dprintf(pipe, "%c%s%c", tag, body.c_str(), '\0'); };
  try {
    work([&](const std::string& message) { send(message_tag, message); });
  } catch (const std::exception& error) {
    send(error_tag, error.what());
  }
  send(end_tag, "");
  _exit(0);
}

/// False if the deadline came first.
bool read_until_closed(int pipe, Deadline deadline, std::string& received) {
  std::array<char, 4096> piece = {};
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Deadline::clock::now());
    pollfd request = {pipe, POLLIN, 0};
    if (left.count() <= 0) return false;
    if (poll(&request, 1, static_cast<int>(left.count())) <= 0) continue;
    const ssize_t size = read(pipe, piece.data(), piece.size());
    if (size <= 0) return true;
    received.append(piece.data(), size);
  }
}

}  // namespace

ChildOutcome run_in_child(double timeout_seconds, const std::function<void(const Send&)>& work) {
  std::array<int, 2> ends = {};
  std::fflush(nullptr);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) fail("cannot start a child process: {}", std::strerror(errno));
  if (child == 0) be_the_child(ends[1], work);

  close(ends[1]);
  std::string received;
  const auto limit = std::chrono::milliseconds(static_cast<int64_t>(timeout_seconds * 1000));
  const bool in_time = read_until_closed(ends[0], Deadline::clock::now() + limit, received);
  close(ends[0]);
  kill(child, SIGKILL);
  // A child that is stuck inside a driver may never die, so it is not waited for.
  int status = 0;
  waitpid(child, &status, in_time ? 0 : WNOHANG);

  ChildOutcome outcome;
  std::istringstream records(received);
  for (std::string record; std::getline(records, record, '\0');) {
    if (record.starts_with(end_tag)) return outcome;
    if (record.starts_with(error_tag)) outcome.error = record.substr(1);
    if (record.starts_with(message_tag)) outcome.messages.push_back(record.substr(1));
  }
  outcome.death = !in_time              ? text("hung for {:g} s", timeout_seconds)
                  : WIFSIGNALED(status) ? text("crashed ({})", strsignal(WTERMSIG(status)))
                                        : text("ended the process with exit status {}", WEXITSTATUS(status));
  return outcome;
}

std::string open_library(const std::string& name) {
  // The loader would not look for a bare name in the current folder, but someone who types one means it to.
  const std::string file = name.find('/') == std::string::npos && exists(name) ? "./" + name : name;
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  link_map* map = nullptr;
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) fail("{}", dlerror());
  return map->l_name;
}

}  // namespace ingot::cli
