#pragma once

#include <cstddef>
#include <cstdint>

/// libFuzzer's entry point. It gives the bytes to the reader that INGOT_FUZZ_READER names, and aborts on anything but
/// success or a clear error.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
