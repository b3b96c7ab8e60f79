#include "core/refine/fit_layers.h"

#include <numeric>

#include "core/algorithms/quantized_constant.h"
#include "core/algorithms/weight_scales.h"
#include "core/apply/apply.h"
#include "core/data/spool.h"
#include "core/model/constants.h"
#include "core/refine/batch_run.h"
#include "core/refine/importance.h"
#include "core/refine/layer_fit.h"

namespace ql {
namespace {

/// Rows to fit a layer to: so many for each weight of a channel, within these limits.
constexpr int64_t kRowsPerWeight = 32;
constexpr int64_t kFewestRows = 2048;
constexpr int64_t kMostRowValues = int64_t{1} << 24;
constexpr int64_t kCheckingRows = 512;
/// Rounded weights of more bytes than this wait on disk.
constexpr uint64_t kMostHeldBytes = 1 << 18;

/// The share of an input's energy that may be error.
constexpr double kRuinedInput = 0.1;

double energy_of(const Matrix& rows) {
  return std::inner_product(rows.values().begin(), rows.values().end(), rows.values().begin(), 0.0);
}

const Demand& demand_of(const Plan& plan, const Model& model, OpRef op, int operand) {
  const TensorPlan& tensor = plan.tensor({op.subgraph, model.op(op).inputs[operand]});
  return *std::ranges::find(tensor.demands, ConsumerOperand{op.op, operand}, &Demand::consumer);
}

/// The same weights in the same form: they are stored once, so they are rounded once.
using WeightKey = std::pair<TensorRef, Form>;

class LayerSequence {
 public:
  LayerSequence(const PreparedModel& opened, const Plan& plan, FitGoal goal)
      : opened_(opened),
        prepared_(refined_model(opened, plan.refinement.get())),
        model_(prepared_.model()),
        plan_(plan),
        everything_(goal != FitGoal::kOnlyGptq),
        in_sequence_(goal == FitGoal::kInSequence) {
    for (const SubgraphId subgraph : model_.subgraphs.ids()) {
      for (const OpId id : model_.subgraphs[subgraph].ops.ids()) survey({subgraph, id});
    }
  }

  std::map<OpRef, Refinement::Layer> run(const SampleSplit& samples, const RoleView& roles,
                                         Progress& progress) {
    if (layers_.empty()) return {};
    trial_ = apply_plan(opened_, plan_, progress);
    progress.begin("Fitting layers", std::ssize(layers_));
    for (const SubgraphId subgraph : model_.subgraphs.ids()) {
      std::vector<std::vector<Value>> inputs =
          inputs_for(model_, subgraph, samples.fitting, progress);
      fitting_count_ = inputs.size();
      if (inputs.empty()) continue;
      std::ranges::move(inputs_for(model_, subgraph, samples.checking, progress),
                        std::back_inserter(inputs));
      BatchRun exact(model_, subgraph, inputs);
      BatchRun rounded(trial_, subgraph, inputs);
      inputs.clear();
      weigh_places(subgraph, exact, roles, progress);
      fit_subgraph(subgraph, exact, rounded, progress);
    }
    return std::move(result_);
  }

 private:
  TensorRef operand(OpRef op, int index) const {
    return {op.subgraph, model_.op(op).inputs[index]};
  }

  WeightKey key_of(OpRef op) const {
    Form form = demand_of(plan_, model_, op, layers_.at(op).weights).stored;
    form.weight()->least_scales.clear();
    return {prepared_.source(operand(op, layers_.at(op).weights)), std::move(form)};
  }

  void survey(OpRef ref) {
    const Op& op = model_.op(ref);
    for (const TensorId input : op.inputs) {
      if (input.valid() && !plan_.op(ref).removed)
        ++readers_[prepared_.source({ref.subgraph, input})];
    }
    const std::optional<LayerShape> shape = layer_shape(model_.subgraphs[ref.subgraph], op);
    if (!shape) return;
    const Form& stored = demand_of(plan_, model_, ref, shape->weights).stored;
    const WeightForm* form = stored.weight();
    if (form == nullptr || form->algorithm == Algorithm::kWeightRecovery ||
        !(everything_ || form->algorithm == Algorithm::kGptq) ||
        prepared_.grid(operand(ref, shape->weights))) {
      return;
    }
    layers_[ref] = *shape;
    users_[key_of(ref)].push_back(ref);
  }

