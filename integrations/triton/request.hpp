#pragma once

#include <span>

#include "common/device.hpp"
#include "triton/ports.hpp"

namespace ingot::integrations::triton {

/// Memory of a request or a response.
template <typename Byte>
struct Piece {
  Byte* data = nullptr;
  size_t bytes = 0;
  Device device = Device::cpu();
};

struct Input {
  Shape shape;
  /// In order. There may be none for a tensor that is empty.
  std::vector<Piece<const std::byte>> pieces;
  bool is_given = false;
};

/// A response that is not sent yet.
class Response {
 public:
  explicit Response(TRITONBACKEND_Request* request);

  /// The server decides where the memory is, which for shared memory is where the client put it.
  Piece<std::byte> add_output(const Port& port, const Shape& shape);
  void send(bool is_last, const Failure& failure = nullptr) &&;

 private:
  std::unique_ptr<TRITONBACKEND_Response, decltype(&TRITONBACKEND_ResponseDelete)> handle_;
};

/// A client's request, which goes back to the server when this is destroyed.
class Request {
 public:
  Request(TRITONBACKEND_Request* request, TRITONBACKEND_ModelInstance* instance);

  /// Throws unless the request has each input that the ports need, whole and of the right type and rank.
  void read(const Ports& ports);
  /// After that: one for each port.
  const std::vector<Input>& inputs() const { return inputs_; }
  bool wants(size_t output) const { return is_wanted_[output]; }
  /// Throws if the client has cancelled it.
  void require_wanted() const;

  Response respond() const { return Response(handle_.get()); }
  /// Each request ends with one of these two, which also count it in the statistics.
  void finish(Response last, const Times& times) noexcept;
  void refuse(const Failure& failure) noexcept;

 private:
  void read_input(TRITONBACKEND_Input* input, const std::vector<Port>& ports);
  void report(bool has_succeeded, const Times& times) const;

  detail::Owned<TRITONBACKEND_Request> handle_;
  TRITONBACKEND_ModelInstance* instance_;
  std::vector<Input> inputs_;
  std::vector<bool> is_wanted_;
};

}  // namespace ingot::integrations::triton
