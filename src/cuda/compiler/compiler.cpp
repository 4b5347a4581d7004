#include "cuda/compiler/compiler.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/file.hpp"
#include "cuda/backend.hpp"
#include "cuda/compiler/custom_kernel.hpp"
#include "cuda/compiler/fallbacks.hpp"
#include "cuda/compiler/kernel_batch.hpp"
#include "cuda/compiler/quick_tuning.hpp"
#include "cuda/compiler/search.hpp"
#include "cuda/compiler/tuner.hpp"
#include "cuda/lowering/lowering.hpp"
#include "graph/ops/control.hpp"
#include "graph/text_form.hpp"
#include "plan/cost.hpp"

namespace ingot::cuda {
namespace {

/// Work on weights runs once, and on little data every kernel takes as long as its launch.
bool is_worth_tuning(const Job& job) {
  constexpr int64_t least_bytes = int64_t{64} << 10;
  return !job.is_fixed(job.output()) && job.likely(job.output().type().count()) > 0 &&
         traffic_of(job.task, job.hint) >= least_bytes;
}

class GpuCompiler final : public Compiler {
 public:
  GpuCompiler(const Architecture& architecture, std::shared_ptr<Gpu> gpu, const Log& log)
      : target_(architecture.name()), toolchain_(architecture, gpu ? gpu->driver().version : 0, log) {
    if (gpu && environment("INGOT_TUNING") != "off") tuner_.emplace(std::move(gpu));
  }

  std::string target() const override { return target_; }
  bool is_for_host() const override { return false; }

  GraphPtr lower(const Graph& portable, const Bindings& hint) const override {
    return fallbacks_.apply(cuda::lower(portable, architecture_, hint), hint);
  }

  bool computes(const Node& node) const override { return node.op.as<ops::Fused>() || is_custom_kernel(node.op); }

  bool makes_routines() const override { return true; }

  void implement(std::span<const PlanTasks> plans, const Log& log) override {
    fallbacks_.report(log);
    std::deque<Search> searches;
    size_t preferred = 0;
    for (const PlanTasks& plan : plans) preferred += begin_searches(plan, searches, log);
    report_preferred(preferred, searches.size(), log);
    for (Search& search : searches) {
      search.write_wide_fallback(wide_fallbacks_[to_string(search.job.body)]);
      if (search.wide_fallback) batch_.add(search.wide_fallback->program);
    }

    for (size_t done = 0; done < searches.size(); ++done) {
      Search& search = searches[done];
      await_contenders(search, log);
      // An earlier task may have differed from this one only in its scales.
      if (search.contenders.size() > 1) recall_winner(search);
      if (search.contenders.size() > 1 && !must_plan_again_) {
        tune_or_estimate(search, log);
        log.progress("tuning", static_cast<int64_t>(done) + 1, std::ssize(searches));
      }
      if (must_plan_again_) continue;
      search.add_fallbacks();
      for (const Contender& contender : search.contenders) batch_.add(contender.program);
    }
    plan_again_if_any_failed();
    batch_.compile(log);
    for (const Search& search : searches) search.task.routine = routine_of(search);
    plan_again_if_any_failed();
    if (log.on_dump) dump(searches, log);
    if (skipped_ > 0)
      log.write(Severity::warning, "{} candidate kernels did not compile and were skipped; --verbose says why",
                std::exchange(skipped_, 0));
  }

  bool use_tensor_cores(DType operands) override {
    architecture_.allows_tf32 |= operands == DType::f32;
    return architecture_.multiplies(operands);
  }

  void prefer_tactics(const std::string& pattern) override { preferred_tactics_ = pattern; }

