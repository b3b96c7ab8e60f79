#include "core/model/connectivity.h"

#include <numeric>

namespace ql {
namespace {

template <class Visit>
void for_each_use(const Subgraph& subgraph, Visit visit) {
  const auto visit_all = [&](OpId op, const std::vector<TensorId>& tensors) {
    for (int32_t i = 0; i < std::ssize(tensors); ++i) {
      if (tensors[i].valid()) visit(tensors[i], ConsumerOperand{op, i});
    }
  };
  for (const OpId op : subgraph.ops.ids()) visit_all(op, subgraph.ops[op].inputs);
  visit_all(OpId(), subgraph.outputs);
}

}  // namespace

Connectivity::Connectivity(const Subgraph& subgraph)
    : producers_(subgraph.tensors.size()), starts_(subgraph.tensors.size() + 1) {
  for (const OpId op : subgraph.ops.ids()) {
    for (const TensorId output : subgraph.ops[op].outputs) {
      if (output.valid()) producers_[output] = op;
    }
  }
  for_each_use(subgraph, [&](TensorId tensor, ConsumerOperand) { ++starts_[tensor.value + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  consumers_.resize(starts_.back());
  std::vector<int64_t> next = starts_;
  for_each_use(subgraph, [&](TensorId tensor, ConsumerOperand consumer) {
    consumers_[next[tensor.value]++] = consumer;
  });
}

}  // namespace ql
