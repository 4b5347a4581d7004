#include "cuda/toolchain/toolchain.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <map>
#include <random>
#include <thread>

#include "base/file.hpp"
#include "cuda/toolchain/nvrtc_instances.hpp"

namespace ingot::cuda {
namespace {

void on_signal(int /*number*/, siginfo_t* /*details*/, void* /*context*/) {}

TEST(Toolchain, LeavesTheProgramsSignalHandlersAsTheyWere) {
  struct sigaction own = {};
  own.sa_sigaction = on_signal;
  own.sa_flags = SA_SIGINFO;
  std::map<int, struct sigaction> before;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &own, &before[number]);

  std::optional<Toolchain> toolchain;
  try {
    toolchain.emplace(Architecture::of(80), 0, Log());
  } catch (const Error& error) {
    if (environment("CI")) ADD_FAILURE() << error.what();
  }
  {
    std::vector<std::jthread> threads;
    for (int instance = 0; toolchain && instance < most_nvrtc_instances; ++instance) {
      // No cache holds this source, so the instance is loaded.
      const std::string source = text("__global__ void empty() {{}}  // {}", std::random_device()());
      threads.emplace_back([&toolchain, source, instance] { toolchain->compile(source, instance); });
    }
  }

  for (const auto& [number, original] : before) {
    struct sigaction found = {};
    sigaction(number, &original, &found);
    EXPECT_EQ(found.sa_sigaction, on_signal) << "signal " << number;
    EXPECT_EQ(found.sa_flags & (SA_SIGINFO | SA_RESTART), SA_SIGINFO) << "signal " << number;
  }
  if (!toolchain) GTEST_SKIP() << "no NVRTC";
}

}  // namespace
}  // namespace ingot::cuda
