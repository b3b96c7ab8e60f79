#pragma once

#include "core/data/entry_points.h"
#include "core/pipeline/project.h"
#include "widgets/common/controls.h"
#include "widgets/common/snapshot.h"

namespace ql::ui {

/// What can be said of one entry point's outputs: their roles, and where they are fed back.
class RoleChoices {
 public:
  using EditRequest = std::function<void(const RecipeEdit&)>;
  using DataRequest = std::function<void(const std::vector<DataSource>&, const QString&)>;

  RoleChoices(const Snapshot& snapshot, EntryPoint entry, std::vector<DataSource> data,
              EditRequest edit, DataRequest set_data);

  std::vector<Choice> kinds(size_t output) const;
  /// Thresholds for logits, score outputs for boxes, and otherwise nothing.
  std::vector<Choice> details(size_t output) const;
  /// Empty if no input could take the output.
  std::vector<Choice> feeds(size_t output) const;
  /// The suggested roles and feeds that are not in use.
  std::vector<Choice> suggestions() const;

 private:
  OutputRole role_of(size_t output) const;
  std::optional<size_t> fed_input(size_t output) const;
  /// The outputs that could hold the scores of these boxes; logits come first.
  std::vector<size_t> scores_for(size_t boxes) const;
  const Tensor& output_tensor(size_t output) const;
  std::function<void()> to_set(OutputRole role) const;
  /// `feeds` take the place of those from `outputs`.
  std::function<void()> to_feed(const std::vector<size_t>& outputs,
                                const std::vector<Feed>& feeds) const;

  Snapshot snapshot_;
  EntryPoint entry_;
  std::vector<DataSource> data_;
  EditRequest edit_;
  DataRequest set_data_;
};

/// "'a' back into 'b'", and how many more there are.
QString feeds_text(const EntryPoint& entry, const std::vector<Feed>& feeds);

}  // namespace ql::ui
