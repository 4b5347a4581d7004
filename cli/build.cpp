#include <chrono>

#include "commands.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "files.hpp"
#include "model.hpp"

namespace ingot::cli {

ExitStatus build(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  Model model(arguments);
  // An engine may replace the one that it is built from.
  prepare_to_write(arguments.output, model.is_engine_file() ? "" : arguments.model);

  const Engine engine = model.is_engine_file() ? model.rebuild() : model.open();
  without_interruption([&] { engine.save(arguments.output); });

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print("Built {} ({}) in {:.1f} s", printable(arguments.output), size_text(file_size(arguments.output)),
        elapsed.count());
  for (const Plan& plan : read_model_description(engine.describe()).plans) print("  {}", plan.summary());
  return ExitStatus::success;
}

}  // namespace ingot::cli
