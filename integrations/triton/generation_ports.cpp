#include "triton/generation_ports.hpp"

#include <algorithm>
#include <random>

namespace ingot::integrations::triton {
namespace {

/// Empty if the input is not given.
template <typename Element>
std::vector<Element> elements_of(const Request& request, std::string_view name) {
  const std::vector<Port>& ports = generation_ports().inputs;
  const Input& input = request.inputs().at(std::ranges::find(ports, name, &Port::name) - ports.begin());
  std::vector<Element> elements(!input.is_given ? 0 : input.shape.empty() ? 1 : input.shape[0]);
  auto* next = reinterpret_cast<std::byte*>(elements.data());
  for (const auto& piece : input.pieces) {
    piece.device.copy(next, piece.data, piece.bytes);
    piece.device.wait();
    next += piece.bytes;
  }
  return elements;
}

template <typename Element>
Element setting_of(const Request& request, std::string_view name, Element fallback) {
  const std::vector<Element> elements = elements_of<Element>(request, name);
  return elements.empty() ? fallback : elements.front();
}

}  // namespace

const Ports& generation_ports() {
  const auto setting = [](const char* name, DataType type, const Shape& shape = {}) {
    return Port{.name = name, .type = triton_type(type), .shape = shape, .is_optional = true};
  };
  static const Ports ports = {.inputs = {{"input_ids", triton_type(INGOT_INT32), {INGOT_DYNAMIC}},
                                         setting("max_new_tokens", INGOT_INT32),
                                         setting("temperature", INGOT_FLOAT32),
                                         setting("top_k", INGOT_INT32),
                                         setting("top_p", INGOT_FLOAT32),
                                         setting("seed", INGOT_UINT64),
                                         setting("stop_tokens", INGOT_INT32, {INGOT_DYNAMIC})},
                              .outputs = {{"token", triton_type(INGOT_INT32)}, {"finish", triton_type(INGOT_INT32)}}};
  return ports;
}

ingot::Request read_prompt(const Request& request) {
  constexpr int32_t usual_new_tokens = 256;
  ingot::Request prompt(elements_of<int32_t>(request, "input_ids"),
                        setting_of(request, "max_new_tokens", usual_new_tokens));
  prompt.sampling(setting_of<float>(request, "temperature", 0), setting_of<int32_t>(request, "top_k", 0),
                  setting_of<float>(request, "top_p", 1),
                  setting_of<uint64_t>(request, "seed", std::random_device()()));
  prompt.stop_tokens(elements_of<int32_t>(request, "stop_tokens"));
  return prompt;
}

Response write_token(const Request& request, const TokenEvent& event) {
  Response response = request.respond();
  const int32_t values[] = {event.token, event.finish};
  for (size_t output = 0; output < std::size(values); ++output) {
    if (!request.wants(output)) continue;
    const Piece<std::byte> piece = response.add_output(generation_ports().outputs[output], {});
    piece.device.copy(piece.data, &values[output], piece.bytes);
    piece.device.wait();
  }
  return response;
}

}  // namespace ingot::integrations::triton
