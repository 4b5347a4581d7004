#pragma once

#include <condition_variable>
#include <thread>

#include "triton/instance.hpp"
#include "triton/model.hpp"

namespace ingot::integrations::triton {

/// Streams a response for each token. A thread of its own steps the generator, so requests join those that run.
class GenerationInstance : public Instance {
 public:
  GenerationInstance(TRITONBACKEND_ModelInstance* handle, Model& model, Device device);
  /// Finishes the requests that it has.
  ~GenerationInstance() override;

  void execute(std::vector<Request> requests) noexcept override;

 private:
  struct Running {
    Request request;
    Times times;
  };

  void work();
  /// Waits if there is nothing to step. Gives nothing once it is time to stop.
  std::optional<std::vector<Request>> take_arrivals();
  void start(Request request);
  void drop_cancelled();
  void step();
  void answer(const TokenEvent& event);
  void refuse(uint64_t id, const Failure& failure);

  TRITONBACKEND_ModelInstance* handle_;
  /// Only the thread uses these two.
  Generator generator_;
  std::map<uint64_t, Running> running_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Request> arrivals_;
  bool is_closing_ = false;
  /// Last, so that all else is ready when it starts.
  std::thread thread_;
};

}  // namespace ingot::integrations::triton