  /// A table that is only looked up can gain from other scales, and only on a coarse grid.
  bool worth_fitting(OpRef op) const {
    const WeightKey key = key_of(op);
    if (layers_.at(op).input >= 0) return true;
    return everything_ && type_bits(key.second.type) < 8 &&
           has_min_max_scales(key.second.weight()->algorithm) &&
           std::ranges::all_of(users_.at(key),
                               [&](OpRef each) { return layers_.at(each).input < 0; });
  }

  /// A detector's layers are fitted where they lead to detections, or nearly do.
  void weigh_places(SubgraphId subgraph, BatchRun exact, const RoleView& roles,
                    const Progress& progress) {
    weights_.clear();
    if (!roles.has_detections(subgraph)) return;
    for (const std::vector<Value>& outputs : exact.finish(progress)) {
      auto traced = trace_importance(model_, subgraph, roles, outputs);
      for (const auto& [op, shape] : layers_) {
        if (op.subgraph == subgraph)
          weights_[op].push_back(std::move(traced[model_.op(op).outputs.front()]));
      }
    }
  }

  void fit_subgraph(SubgraphId subgraph, BatchRun& exact, BatchRun& rounded, Progress& progress) {
    for (const OpId twin : trial_.subgraphs[subgraph].ops.ids()) {
      const OpRef op = {subgraph, trial_.op({subgraph, twin}).origin};
      if (!layers_.contains(op)) continue;
      progress.advance();
      if (!result_.contains(op) && worth_fitting(op)) {
        LayerTask task = task_for(op);
        if (task.shape.input >= 0) {
          if (in_sequence_) exact.run_until(op.op, progress);
          rounded.run_until(twin, progress);
          const TensorId input = trial_.op({subgraph, twin}).inputs[task.shape.input];
          if (!take_rows(op, exact.values(operand(op, task.shape.input).tensor),
                         rounded.values(input), task)) {
            continue;
          }
        }
        if (auto layer = fit_layer(prepared_, std::move(task))) keep(op, *std::move(layer));
      }
      if (result_.contains(op)) install(op, twin);
    }
  }

  LayerTask task_for(OpRef op) const {
    const LayerShape& shape = layers_.at(op);
    LayerTask task = {.weights = operand(op, shape.weights),
                      .form = demand_of(plan_, model_, op, shape.weights).stored,
                      .shape = shape,
                      .shared = users_.at(key_of(op)).size() > 1};
    task.searches_scales = everything_ && has_min_max_scales(task.form.weight()->algorithm);
    const bool is_static = plan_.op(op).scheme.mode() == Mode::kStatic;
    if (is_static && shape.input >= 0) task.input = demand_of(plan_, model_, op, shape.input).form;
    if (shape.bias >= 0 && prepared_.is_constant(operand(op, shape.bias))) {
      const TensorRef bias = operand(op, shape.bias);
      task.bias = prepared_.values(bias).read_all<float>();
      // A float bias that others read would have to be copied.
      task.corrects_bias = everything_ && !task.shared &&
                           model_.tensor(bias).type == DataType::FLOAT32 &&
                           (is_static || readers_.at(prepared_.source(bias)) == 1);
    }
    task.fitting.inputs = task.checking.inputs = Matrix(0, shape.depth);
    return task;
  }

  bool take_rows(OpRef op, const std::vector<Value>& exact, const std::vector<Value>& rounded,
                 LayerTask& task) const {
    if (rounded.empty() ||
        (in_sequence_ && !std::ranges::equal(exact, rounded, {}, &Value::shape, &Value::shape)))
      return false;
    const Subgraph& graph = model_.subgraphs[op.subgraph];
    const LayerShape& shape = task.shape;
    const auto rows_from = [&](size_t first, size_t count, int64_t wanted) {
      const int64_t total = std::min(wanted, kMostRowValues / (shape.depth * shape.groups));
      const std::vector<RowChoice> chosen = choose_rows(
          graph, graph.ops[op.op], shape, std::span(rounded).subspan(first, count), total,
          weights_.contains(op) ? std::span(weights_.at(op)).subspan(first, count)
                                : std::span<const PlaceWeights>());
      const auto from = [&](std::span<const Value> inputs) {
        return gather_rows(graph, graph.ops[op.op], shape, inputs.subspan(first, count), chosen);
      };
      LayerRows rows = {from(rounded)};
      if (!in_sequence_ || task.shared) return rows;
      rows.drift = from(exact);
      transform_rows(rows.drift.values(), task.form.weight()->input, TransformSide::kInput);
      std::ranges::transform(rows.drift.values(), rows.inputs.values(), rows.drift.values().begin(),
                             std::minus());
      return rows;
    };
    try {
      task.fitting =
          rows_from(0, fitting_count_, std::max(kFewestRows, kRowsPerWeight * shape.depth));
      task.checking = rows_from(fitting_count_, rounded.size() - fitting_count_, kCheckingRows);
      // Fitting to a ruined input would hide the damage from the guards, and outlast its repair.
      if (energy_of(task.fitting.drift) > kRuinedInput * energy_of(task.fitting.inputs))
        task.fitting.drift = task.checking.drift = {};
    } catch (const Error&) {
      // The op itself will fail on such an input, and say why.
      return false;
    }
    return true;
  }

