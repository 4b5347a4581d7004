// The inputs and outputs that clients see of a language model, whatever the model's own are.
#pragma once

#include "triton/request.hpp"

namespace ingot::integrations::triton {

const Ports& generation_ports();

/// Both take a request that has been read with those ports.
ingot::Request read_prompt(const Request& request);
Response write_token(const Request& request, const TokenEvent& event);

}  // namespace ingot::integrations::triton
