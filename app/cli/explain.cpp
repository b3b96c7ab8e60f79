#include "app/cli/json_output.h"
#include "app/cli/settings_options.h"
#include "core/recipe/operations.h"
#include "core/support/text.h"

namespace ql::cli {
namespace {

/// The tensors to explain: those called `name`, or all when it is empty.
std::vector<TensorRef> chosen_tensors(const Model& model, const std::string& name) {
  std::vector<TensorRef> chosen;
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const TensorId id : model.subgraphs[subgraph].tensors.ids()) {
      if (name.empty() || model.tensor({subgraph, id}).name == name)
        chosen.push_back({subgraph, id});
    }
  }
  if (chosen.empty() && !name.empty())
    throw FileError(model.path(), fmt::format("has no tensor called '{}'", name));
  return chosen;
}

class JsonExplainer {
 public:
  JsonExplainer(const Model& model, const Plan& plan) : model_(model), plan_(plan) {}

  Json explain(const std::vector<TensorRef>& tensors) const {
    Json result = {{"ops", Json::array()}, {"tensors", Json::array()}, {"ports", Json::array()}};
    for (const SubgraphId subgraph : model_.subgraphs.ids()) {
      for (const OpId id : model_.subgraphs[subgraph].ops.ids())
        result["ops"].push_back(op({subgraph, id}));
      for (const OpId id : {kInputOp, kOutputOp}) result["ports"].push_back(op({subgraph, id}));
    }
    for (const TensorRef ref : tensors) result["tensors"].push_back(tensor(ref));
    result["provisional"] = plan_.provisional;
    result["refusals"] = reasons(plan_.refusals);
    result["warnings"] = reasons(plan_.warnings);
    return result;
  }

 private:
  Json with_reason(Json item, const Reason& reason) const {
    item["reason"] = reason.text(model_);
    if (reason.cost.file_bytes != 0) item["cost"]["file_bytes"] = reason.cost.file_bytes;
    if (reason.cost.memory_bytes != 0) item["cost"]["memory_bytes"] = reason.cost.memory_bytes;
    if (reason.cost.bits != 0) item["cost"]["bits"] = reason.cost.bits;
    for (const RecipeEdit& fix : reason.fixes) item["fixes"].push_back(describe(model_, fix));
    return item;
  }

  Json reasons(const std::vector<Reason>& all) const {
    Json list = Json::array();
    for (const Reason& reason : all) list.push_back(with_reason(Json::object(), reason));
    return list;
  }

  Json op(OpRef ref) const {
    const OpPlan& decided = plan_.op(ref);
    const Subgraph& graph = model_.subgraphs[ref.subgraph];
    return with_reason(
        {{"subgraph", ref.subgraph.value},
         {"index", ref.op.value},
         {"type", ref.op.valid() ? graph.ops[ref.op].type_name() : operation_name(graph, ref.op)},
         {"rule", decided.rule.valid() ? Json(decided.rule.value) : Json()},
         {"scheme", describe(decided.scheme)},
         {"repaired", decided.repaired}},
        decided.reason);
  }

  Json instructions(const std::vector<Instruction>& steps) const {
    Json list = Json::array();
    for (const Instruction& step : steps) {
      Json consumers = Json::array();
      for (const ConsumerOperand each : step.consumers)
        consumers.push_back({{"op", each.op.value}, {"operand", each.operand}});
      Json item = {{"transformation", name_of(step.transformation)},
                   {"consumers", std::move(consumers)}};
      if (!step.form.unchanged()) item["form"] = describe(step.form);
      if (const AffineForm* affine = step.form.affine();
          affine != nullptr && !affine->unmeasured.valid()) {
        item["scale"] = affine->scale;
        item["zero_point"] = affine->zero_point;
      }
      list.push_back(with_reason(std::move(item), step.reason));
    }
    return list;
  }

  Json tensor(TensorRef ref) const {
    const TensorPlan& decided = plan_.tensor(ref);
    Json item = {{"subgraph", ref.subgraph.value},
                 {"index", ref.tensor.value},
                 {"name", model_.tensor(ref).name},
                 {"eliminated", instructions(decided.eliminated)},
                 {"instructions", instructions(decided.instructions)}};
    if (decided.range) item["range"] = {decided.range->min, decided.range->max};
    if (decided.statistics_unused) item["statistics_unused"] = true;
    if (!decided.notes.empty()) item["notes"] = reasons(decided.notes);
    return item;
  }

