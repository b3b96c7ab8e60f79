#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/model.h"

namespace ql::layout {

using ScopeId = Id<struct ScopeTag>;

/// The tree that the '/' in output names make of a subgraph's ops. A level that holds only one
/// thing is left out, so every scope but the root groups at least two.
class Scopes {
 public:
  struct Scope {
    /// The start that its ops' names share, without the last '/'. Empty for the root.
    std::string path;
    ScopeId parent;
    std::vector<ScopeId> children;
    /// Those directly in it, in execution order.
    std::vector<OpId> ops;
    /// With those of its children.
    int32_t op_count = 0;
    OpId first_op;
    uint64_t constant_bytes = 0;
  };

  static constexpr ScopeId kRoot{0};

  Scopes(const Model& model, SubgraphId subgraph);

  const Scope& operator[](ScopeId id) const { return scopes_[id]; }
  IdRange<ScopeId> ids() const { return scopes_.ids(); }
  size_t size() const { return scopes_.size(); }
  ScopeId of(OpId op) const { return of_op_[op]; }
  /// Its ops and its children's, in execution order.
  std::vector<OpId> all_ops(ScopeId id) const;
  /// What is left of a name in `scope` once the scope's path is taken off.
  std::string_view within(ScopeId scope, std::string_view name) const;

 private:
  /// A parent comes before its children.
  IdVector<ScopeId, Scope> scopes_;
  IdVector<OpId, ScopeId> of_op_;
};

/// The name that an op goes by: that of its first output, up to the first ';'.
std::string_view op_name(const Subgraph& subgraph, OpId op);

}  // namespace ql::layout
