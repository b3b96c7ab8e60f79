#pragma once

#include <QString>
#include <memory>
#include <set>

#include "core/analysis/comparison.h"
#include "core/pipeline/quantize.h"
#include "widgets/common/assessment.h"

namespace ql::ui {

struct Sensitivity;
struct Tuning;

/// What Quantize gave.
struct Outcome {
  Settings settings;
  Quantized quantized;
  uint64_t bytes = 0;
  /// Why it cannot be exported, a sentence each.
  std::set<std::string> obstacles;

  /// What became of a tensor or op of the opened file; null if it is gone.
  const Tensor* tensor(TensorRef opened) const;
  const Op* op(OpRef opened) const;
};

std::shared_ptr<const Outcome> make_outcome(const PreparedModel& model, Settings settings,
                                            Quantized quantized);

/// All that panels show, as immutable values. Two snapshots are equal if they share them all.
struct Snapshot {
  /// The file after the project's passes.
  std::shared_ptr<const PreparedModel> prepared;
  /// What those passes add to the file's size.
  int64_t pass_bytes = 0;
  /// As last edited. The assessment follows a moment later.
  std::shared_ptr<const Settings> settings;
  std::shared_ptr<const Assessment> assessment;
  /// Why there is no assessment, when the recipe does not fit the model.
  QString recipe_fault;

  std::shared_ptr<const Samples> samples;
  /// Partial while `calibrating`.
  std::shared_ptr<const Statistics> statistics;
  bool calibrating = false;
  /// Why the data could not be read or run.
  QString data_fault;

  std::shared_ptr<const Outcome> outcome;
  /// Of the outcome with the opened model, once the samples have been through both.
  std::shared_ptr<const Comparison> comparison;
  /// The settings or the data have changed since the outcome was made.
  bool stale = false;

  /// These two are of this model and data, and outlast edits of the settings.
  std::shared_ptr<const Sensitivity> sensitivity;
  std::shared_ptr<const Tuning> tuning;

  const Model& model() const { return prepared->model(); }
  const Outcome* fresh_outcome() const { return stale ? nullptr : outcome.get(); }
  /// What a panel says in place of a plan.
  QString missing_plan() const;
  bool operator==(const Snapshot&) const = default;
};

}  // namespace ql::ui