  const Model& model_;
  const Plan& plan_;
};

class TextExplainer {
 public:
  TextExplainer(const Model& model, const Plan& plan) : model_(model), plan_(plan) {}

  void print_ops() const {
    for (const SubgraphId subgraph : model_.subgraphs.ids()) {
      const Subgraph& graph = model_.subgraphs[subgraph];
      fmt::print("Ops of subgraph {}\n", subgraph.value);
      const auto print = [&](OpId id) {
        const OpPlan& decided = plan_.op({subgraph, id});
        const std::string label = id.valid() ? op_label(graph, id) : operation_name(graph, id);
        fmt::print("  {:<28} {}\n", printable(label), describe(decided.scheme));
        print_reason(decided.reason);
      };
      print(kInputOp);
      for (const OpId id : graph.ops.ids()) print(id);
      print(kOutputOp);
    }
  }

  /// With `everything`, also the steps that add nothing to the graph and those optimised away.
  void print_tensor(TensorRef ref, bool everything) const {
    const TensorPlan& decided = plan_.tensor(ref);
    const auto shown = [&](const Instruction& step) {
      return everything || step.adds_ops() || step.copies();
    };
    if (!everything && std::ranges::none_of(decided.instructions, shown) && decided.notes.empty())
      return;
    const Subgraph& graph = model_.subgraphs[ref.subgraph];
    fmt::print("\n{} (subgraph {}, tensor {}, {})\n", printable(tensor_label(graph, ref.tensor)),
               ref.subgraph.value, ref.tensor.value,
               format_shape(model_.tensor(ref).declared_shape()));
    for (const Instruction& step : decided.instructions) {
      if (shown(step)) print_step(graph, step, "");
    }
    for (const Instruction& step : decided.eliminated) {
      if (everything) print_step(graph, step, "eliminated: ");
    }
    for (const Reason& note : decided.notes) {
      fmt::print("  note\n");
      print_reason(note);
    }
  }

  void print_closing() const {
    for (const Reason& refusal : plan_.refusals) {
      fmt::print("\nExport would be refused\n");
      print_reason(refusal);
    }
    if (plan_.provisional)
      fmt::print("\nThis plan is provisional: add --data to get scales and to run the guards.\n");
  }

 private:
  void print_reason(const Reason& reason) const {
    fmt::print("      {}\n", printable(reason.text(model_)));
    for (const RecipeEdit& fix : reason.fixes)
      fmt::print("      To change it: {}\n", printable(describe(model_, fix)));
  }

  void print_step(const Subgraph& graph, const Instruction& step, std::string_view prefix) const {
    std::vector<std::string> consumers;
    for (const ConsumerOperand each : step.consumers) {
      consumers.push_back(
          each.is_graph_output()
              ? fmt::format("output {}", each.operand)
              : fmt::format("{} operand {}", printable(op_label(graph, each.op)), each.operand));
    }
    fmt::print("  {}{} for {}\n", prefix, name_of(step.transformation),
               consumers.empty() ? "no consumer" : fmt::to_string(fmt::join(consumers, ", ")));
    print_reason(step.reason);
  }

  const Model& model_;
  const Plan& plan_;
};

}  // namespace

void add_explain(CLI::App& program) {
  struct Arguments {
    SettingsOptions settings;
    std::string tensor;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command(program, "explain",
                  "Say what quantizing would do to each op and tensor, and why");
  arguments->settings.add_to(command);
  command.option("--tensor", arguments->tensor, "Explain the tensors of this name, in full");
  command.flag("--json", arguments->json, "Print the plan as JSON");
  command.run([arguments](Progress& progress) {
    const QuantizeRequest request = arguments->settings.load();
    const Model& model = request.model->model();
    const std::vector<TensorRef> tensors = chosen_tensors(model, arguments->tensor);
    const Plan plan = decide(request, progress).plan;
    if (arguments->json) return print_json(JsonExplainer(model, plan).explain(tensors));
    const TextExplainer explainer(model, plan);
    if (arguments->tensor.empty()) explainer.print_ops();
    for (const TensorRef ref : tensors) explainer.print_tensor(ref, !arguments->tensor.empty());
    explainer.print_closing();
    print_warnings(model, plan);
  });
}

}  // namespace ql::cli
