#include "core/layout/scopes.h"

#include <algorithm>
#include <unordered_map>

namespace ql::layout {
namespace {

/// Deeper levels are not split, so that a name full of '/' cannot cost more than its length.
constexpr int kDeepestScope = 24;

/// A prefix of some name, before the levels that group nothing are left out.
struct Prefix {
  std::string_view path;
  int32_t parent = 0;
  int32_t members = 0;
  ScopeId scope;
};

}  // namespace

std::string_view op_name(const Subgraph& subgraph, OpId op) {
  const std::vector<TensorId>& outputs = subgraph.ops[op].outputs;
  if (outputs.empty() || !outputs.front().valid()) return {};
  const std::string_view name = subgraph.tensors[outputs.front()].name;
  return name.substr(0, name.find(';'));
}

Scopes::Scopes(const Model& model, SubgraphId id) {
  const Subgraph& subgraph = model.subgraphs[id];
  std::vector<Prefix> prefixes(1);
  std::unordered_map<std::string_view, int32_t> known;
  IdVector<OpId, int32_t> prefix_of;
  for (const OpId op : subgraph.ops.ids()) {
    const std::string_view name = op_name(subgraph, op);
    int32_t prefix = 0;
    size_t end = name.find('/', 1);
    for (int depth = 0; end != std::string_view::npos && depth < kDeepestScope; ++depth) {
      const auto [entry, added] = known.try_emplace(name.substr(0, end), std::ssize(prefixes));
      if (added) {
        ++prefixes[prefix].members;
        prefixes.push_back({entry->first, prefix});
      }
      prefix = entry->second;
      end = name.find('/', end + 1);
    }
    ++prefixes[prefix].members;
    prefix_of.push_back(prefix);
  }

  prefixes.front().scope = scopes_.add({});
  for (Prefix& prefix : std::span(prefixes).subspan(1)) {
    const ScopeId parent = prefixes[prefix.parent].scope;
    prefix.scope = prefix.members < 2 ? parent : scopes_.add({std::string(prefix.path), parent});
    if (prefix.scope != parent) scopes_[parent].children.push_back(prefix.scope);
  }

  IdVector<BufferId, bool> counted(model.buffers.size());
  for (const OpId op : subgraph.ops.ids()) {
    uint64_t bytes = 0;
    for (const TensorId input : subgraph.ops[op].inputs) {
      if (!input.valid() || counted[subgraph.tensors[input].buffer]) continue;
      counted[subgraph.tensors[input].buffer] = true;
      bytes += model.buffers[subgraph.tensors[input].buffer].size();
    }
    of_op_.push_back(prefixes[prefix_of[op]].scope);
    scopes_[of(op)].ops.push_back(op);
    for (ScopeId scope = of(op); scope.valid(); scope = scopes_[scope].parent) {
      if (scopes_[scope].op_count++ == 0) scopes_[scope].first_op = op;
      scopes_[scope].constant_bytes += bytes;
    }
  }
}

std::vector<OpId> Scopes::all_ops(ScopeId id) const {
  std::vector<OpId> ops;
  for (std::vector<ScopeId> open{id}; !open.empty();) {
    const Scope& scope = scopes_[open.back()];
    open.pop_back();
    ops.insert(ops.end(), scope.ops.begin(), scope.ops.end());
    open.insert(open.end(), scope.children.begin(), scope.children.end());
  }
  std::ranges::sort(ops);
  return ops;
}

std::string_view Scopes::within(ScopeId scope, std::string_view name) const {
  return scope == kRoot ? name : name.substr(std::min(name.size(), scopes_[scope].path.size() + 1));
}

}  // namespace ql::layout
