#pragma once

#include <vector>

#include "widgets/common/controls.h"
#include "widgets/common/snapshot.h"

namespace ql::ui {

/// What some ops can be given. A choice is open if any of them can take it, and then applies to
/// those that can; otherwise it says why not. The panel, the menus and the keys all use these.
class SchemeChoices {
 public:
  using Request = std::function<void(const RecipeEdit&)>;

  /// How many choices modes() gives.
  static constexpr int kModes = 5;

  /// `snapshot` has an assessment, and `ops` is not empty.
  SchemeChoices(const Snapshot& snapshot, std::vector<OpRef> ops, Request request);

  /// Float, int8, int16, dynamic and weight-only.
  std::vector<Choice> modes() const;
  /// These are empty where they do not bear on the current scheme.
  std::vector<Choice> weight_bits() const;
  std::vector<Choice> granularities() const;
  std::vector<Choice> weight_symmetries() const;
  std::vector<Choice> algorithms() const;
  std::vector<Choice> activation_symmetries() const;

  /// Whether the ops differ in their mode.
  bool mixed() const { return mixed_; }

 private:
  Choice choice(const QString& text, const Scheme& scheme, bool current,
                const QString& help = {}) const;
  bool has_integer_weights() const;

  std::shared_ptr<const PreparedModel> prepared_;
  Target target_;
  std::vector<OpRef> ops_;
  Request request_;
  /// That of the first op with weights, or else of the first op.
  Scheme scheme_;
  bool weighted_ = false;
  bool mixed_ = false;
};

/// One of each mode and width, for a rule that is not tied to an op.
std::vector<Scheme> usual_schemes();

}  // namespace ql::ui
