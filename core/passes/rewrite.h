#pragma once

#include <functional>
#include <map>
#include <set>
#include <string_view>

#include "core/model/connectivity.h"
#include "core/passes/pass.h"

namespace ql {

/// A model that a pass is changing, with the notes so far. Ids keep their meaning until finish().
class Rewrite {
 public:
  /// `before` must outlive the rewrite.
  explicit Rewrite(const Model& before);

  Model& model() { return model_; }
  Tensor& operator[](TensorRef ref) { return model_.subgraphs[ref.subgraph].tensors[ref.tensor]; }
  Op& operator[](OpRef ref) { return model_.subgraphs[ref.subgraph].ops[ref.op]; }
  /// Of the model as it was.
  const Connectivity& links(SubgraphId id) const { return links_[id]; }

  struct Match {
    OpRef op;
    TensorRef input;
    TensorRef output;
  };
  /// The ops of these types that have a first input and one output, in execution order.
  std::vector<Match> matches(std::initializer_list<OpCode> codes) const;
  /// The op of this type that wrote `tensor` in the model as it was.
  std::optional<Match> producer(TensorRef tensor, OpCode code) const;

  /// Whether its values are stored in the model now, and the application cannot replace them.
  bool is_constant(TensorRef ref) const;
  bool is_output(TensorRef ref) const;

  /// A buffer with what `make` derives from a constant. Equal constants that are treated in the
  /// same way, which `how` identifies, get the same buffer.
  BufferId derive(TensorRef constant, const std::vector<int32_t>& how,
                  const std::function<Buffer()>& make);

  /// Makes one tensor of `source` and `copy`, which hold the same values, so that the op between
  /// them can go. False if both are ports or constants, which must stay apart.
  bool merge(TensorRef source, TensorRef copy);

  /// These add a note: the op's label, then `what`.
  void remove(OpRef op, std::string_view what);
  void change(OpRef op, std::string_view what);
  void leave(OpRef op, std::string_view why);
  /// For a part of the op that stays.
  void spare(OpRef op, std::string_view what);
  /// "CONV_2D #7", by its number in the opened file.
  std::string label(OpRef op) const;

  /// Also drops the tensors and buffers that the rewrite left without a use.
  Rewritten finish() &&;

 private:
  struct Derived {
    Tensor source;
    std::vector<int32_t> how;
    BufferId buffer;
  };

  std::optional<Match> match(OpRef op) const;
  bool is_input(TensorRef ref) const;
  TensorRef resolve(TensorRef ref) const;
  OpId opened_id(OpRef op) const;
  void note(OpRef op, bool changed, std::string_view text);

  const Model& before_;
  Model model_;
  IdVector<SubgraphId, Connectivity> links_;
  std::multimap<BufferId, Derived> derived_;
  std::map<TensorRef, TensorRef> merged_;
  std::set<OpRef> removed_;
  std::vector<PassNote> notes_;
};

}  // namespace ql
