#include "widgets/outputs/role_choices.h"

#include "core/data/feeds.h"
#include "core/plan/role_suggestions.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

constexpr std::array<float, 8> kUsualThresholds = {0.1F, 0.25F, 0.3F,  0.4F,
                                                   0.5F, 0.6F,  0.75F, 0.9F};

/// In the order of RoleKind.
constexpr std::array<const char*, 5> kRoleHelp = {
    "Every value matters alike", "Scores before a sigmoid: only those near the threshold matter",
    "Each box matters as far as its score is a detection",
    "It matters only through the other outputs, later", "The application does not use it"};

}  // namespace

QString feeds_text(const EntryPoint& entry, const std::vector<Feed>& feeds) {
  return QString("'%1' back into '%2'")
             .arg(brief(entry.outputs[feeds.front().output].name, 32),
                  brief(entry.inputs[feeds.front().input].name, 32)) +
         (feeds.size() > 1 ? QString(", and %1 more likewise").arg(feeds.size() - 1) : "");
}

RoleChoices::RoleChoices(const Snapshot& snapshot, EntryPoint entry, std::vector<DataSource> data,
                         EditRequest edit, DataRequest set_data)
    : snapshot_(snapshot),
      entry_(std::move(entry)),
      data_(std::move(data)),
      edit_(std::move(edit)),
      set_data_(std::move(set_data)) {}

const Tensor& RoleChoices::output_tensor(size_t output) const {
  const Subgraph& graph = snapshot_.model().subgraphs[entry_.subgraph];
  return graph.tensors[graph.outputs[output]];
}

OutputRole RoleChoices::role_of(size_t output) const {
  OutputRole found = {.kind = fed_input(output) ? RoleKind::kState : RoleKind::kRaw};
  for (const OutputRole& role : snapshot_.settings->recipe.roles) {
    if (port_by_name_or_position(entry_.outputs, role.output) == output) found = role;
  }
  found.output = entry_.outputs[output].name;
  return found;
}

std::optional<size_t> RoleChoices::fed_input(size_t output) const {
  for (const DataSource& source : data_) {
    for (const std::string& text : source.options.feeds) {
      const std::optional<Feed> feed = find_feed(entry_, text);
      if (feed && feed->output == output) return feed->input;
    }
  }
  return std::nullopt;
}

std::vector<size_t> RoleChoices::scores_for(size_t boxes) const {
  std::vector<size_t> found;
  for (size_t i = 0; i < entry_.outputs.size(); ++i) {
    if (i != boxes && box_layout(output_tensor(boxes).shape, output_tensor(i).shape))
      found.push_back(i);
  }
  std::stable_partition(found.begin(), found.end(),
                        [&](size_t i) { return role_of(i).kind == RoleKind::kLogits; });
  return found;
}

std::function<void()> RoleChoices::to_set(OutputRole role) const {
  return [edit = edit_, role = std::move(role)] { edit(SetRoles{{role}}); };
}

std::function<void()> RoleChoices::to_feed(const std::vector<size_t>& outputs,
                                           const std::vector<Feed>& feeds) const {
  return [outputs, feeds, data = data_, entry = entry_, set_data = set_data_]() mutable {
    for (DataSource& source : data) {
      if (!source.options.signature.empty() && source.options.signature != entry.key) continue;
      std::erase_if(source.options.feeds, [&](const std::string& text) {
        const std::optional<Feed> old = find_feed(entry, text);
        return old && std::ranges::count(outputs, old->output) > 0;
      });
      for (const Feed feed : feeds) source.options.feeds.push_back(format_feed(entry, feed));
    }
    set_data(data, feeds.empty() ? "Stop feeding state back" : "Feed state back");
  };
}

