// Trying ops alone names suspects. Each suspect comes with the neighbours that share the tensors at
// stake, since a value that one op keeps is lost again in the next. All suspects are lifted at once
// to see whether the outputs gain; then whatever the gain does not depend on is taken back.

#include "core/refine/guards.h"

#include <cmath>
#include <set>

#include "core/apply/apply.h"
#include "core/calibration/statistics.h"
#include "core/ops/op_table.h"
#include "core/plan/refinement.h"
#include "core/refine/memory_limit.h"
#include "core/refine/op_trial.h"
#include "core/support/allocator.h"

namespace ql {
namespace {

constexpr int64_t kTrialSamples = 8;
/// Whole-model trials spent on making a repair smaller.
constexpr int kMostShrinkingTrials = 32;

/// In dB. Beyond kGoodEnough a gain is not worth a wider op. A repair must at least quarter the
/// noise, and a smaller one may be kTolerance worse. Below kUseless an output is plain wrong.
constexpr double kGoodEnough = 30;
constexpr double kLeastGain = 6;
constexpr double kTolerance = 2;
constexpr double kUseless = 6;

/// From the cheapest up.
enum class Level { kInt16, kFloatWithoutWeights, kFloat };

struct Trial {
  Constraints constraints;
  Fidelity fidelity;
};

/// Layers were fitted to errors that a repair takes away. Eight-bit weights can do without that
/// fit, whereas narrower ones would drown what the repair gains.
std::shared_ptr<const Refinement> for_repair_trials(const Refinement* refinement) {
  if (refinement == nullptr) return nullptr;
  Refinement kept = *refinement;
  std::erase_if(kept.layers,
                [](const auto& entry) { return entry.second.plain.type == DataType::INT8; });
  return std::make_shared<const Refinement>(std::move(kept));
}

class RepairSearch {
 public:
  RepairSearch(const PreparedModel& model, const Settings& settings, const Statistics& statistics,
               const Plan& plan, const OutputTrial& outputs, Fidelity before, Progress& progress)
      : model_(model),
        settings_(settings),
        statistics_(statistics),
        plan_(plan),
        outputs_(outputs),
        before_(std::move(before)),
        progress_(progress) {}

  Constraints run(const std::vector<Suspect>& suspects) {
    std::optional<Trial> best;
    for (const Level level : {Level::kInt16, Level::kFloatWithoutWeights, Level::kFloat}) {
      std::optional<Trial> trial = attempt(repairs_for(suspects, level), settings_);
      const Fidelity& to_beat = best ? best->fidelity : before_;
      // Float weights give up most of what quantizing was for, so they must earn twice as much.
      const double least = level == Level::kFloat ? 2 * kLeastGain : kLeastGain;
      if (trial && gain(to_beat, trial->fidelity) >= least) best = std::move(trial);
      if (best && std::ranges::min(best->fidelity) > kGoodEnough - kLeastGain) break;
    }
    if (best) shrink(*best);
    Constraints result = best ? best->constraints : Constraints();
    const Fidelity& after = best ? best->fidelity : before_;
    const size_t figure = most_gained(before_, after);
    for (auto& [op, repair] : result.repairs) {
      repair.reason.then("The repairs take an output from {} dB to {} dB.",
                         std::round(before_[figure]), std::round(after[figure]));
    }
    refuse_if_settings_are_at_fault(suspects, after, result);
    if (held_back_ && result.refusals.empty() &&
        std::ranges::min(after) < kGoodEnough - kLeastGain) {
      result.warnings.push_back(
          Reason(suspects.front().evidence)
              .then("The limit on memory rules out some repairs, and an output is left at {} dB.",
                    std::round(std::ranges::min(after))));
    }
    return result;
  }

 private:
  static double capped(double decibels) { return std::min(decibels, kGoodEnough); }

  static size_t most_gained(const Fidelity& from, const Fidelity& to) {
    size_t best = 0;
    for (size_t i = 0; i < from.size(); ++i) {
      if (capped(to[i]) - capped(from[i]) > capped(to[best]) - capped(from[best])) best = i;
    }
    return best;
  }

  static double gain(const Fidelity& from, const Fidelity& to) {
    const size_t figure = most_gained(from, to);
    return capped(to[figure]) - capped(from[figure]);
  }

  /// Nothing if the repairs would make the plan one to refuse.
  std::optional<Trial> attempt(Constraints constraints, const Settings& settings) {
    constraints.refinement = refinement_;
    held_back_ |= drop_repairs_beyond_limit(model_, settings, statistics_, constraints);
    const Plan plan = make_plan(model_, settings, &statistics_, constraints);
    progress_.advance();
    if (plan.refusals.size() > plan_.refusals.size()) return std::nullopt;
    Progress quiet;
    return Trial{std::move(constraints), outputs_.fidelity_of(apply_plan(model_, plan, quiet))};
  }

  /// The suspect, the writers of its operands and the readers of its results, and onwards through
  /// ops that only move values.
  std::set<OpRef> neighbourhood(OpRef suspect) const {
    const Connectivity& links = model_.connectivity(suspect.subgraph);
    std::set<OpRef> found = {suspect};
    for (const bool upwards : {true, false}) {
      std::vector<OpRef> pending = {suspect};
      const auto reach = [&](OpId id) {
        const OpRef op = {suspect.subgraph, id};
        if (id.valid() && plan_.op(op).scheme.mode() == Mode::kStatic && found.insert(op).second &&
            shares_scale(model_.model().op(op).code)) {
          pending.push_back(op);
        }
      };
      while (!pending.empty()) {
        const Op& op = model_.model().op(pending.back());
        pending.pop_back();
        for (const TensorId tensor : upwards ? op.inputs : op.outputs) {
          if (!tensor.valid()) continue;
          if (upwards) reach(links.producer(tensor));
          for (const ConsumerOperand consumer :
               upwards ? std::span<const ConsumerOperand>() : links.consumers(tensor))
            reach(consumer.op);
        }
      }
    }
    return found;
  }