  void keep(OpRef op, Refinement::Layer layer) {
    if (layer.weights->data.size() > kMostHeldBytes) {
      if (!spool_) spool_.emplace();
      QuantizedConstant moved = *layer.weights;
      for (Buffer* buffer : {&moved.data, &moved.block_scales}) {
        if (!buffer->empty()) *buffer = spool_->append(buffer->read_all());
      }
      layer.weights = std::make_shared<const QuantizedConstant>(std::move(moved));
    }
    for (const OpRef user : users_.at(key_of(op))) {
      result_[user] = layer;
      if (user != op)
        result_[user].reason = {Cause::kMeasured,
                                "Refinement rounds its weights for {}, which shares them.", op};
    }
  }

  /// Gives the op in the trial model its fitted constants, so that later layers see their effect.
  void install(OpRef op, OpId twin) {
    const Refinement::Layer& layer = result_.at(op);
    const LayerShape& shape = layers_.at(op);
    Subgraph& graph = trial_.subgraphs[op.subgraph];
    const auto replace = [&](int index, DataType type, const QuantizedConstant& constant) {
      Tensor tensor = {.type = type,
                       .shape = model_.tensor(operand(op, index)).shape,
                       .buffer = trial_.buffers.add(constant.data),
                       .quantization = constant.parameters};
      if (auto& blocks = tensor.quantization.blocks) {
        blocks->scales = graph.tensors.add(
            {.type = DataType::FLOAT16,
             .shape = {tensor.shape.front(), tensor.shape.back() / blocks->block_size},
             .buffer = trial_.buffers.add(constant.block_scales)});
      }
      return graph.ops[twin].inputs[index] = graph.tensors.add(std::move(tensor));
    };
    const TensorId weights = replace(shape.weights, layer.plain.type, *layer.weights);
    if (!plan_.op(op).scheme.integer_compute)
      replace(shape.weights, DataType::FLOAT32,
              {.data = real_data(trial_, {op.subgraph, weights})});
    if (shape.bias < 0) return;
    Form form = demand_of(plan_, model_, op, shape.bias).stored;
    if (BiasForm* bias = form.bias()) {
      std::get<WeightForm>(bias->weight_form).refined = layer.weights;
      bias->offsets = layer.bias_offsets;
    } else if (!layer.bias_offsets.empty()) {
      form.detail = UnpackedForm{layer.bias_offsets};
    } else {
      return;
    }
    replace(shape.bias, form.type, quantize_constant(prepared_, operand(op, shape.bias), form));
  }

  const PreparedModel& opened_;
  const PreparedModel& prepared_;
  const Model& model_;
  const Plan& plan_;
  bool everything_;
  bool in_sequence_;
  std::map<OpRef, LayerShape> layers_;
  std::map<WeightKey, std::vector<OpRef>> users_;
  /// How many operands read each source.
  std::map<TensorRef, int> readers_;

  /// The plan applied, with the layers that are done so far.
  Model trial_;
  /// Of a batch's samples, the first so many are fitted to.
  size_t fitting_count_ = 0;
  /// For each layer and sample; empty where all places count alike.
  std::map<OpRef, std::vector<PlaceWeights>> weights_;
  std::optional<Spool> spool_;
  std::map<OpRef, Refinement::Layer> result_;
};

}  // namespace

std::map<OpRef, Refinement::Layer> fit_layers(const PreparedModel& opened, const Plan& plan,
                                              const SampleSplit& samples, const RoleView& roles,
                                              FitGoal goal, Progress& progress) {
  return LayerSequence(opened, plan, goal).run(samples, roles, progress);
}

}  // namespace ql
