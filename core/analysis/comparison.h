#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/samples.h"
#include "core/recipe/roles.h"
#include "core/support/progress.h"

namespace ql {

/// How far values are from those they should be. Pairs of equal infinities are left out; any
/// other value that is not finite, or a difference in length, makes the error infinite.
class Deviation {
 public:
  void add(std::span<const float> reference, std::span<const float> actual);
  Deviation& operator+=(const Deviation& more);

  int64_t count() const { return count_; }
  /// Infinite without any error.
  double snr_db() const;
  double signal() const { return reference_energy_; }
  double noise() const { return error_energy_; }
  double mse() const;
  double cosine() const;
  double largest_error() const { return largest_error_; }

  bool operator==(const Deviation&) const = default;

 private:
  int64_t count_ = 0;
  double reference_energy_ = 0;
  double actual_energy_ = 0;
  double error_energy_ = 0;
  double largest_error_ = 0;
};

struct TensorComparison {
  /// In the quantized model and in the reference.
  TensorRef tensor;
  TensorRef reference;
  Deviation deviation;
  /// Of a tensor that has one; rounding alone gives 0.29.
  std::optional<double> rmse_over_scale;
};

/// Values that reach the threshold of an output of logits, before any suppression of overlaps.
struct Detections {
  struct Counts {
    /// The float model's, those of them that the quantized model lacks, and those that it adds.
    int64_t expected = 0;
    int64_t missed = 0;
    int64_t extra = 0;
  };
  Counts values;
  /// A sample counts once if it has any.
  Counts samples;
};

/// Its deviations are measured through its role; see RoleView.
struct OutputComparison : TensorComparison {
  /// Steps [first, last) of all sequences.
  struct Period {
    int64_t first = 0;
    int64_t last = 0;
    Deviation deviation;
  };

  std::string name;
  RoleKind role = RoleKind::kRaw;
  /// Whether the model is judged by it.
  bool counts = true;
  /// For each sample that was for this output's signature, in order.
  std::vector<float> sample_snr_db;
  /// The sample with the lowest of those.
  int64_t worst_sample = -1;
  /// A sample with most of the noise or most of the signal, so that the pooled figure is really its
  /// own; -1 for none.
  int64_t dominant_sample = -1;
  double dominant_share = 0;
  std::optional<Detections> detections;
  /// For each step of the sequences, over all that are so long. Empty without sequences.
  std::vector<Deviation> steps;

  /// Of boxes, over the samples that have any.
  double median_snr_db() const;
  /// The steps in at most `count` periods of equal length.
  std::vector<Period> periods(int64_t count) const;
};

struct OpComparison {
  OpRef op;
  OpRef reference;
  /// Of its results when it gets the reference's operands, rounded as it stores them. Its count is
  /// zero for an op that cannot run alone, such as a loop.
  Deviation own;
  /// Of its results in the whole run: its own error and what it inherits.
  Deviation total;
};

struct Comparison {
  int64_t samples = 0;
  /// In the reference's order.
  std::vector<OutputComparison> outputs;
  /// The share of samples for which the first output is largest at the same place. Only if that
  /// output is one row of scores.
  std::optional<double> agreement;
  /// The same against the samples' labels, if all have one.
  std::optional<double> reference_top1;
  std::optional<double> top1;
  /// In the quantized model's order; empty if only outputs were compared.
  std::vector<TensorComparison> tensors;
  std::vector<OpComparison> ops;

  /// Of those that count.
  double worst_output_snr_db() const;
};

enum class CompareScope { kOutputs, kEverything };

/// Runs both models on samples that were loaded for `reference`, each on its own state. They may
/// come from any tool: see Correspondence. The result does not depend on the number of threads.
/// Throws if their inputs or outputs do not pair up, or if one cannot be run.
Comparison compare(const Model& reference, const Model& quantized, const Samples& samples,
                   Progress& progress, CompareScope scope = CompareScope::kEverything,
                   const std::vector<OutputRole>& roles = {});

}  // namespace ql
