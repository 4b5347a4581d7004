// A Windows program that embeds Ingot. It has no manifest, so its code page is not UTF-8.
// windows.h comes first, as it does in most programs, with its macros min and max.
#include <windows.h>

#include <cstdio>
#include <fstream>
#include <ingot/ingot.hpp>
#include <iostream>
#include <iterator>

namespace {

/// Runs `folder`/model.onnx on input_N.pb, and writes output_N.pb.
void run_case(const std::string& folder) {
  ingot::Network network;
  std::vector<ingot::Tensor> inputs;
  while (std::ifstream file{folder + "/input_" + std::to_string(inputs.size()) + ".pb", std::ios::binary}) {
    const std::string message(std::istreambuf_iterator<char>(file), {});
    inputs.push_back(ingot::Tensor::from_onnx(message.data(), message.size()));
    ingot::detail::check(ingot_network_fix_input(network.handle(), nullptr, inputs.back().handle()));
  }
  network.parse_file(folder + "\\model.onnx");
  ingot::Context context(ingot::Engine::build(network, ingot::Options().device("cpu")));
  int index = 0;
  for (const ingot::Tensor& output : context.run(inputs)) {
    std::ofstream(folder + "/output_" + std::to_string(index++) + ".pb", std::ios::binary) << output.to_onnx();
  }
}

void run_cases() {
  for (std::string folder; std::getline(std::cin, folder);) {
    try {
      run_case(folder);
    } catch (const ingot::Error& error) {
      std::ofstream(folder + "/error.txt") << error.status() << ' ' << error.what();
    }
  }
}

/// The library did not start this thread, and must keep its message and then clean up after it.
DWORD WINAPI run_and_fail(void* engine) {
  ingot::Context context(*static_cast<ingot::Engine*>(engine));
  context.run({ingot::Tensor(INGOT_FLOAT32, context.engine().default_shape(0))});
  const std::string name = "no such file " + std::to_string(GetCurrentThreadId());
  ingot_engine* none = nullptr;
  ingot_engine_load(name.c_str(), nullptr, &none);
  return std::string(ingot_last_error()).find(name) == std::string::npos;
}

/// Reads the paths of a model and of an engine, which it writes and then replaces while it is in use.
int embed() {
  std::string model;
  std::string path;
  std::getline(std::getline(std::cin, model), path);
  ingot::Engine::build(ingot::Network::from_file(model)).save(path);
  ingot::Engine engine = ingot::Engine::load(path, ingot::Options().threads(2));
  engine.save(path);
  for (int round = 0; round < 20; ++round) {
    HANDLE threads[4];
    for (HANDLE& thread : threads) thread = CreateThread(nullptr, 0, run_and_fail, &engine, 0, nullptr);
    WaitForMultipleObjects(4, threads, TRUE, INFINITE);
    for (const HANDLE thread : threads) {
      DWORD status = 1;
      if (!GetExitCodeThread(thread, &status) || status != 0) return 1;
      CloseHandle(thread);
    }
  }
  return 0;
}

}  // namespace

int main(int count, char** words) try {
  if (count < 2 || std::string(words[1]) != "cases") return embed();
  run_cases();
} catch (const ingot::Error& error) {
  std::puts(error.what());
  return 1;
}
