#include "cuda/compiler/compiler.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/file.hpp"
#include "cuda/backend.hpp"
#include "cuda/compiler/custom_kernel.hpp"
#include "cuda/compiler/fallbacks.hpp"
#include "cuda/compiler/kernel_batch.hpp"
#include "cuda/compiler/tuner.hpp"
#include "cuda/lowering/lowering.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/control.hpp"
#include "graph/text_form.hpp"
#include "plan/cost.hpp"

namespace ingot::cuda {
namespace {

/// A candidate with its kernel written.
struct Draft {
  const Candidate* candidate;
  std::vector<Condition> guards;
  Program program;
};

bool all_hold(const std::vector<Condition>& guards, const Bindings& sizes) {
  return std::all_of(guards.begin(), guards.end(), [&](const Condition& guard) { return guard.holds(sizes); });
}

/// Work on weights runs once, and on little data every kernel takes as long as its launch.
bool is_worth_tuning(const Job& job) {
  constexpr int64_t least_bytes = int64_t{64} << 10;
  return !job.is_fixed(job.output()) && job.likely(job.output().type().count()) > 0 &&
         traffic_of(job.task, job.hint) >= least_bytes;
}

/// The search for one task's routine.
struct Search {
  Task& task;
  Job job;
  Candidates candidates = propose(job);
  std::vector<Condition> narrow_guards = narrow_index_guards(job);
  /// The contenders, and once one has won, it and those that stand in where its guards fail.
  std::vector<Draft> drafts;
  /// How many of the candidates have been drafted.
  size_t considered = 0;
  /// Of the tuning cache.
  std::string key;

  Search(Task& fused, const Architecture& architecture, const Bindings& hint)
      : task(fused), job(fused, architecture, hint) {
    if (!all_hold(narrow_guards, hint))
      std::erase_if(candidates, [](const Candidate& candidate) { return !candidate.universal; });
    if (candidates.empty())
      fail(Fault::unsupported, "no GPU kernel takes {} of {}", job.anchor->op.name(), task.inputs);
  }

  Draft draft(const Candidate& candidate, Indices indices) const {
    std::vector<Condition> guards = candidate.guards;
    if (indices == Indices::narrow) guards.insert(guards.end(), narrow_guards.begin(), narrow_guards.end());
    return {&candidate, std::move(guards), candidate.write(indices)};
  }

  void draft_next() {
    const Indices indices = all_hold(narrow_guards, job.hint) ? Indices::narrow : Indices::wide;
    drafts.push_back(draft(candidates[considered++], indices));
  }

  /// The next that are worth timing: the estimates are good to about a half.
  void shortlist(size_t most) {
    const double limit = 1.6 * candidates[considered].microseconds;
    while (considered < candidates.size() && drafts.size() < most && candidates[considered].microseconds <= limit) {
      draft_next();
    }
  }

  void sort_drafts_by(const std::vector<double>& times) {
    std::multimap<double, Draft> by_time;
    for (size_t i = 0; i < drafts.size(); ++i) by_time.emplace(times[i], std::move(drafts[i]));
    drafts.clear();
    for (auto& [time, one] : by_time) drafts.push_back(std::move(one));
  }

  void keep_only(size_t winner) { drafts = {Draft(drafts[winner])}; }

  /// `last_resort` names the candidate that the other plans use for sizes past all guards, so that they share a kernel.
  void add_stand_ins(std::string& last_resort) {
    const Candidate& winner = *drafts.back().candidate;
    const Candidate& universal = winner.universal ? winner
                                                  : *std::find_if(candidates.begin(), candidates.end(),
                                                                  [](const Candidate& one) { return one.universal; });
    // Where a guard only excludes empty tensors, speed does not matter.
    const auto& guards = winner.guards;
    const bool may_matter =
        std::any_of(guards.begin(), guards.end(), [](const Condition& guard) { return guard.left != 1; });
    if (may_matter) drafts.push_back(draft(universal, Indices::narrow));
    if (drafts.back().guards.empty()) return;
    const auto known = std::ranges::find(candidates, last_resort, &Candidate::name);
    drafts.push_back(draft(known != candidates.end() && known->universal ? *known : universal, Indices::wide));
    last_resort = drafts.back().candidate->name;
  }

  Shape scratch() const {
    const auto found =
        std::find_if(candidates.begin(), candidates.end(), [](const Candidate& one) { return !one.scratch.empty(); });
    return found == candidates.end() ? Shape() : found->scratch;
  }
};

class GpuCompiler final : public Compiler {
 public:
  GpuCompiler(const Architecture& architecture, std::shared_ptr<Gpu> gpu, const Log& log)
      : target_(architecture.name()), toolchain_(architecture, gpu ? gpu->driver().version : 0, log) {
    if (gpu && environment("INGOT_TUNING") != "off") tuner_.emplace(std::move(gpu));
  }

  std::string target() const override { return target_; }

  GraphPtr lower(const Graph& portable, const Bindings& hint) const override {
    return fallbacks_.apply(cuda::lower(portable, architecture_, hint), hint);
  }

  bool computes(const Node& node) const override { return node.op.as<ops::Fused>() || is_custom_kernel(node.op); }

