// Removes the channels that are constant or that nothing reads. What a constant added to the next
// layer goes into that layer's bias.
//
//   CONV_2D [8] - DEPTHWISE [8] - CONV_2D    =>    CONV_2D [5] - DEPTHWISE [5] - CONV_2D
//   3 dead filters                bias                                           bias + w * c
//
// Every op and tensor keeps its index, so a recipe for the model also fits the result.

#include <fmt/format.h>

#include "core/passes/channel_flow.h"
#include "core/support/text.h"

namespace ql {
namespace {

class ChannelPruner {
 public:
  ChannelPruner(Rewrite& rewrite, SubgraphId id)
      : rewrite_(rewrite),
        id_(id),
        graph_(rewrite.model().subgraphs[id]),
        flow_(rewrite, id),
        slicer_(rewrite) {}

  void run() {
    find_needed();
    for (const auto& [id, layer] : flow_.layers) prune_layer(id, layer);
    for (const OpId id : flow_.carriers) adjust_operands({id_, id});
    for (const TensorId id : flow_.group_of.ids()) {
      if (flow_.group_of[id].empty()) continue;
      Tensor& tensor = graph_.tensors[id];
      tensor.shape.back() = static_cast<int32_t>(kept(id).size());
      if (!tensor.shape_signature.empty()) tensor.shape_signature.back() = tensor.shape.back();
    }
  }

 private:
  /// Works back from the bound groups: a row that stays needs the channels that it reads.
  void find_needed() {
    for (const ChannelFlow::Group& group : flow_.groups) needed_.push_back(group.bound);
    for (const auto& [id, layer] : flow_.layers) {
      const std::vector<int32_t>& groups = flow_.group_of[graph_.ops[id].outputs[0]];
      for (int32_t row = 0; !layer.is_depthwise() && row < std::ssize(groups); ++row) {
        writers_.emplace(groups[row], std::pair(id, row));
        if (needed_[groups[row]]) pending_.emplace_back(id, row);
      }
    }
    follow_pending();
    for (auto groups = flow_.group_of.rbegin(); groups != flow_.group_of.rend(); ++groups) {
      if (groups->empty() ||
          std::ranges::any_of(*groups, [&](int32_t group) { return needed_[group]; })) {
        continue;
      }
      need(groups->front(), "a tensor cannot lose its last channel");
      follow_pending();
    }
  }

  void need(int32_t group, const std::string& clause) {
    if (needed_[group]) return;
    needed_[group] = true;
    if (!clause.empty()) clauses_[group] = clause;
    for (auto [each, end] = writers_.equal_range(group); each != end; ++each)
      pending_.push_back(each->second);
  }

  void follow_pending() {
    while (!pending_.empty()) {
      const auto [id, row] = pending_.back();
      pending_.pop_back();
      const PrunableLayer& layer = flow_.layers.at(id);
      const Op& op = graph_.ops[id];
      const std::vector<int32_t>& groups = flow_.group_of[op.inputs[0]];
      for (int32_t c = 0; c < std::ssize(groups); ++c) {
        if (needed_[groups[c]] || !layer.reads(row, c)) continue;
        if (!flow_.levels[op.inputs[0]][c].is_constant()) {
          need(groups[c], {});
        } else if (const std::string_view why = layer.why_not_folded(c); !why.empty()) {
          need(groups[c], fmt::format("{} {}", rewrite_.label({id_, id}), why));
        }
      }
    }
  }

  Kept kept(TensorId id) const {
    Kept channels;
    for (int32_t c = 0; c < std::ssize(flow_.group_of[id]); ++c) {
      if (needed_[flow_.group_of[id][c]]) channels.push_back(c);
    }
    return channels;
  }

  std::string why_needed(int32_t group) const {
    if (clauses_.contains(group)) return clauses_.at(group);
    const int32_t clause = flow_.groups[group].clause;
    return clause >= 0 ? flow_.clauses[clause] : "they are tied to channels that vary";
  }

