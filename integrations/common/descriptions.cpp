#include "common/descriptions.hpp"

#include <nlohmann/json.hpp>

namespace ingot::integrations {
namespace {

std::vector<std::string> field_of_each(const nlohmann::json& items, const char* field) {
  std::vector<std::string> values;
  for (const nlohmann::json& item : items) values.push_back(item.at(field));
  return values;
}

DriverDescription describe_driver() {
  try {
    const auto driver = nlohmann::json::parse(detail::make_string(ingot_system_describe_driver));
    return {field_of_each(driver.at("gpus"), "name")};
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
}

}  // namespace

const DriverDescription& nvidia_driver() {
  static const DriverDescription driver = describe_driver();
  return driver;
}

std::string batch_size_name(const Engine& engine) {
  const nlohmann::json name = nlohmann::json::parse(engine.describe()).at("batch");
  return name.is_null() ? "" : name.get<std::string>();
}

std::vector<std::string> problems_of(const Network& network) {
  return field_of_each(nlohmann::json::parse(network.describe()).at("problems"), "message");
}

std::vector<bool> squeezed_outputs(const Engine& engine) {
  const nlohmann::json axes = nlohmann::json::parse(engine.describe()).at("squeezed_axes");
  std::vector<bool> is_squeezed;
  for (const Value& output : engine.outputs()) is_squeezed.push_back(axes.contains(output.name()));
  return is_squeezed;
}

}  // namespace ingot::integrations
