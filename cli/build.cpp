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
  if (!model.is_engine_file() && are_same_file(arguments.model, arguments.output)) {
    fail("the engine would overwrite its own model, {}; give -o another name", quote(arguments.model));
  }
  prepare_to_write(arguments.output);

  const Engine engine = model.is_engine_file() ? model.rebuild() : model.open();
  without_interruption([&] { engine.save(arguments.output); });

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print("Built {} ({}) in {:.1f} s", printable(arguments.output), size_text(file_size(arguments.output)),
        elapsed.count());
  for (const Plan& plan : read_model_description(engine.describe()).plans) print("  {}", plan.summary());
  return ExitStatus::success;
}

}  // namespace ingot::cli
