// Tensors of any subgraph may share a buffer. Those that end in equal forms go on sharing; each
// further form needs its own data, and the last form keeps the buffer.

#include "core/plan/planning.h"

namespace ql {
namespace {

/// Data is equal if it is the same form of the same source. All unchanged tensors of a buffer are.
using DataKey = std::pair<TensorRef, Form>;

class BufferSharing {
 public:
  BufferSharing(const PreparedModel& prepared, Plan& plan, std::vector<TensorRef> holders)
      : prepared_(prepared), plan_(plan), holders_(std::move(holders)) {}

  void run() {
    const auto unchanged = [&](TensorRef ref) { return plan_of(ref).produced.unchanged(); };
    const auto found = std::ranges::find_if(holders_, unchanged);
    keeper_ = found != holders_.end() ? *found : holders_.back();
    written_.emplace(key_of(keeper_, plan_of(keeper_).produced), keeper_);
    for (const TensorRef ref : holders_) {
      add_buffer_copy(ref);
      charge(ref);
    }
  }

 private:
  TensorPlan& plan_of(TensorRef ref) { return plan_.subgraphs[ref.subgraph].tensors[ref.tensor]; }

  DataKey key_of(TensorRef ref, const Form& form) const {
    return form.unchanged() ? DataKey() : DataKey{prepared_.source(ref), form};
  }

  int64_t bytes_of(TensorRef ref, const Form& form) const {
    const Model& model = prepared_.model();
    if (!form.unchanged()) return bytes_in_form(model.tensor(ref).shape, form);
    return static_cast<int64_t>(model.buffers[model.tensor(prepared_.stored(ref)).buffer].size());
  }

  void add_buffer_copy(TensorRef ref) {
    TensorPlan& plan = plan_of(ref);
    if (holders_.size() == 1) return;
    for (const Instruction& step : plan.instructions) {
      if (step.transformation != Transformation::kDuplicateTensor) continue;
      plan.eliminated.push_back(
          {Transformation::kDuplicateBuffer,
           step.consumers,
           {},
           {Cause::kRedundant,
            "The copy of {} has data of its own, so it needs no copy of the shared buffer.", ref}});
    }
    if (key_of(ref, plan.produced) == key_of(keeper_, plan_of(keeper_).produced)) return;
    const auto own = std::ranges::find_if(plan.instructions, [&](const Instruction& step) {
      return step.transformation == Transformation::kQuantizeTensor && step.form == plan.produced;
    });
    const Form& other = plan_of(keeper_).produced;
    Reason reason(Cause::kSharedConstant, "Copies the buffer that {} shares with {}, which is {}.",
                  ref, keeper_, other.unchanged() ? "left as it is" : describe(other));
    plan.instructions.insert(
        own, {Transformation::kDuplicateBuffer, own->consumers, {}, reason.then(own->reason)});
  }

  /// A copy pays for the data that it adds; the tensor that keeps the buffer, for the change.
  void charge(TensorRef ref) {
    std::vector<Instruction>& steps = plan_of(ref).instructions;
    for (size_t i = 0; i < steps.size(); ++i) {
      Instruction& step = steps[i];
      if (step.copies()) {
        const Form& form =
            steps[++i].transformation == Transformation::kQuantizeTensor ? steps[i].form : Form();
        const auto [first, is_new] = written_.try_emplace(key_of(ref, form), ref);
        if (is_new) {
          step.reason.cost.file_bytes = bytes_of(ref, form);
        } else {
          step.reason.then("The data is stored once, for {} too.", first->second);
        }
      } else if (step.transformation == Transformation::kQuantizeTensor && ref == keeper_) {
        step.reason.cost.file_bytes = bytes_of(ref, step.form) - bytes_of(ref, {});
      }
    }
  }

  const PreparedModel& prepared_;
  Plan& plan_;
  std::vector<TensorRef> holders_;
  TensorRef keeper_;
  std::map<DataKey, TensorRef> written_;
};

}  // namespace

void share_constant_data(const PreparedModel& prepared, Plan& plan) {
  const Model& model = prepared.model();
  IdVector<BufferId, std::vector<TensorRef>> holders(model.buffers.size());
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const TensorId id : model.subgraphs[subgraph].tensors.ids()) {
      const TensorRef ref = {subgraph, id};
      if (!prepared.is_constant(ref)) continue;
      const auto read = [&](const Demand& demand) {
        return !plan.op({subgraph, demand.consumer.op}).removed;
      };
      if (std::ranges::any_of(plan.tensor(ref).demands, read)) {
        holders[model.tensor(prepared.stored(ref)).buffer].push_back(ref);
      }
    }
  }
  for (std::vector<TensorRef>& each : holders) {
    if (!each.empty()) BufferSharing(prepared, plan, std::move(each)).run();
  }
}

}  // namespace ql
