#include "app/gui/example.h"

#include <QFile>

#include "app/gui/recovery.h"
#include "core/support/output_file.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

QByteArray contents_of(const QString& path) {
  QFile file(path);
  return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
}

std::filesystem::path unpacked(const char* name) {
  std::filesystem::path path = own_folder("example") / name;
  const QByteArray contents = contents_of(QString(":/example/") + name);
  if (contents_of(to_qt(path)) != contents) write_file(path, contents.toStdString());
  return path;
}

}  // namespace

OpenRequest example_request() {
  return {.path = unpacked("digits.tflite"), .data = {unpacked("digits.npz")}, .quantize = true};
}

}  // namespace ql::ui