  void prune_layer(OpId id, const PrunableLayer& layer) {
    const TensorId input = graph_.ops[id].inputs[0];
    const TensorId output = graph_.ops[id].outputs[0];
    const Kept rows = kept(output);
    const Kept inputs = kept(input);
    std::map<std::string, int> spared;
    for (const int32_t row : rows) {
      const int32_t group = flow_.group_of[output][row];
      if (layer.output()[row].is_constant() && explained_.insert(group).second)
        ++spared[why_needed(group)];
    }
    for (const auto& [why, count] : spared) {
      rewrite_.spare({id_, id},
                     fmt::format("keeps {}, because {}", count_of(count, "constant channel"), why));
    }

    std::vector<std::string> parts;
    const auto tell = [&](const Kept& left, TensorId tensor, std::string_view side) {
      const size_t all = flow_.group_of[tensor].size();
      if (left.size() < all)
        parts.push_back(fmt::format("{} of {} {} channels", all - left.size(), all, side));
    };
    tell(rows, output, "output");
    if (!layer.is_depthwise()) tell(inputs, input, "input");
    if (parts.empty()) return;
    const int folded = layer.prune(rewrite_, slicer_, rows, inputs);
    rewrite_.change(
        {id_, id},
        fmt::format("loses {}{}", fmt::join(parts, " and "),
                    folded > 0 ? "; its bias takes in " + count_of(folded, "constant") : ""));
  }

  /// The constants and options of an op that passes channels on.
  void adjust_operands(OpRef ref) {
    Op& op = rewrite_[ref];
    const Kept left = kept(op.outputs[0]);
    const int32_t all = graph_.tensors[op.outputs[0]].shape.back();
    if (std::ssize(left) == all) return;
    using enum schema::BuiltinOperator;
    std::vector<int32_t> second = constant_indices(rewrite_, {id_, op.input(1)});
    if (op.code == RESHAPE) {
      std::vector<int64_t> shape = op.options.integers("new_shape");
      if (!shape.empty() && shape.back() > 0) {
        shape.back() = std::ssize(left);
        op.options = op.options.with("new_shape", shape);
      }
      if (second.empty() || second.back() < 0) return;
      second.back() = static_cast<int32_t>(left.size());
      slicer_.replace(ref, 1, Buffer::of(second));
    } else if (op.code == PAD) {
      int32_t& before = second.end()[-2];
      int32_t& after = second.back();
      if (before + after == 0) return;
      before = static_cast<int32_t>(std::ranges::lower_bound(left, before) - left.begin());
      after = static_cast<int32_t>(left.end() - std::ranges::lower_bound(left, all - after));
      slicer_.replace(ref, 1, Buffer::of(second));
    } else if (op.code == ADD || op.code == SUB || op.code == MUL || op.code == PRELU) {
      for (const int operand : {0, 1}) {
        const Shape& shape = graph_.tensors[op.inputs[operand]].shape;
        if (flow_.group_of[op.inputs[operand]].empty() && !shape.empty() && shape.back() == all)
          slicer_.slice(ref, operand, nullptr, left);
      }
    }
  }

  Rewrite& rewrite_;
  SubgraphId id_;
  Subgraph& graph_;
  const ChannelFlow flow_;
  ConstantSlicer slicer_;
  std::vector<bool> needed_;
  /// The rows of layers that write each group, and those whose needs are yet to be followed.
  std::multimap<int32_t, std::pair<OpId, int32_t>> writers_;
  std::vector<std::pair<OpId, int32_t>> pending_;
  std::map<int32_t, std::string> clauses_;
  std::set<int32_t> explained_;
};

}  // namespace

Rewritten prune_channels(const Model& model) {
  Rewrite rewrite(model);
  for (const SubgraphId id : model.subgraphs.ids()) ChannelPruner(rewrite, id).run();
  return std::move(rewrite).finish();
}

}  // namespace ql