 private:
  /// Queues the contenders of a plan's tasks, and returns how many of those have a preferred one.
  size_t begin_searches(const PlanTasks& plan, std::deque<Search>& searches, const Log& log) {
    std::vector<Search*> own;
    size_t preferred = 0;
    for (size_t i = 0; i < plan.tasks.size(); ++i) {
      Task& task = plan.tasks[i];
      if (is_custom_kernel(task.op)) {
        task.routine = compile_custom_kernel(task, toolchain_);
        continue;
      }
      Search& search = *own.emplace_back(&searches.emplace_back(task, fallbacks_.architecture_for(task), plan.hint));
      search.uses = plan.uses[i];
      search.guessed = plan.guessed;
      if (log.on_dump) search.job.label = task.layer;
      if (!preferred_tactics_.empty() && search.prefer(preferred_tactics_)) ++preferred;
      const bool tunes = tuner_ && plan.tuning != Tuning::none && is_worth_tuning(search.job);
      search.shortlist(tunes ? search.candidates.front().shortlist_size : 1);
    }
    if (plan.tuning == Tuning::quick) trim_for_quick_tuning(own);
    for (Search* search : own) {
      if (search->contenders.size() > 1) {
        search->key = tuning_key(*search);
        recall_winner(*search);
      }
      for (const Contender& contender : search->contenders) batch_.add(contender.program);
    }
    batch_.start();
    return preferred;
  }

  void report_preferred(size_t preferred, size_t all, const Log& log) const {
    if (preferred_tactics_.empty() || all == 0) return;
    log.write(preferred > 0 ? Severity::info : Severity::warning, "{} of {} tasks have a kernel that matches {}",
              preferred, all, quote(preferred_tactics_));
  }

  void dump(const std::deque<Search>& searches, const Log& log) {
    std::vector<const Program*> programs;
    for (const Search& search : searches) {
      for (const Contender& contender : search.contenders) programs.push_back(&contender.program);
    }
    batch_.dump(programs, log);
  }

  /// Goes down the search's candidates until one compiles.
  void await_contenders(Search& search, const Log& log) {
    drop_failures(search, log);
    while (search.contenders.empty() && search.considered < search.candidates.size()) {
      search.add_next_candidate();
      batch_.add(search.contenders.back().program);
      drop_failures(search, log);
    }
  }

  void drop_failures(Search& search, const Log& log) {
    std::string reason;
    std::erase_if(search.contenders, [&](const Contender& contender) {
      batch_.wait_for(contender.program, log);
      if (batch_.failure(contender.program).empty()) return false;
      search.failed.insert(contender.candidate);
      reason = text("{}: {}", contender.candidate->name, batch_.failure(contender.program));
      log.write(Severity::verbose, "skipping {}", reason);
      // One that is short of registers has only lost the contest.
      if (!reports_slow_kernel(reason)) ++skipped_;
      return true;
    });
    if (search.contenders.empty() && search.considered == search.candidates.size()) give_up(search, reason);
  }

  void give_up(const Search& search, const std::string& reason) {
    fallbacks_.add_failure(search.task, reason);
    must_plan_again_ = true;
  }

  void plan_again_if_any_failed() {
    if (!std::exchange(must_plan_again_, false)) return;
    skipped_ = 0;
    throw PlanAgain();
  }

  std::string tuning_key(const Search& search) const {
    std::string key = text("{} for {} with {}", tuner_->gpu().name(), search.task.inputs, search.task.results);
    for (const Contender& contender : search.contenders)
      key +=
          text("\n{} {}", toolchain_.identify(contender.program.source), describe_sizes(contender.program, search.job));
    return key;
  }

  void recall_winner(Search& search) const {
    const std::optional<std::string> name = winners_.find(search.key);
    for (size_t i = 0; name && i < search.contenders.size(); ++i) {
      if (search.contenders[i].candidate->name == *name) return search.keep_only(i);
    }
  }

  static std::string describe_sizes(const Program& program, const Job& job) {
    Ints sizes = {job.likely(program.blocks)};
    for (const Dim& size : program.sizes) sizes.push_back(job.likely(size));
    return text("{}", sizes);
  }

  /// The timing needs memory of its own, which the engine may well do without.
  void tune_or_estimate(Search& search, const Log& log) {
    try {
      tune(search, log);
    } catch (const Error& error) {
      if (error.fault() != Fault::memory) throw;
      log.write(std::exchange(lacked_memory_, true) ? Severity::verbose : Severity::warning,
                "some kernels are chosen by estimate, for want of memory to time them: {}", error.what());
      search.keep_only(0);
    }
  }

