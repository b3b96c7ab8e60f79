#include "core/pipeline/tune_options.h"

#include <cmath>

#include "core/analysis/sensitivity.h"
#include "core/apply/apply.h"
#include "core/calibration/calibrate.h"
#include "core/plan/refinement.h"
#include "core/recipe/support.h"
#include "core/refine/batch_run.h"
#include "core/refine/layer_shape.h"
#include "core/refine/refine.h"

namespace ql {
namespace {

struct Precision {
  int weight_bits = 8;
  int activation_bits = 8;
  /// One scale instead of the recipe's for each channel.
  bool per_tensor = false;
};
constexpr auto kPrecisions =
    std::to_array<Precision>({{4, 8}, {4, 16}, {8, 8, true}, {8, 16, true}, {8, 8}, {8, 16}});

/// A channel's scales and zero points take up to 24 bytes, which is little beside more weights.
constexpr int64_t kMostWeightsForOneScale = 512;

/// The multiply-adds to spend on one precision, unless that leaves too few samples.
constexpr double kSensitivityWork = 6e10;
constexpr int64_t kFewestSensitivitySamples = 4;
constexpr int64_t kMostSensitivitySamples = 1024;
/// What a quantized activation's parameters take in the file.
constexpr int64_t kParameterBytes = 48;

/// `planned` with other widths; nothing where that would repeat another precision.
std::optional<Scheme> scheme_at(Scheme planned, Precision precision) {
  const bool weighted = planned.weights && planned.weights->kind == NumberKind::kSigned;
  if ((!weighted && precision.weight_bits != 8) ||
      (!planned.activations && precision.activation_bits != 8)) {
    return std::nullopt;
  }
  const Scheme usual = Scheme::make_static(precision.weight_bits, precision.activation_bits);
  if (planned.activations && planned.activations->bits != precision.activation_bits)
    planned.activations = usual.activations;
  if (!planned.weights) planned.weights = usual.weights;
  if (!weighted) return planned;
  if (precision.weight_bits == 8 && planned.weights->block_size > 0)
    planned.weights = usual.weights;
  planned.weights->bits = precision.weight_bits;
  if (precision.per_tensor) planned.weights->granularity = Granularity::kTensor;
  return planned;
}

bool gains_by_one_scale(const Model& model, const SensitivityTable::Row& row) {
  const std::optional<TensorConfig>& config = row.planned.weights;
  if (!config || config->kind != NumberKind::kSigned ||
      config->granularity != Granularity::kChannel)
    return false;
  const std::optional<LayerShape> shape =
      layer_shape(model.subgraphs[row.op.subgraph], model.op(row.op));
  return shape && shape->channels > 1 && shape->depth <= kMostWeightsForOneScale;
}

/// A constant that several operands read is shared out among them.
int64_t bytes_of_op(const PreparedModel& model, const Plan& plan, OpRef ref, bool as_float) {
  const Op& op = model.model().op(ref);
  int64_t bytes = 0;
  for (int32_t i = 0; i < std::ssize(op.inputs); ++i) {
    const TensorRef input = {ref.subgraph, op.inputs[i]};
    if (!input.tensor.valid() || !model.is_constant(input)) continue;
    const std::vector<Demand>& demands = plan.tensor(input).demands;
    const Form& form =
        std::ranges::find(demands, ConsumerOperand{ref.op, i}, &Demand::consumer)->stored;
    const Buffer& stored = model.model().buffers[model.model().tensor(model.source(input)).buffer];
    bytes +=
        (as_float || form.unchanged() ? static_cast<int64_t>(stored.size())
                                      : bytes_in_form(model.model().tensor(input).shape, form)) /
        std::ssize(demands);
  }
  const bool is_static = !as_float && plan.op(ref).scheme.mode() == Mode::kStatic;
  return bytes + (is_static ? kParameterBytes * std::ssize(op.outputs) : 0);
}

Samples sensitivity_samples(const Model& model, const Samples& samples, size_t ops) {
  // On average, a change reaches half of the model.
  const double work =
      run_cost(Program(model), samples.subgraph(0)).work * static_cast<double>(ops) / 2;
  return samples.spread(std::clamp(static_cast<int64_t>(kSensitivityWork / (work + 1)),
                                   kFewestSensitivitySamples, kMostSensitivitySamples));
}

void add_precision(const QuantizeRequest& request, Precision precision, SensitivityTable& table,
                   Progress& progress) {
  const PreparedModel& model = *request.model;
  std::map<OpRef, Scheme> schemes;
  std::vector<SetScheme> edits;
  for (const SensitivityTable::Row& row : table.rows) {
    if (precision.per_tensor && !gains_by_one_scale(model.model(), row)) continue;
    const std::optional<Scheme> scheme = scheme_at(row.planned, precision);
    if (!scheme || why_unsupported(model.model().subgraphs[row.op.subgraph], row.op.op, *scheme,
                                   request.settings.target)) {
      continue;
    }
    schemes[row.op] = *scheme;
    const auto same = std::ranges::find(edits, *scheme, &SetScheme::scheme);
    (same != edits.end() ? *same : edits.emplace_back(SetScheme{{}, *scheme}))
        .ops.push_back(row.op);
  }
  if (edits.empty()) return;
  Settings settings = with_feeds_tied(request).settings;
  for (const SetScheme& edit : edits)
    settings.recipe = edited(std::move(settings.recipe), model.model(), edit);
  const Constraints constraints = {.refinement = refine(model, settings, table.statistics.get(),
                                                        *request.samples, {}, progress,
                                                        RefineFor::kEachOpAlone)};
  const Plan plan = make_plan(model, settings, table.statistics.get(), constraints);
  std::set<OpRef> ops;
  for (const auto& [op, scheme] : schemes) {
    if (plan.op(op).scheme.mode() == scheme.mode() && !plan.op(op).repaired) ops.insert(op);
  }
  const Model quantized = apply_plan(model, plan, progress);
  const Samples samples = sensitivity_samples(model.model(), *request.samples, table.rows.size());
  progress.begin("Measuring sensitivity", samples.size());
  const OpNoise noise = measure_sensitivity(
      refined_model(model, plan.refinement.get()).model(), quantized, ops, samples,
      RoleView(model.model(), settings.recipe.roles, samples), progress);
  for (SensitivityTable::Row& row : table.rows) {
    if (noise.contains(row.op)) {
      row.options.push_back(
          {schemes.at(row.op), noise.at(row.op), bytes_of_op(model, plan, row.op, false)});
    }
  }
}

}  // namespace

double SensitivityTable::Option::snr_db() const { return -10 * std::log10(noise); }

SensitivityTable tabulate_sensitivity(const QuantizeRequest& request, Progress& progress) {
  const PreparedModel& model = *request.model;
  return about_file(model.model().path(), [&] {
    if (!request.samples || request.samples->empty())
      fail("measuring what each op costs needs samples, so add data");
    SensitivityTable table = {request.statistics};
    if (!table.statistics && make_plan(model, request.settings).provisional) {
      table.statistics =
          std::make_shared<const Statistics>(calibrate(model.model(), *request.samples, progress));
    }
    const Plan plan = make_plan(model, request.settings, table.statistics.get());
    for (const SubgraphId subgraph : plan.subgraphs.ids()) {
      for (const OpId id : plan.subgraphs[subgraph].ops.ids()) {
        const Scheme& scheme = plan.op({subgraph, id}).scheme;
        if (scheme.mode() != Mode::kFloat) table.rows.push_back({{subgraph, id}, scheme});
      }
    }
    for (const Precision precision : kPrecisions)
      add_precision(request, precision, table, progress);
    std::erase_if(table.rows, [](const SensitivityTable::Row& row) { return row.options.empty(); });
    for (SensitivityTable::Row& row : table.rows) {
      if (!traits_of(plan.target).integer_only)
        row.options.push_back({.bytes = bytes_of_op(model, plan, row.op, true)});
    }
    return table;
  });
}

}  // namespace ql
