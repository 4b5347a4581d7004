// Generating tokens with a language model. Programs include <ingot/ingot.hpp>.
#ifndef INGOT_CXX_GENERATION_HPP
#define INGOT_CXX_GENERATION_HPP

#include <ingot/generation.h>
#include <ingot/cxx/engine.hpp>

namespace ingot {
inline namespace v1 {

using Tokens = std::vector<int32_t>;

class Request {
 public:
  Request(const Tokens& prompt, int64_t max_new_tokens)
      : handle_(
            detail::make(ingot_request_destroy, ingot_request_create, prompt.data(), prompt.size(), max_new_tokens)) {}

  Request& sampling(double temperature, int64_t top_k = 0, double top_p = 1, uint64_t seed = 0) {
    detail::check(ingot_request_set_sampling(handle(), temperature, top_k, top_p, seed));
    return *this;
  }
  Request& stop_tokens(const Tokens& tokens) {
    detail::check(ingot_request_set_stop_tokens(handle(), tokens.data(), tokens.size()));
    return *this;
  }
  Request& input(const std::string& name, const Tensor& tensor) {
    detail::check(ingot_request_set_input(handle(), name.c_str(), tensor.handle()));
    return *this;
  }

  ingot_request* handle() const { return handle_.get(); }

 private:
  detail::Owned<ingot_request> handle_;
};

struct TokenEvent {
  uint64_t request;
  int32_t token;
  ingot_finish finish;
  std::string error;
};

/// One thread at a time may use it.
class Generator {
 public:
  explicit Generator(const Engine& engine, const Options& options = Options())
      : handle_(detail::make(ingot_generator_destroy, ingot_generator_create, engine.handle(), options.handle())) {}

  uint64_t submit(const Request& request) {
    uint64_t id = 0;
    detail::check(ingot_generator_submit(handle_.get(), request.handle(), &id));
    return id;
  }
  void cancel(uint64_t id) { detail::check(ingot_generator_cancel(handle_.get(), id)); }
  size_t pending() const { return ingot_generator_pending(handle()); }

  std::vector<TokenEvent> step() {
    const ingot_token_event* events = nullptr;
    size_t count = 0;
    detail::check(ingot_generator_step(handle_.get(), &events, &count));
    std::vector<TokenEvent> copies;
    copies.reserve(count);
    for (const ingot_token_event* event = events; event != events + count; ++event) {
      copies.push_back({event->request, event->token, event->finish, event->error ? event->error : ""});
    }
    return copies;
  }

  /// Runs one request to its end, and returns its new tokens. No other may be pending.
  Tokens generate(const Request& request) {
    if (pending() > 0)
      throw Error(INGOT_ERROR_INVALID, "other requests are pending, whose tokens would be lost: use step");
    Tokens tokens;
    for (submit(request); pending() > 0;) {
      for (const TokenEvent& event : step()) {
        if (event.finish == INGOT_FINISH_ERROR) throw Error(INGOT_ERROR_INVALID, event.error);
        tokens.push_back(event.token);
      }
    }
    return tokens;
  }

  std::string describe() const { return detail::make_string(ingot_generator_describe, handle()); }
  ingot_generator* handle() const { return handle_.get(); }

 private:
  detail::Owned<ingot_generator> handle_;
};

}  // namespace v1
}  // namespace ingot

#endif