  std::vector<std::vector<Launch>> launches_of(const Search& search) const {
    std::vector<std::vector<Launch>> launches;
    for (const Contender& contender : search.contenders) launches.push_back(batch_.launches(contender.program));
    return launches;
  }

  void tune(Search& search, const Log& log) {
    const std::vector<Bindings> all_sizes = search.sizes_to_time();
    std::vector<double> times(search.contenders.size());
    for (const Bindings& sizes : all_sizes) {
      const std::vector<double> own = tuner_->time(search.task, search.scratch(), launches_of(search), sizes);
      for (size_t i = 0; i < times.size(); ++i) times[i] += own[i] / static_cast<double>(all_sizes.size());
    }
    std::string report;
    for (size_t i = 0; i < times.size(); ++i) {
      const Candidate& candidate = *search.contenders[i].candidate;
      report += text("\n  {:8.2f} us, estimated {:8.2f}: {}", times[i], candidate.microseconds, candidate.name);
    }
    log.write(Severity::verbose, "timed {} to {}:{}", search.task.inputs, search.task.results, report);
    search.sort_by(times);
    search.keep_only(first_confirmed(search, log));
    winners_.store(search.key, search.contenders.front().candidate->name);
  }

  /// Finds the first contender whose results another candidate gives too, so that a miscompiled kernel does not win.
  size_t first_confirmed(Search& search, const Log& log) {
    const auto check = [&] {
      return tuner_->first_confirmed(search.task, search.scratch(), launches_of(search), search.job.hint);
    };
    std::optional<size_t> confirmed = check();
    // It takes a third to tell which of two is wrong.
    while (!confirmed && search.contenders.size() == 2 && search.considered < search.candidates.size()) {
      search.add_next_candidate();
      batch_.add(search.contenders.back().program);
      drop_failures(search, log);
      confirmed = check();
    }
    if (!confirmed) {
      log.write(Severity::warning,
                "no two kernels for {} to {} give the same results: check the engine with `ingot verify`",
                search.task.inputs, search.task.results);
    }
    for (size_t i = 0; i < confirmed.value_or(0); ++i) {
      log.write(Severity::warning, "passing over the kernel {} for {}, whose results differ from those of two others",
                quote(search.contenders[i].candidate->name), search.task.inputs);
    }
    return confirmed.value_or(0);
  }

  Routine routine_of(const Search& search) {
    Routine routine = {.scratch = search.scratch()};
    for (const Contender& contender : search.contenders) {
      const std::string& failure = batch_.failure(contender.program);
      if (!failure.empty()) give_up(search, text("{}: {}", contender.candidate->name, failure));
      routine.variants.push_back({contender.candidate->name, contender.guards, batch_.launches(contender.program)});
    }
    return routine;
  }

  std::string target_;
  Toolchain toolchain_;
  Architecture architecture_ = toolchain_.architecture();
  /// Lowering tells it which layers it has replaced.
  mutable Fallbacks fallbacks_{architecture_};
  bool must_plan_again_ = false;
  KernelBatch batch_{toolchain_};
  std::optional<Tuner> tuner_;
  std::string preferred_tactics_;
  /// This names, by body, the candidate that serves sizes past all guards.
  std::map<std::string, std::string> wide_fallbacks_;
  Cache winners_{"tuning"};
  size_t skipped_ = 0;
  bool lacked_memory_ = false;
};

}  // namespace

std::unique_ptr<Compiler> make_compiler(const Architecture& architecture, std::shared_ptr<Gpu> gpu, const Log& log) {
  return std::make_unique<GpuCompiler>(architecture, std::move(gpu), log);
}

std::unique_ptr<Compiler> make_compiler(const std::string& target, const Log& log) {
  const int version = parse_architecture(target);
  require(version != 0, "{} is not a GPU architecture: write it as sm_86 or sm_90", quote(target));
  return make_compiler(Architecture::of(version), nullptr, log);
}

}  // namespace ingot::cuda
