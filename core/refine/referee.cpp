#include "core/refine/referee.h"

#include <cmath>

namespace ql {
namespace {

/// 0.3 dB, which is too little to give anything up for.
constexpr double kNegligibleLoss = 1.07;
/// Standard errors of the mean difference.
constexpr double kBeyondChance = 2;
/// Of the outputs, which are held for all samples that are judged.
constexpr int64_t kMostJudgedValues = 1 << 24;

/// A paired t-test. One sample is all the evidence there is, so it passes.
bool loses_throughout(const SampleNoise& candidate, const SampleNoise& plain) {
  const auto count = static_cast<double>(plain.size());
  const double mean = (total(candidate) - total(plain)) / count;
  double squares = 0;
  for (size_t i = 0; i < plain.size(); ++i) squares += std::pow(candidate[i] - plain[i] - mean, 2);
  return count < 2 || !(mean <= kBeyondChance * std::sqrt(squares / (count - 1) / count));
}

}  // namespace

double Referee::Entry::snr_db() const { return -10 * std::log10(total(aside)); }

Referee::Referee(const Model& model, SampleSplit samples, Statistics statistics, RoleView roles,
                 const Progress& progress)
    : model_(model),
      samples_(std::move(samples)),
      statistics_(std::move(statistics)),
      roles_(std::move(roles)),
      progress_(progress),
      aside_(trial_on(samples_.checking)) {}

OutputTrial Referee::trial_on(const Samples& samples) const {
  int64_t values = 1;
  const Subgraph& entry = model_.subgraphs[samples.subgraph(0)];
  for (const TensorId output : entry.outputs) values += entry.tensors[output].elements();
  return {model_, samples.spread(kMostJudgedValues / values + 1), statistics_, roles_, progress_};
}

Referee::Entry Referee::enter(Model model) const {
  SampleNoise noise = aside_.noise_of(aside_.outputs_of(model));
  return {std::move(model), std::move(noise)};
}

bool Referee::is_worse(Entry& candidate, Entry& plain) {
  if (total(candidate.aside) <= kNegligibleLoss * total(plain.aside)) return false;
  if (loses_throughout(candidate.aside, plain.aside)) return true;
  if (!fitted_) fitted_.emplace(trial_on(samples_.fitting));
  const auto pooled = [&](Entry& entry) {
    if (!entry.fitted) entry.fitted = total(fitted_->noise_of(fitted_->outputs_of(entry.model)));
    return total(entry.aside) * static_cast<double>(samples_.checking.size()) +
           *entry.fitted * static_cast<double>(samples_.fitting.size());
  };
  return pooled(candidate) > pooled(plain);
}

}  // namespace ql