  void implement(std::span<Task> tasks, const Bindings& hint, const Log& log) override {
    fallbacks_.report(log);
    std::deque<Search> searches;
    std::vector<Search*> undecided;
    for (Task& task : tasks) {
      if (is_custom_kernel(task.op)) {
        task.routine = compile_custom_kernel(task, toolchain_);
      } else {
        undecided.push_back(&searches.emplace_back(task, fallbacks_.architecture_for(task), hint));
      }
    }
    compile_contenders(undecided, log);
    plan_again_if_any_failed();
    std::erase_if(undecided, [](const Search* search) { return search->drafts.size() == 1; });

    for (size_t done = 0; done < undecided.size(); ++done) {
      // An earlier task may have differed from this one only in its scales.
      recall_winner(*undecided[done]);
      if (undecided[done]->drafts.size() > 1) tune_or_estimate(*undecided[done], log);
      log.progress("tuning", static_cast<int64_t>(done) + 1, std::ssize(undecided));
    }
    for (Search& search : searches) {
      search.add_stand_ins(last_resorts_[to_string(search.job.body)]);
      for (const Draft& draft : search.drafts) batch_.add(draft.program);
    }
    batch_.compile(log);
    for (const Search& search : searches) search.task.routine = routine_of(search);
    plan_again_if_any_failed();
    if (skipped_ > 0)
      log.write(Severity::warning, "{} candidate kernels did not compile and were skipped; --verbose says why",
                std::exchange(skipped_, 0));
  }

  bool use_tensor_cores(DType operands) override {
    architecture_.allows_tf32 |= operands == DType::f32;
    return architecture_.multiplies(operands);
  }

  void set_tuning(bool on) override { tuning_ = on; }

 private:
  /// Goes down each search's candidates until some compile.
  void compile_contenders(std::vector<Search*> searches, const Log& log) {
    while (!searches.empty()) {
      for (Search* search : searches) {
        search->shortlist(tuner_ && tuning_ && is_worth_tuning(search->job) ? search->candidates.front().field : 1);
        if (search->drafts.size() > 1) {
          search->key = tuning_key(*search);
          recall_winner(*search);
        }
        for (const Draft& draft : search->drafts) batch_.add(draft.program);
      }
      batch_.compile(log);
      for (Search* search : searches) drop_failures(*search, log);
      std::erase_if(searches, [](const Search* search) {
        return !search->drafts.empty() || search->considered == search->candidates.size();
      });
    }
  }

  void drop_failures(Search& search, const Log& log) {
    std::string reason;
    std::erase_if(search.drafts, [&](const Draft& draft) {
      if (batch_.failure(draft.program).empty()) return false;
      reason = text("{}: {}", draft.candidate->name, batch_.failure(draft.program));
      log.write(Severity::verbose, "skipping {}", reason);
      // One that is short of registers has only lost the contest.
      if (!reports_slow_kernel(reason)) ++skipped_;
      return true;
    });
    if (search.drafts.empty() && search.considered == search.candidates.size()) give_up(search, reason);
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
    for (const Draft& draft : search.drafts)
      key += text("\n{} {}", toolchain_.identify(draft.program.source), describe_sizes(draft.program, search.job));
    return key;
  }

  void recall_winner(Search& search) const {
    const std::optional<std::string> name = winners_.find(search.key);
    for (size_t i = 0; name && i < search.drafts.size(); ++i) {
      if (search.drafts[i].candidate->name == *name) return search.keep_only(i);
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
    for (const Draft& draft : search.drafts) launches.push_back(batch_.launches(draft.program));
    return launches;
  }

  void tune(Search& search, const Log& log) {
    const std::vector<double> times = tuner_->time(search.task, search.scratch(), launches_of(search), search.job.hint);
    std::string report;
    for (size_t i = 0; i < times.size(); ++i) {
      const Candidate& candidate = *search.drafts[i].candidate;
      report += text("\n  {:8.2f} us, estimated {:8.2f}: {}", times[i], candidate.microseconds, candidate.name);
    }
    log.write(Severity::verbose, "timed {} to {}:{}", search.task.inputs, search.task.results, report);
    search.sort_drafts_by(times);
    search.keep_only(first_confirmed(search, log));
    winners_.store(search.key, search.drafts.front().candidate->name);
  }

  /// Finds the first draft whose results another candidate gives too, so that a miscompiled kernel does not win.
  size_t first_confirmed(Search& search, const Log& log) {
    const auto check = [&] {
      return tuner_->first_confirmed(search.task, search.scratch(), launches_of(search), search.job.hint);
    };
    std::optional<size_t> confirmed = check();
    // It takes a third to tell which of two is wrong.
    while (!confirmed && search.drafts.size() == 2 && search.considered < search.candidates.size()) {
      search.draft_next();
      batch_.add(search.drafts.back().program);
      batch_.compile(log);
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
                quote(search.drafts[i].candidate->name), search.task.inputs);
    }
    return confirmed.value_or(0);
  }

  Routine routine_of(const Search& search) {
    Routine routine = {.scratch = search.scratch()};
    for (const Draft& draft : search.drafts) {
      const std::string& failure = batch_.failure(draft.program);
      if (!failure.empty()) give_up(search, text("{}: {}", draft.candidate->name, failure));
      routine.variants.push_back({draft.candidate->name, draft.guards, batch_.launches(draft.program)});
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
  bool tuning_ = true;
  /// By body.
  std::map<std::string, std::string> last_resorts_;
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