  Constraints repairs_for(const std::vector<Suspect>& suspects, Level level) const {
    Constraints constraints;
    for (const Suspect& suspect : suspects) {
      for (const OpRef op : neighbourhood(suspect.op)) {
        // The noise of narrow weights is what the user chose, so float is no repair for such an op.
        const std::optional<TensorConfig>& weights = plan_.op(op).scheme.weights;
        const bool int16 =
            level == Level::kInt16 || (weights && (level != Level::kFloat || weights->bits < 8));
        const Constraints::Repair repair = {int16, suspect.evidence};
        if (op == suspect.op) constraints.repairs[op] = repair;
        constraints.repairs.emplace(op, repair);
      }
    }
    return constraints;
  }

  /// Takes back repairs in ever smaller runs, wherever the figures that gained hold without them.
  void shrink(Trial& best) {
    const Fidelity goal = best.fidelity;
    const auto holds = [&](const Fidelity& fidelity) {
      for (size_t i = 0; i < goal.size(); ++i) {
        const bool gained = capped(goal[i]) - capped(before_[i]) >= kLeastGain;
        if (gained && capped(fidelity[i]) < capped(goal[i]) - kTolerance) return false;
      }
      return true;
    };
    int trials = 0;
    for (int64_t run = std::ssize(best.constraints.repairs); run > 1;) {
      run = (run + 1) / 2;
      for (int64_t start = 0; start < std::ssize(best.constraints.repairs);) {
        if (++trials > kMostShrinkingTrials) return;
        Constraints smaller = best.constraints;
        const auto first = std::next(smaller.repairs.begin(), start);
        smaller.repairs.erase(first,
                              std::next(first, std::min(run, std::ssize(smaller.repairs) - start)));
        std::optional<Trial> trial =
            smaller.repairs.empty() ? std::nullopt : attempt(std::move(smaller), settings_);
        if (trial && holds(trial->fidelity)) {
          best = *std::move(trial);
        } else {
          start += run;
        }
      }
    }
  }

  /// An output that is still useless, and that float ports and a freer target would save.
  void refuse_if_settings_are_at_fault(const std::vector<Suspect>& suspects, const Fidelity& now,
                                       Constraints& result) {
    Settings freer = settings_;
    freer.io = DataType::FLOAT32;
    freer.target = Target::kLiteRt;
    freer.recipe.max_ram = 0;
    if (freer == settings_ || std::ranges::min(now) >= kUseless) return;
    const std::optional<Trial> trial = attempt(repairs_for(suspects, Level::kFloat), freer);
    // Only the figures over whole outputs count here: small probabilities always round to zero.
    for (size_t i = 0; trial && i < now.size(); i += 2) {
      if (now[i] >= kUseless || trial->fidelity[i] < kUseless + 2 * kLeastGain) continue;
      Reason why = suspects.front().evidence;
      why.then("That leaves an output at {} dB, and these settings allow no repair.",
               std::round(now[i]));
      if (held_back_) why.then("Wider ops would pass the limit on memory, so try raising it.");
      why.then(traits_of(settings_.target).integer_only
                   ? "Make inputs and outputs wider, choose a target that has float, or overrule "
                     "the guards for that op."
                   : "Make inputs and outputs float or int16, or overrule the guards for that op.");
      result.refusals.push_back(why.fixed_by(Overrule{{suspects.front().op}}));
      return;
    }
  }

  const PreparedModel& model_;
  const Settings& settings_;
  const Statistics& statistics_;
  const Plan& plan_;
  const OutputTrial& outputs_;
  std::shared_ptr<const Refinement> refinement_ = for_repair_trials(plan_.refinement.get());
  Fidelity before_;
  /// The limit on memory has cost a trial some of its repairs.
  bool held_back_ = false;
  Progress& progress_;
};

}  // namespace

Constraints run_guards(const PreparedModel& model, const Settings& settings,
                       const Statistics& statistics, const Samples& samples, const Plan& plan,
                       std::unique_ptr<Program> ready, std::optional<Model>& applied,
                       Progress& progress) {
  if (plan.provisional || !plan.refusals.empty() || summarise(plan).static_ops == 0) return {};
  const Model& quantized = applied.emplace(apply_plan(model, plan, progress));
  progress.begin("Trying each op", 1);
  const Model& reference = refined_model(model, plan.refinement.get()).model();
  if (!ready || &ready->model() != &reference) ready = std::make_unique<Program>(reference);
  std::vector<Suspect> suspects =
      try_each_op(*ready, plan, quantized, samples.spread(kTrialSamples), progress);
  ready.reset();
  release_free_memory();
  progress.advance();
  std::erase_if(suspects, [&](const Suspect& each) {
    return std::ranges::count(settings.recipe.overruled, each.op) > 0;
  });
  if (suspects.empty()) return {};
  const OutputTrial outputs(reference, samples.spread(kTrialSamples), statistics,
                            RoleView(reference, settings.recipe.roles, samples), progress);
  Fidelity before = outputs.fidelity_of(quantized);
  if (before.empty() || std::ranges::min(before) > kGoodEnough - kLeastGain) return {};

  progress.begin("Trying repairs", kMostShrinkingTrials + 4);
  Constraints constraints =
      RepairSearch(model, settings, statistics, plan, outputs, std::move(before), progress)
          .run(suspects);
  progress.advance(kMostShrinkingTrials + 4);
  return constraints;
}

}  // namespace ql
