#include "triton/request.hpp"

#include <algorithm>

namespace ingot::integrations::triton {
namespace {

Device device_of(TRITONSERVER_MemoryType type, int64_t id) {
  return type == TRITONSERVER_MEMORY_GPU ? Device::gpu(static_cast<int>(id)) : Device::cpu();
}

size_t bytes_of(const Port& port, const Shape& shape) {
  size_t bytes = TRITONSERVER_DataTypeByteSize(port.type);
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      fail(quote(port.name), " cannot be ", shape_text(shape));
  }
  return bytes;
}

void release(TRITONBACKEND_Request* request) {
  warn_if(TRITONBACKEND_RequestRelease(request, TRITONSERVER_REQUEST_RELEASE_ALL));
}

}  // namespace

Response::Response(TRITONBACKEND_Request* request) : handle_(nullptr, TRITONBACKEND_ResponseDelete) {
  TRITONBACKEND_Response* response = nullptr;
  check(TRITONBACKEND_ResponseNew(&response, request));
  handle_.reset(response);
}

Piece<std::byte> Response::add_output(const Port& port, const Shape& shape) {
  TRITONBACKEND_Output* output = nullptr;
  const Shape sizes = served_shape(shape);
  check(TRITONBACKEND_ResponseOutput(handle_.get(), &output, port.name.c_str(), port.type, sizes.data(), sizes.size()));
  const size_t bytes = bytes_of(port, shape);
  void* data = nullptr;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  int64_t id = 0;
  check(TRITONBACKEND_OutputBuffer(output, &data, bytes, &type, &id));
  if (!data && bytes > 0) throw Error(INGOT_ERROR_MEMORY, text("the server has no room for ", quote(port.name)));
  return {static_cast<std::byte*>(data), bytes, device_of(type, id)};
}

void Response::send(bool is_last, const Failure& failure) && {
  warn_if(
      TRITONBACKEND_ResponseSend(handle_.release(), is_last ? TRITONSERVER_RESPONSE_COMPLETE_FINAL : 0, failure.get()));
}

Request::Request(TRITONBACKEND_Request* request, TRITONBACKEND_ModelInstance* instance)
    : handle_(request, release), instance_(instance) {}

void Request::require_wanted() const {
  if (get(TRITONBACKEND_RequestIsCancelled, handle_.get()))
    throw Error(INGOT_ERROR_CANCELLED, "the request was cancelled");
}

void Request::read(const Ports& ports) {
  require_wanted();
  inputs_.resize(ports.inputs.size());
  for (uint32_t index = get(TRITONBACKEND_RequestInputCount, handle_.get()); index-- > 0;) {
    TRITONBACKEND_Input* input = nullptr;
    check(TRITONBACKEND_RequestInputByIndex(handle_.get(), index, &input));
    read_input(input, ports.inputs);
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Port& port = ports.inputs[index];
    if (!inputs_[index].is_given && !port.is_optional) fail("the request lacks the input ", quote(port.name));
  }

  is_wanted_.resize(ports.outputs.size());
  for (uint32_t index = get(TRITONBACKEND_RequestOutputCount, handle_.get()); index-- > 0;) {
    const char* name = nullptr;
    check(TRITONBACKEND_RequestOutputName(handle_.get(), index, &name));
    const auto port = std::ranges::find(ports.outputs, std::string_view(name), &Port::name);
    if (port == ports.outputs.end()) fail("the model has no output ", quote(name));
    is_wanted_[port - ports.outputs.begin()] = true;
  }
}

void Request::read_input(TRITONBACKEND_Input* input, const std::vector<Port>& ports) {
  const char* name = nullptr;
  TRITONSERVER_DataType type = {};
  const int64_t* sizes = nullptr;
  uint32_t rank = 0;
  uint32_t piece_count = 0;
  check(TRITONBACKEND_InputProperties(input, &name, &type, &sizes, &rank, nullptr, &piece_count));
  const auto port = std::ranges::find(ports, std::string_view(name), &Port::name);
  // The sequence batcher may add controls that the model does not read.
  if (port == ports.end()) return;

  Input& read = inputs_[port - ports.begin()] = {.shape = {sizes, sizes + rank}, .is_given = true};
  if (port->shape.empty() && read.shape == served_shape({})) read.shape.clear();
  if (type != port->type || read.shape.size() != port->shape.size()) {
    fail("input ", quote(name), " must be ", TRITONSERVER_DataTypeString(port->type), shape_text(port->shape),
         ", but is ", TRITONSERVER_DataTypeString(type), shape_text(read.shape));
  }
  size_t total = 0;
  for (uint32_t index = 0; index < piece_count; ++index) {
    const void* data = nullptr;
    uint64_t bytes = 0;
    TRITONSERVER_MemoryType memory = TRITONSERVER_MEMORY_CPU;
    int64_t id = 0;
    check(TRITONBACKEND_InputBuffer(input, index, &data, &bytes, &memory, &id));
    read.pieces.push_back({static_cast<const std::byte*>(data), bytes, device_of(memory, id)});
    total += bytes;
  }
  const size_t needed = bytes_of(*port, read.shape);
  if (total != needed) fail("input ", quote(name), " needs ", needed, " bytes for its shape, but has ", total);
}

void Request::report(bool has_succeeded, const Times& times) const {
  warn_if(TRITONBACKEND_ModelInstanceReportStatistics(instance_, handle_.get(), has_succeeded, times.start,
                                                      times.compute_start, times.compute_end, times.end));
}

void Request::finish(Response last, const Times& times) noexcept {
  report(true, times);
  std::move(last).send(true);
}

void Request::refuse(const Failure& failure) noexcept {
  report(false, {});
  warn_if(guard([&] { respond().send(true, failure); }));
}

}  // namespace ingot::integrations::triton
