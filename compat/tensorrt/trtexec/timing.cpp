#include "timing.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

void sleep_ms(double milliseconds) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(milliseconds));
}

/// A context with its own stream and buffers.
class Lane {
 public:
  Lane(const Engine& engine, std::unique_ptr<Stream> stream, const std::vector<Tensor>& inputs)
      : stream_(std::move(stream)), context_(engine), outputs_(engine.outputs().size()), unset_(outputs_.size()) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Tensor& input = inputs[index];
      const Buffer& buffer = inputs_.emplace_back(stream_->allocate(input.bytes()));
      std::copy_n(static_cast<const char*>(input.data()), input.bytes(), static_cast<char*>(buffer.host));
      stream_->upload(buffer);
      addresses_.push_back(buffer.device);
      context_.set_input_shape(index, input.shape());
    }
    // Asking for every output this way also serves those whose size depends on data.
    context_.set_output_allocator([this](size_t index, const Shape& shape, size_t bytes) {
      Output& output = outputs_[index];
      if (!output.buffer.device || bytes > output.capacity) {
        output.buffer = stream_->allocate(bytes);
        output.capacity = bytes;
      }
      output.buffer.bytes = bytes;
      output.shape = shape;
      return output.buffer.device;
    });
    context_.on_log([](Severity /*severity*/, const std::string& message) { write_log(Level::warning, message); });
    // The first run allocates, loads kernels and mends any overflow of FP16, which is no part of a query.
    context_.execute(addresses_, unset_, stream_->handle());
  }
  Lane(const Lane&) = delete;

  /// Ends early once `abandoned` is set.
  void run(const Schedule& schedule, Clock::time_point epoch, const std::atomic<bool>& abandoned) {
    stream_->start_clock(epoch);
    const bool endless = schedule.duration_seconds < 0;
    std::array<Query, Stream::slot_count> pending;
    size_t begun = 0;
    size_t ended = 0;
    const auto end_oldest = [&] {
      const size_t slot = ended++ % Stream::slot_count;
      Moments& moments = pending[slot].moments = stream_->wait(slot);
      // With no copy between them, what separates two moments is only the cost of marking them.
      if (!schedule.transfers) moments = {moments[uploaded], moments[uploaded], moments[computed], moments[computed]};
      if (endless || pending[slot].enqueue_start < schedule.warm_up_ms) {
        ++trace_.warm_up_queries;
      } else {
        trace_.queries.push_back(pending[slot]);
      }
    };

    int64_t timed = 0;
    double deadline = 0;
    while (!abandoned && (endless || timed < schedule.iterations || milliseconds_since(epoch) < deadline)) {
      if (begun - ended == Stream::slot_count) end_oldest();
      const size_t slot = begun++ % Stream::slot_count;
      const Query& query = pending[slot] = begin_query(slot, schedule.transfers, epoch);
      if (query.enqueue_start >= schedule.warm_up_ms && timed++ == 0) {
        deadline = query.enqueue_start + 1000 * schedule.duration_seconds;
      }
      if (schedule.idle_ms > 0) {
        end_oldest();
        sleep_ms(schedule.idle_ms);
      }
    }
    while (ended < begun) end_oldest();
    context_.check();
  }

  const Trace& trace() const { return trace_; }

  std::vector<Tensor> fetch_outputs() {
    download();
    stream_->finish();
    const std::vector<Value> ports = context_.engine().outputs();
    std::vector<Tensor> tensors;
    for (size_t index = 0; index < ports.size(); ++index) {
      tensors.emplace_back(ports[index].type(), outputs_[index].shape, outputs_[index].buffer.host);
    }
    return tensors;
  }

 private:
  struct Output {
    Buffer buffer;
    size_t capacity = 0;
    Shape shape;
  };

  void download() {
    for (const Output& output : outputs_) stream_->download(output.buffer);
  }

  Query begin_query(size_t slot, bool transfers, Clock::time_point epoch) {
    Query query;
    stream_->mark(slot, started);
    if (transfers) {
      for (const Buffer& input : inputs_) stream_->upload(input);
    }
    stream_->mark(slot, uploaded);
    query.enqueue_start = milliseconds_since(epoch);
    context_.enqueue(addresses_, unset_, stream_->handle());
    query.enqueue_end = milliseconds_since(epoch);
    stream_->mark(slot, computed);
    if (transfers) download();
    stream_->mark(slot, downloaded);
    return query;
  }

  std::unique_ptr<Stream> stream_;
  Context context_;
  std::vector<Buffer> inputs_;
  std::vector<const void*> addresses_;
  std::vector<Output> outputs_;
  std::vector<void*> unset_;
  Trace trace_;
};

void run_together(const std::vector<std::unique_ptr<Lane>>& lanes, const Schedule& schedule) {
  const Clock::time_point epoch = Clock::now();
  std::atomic<bool> abandoned = false;
  std::exception_ptr first_error;
  std::vector<std::jthread> threads;
  for (const auto& lane : lanes) {
    threads.emplace_back([&] {
      try {
        lane->run(schedule, epoch, abandoned);
      } catch (...) {
        if (!abandoned.exchange(true)) first_error = std::current_exception();
      }
    });
  }
  threads.clear();
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace

Trace time_queries(const Engine& engine, int device, const std::vector<Tensor>& inputs, const Schedule& schedule) {
  std::vector<std::unique_ptr<Lane>> lanes(schedule.streams);
  for (auto& lane : lanes) {
    auto stream = engine.device() == "cuda" ? make_cuda_stream(device, schedule.spin_wait) : make_host_stream();
    lane = std::make_unique<Lane>(engine, std::move(stream), inputs);
  }
  sleep_ms(schedule.sleep_ms);
  run_together(lanes, schedule);

  Trace trace = {.outputs = lanes.front()->fetch_outputs()};
  for (const auto& lane : lanes) {
    trace.warm_up_queries += lane->trace().warm_up_queries;
    trace.queries.insert(trace.queries.end(), lane->trace().queries.begin(), lane->trace().queries.end());
  }
  std::ranges::sort(trace.queries, {}, [](const Query& query) { return query.moments[started]; });
  return trace;
}

}  // namespace ingot::cli::trtexec