std::vector<Choice> RoleChoices::kinds(size_t output) const {
  const OutputRole current = role_of(output);
  const Tensor& tensor = output_tensor(output);
  std::vector<Choice> choices;
  for (size_t i = 0; i < kRoleNames.size(); ++i) {
    OutputRole role = {current.output, static_cast<RoleKind>(i)};
    QString obstacle;
    if (role.kind == RoleKind::kBoxes) {
      const std::vector<size_t> scores = scores_for(output);
      if (scores.empty()) obstacle = "No other output has a score for each of its boxes";
      if (!scores.empty()) role.scores = entry_.outputs[scores.front()].name;
    }
    if (role.kind == RoleKind::kRaw && fed_input(output))
      obstacle = "It is fed back, so it is state";
    if ((role.kind == RoleKind::kLogits || role.kind == RoleKind::kBoxes) &&
        tensor.type != DataType::FLOAT32 && !tensor.is_quantized()) {
      obstacle = "It holds no real numbers";
    }
    if (role.kind == RoleKind::kIgnored && entry_.outputs.size() == 1)
      obstacle = "It is the only output";
    choices.push_back({shown(kRoleNames.at(i)), to_set(role), role.kind == current.kind, obstacle,
                       kRoleHelp.at(i)});
  }
  return choices;
}

std::vector<Choice> RoleChoices::details(size_t output) const {
  const OutputRole current = role_of(output);
  std::vector<Choice> choices;
  if (current.kind == RoleKind::kLogits) {
    std::set<float> thresholds(kUsualThresholds.begin(), kUsualThresholds.end());
    thresholds.insert(current.threshold);
    for (const float threshold : thresholds) {
      choices.push_back({"threshold " + number(threshold),
                         to_set({current.output, current.kind, threshold}),
                         threshold == current.threshold});
    }
  }
  for (const size_t scores :
       current.kind == RoleKind::kBoxes ? scores_for(output) : std::vector<size_t>()) {
    OutputRole role = current;
    role.scores = entry_.outputs[scores].name;
    const bool in_use = current.scores.empty()
                            ? choices.empty()
                            : port_by_name_or_position(entry_.outputs, current.scores) == scores;
    choices.push_back({"scores in " + brief(role.scores, 24), to_set(role), in_use});
  }
  return choices;
}

std::vector<Choice> RoleChoices::feeds(size_t output) const {
  const Subgraph& graph = snapshot_.model().subgraphs[entry_.subgraph];
  std::vector<Choice> choices = {{"not fed back", to_feed({output}, {}), !fed_input(output)}};
  for (size_t i = 0; i < entry_.inputs.size() && entry_.inputs.size() > 1; ++i) {
    if (graph.tensors[graph.inputs[i]].elements() != output_tensor(output).elements()) continue;
    choices.push_back({"feeds " + brief(entry_.inputs[i].name, 24),
                       to_feed({output}, {{output, i}}), fed_input(output) == i,
                       data_.empty() ? "Add data first" : "", "Each file is then one sequence"});
  }
  return choices.size() > 1 ? choices : std::vector<Choice>();
}

std::vector<Choice> RoleChoices::suggestions() const {
  std::vector<Choice> choices;
  SetRoles edit;
  for (OutputRole& role : suggest_roles(snapshot_.model(), snapshot_.statistics.get())) {
    const std::optional<size_t> output = find_port(entry_.outputs, role.output);
    if (output && role.kind != RoleKind::kState && role_of(*output).kind == RoleKind::kRaw)
      edit.roles.push_back(std::move(role));
  }
  if (!edit.roles.empty())
    choices.push_back({shown(describe(snapshot_.model(), edit), 120),
                       [request = edit_, edit] { request(edit); }});
  std::vector<Feed> missing = suggest_feeds(snapshot_.model(), entry_);
  std::erase_if(missing, [&](Feed feed) { return fed_input(feed.output).has_value(); });
  if (!missing.empty() && !data_.empty())
    choices.push_back({"Feed " + feeds_text(entry_, missing), to_feed({}, missing)});
  return choices;
}

}  // namespace ql::ui
