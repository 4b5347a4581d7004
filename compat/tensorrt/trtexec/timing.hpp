#pragma once

#include <ingot/ingot.hpp>
#include <vector>

#include "settings.hpp"
#include "stream.hpp"

namespace ingot::cli::trtexec {

/// One run. Its times are milliseconds since the first began.
struct Query {
  double enqueue_start = 0;
  double enqueue_end = 0;
  Moments moments = {};

  double enqueue() const { return enqueue_end - enqueue_start; }
  double upload() const { return moments[uploaded] - moments[started]; }
  double compute() const { return moments[computed] - moments[uploaded]; }
  double download() const { return moments[downloaded] - moments[computed]; }
  double latency() const { return moments[downloaded] - moments[started]; }
};

struct Trace {
  size_t warm_up_queries = 0;
  /// Those after the warm-up, of all streams, in the order in which they began.
  std::vector<Query> queries;
  /// Of the first stream's last query.
  std::vector<Tensor> outputs;
};

/// Runs the engine as the schedule says, with a context and a thread for each stream. `device` is the GPU's number.
Trace time_queries(const Engine& engine, int device, const std::vector<Tensor>& inputs, const Schedule& schedule);

}  // namespace ingot::cli::trtexec
