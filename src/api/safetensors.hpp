#pragma once

#include "base/file.hpp"
#include "graph/weights.hpp"

// A safetensors file is the length of a JSON header, that header, and the bytes of the tensors that it lists.
namespace ingot::api {

/// Whether a file starts as one does.
bool is_safetensors(std::span<const std::byte> file);

/// The tensors keep the file's owner, and use its bytes where they are aligned. The header may take 100 MB.
NamedTensors read_safetensors(const SharedBytes& file);

}  // namespace ingot::api
