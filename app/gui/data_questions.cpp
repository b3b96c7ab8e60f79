// What the window does about data that can be read in several ways.

#include <QMessageBox>
#include <QPushButton>

#include "app/gui/file_commands.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

bool holds_file(const DataSource& source, const std::filesystem::path& file) {
  const std::filesystem::path inside = file.lexically_relative(source.path);
  return !inside.empty() && *inside.begin() != "..";
}

}  // namespace

void FileCommands::ask_about(const DataQuestion& question, const std::vector<DataSource>& data,
                             const QString& description) {
  const std::string_view field = question.details().field;
  // Files that are added together are alike, so one answer serves them all.
  std::vector<size_t> concerned;
  for (size_t i = 0; i < data.size(); ++i) {
    const bool alike = std::ranges::count(document_.project().data, data[i]) == 0 &&
                       data[i].path.extension() == question.path().extension() && !field.empty() &&
                       form_field(field).text(data[i].options.form).empty();
    if (alike || holds_file(data[i], question.path())) concerned.push_back(i);
  }
  if (field.empty()) return set_data_with_photos(data, concerned, description);

  auto* box = new QMessageBox(QMessageBox::NoIcon, "How is this data to be read?", {},
                              QMessageBox::Cancel, window_);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->setTextFormat(Qt::PlainText);
  box->setText(shown(question.path().filename().string()) + ": " + shown(question.details().doubt) +
               '.');
  for (const DataQuestion::Answer& answer : question.details().answers) {
    std::vector<DataSource> settled = data;
    for (const size_t i : concerned) form_field(field).set(settled[i].options.form, answer.text);
    connect(box->addButton(shown(answer.label), QMessageBox::AcceptRole), &QPushButton::clicked,
            this, [=, this] { document_.set_data(settled, description); });
  }
  box->setDefaultButton(QMessageBox::Cancel);
  box->open();
}

}  // namespace ql::ui
