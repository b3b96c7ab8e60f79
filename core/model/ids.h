#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ql {

/// An index that cannot be mixed up with an index into something else. -1 is "none".
template <class Tag>
struct Id {
  int32_t value = -1;

  constexpr Id() = default;
  constexpr explicit Id(int64_t index) : value(static_cast<int32_t>(index)) {}
  constexpr bool valid() const { return value >= 0; }
  friend constexpr auto operator<=>(Id, Id) = default;
};

using SubgraphId = Id<struct SubgraphTag>;
using TensorId = Id<struct TensorTag>;
using OpId = Id<struct OpTag>;
using BufferId = Id<struct BufferTag>;

/// The ids from 0 up to `limit`, for a range-based for loop.
template <class Key>
struct IdRange {
  struct Iterator {
    Key key;
    Key operator*() const { return key; }
    void operator++() { ++key.value; }
    bool operator==(const Iterator&) const = default;
  };

  Key limit;
  Iterator begin() const { return {Key(0)}; }
  Iterator end() const { return {limit}; }
};

/// A vector that is indexed by one kind of id only.
template <class Key, class Item>
class IdVector : public std::vector<Item> {
 public:
  using std::vector<Item>::vector;

  decltype(auto) operator[](Key key) { return std::vector<Item>::operator[](key.value); }
  decltype(auto) operator[](Key key) const { return std::vector<Item>::operator[](key.value); }

  bool contains(Key key) const { return key.valid() && key.value < std::ssize(*this); }

  Key add(Item item) {
    this->push_back(std::move(item));
    return Key(std::ssize(*this) - 1);
  }

  /// Every id there is now, in order.
  IdRange<Key> ids() const { return {Key(std::ssize(*this))}; }
};

/// Identity across a model. Names are only labels: they repeat and may be missing.
struct TensorRef {
  SubgraphId subgraph;
  TensorId tensor;
  friend constexpr auto operator<=>(const TensorRef&, const TensorRef&) = default;
};

struct OpRef {
  SubgraphId subgraph;
  OpId op;
  friend constexpr auto operator<=>(const OpRef&, const OpRef&) = default;
};

/// One use of a tensor. Without a valid op it is output number `operand` of the subgraph.
struct ConsumerOperand {
  OpId op;
  int32_t operand = 0;

  constexpr bool is_graph_output() const { return !op.valid(); }
  friend constexpr auto operator<=>(const ConsumerOperand&, const ConsumerOperand&) = default;
};

}  // namespace ql
