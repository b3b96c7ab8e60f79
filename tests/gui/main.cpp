#include <gmock/gmock.h>

#include <QApplication>

#include "tests/support/files.h"
#include "widgets/common/theme.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  // The tests need no display, and leave the user's own settings and files alone.
  if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) qputenv("QT_QPA_PLATFORM", "offscreen");
  const ql::test::ScratchFolder home;
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"})
    qputenv(name, home.path().c_str());
  static const QtMessageHandler print = qInstallMessageHandler(
      [](QtMsgType type, const QMessageLogContext& context, const QString& text) {
        if (!text.startsWith("This plugin does not support")) print(type, context, text);
      });
  QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
  const QApplication application(argc, argv);
  QApplication::setOrganizationName("quantloupe");
  QApplication::setApplicationName("quantloupe");
  ql::ui::apply_appearance(ql::ui::Appearance::kLight);
  return RUN_ALL_TESTS();
}
