#include <array>
#include <new>
#include <stdexcept>

#include "api/handles.hpp"
#include "base/system.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

std::string& last_error() { return thread_text(); }

ingot_status report(ingot_status status, const char* message, const char* more = "") noexcept {
  try {
    last_error().assign(message).append(more);
  } catch (const std::bad_alloc&) {
    last_error() = "out of memory";  // Short enough to need none.
  }
  return status;
}

ingot_status status_of(Fault fault) {
  switch (fault) {
    case Fault::invalid: return INGOT_ERROR_INVALID;
    case Fault::unsupported: return INGOT_ERROR_UNSUPPORTED;
    case Fault::file: return INGOT_ERROR_FILE;
    case Fault::device: return INGOT_ERROR_DEVICE;
    case Fault::memory: return INGOT_ERROR_MEMORY;
    case Fault::cancelled: return INGOT_ERROR_CANCELLED;
    case Fault::internal: break;
  }
  return INGOT_ERROR_INTERNAL;
}

}  // namespace

ingot_status api::report_current_exception() noexcept {
  constexpr const char* out_of_memory = "out of host memory; try a smaller batch or model";
  constexpr const char* bug = "internal error, which is a bug in Ingot: ";
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return report(INGOT_ERROR_MEMORY, out_of_memory);
  } catch (const std::length_error&) {
    return report(INGOT_ERROR_MEMORY, out_of_memory);
  } catch (const std::exception& error) {
    return report(INGOT_ERROR_INTERNAL, bug, error.what());
  } catch (...) {
    return report(INGOT_ERROR_INTERNAL, bug, "an exception of an unknown type");
  }
}

void api::explain_if_foreign(std::span<const std::byte> file, std::string_view name) {
  const std::string explanation = explain_foreign_file(file);
  require(explanation.empty(), "{} is {}", name, explanation);
}

const char* ingot_version() { return INGOT_VERSION; }

const char* ingot_last_error() { return last_error().c_str(); }

const char* ingot_dtype_name(ingot_dtype dtype) {
  static constexpr std::array<const char*, INGOT_INT2 + 1> names = {
      nullptr, "float32", "uint8",       "int8",          "uint16",          "int16",       "int32",
      "int64", "string",  "bool",        "float16",       "float64",         "uint32",      "uint64",
      nullptr, nullptr,   "bfloat16",    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
      "uint4", "int4",    "float4_e2m1", "float8_e8m0",   "uint2",           "int2"};
  return dtype >= 0 && dtype < std::ssize(names) ? names[dtype] : nullptr;
}

ingot_status ingot_identify_file(const char* path, ingot_file_kind* kind) {
  return guard([&] {
    const std::vector<std::byte> start = read_file_start(given_text(path, "path"), identifying_bytes);
    given(kind, "kind") = is_engine_file(start) ? INGOT_FILE_ENGINE : INGOT_FILE_ONNX;
  });
}

const char* ingot_buffer_data(const ingot_buffer* buffer) { return buffer ? buffer->bytes.c_str() : nullptr; }

size_t ingot_buffer_size(const ingot_buffer* buffer) { return buffer ? buffer->bytes.size() : 0; }

void ingot_buffer_destroy(ingot_buffer* buffer) { delete buffer; }
