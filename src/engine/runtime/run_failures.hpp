#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/revisions.hpp"

// What becomes of the failures that kernels report.
namespace ingot {

/// Mends the engine after each failure of one run, which is done again until it succeeds.
class Mender {
 public:
  /// Both outlive this.
  Mender(Revisions& revisions, const Log& log) : revisions_(&revisions), log_(&log) {}

  /// Throws if the failure is not one that can be mended here.
  void mend(const RunFailure& failure, bool is_redone = true);
  /// Says in one line what has been widened, if anything has.
  void log_changes() const;

 private:
  Revisions* revisions_;
  const Log* log_;
  Origins first_to_overflow_;
  Layers widened_;
};

/// For a run whose call has returned, and so cannot be done again. It still mends the engine, for the runs to come.
[[noreturn]] void report_earlier_failure(const RunFailure& failure, Revisions& revisions, const Log& log);

/// A context's RunStatus, which `Engine::synchronize` may read too, from another thread.
class SharedStatus {
 public:
  explicit SharedStatus(std::shared_ptr<RunStatus> status) : status_(std::move(status)) {}

  bool has_failed() const { return status_->has_failed(); }
  std::optional<RunFailure> take_failure();

  /// The run that starts now keeps its failure to itself if it `waits`.
  void begin_run(Stream stream, bool waits, bool is_captured);
  void end_run();

 private:
  friend class UnreadStatuses;

  std::mutex mutex_;
  std::shared_ptr<RunStatus> status_;
  /// That of the last run that nothing has waited for.
  std::optional<Stream> stream_;
  /// A graph may be replayed on any stream.
  bool was_captured_ = false;
  bool is_waiting_ = false;
};

/// The statuses of an engine's contexts. One outlives its context if it holds a failure, or a graph may yet write one.
class UnreadStatuses {
 public:
  void add(std::shared_ptr<SharedStatus> status);
  std::optional<RunFailure> take_failure(Stream stream);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<SharedStatus>> statuses_;
};

}  // namespace ingot
