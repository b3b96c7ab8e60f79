#include "core/pipeline/project_model.h"

#include "core/format/tflite.h"
#include "core/support/error.h"

namespace ql {
namespace {

void make_own_origin(Model& model) {
  for (Subgraph& graph : model.subgraphs) {
    for (const OpId id : graph.ops.ids()) graph.ops[id].origin = id;
    for (const TensorId id : graph.tensors.ids()) graph.tensors[id].origin = id;
  }
}

/// Where ops and tensors are after a pass. Each function returns false for one that is gone.
class Successors {
 public:
  explicit Successors(const Model& model) {
    for (const SubgraphId subgraph : model.subgraphs.ids()) {
      const Subgraph& graph = model.subgraphs[subgraph];
      for (const OpId id : graph.ops.ids()) ops_.emplace(OpRef{subgraph, graph.ops[id].origin}, id);
      for (const TensorId id : graph.tensors.ids())
        tensors_.emplace(TensorRef{subgraph, graph.tensors[id].origin}, id);
    }
  }

  bool follow(OpRef& ref) const {
    if (!ref.op.valid()) return true;
    const auto found = ops_.find(ref);
    if (found != ops_.end()) ref.op = found->second;
    return found != ops_.end();
  }
  bool follow(TensorChoice& choice) const {
    auto* ref = std::get_if<TensorRef>(&choice);
    if (ref == nullptr) return true;
    const auto found = tensors_.find(*ref);
    if (found != tensors_.end()) ref->tensor = found->second;
    return found != tensors_.end();
  }
  bool follow(Rule& rule) const { return !rule.op || follow(*rule.op); }
  bool follow(Pin& pin) const { return follow(pin.tensor); }
  bool follow(Tie& tie) const {
    follow_all(tie);
    return tie.size() > 1;
  }

  template <class List>
  void follow_all(List& items) const {
    List kept;
    for (auto& item : items) {
      if (follow(item)) kept.push_back(std::move(item));
    }
    items = std::move(kept);
  }

 private:
  std::map<OpRef, OpId> ops_;
  std::map<TensorRef, TensorId> tensors_;
};

}  // namespace

Rewritten run_pass(const Model& model, const PassStep& step) {
  const PassTraits* pass = find_pass(step.name);
  if (pass == nullptr) fail("there is no pass '{}'", step.name);
  return about_file(model.path(), [&] { return pass->run(model, {step.io, step.ops}); });
}

Recipe carried_over(Recipe recipe, const Model& rewritten) {
  const Successors successors(rewritten);
  successors.follow_all(recipe.rules);
  successors.follow_all(recipe.pins);
  successors.follow_all(recipe.overruled);
  successors.follow_all(recipe.ties);
  return recipe;
}

std::shared_ptr<const PreparedModel> prepare_rewritten(Model model) {
  make_own_origin(model);
  return std::make_shared<const PreparedModel>(std::move(model));
}

std::shared_ptr<const PreparedModel> open_project_model(const Project& project) {
  Model model = read_tflite(project.model);
  for (const PassStep& step : project.passes) {
    model = run_pass(model, step).model;
    make_own_origin(model);
  }
  return std::make_shared<const PreparedModel>(std::move(model));
}

}  // namespace ql
