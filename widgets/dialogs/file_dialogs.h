#pragma once

#include <QStringList>
#include <filesystem>
#include <functional>

class QWidget;

// These return at once, and call `chosen` later unless the user cancels. No event loop is nested,
// so nothing can change under a caller that waits.

namespace ql::ui {

using PathsChosen = std::function<void(const std::vector<std::filesystem::path>&)>;
using PathChosen = std::function<void(const std::filesystem::path&)>;

void ask_for_file(QWidget* parent, const QString& title, const QString& filters, PathChosen chosen);
void ask_for_files(QWidget* parent, const QString& title, const QString& filters,
                   PathsChosen chosen);
void ask_for_folder(QWidget* parent, const QString& title, PathChosen chosen);
/// A name typed without an extension gets that of `suggestion`.
void ask_where_to_save(QWidget* parent, const QString& title, const QString& filters,
                       const std::filesystem::path& suggestion, PathChosen chosen);

}  // namespace ql::ui
