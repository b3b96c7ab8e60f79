#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/analysis/activation_memory.h"
#include "core/analysis/verify.h"
#include "core/calibration/statistics.h"
#include "core/data/samples.h"
#include "core/pipeline/export_options.h"
#include "core/plan/planner.h"
#include "core/support/progress.h"

// The one way from a file to an export. The window and the command line both take it, and write
// the same bytes. Every function throws Error to refuse, and Cancelled when asked to stop.

namespace ql {

std::shared_ptr<const PreparedModel> open_model(const std::filesystem::path& path);

/// A snapshot of everything that a result depends on.
struct QuantizeRequest {
  std::shared_ptr<const PreparedModel> model;
  Settings settings;
  /// With samples, weights are refined and guards try the quantized ops on them.
  std::optional<Samples> samples;
  /// Calibrated from `samples` if null and needed.
  std::shared_ptr<const Statistics> statistics;
};

/// Ties each output that the samples feed back to its input, as decide() does.
QuantizeRequest with_feeds_tied(QuantizeRequest request);

struct Decision {
  /// Null if the plan needs none, or there was no data to make them from.
  std::shared_ptr<const Statistics> statistics;
  /// Pass these to make_plan() to get `plan` again.
  Constraints constraints;
  Plan plan;
};

/// Calibrates, plans, refines and guards, as far as the request's data allows.
Decision decide(const QuantizeRequest& request, Progress& progress);

struct Quantized : Decision {
  /// Its weights are rounded when they are read, so holding it costs little.
  Model model;
  /// What the verifier finds in `model`. Errors stop an export, except that those about ops whose
  /// scheme has `skip_checks` are listed as warnings.
  std::vector<Finding> findings;
  ActivationMemory memory;
};

/// decide(), then applies the plan. Throws if ranges are needed and there is no data. A result with
/// refusals in its plan can be examined, but not exported.
Quantized quantize(const QuantizeRequest& request, Progress& progress);

/// Why export_model() would refuse, as a sentence each; empty if it would not.
std::vector<std::string> export_obstacles(const PreparedModel& opened, const Quantized& quantized);

/// Throws the first of those, if there is one, about the file `name`.
void require_exportable(const PreparedModel& opened, const Quantized& quantized,
                        const std::filesystem::path& name);

/// Writes the file atomically and returns its size. It never replaces the opened model or one of
/// `other_inputs`.
uint64_t export_model(const PreparedModel& opened, const Quantized& quantized,
                      const std::filesystem::path& path,
                      std::vector<std::filesystem::path> other_inputs, Progress& progress,
                      const ExportOptions& options = {});

}  // namespace ql
