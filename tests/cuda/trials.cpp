#include "cuda/trials.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <sstream>
#include <unordered_set>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "cuda/closeness.hpp"
#include "cuda/lowering/lowering.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/control.hpp"

namespace ingot::cuda {
namespace {

/// Writing every candidate of every product would take longer than running the chosen ones.
constexpr size_t most_considered = 48;

/// Each hash stands for a switch with its value, or for a pair of those.
using Settings = std::vector<uint64_t>;

std::string capped(const std::string& value, int most) {
  const bool is_number = value.find_first_not_of("0123456789") == std::string::npos;
  return is_number && std::stoll(value) > most ? "more" : value;
}

Settings settings_of(const Program& program, Coverage coverage) {
  Settings settings = program.next ? settings_of(*program.next, coverage) : Settings();
  Settings coarse;
  for (const auto& [name, value] : switches_of(program)) {
    const uint64_t which = hash_combine(hash_text(template_of(program)), hash_text(name));
    settings.push_back(hash_combine(which, hash_text(coverage == Coverage::switches ? capped(value, 3) : value)));
    if (coverage == Coverage::pairs_of_switches) coarse.push_back(hash_combine(which, hash_text(capped(value, 1))));
  }
  for (size_t i = 0; i < coarse.size(); ++i) {
    for (size_t j = 0; j < i; ++j) settings.push_back(hash_combine(coarse[i], coarse[j]));
  }
  return settings;
}

/// The candidates of a task, if all its inputs from one on are fixed and so may be read early.
struct Proposal {
  Task task;
  Job job;
  Candidates candidates;

  Proposal(Task fused, size_t first_fixed, const Architecture& architecture, const Bindings& sizes)
      : task(std::move(fused)), job(task, architecture, sizes) {
    for (size_t i = 0; i < task.inputs.size(); ++i) task.fixed.push_back(i >= first_fixed);
    candidates = propose(job);
  }

  /// Writes the ith of `count` evenly spaced candidates.
  Variation write(size_t i, size_t count, bool prefers_wide) const {
    const Candidate& candidate = candidates[i * candidates.size() / count];
    return {candidate.name, task.fixed,
            candidate.write(candidate.universal && prefers_wide ? Indices::wide : Indices::narrow)};
  }
};

class Chooser {
 public:
  Chooser(const Architecture& architecture, size_t spread, Coverage coverage)
      : architecture_(architecture), spread_(spread), coverage_(coverage) {}

  void choose_variations(Trial& trial, bool allows_tf32) {
    architecture_.allows_tf32 = allows_tf32;
    const Proposal with_weights(trial.task, 1, architecture_, sizes_);
    const Proposal without_weights(trial.task, SIZE_MAX, architecture_, sizes_);
    const Candidates& candidates = with_weights.candidates;
    EXPECT_FALSE(candidates.empty()) << trial.name;
    trial.task.fixed = with_weights.task.fixed;
    for (const Candidate& candidate : candidates) {
      trial.scratch.resize(std::max(trial.scratch.size(), candidate.scratch.size()));
      for (size_t i = 0; i < candidate.scratch.size(); ++i)
        trial.scratch[i] = max(trial.scratch[i], candidate.scratch[i]);
    }

    const size_t spread = std::min(candidates.size(), spread_);
    for (size_t i = 0; i < spread; ++i, ++turn_) {
      trial.variations.push_back((turn_ % 2 == 0 ? with_weights : without_weights).write(i, spread, turn_ % 3 == 1));
      if (coverage_ != Coverage::none) mark_covered(settings_of(trial.variations.back().program, coverage_));
    }
    if (coverage_ == Coverage::none) return;
    std::vector<Variation> others;
    const size_t considered = std::min(candidates.size(), most_considered);
    for (size_t i = 0; i < considered; ++i) {
      others.push_back(with_weights.write(i, considered, false));
      others.push_back(without_weights.write(i, considered, true));
    }
    add_until_covered(trial, others);
  }

 private:
  void mark_covered(const Settings& settings) { covered_.insert(settings.begin(), settings.end()); }

  void add_until_covered(Trial& trial, const std::vector<Variation>& others) {
    std::vector<Settings> uncovered;
    for (const Variation& other : others) uncovered.push_back(settings_of(other.program, coverage_));
    while (true) {
      for (Settings& settings : uncovered)
        std::erase_if(settings, [&](uint64_t one) { return covered_.contains(one); });
      const auto best = std::ranges::max_element(uncovered, {}, &Settings::size);
      if (best == uncovered.end() || best->empty()) return;
      trial.variations.push_back(others[best - uncovered.begin()]);
      mark_covered(*best);
    }
  }

  Architecture architecture_;
  size_t spread_;
  Coverage coverage_;
  Bindings sizes_ = case_sizes();
  size_t turn_ = 0;
  std::unordered_set<uint64_t> covered_;
};

}  // namespace

std::deque<Trial> write_trials(Architecture architecture, size_t spread, Coverage coverage,
                               const std::vector<KernelCase>& cases) {
  if (const auto wanted = environment("INGOT_TEST_CANDIDATES")) spread = std::stoul(*wanted);
  Chooser chooser(architecture, spread, coverage);
  std::deque<Trial> trials;
  for (const KernelCase& one : cases) {
    architecture.allows_tf32 = one.allows_tf32;
    const GraphPtr lowered = lower(*one.graph, architecture, case_hint(one));
    const std::vector<bool> live = lowered->live_nodes();
    for (const Node& node : lowered->nodes()) {
      if (!live[node.id] || !node.op.as<ops::Fused>()) continue;
      Trial& trial = trials.emplace_back(Trial{one.name, {node.op, {}, node.types}});
      for (const Value input : node.inputs) trial.task.inputs.push_back(input.type());
      trial.tolerance = tolerance_for(*node.op.as<ops::Fused>()->body, one.allows_tf32);
      chooser.choose_variations(trial, one.allows_tf32);
      if (trial.variations.empty()) trials.pop_back();
    }
  }
  return trials;
}

std::string template_of(const Program& program) {
  const size_t start = program.source.find("using Kernel = ") + std::strlen("using Kernel = ");
  return program.source.substr(start, program.source.find('<', start) - start);
}

std::map<std::string, std::string> switches_of(const Program& program) {
  std::map<std::string, std::string> switches = {{"Index", program.source.starts_with("#define WIDE") ? "i64" : "i32"}};
  std::istringstream lines(program.source);
  for (std::string line; std::getline(lines, line);) {
    std::string first, name, separator, value;
    std::istringstream words(line);
    std::getline(words >> first >> name >> separator >> std::ws, value);
    const bool is_real = value.find('.') != std::string::npos;
    if ((first == "/*" || first == "using") && !is_real) switches[name] = value.substr(0, value.size() - 1);
  }
  return switches;
}

void compile(KernelBatch& batch, const std::deque<Trial>& trials) {
  for (const Trial& trial : trials) {
    for (const Variation& variation : trial.variations) batch.add(variation.program);
  }
  batch.compile({});
  for (const Trial& trial : trials) {
    for (const auto& [name, fixed, program] : trial.variations) {
      EXPECT_EQ(batch.failure(program), "") << trial.name << ", " << name << "\n" << program.source;
    }
  }
}

}  // namespace ingot::cuda
