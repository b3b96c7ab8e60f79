#pragma once

#include "widgets/common/job.h"
#include "widgets/common/panel.h"

class QLabel;
class QPlainTextEdit;
class QPushButton;
class QStackedWidget;

namespace ql::ui {

class RulesModel;
class Table;

/// The whole recipe, as a table of rules to edit and reorder, or as JSON.
class RulesPanel : public Panel {
  Q_OBJECT

 public:
  RulesPanel();

  /// Marks a rule's row, and its matches on the graph.
  void show_rule(RuleId rule);

 protected:
  void refresh(Changes changes) override;

 private:
  class Editors;

  QLayout* make_buttons();
  void request(Recipe recipe, const QString& description);
  void replace_rule(RuleId id, const Rule& rule);
  void add_rule();
  void remove_row();
  void move_rule(int by);
  /// Counts and highlights what `rule` would match.
  void preview(Rule rule);
  void show_json(bool on);
  void apply_json();
  void say(const QString& text, bool is_fault = false);

  RulesModel* rules_;
  Table* table_;
  QPlainTextEdit* json_;
  QStackedWidget* pages_;
  QWidget* row_buttons_ = nullptr;
  QPushButton* apply_ = nullptr;
  QLabel* message_;
  int marked_row_ = -1;
  Job matching_{this};
};

}  // namespace ql::ui
