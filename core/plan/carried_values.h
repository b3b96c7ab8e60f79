#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "core/plan/prepared_model.h"

// Values that reach one tensor from another without being rescaled.

namespace ql {

/// One value of a loop, one operand or result of a branch or a composite, or a resource variable.
struct CarriedValue {
  struct End {
    TensorRef tensor;
    /// It is in a called subgraph, or belongs to a variable that is past its initial value.
    bool inside = true;
    /// For an entry: the operand or the subgraph output that takes the tensor in.
    ConsumerOperand use;
  };

  std::vector<End> entries;
  std::vector<End> exits;
  std::set<OpRef> carriers;
  /// Why it must keep its type, as a clause; empty if it need not.
  std::string_view obstacle;
};

/// Those that are float.
std::vector<CarriedValue> find_carried_values(const PreparedModel& model);

/// The float inputs and outputs that look like state which the application feeds back, such as the
/// KV cache of a decoder: a set for each piece of state, across signatures.
std::vector<std::set<TensorRef>> find_fed_back_state(const PreparedModel& model);

/// Replaces items that have a key in common by one, with `absorb(kept, other)`.
template <class Item, class Keys, class Absorb>
std::vector<Item> merged(std::vector<Item> items, Keys keys_of, Absorb absorb) {
  std::map<TensorRef, size_t> holder;
  std::vector<bool> gone(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    std::set<size_t> others;
    for (const TensorRef key : keys_of(items[i])) {
      if (holder.contains(key)) others.insert(holder[key]);
    }
    for (const size_t other : others) {
      absorb(items[i], items[other]);
      gone[other] = true;
    }
    for (const TensorRef key : keys_of(items[i])) holder[key] = i;
  }
  std::vector<Item> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!gone[i]) kept.push_back(std::move(items[i]));
  }
  return kept;
}

}  // namespace ql
