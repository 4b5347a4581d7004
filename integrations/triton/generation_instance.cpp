#include "triton/generation_instance.hpp"

#include <utility>

#include "triton/generation_ports.hpp"

namespace ingot::integrations::triton {

GenerationInstance::GenerationInstance(TRITONBACKEND_ModelInstance* handle, Model& model, Device device)
    : handle_(handle), generator_(model.generator_on(device)), thread_([this] { work(); }) {}

GenerationInstance::~GenerationInstance() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  lock.unlock();
  changed_.notify_one();
  thread_.join();
}

void GenerationInstance::execute(std::vector<Request> requests) noexcept {
  const std::lock_guard lock(mutex_);
  std::ranges::move(requests, std::back_inserter(arrivals_));
  changed_.notify_one();
}

void GenerationInstance::work() {
  while (std::optional<std::vector<Request>> arrivals = take_arrivals()) {
    for (Request& request : *arrivals) start(std::move(request));
    const Failure failure = own(guard([&] {
      drop_cancelled();
      if (!running_.empty()) step();
    }));
    while (failure && !running_.empty()) refuse(running_.begin()->first, failure);
  }
}

std::optional<std::vector<Request>> GenerationInstance::take_arrivals() {
  std::unique_lock lock(mutex_);
  const auto has_work = [&] { return !arrivals_.empty() || !running_.empty(); };
  changed_.wait(lock, [&] { return has_work() || is_closing_; });
  return has_work() ? std::optional(std::exchange(arrivals_, {})) : std::nullopt;
}

void GenerationInstance::start(Request request) {
  Times times;
  uint64_t id = 0;
  const Failure failure = own(guard([&] {
    request.read(generation_ports());
    id = generator_.submit(read_prompt(request));
  }));
  if (failure) return request.refuse(failure);
  times.compute_start = now();
  running_.emplace(id, Running{std::move(request), times});
}

void GenerationInstance::drop_cancelled() {
  for (auto next = running_.begin(); next != running_.end();) {
    const auto& [id, running] = *next++;
    if (const Failure failure = own(guard([&request = running.request] { request.require_wanted(); })))
      refuse(id, failure);
  }
}

void GenerationInstance::step() {
  const uint64_t start = now();
  const std::vector<TokenEvent> events = generator_.step();
  const uint64_t end = now();
  if (!events.empty()) {
    warn_if(TRITONBACKEND_ModelInstanceReportBatchStatistics(handle_, events.size(), start, start, end, end));
  }
  for (const TokenEvent& event : events) {
    if (const Failure failure = own(guard([&] { answer(event); }))) refuse(event.request, failure);
  }
}

void GenerationInstance::answer(const TokenEvent& event) {
  if (event.finish == INGOT_FINISH_ERROR) throw std::runtime_error(event.error);
  auto& [request, times] = running_.at(event.request);
  Response response = write_token(request, event);
  if (event.finish == INGOT_FINISH_NONE) return std::move(response).send(false);
  times.compute_end = times.end = now();
  request.finish(std::move(response), times);
  running_.erase(event.request);
}

void GenerationInstance::refuse(uint64_t id, const Failure& failure) {
  warn_if(guard([&] { generator_.cancel(id); }));
  if (auto entry = running_.extract(id)) entry.mapped().request.refuse(failure);
}

}  // namespace ingot::integrations::triton
