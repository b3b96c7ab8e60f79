#include "tests/support/planned.h"

#include "core/apply/apply.h"
#include "core/support/error.h"

namespace ql::test {
namespace {

std::string list_steps(const std::vector<Instruction>& steps) {
  std::vector<std::string> texts;
  for (const Instruction& step : steps) {
    std::string& text = texts.emplace_back(name_of(step.transformation));
    for (const ConsumerOperand each : step.consumers) {
      text += fmt::format(" {}.{}", each.op.valid() ? std::to_string(each.op.value) : "out",
                          each.operand);
    }
  }
  return fmt::to_string(fmt::join(texts, "; "));
}

}  // namespace

Settings int8_settings(std::vector<Rule> more) {
  Settings settings = {.recipe = {{{.scheme = Scheme::make_static()}}}, .io = DataType::FLOAT32};
  settings.recipe.rules.insert(settings.recipe.rules.end(), more.begin(), more.end());
  return settings;
}

Planned::Planned(Model model, Settings settings, const std::map<std::string, Range>& ranges)
    : prepared_(std::move(model)), settings_(std::move(settings)) {
  std::map<TensorRef, TensorStatistics> tensors;
  for (const SubgraphId subgraph : this->model().subgraphs.ids()) {
    for (const TensorId id : this->model().subgraphs[subgraph].tensors.ids()) {
      const auto named = ranges.find(this->model().tensor({subgraph, id}).name);
      const Range range = named == ranges.end() ? Range{-1, 1} : named->second;
      tensors[{subgraph, id}] = {.min = range.min, .max = range.max};
    }
  }
  statistics_ = Statistics::of(std::move(tensors));
  plan_ = make_plan(prepared_, settings_, &statistics_);
}

TensorRef Planned::ref(const std::string& name) const {
  for (const SubgraphId subgraph : model().subgraphs.ids()) {
    for (const TensorId id : model().subgraphs[subgraph].tensors.ids()) {
      if (model().tensor({subgraph, id}).name == name) return {subgraph, id};
    }
  }
  fail("no tensor is called {}", name);
}

const OpPlan& Planned::op(const std::string& name) const {
  const auto [subgraph, tensor] = ref(name);
  return plan_.op({subgraph, prepared_.connectivity(subgraph).producer(tensor)});
}

std::string Planned::steps(const std::string& name) const {
  return list_steps(tensor(name).instructions);
}

std::string Planned::eliminated(const std::string& name) const {
  return list_steps(tensor(name).eliminated);
}

const Reason& Planned::reason(const std::string& name, Transformation transformation) const {
  const std::vector<Instruction>& all = tensor(name).instructions;
  for (auto step = all.rbegin(); step != all.rend(); ++step) {
    if (step->transformation == transformation) return step->reason;
  }
  fail("{} has no {}", name, name_of(transformation));
}

void Planned::edit(const RecipeEdit& change) {
  settings_.recipe = edited(settings_.recipe, model(), change);
  plan_ = make_plan(prepared_, settings_, &statistics_);
}

Model Planned::applied() const {
  Progress progress;
  return apply_plan(prepared_, plan_, progress);
}

}  // namespace ql::test
