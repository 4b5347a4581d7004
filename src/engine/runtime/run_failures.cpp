#include "engine/runtime/run_failures.hpp"

#include <algorithm>

#include "graph/checks.hpp"
#include "graph/known_sizes.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"

namespace ingot {
namespace {

/// A kernel may do the work of several layers. Adds those of `origins` that check an index against `size`: at the
/// front if the size is that very number, and at the back if it varies.
void find_checkers(const Graph& graph, const Origins& origins, int64_t size, Origins& found) {
  for (const Node& node : graph.nodes()) {
    with_nested_graphs(node.op, [&](const Graph& nested) {
      find_checkers(nested, origins, size, found);
      return nullptr;
    });
    if (node.types.empty() || !is_a(Function::check_index, node.result())) continue;
    const auto layer = std::ranges::find_first_of(node.origins, origins);
    const std::optional<double> fixed_size = scalar_of(node.inputs[1]);
    if (layer == node.origins.end() || (fixed_size && *fixed_size != static_cast<double>(size))) continue;
    found.insert(fixed_size ? found.begin() : found.end(), *layer);
  }
}

Error index_error(const RunFailure& failure, const Revisions& revisions) {
  const Origins origins = revisions.origins_of(failure.work_id);
  Origins checkers;
  find_checkers(*revisions.latest()->blueprint.portable, origins, failure.size, checkers);
  return IndexError(failure.index, failure.size).within(place_of(checkers.empty() ? origins : checkers));
}

}  // namespace

void Mender::mend(const RunFailure& failure, bool is_redone) {
  if (failure.kind == RunFailure::Kind::bad_index) throw index_error(failure, *revisions_);
  const Origins origins = revisions_->origins_of(failure.work_id);
  try {
    if (widened_.empty()) first_to_overflow_ = origins;
    widened_.merge(revisions_->widen(failure.work_id, is_redone, *log_));
  } catch (const Error& error) {
    if (error.fault() == Fault::cancelled) throw;
    fail(error.fault(),
         "{} overflowed FP16, and cannot be moved to FP32 here: {}. Build the engine again with inputs like these as "
         "samples (--input), or pin the layer to FP32 (--pin {})",
         place_of(origins), error.what(), quote((origins.empty() ? "*" : origins.front()) + "=fp32"));
  }
}

void Mender::log_changes() const {
  if (widened_.empty()) return;
  log_->write(Severity::warning,
              "{} overflowed FP16, so from now on the engine computes it in FP32 ({} layer{} in all). To start that "
              "way, save the engine now, or give the build typical inputs",
              place_of(first_to_overflow_), widened_.size(), widened_.size() == 1 ? "" : "s");
}

void report_earlier_failure(const RunFailure& failure, Revisions& revisions, const Log& log) {
  constexpr std::string_view lead = "a run that was enqueued has failed, so its outputs are wrong";
  Mender mender(revisions, log);
  try {
    mender.mend(failure, false);
  } catch (const Error& error) {
    throw error.within(lead);
  }
  mender.log_changes();
  fail(Fault::invalid,
       "{}: {} overflowed FP16. The engine now computes it in FP32, so run again, and capture any CUDA graph again. To "
       "avoid this, give the build inputs like these as samples (--input)",
       lead, place_of(revisions.origins_of(failure.work_id)));
}

std::optional<RunFailure> SharedStatus::take_failure() {
  const std::lock_guard lock(mutex_);
  return status_->take();
}

void SharedStatus::begin_run(Stream stream, bool waits, bool is_captured) {
  const std::lock_guard lock(mutex_);
  stream_ = waits ? std::nullopt : std::optional(stream);
  was_captured_ |= is_captured;
  is_waiting_ = waits;
}

void SharedStatus::end_run() {
  const std::lock_guard lock(mutex_);
  is_waiting_ = false;
}

void UnreadStatuses::add(std::shared_ptr<SharedStatus> status) {
  const std::lock_guard lock(mutex_);
  std::erase_if(statuses_, [](const std::shared_ptr<SharedStatus>& known) {
    return known.use_count() == 1 && known->status_.use_count() == 1 && !known->has_failed();
  });
  statuses_.push_back(std::move(status));
}

std::optional<RunFailure> UnreadStatuses::take_failure(Stream stream) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<SharedStatus>& each : statuses_) {
    const std::lock_guard own_lock(each->mutex_);
    if (each->is_waiting_ || (each->stream_ != stream && !each->was_captured_)) continue;
    if (const std::optional<RunFailure> failure = each->status_->take()) return failure;
  }
  return std::nullopt;
}

}  // namespace ingot
