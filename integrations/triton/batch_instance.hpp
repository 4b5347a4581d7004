#pragma once

#include "common/runner.hpp"
#include "triton/batch_memory.hpp"
#include "triton/instance.hpp"
#include "triton/model.hpp"

namespace ingot::integrations::triton {

/// Runs the requests of a batch as one, and answers each with its rows.
class BatchInstance : public Instance {
 public:
  BatchInstance(TRITONBACKEND_ModelInstance* handle, Model& model, Device device);

  void execute(std::vector<Request> requests) noexcept override;

 private:
  using Batch = std::span<Request* const>;

  void serve(Batch batch);
  /// Gives each request's response, or throws for the batch as a whole.
  std::vector<Response> run(Batch batch, Times& times);
  const void* gather_input(size_t input, Batch batch);
  void scatter_output(size_t output, Batch batch, std::vector<Response>& responses);
  int64_t rows_in(Batch batch) const;

  TRITONBACKEND_ModelInstance* handle_;
  const Model& model_;
  Device device_;
  Runner runner_;
  /// One for each input.
  std::vector<Gatherer> gatherers_;
  Scatterer scatterer_;
};

}  // namespace ingot::integrations::triton
