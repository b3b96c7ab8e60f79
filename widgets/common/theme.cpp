#include "widgets/common/theme.h"

#include <QApplication>
#include <QFile>
#include <QIconEngine>
#include <QPainter>
#include <QPixmapCache>
#include <QStyle>
#include <QSvgRenderer>
#include <QToolTip>
#include <array>

namespace ql::ui {
namespace {

const Theme& dark_theme() {
  static const Theme dark{0x23262c, 0x2b2f36, 0x1a1c21, 0x40454f, 0xe4e7ec, 0x9ba3af,
                          0x7b8492, 0x6ca6ff, 0xf2b04b, 0xff8573, 0x58c79d};
  return dark;
}

bool is_dark(const QPalette& palette) { return palette.color(QPalette::Window).lightness() < 128; }

QPalette palette_of(const Theme& colours) {
  QPalette palette(colours.surface, colours.window);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText,
                          QPalette::ToolTipText, QPalette::HighlightedText}) {
    palette.setColor(role, colours.text);
    palette.setColor(QPalette::Disabled, role, blend(colours.text, colours.window, 0.4));
  }
  palette.setColor(QPalette::Base, colours.surface);
  palette.setColor(QPalette::ToolTipBase, colours.surface);
  palette.setColor(QPalette::AlternateBase, blend(colours.window, colours.surface, 0.5));
  palette.setColor(QPalette::PlaceholderText, colours.faint_text);
  palette.setColor(QPalette::Highlight, blend(colours.accent, colours.surface, 0.25));
  palette.setColor(QPalette::Link, colours.accent);
  return palette;
}

QString style_sheet(const Theme& colours) {
  QString sheet = R"(
    QMainWindow::separator { background: @border; width: 1px; height: 1px; }
    QMenuBar { background: @window; }
    QToolBar { background: @window; border: 0; border-bottom: 1px solid @border;
               padding: 4px 6px; spacing: 5px; }
    QToolBar::separator { background: @border; width: 1px; margin: 4px; }
    QToolButton { border: 1px solid transparent; border-radius: 5px; padding: 3px; }
    QToolButton:hover, QPushButton:hover { background: @hover; }
    QToolButton:checked, QToolButton:pressed, QPushButton:pressed { background: @chosen; }
    QToolButton::menu-indicator { image: none; }
    QPushButton, QComboBox, QLineEdit, QDoubleSpinBox { background: @surface; border: 1px solid @border;
                                        border-radius: 5px; padding: 4px 8px; }
    QPushButton { padding: 4px 12px; }
    QPushButton:checked { background: @chosen; border-color: @accent; }
    QPushButton:focus, QComboBox:focus, QLineEdit:focus, QDoubleSpinBox:focus { border-color: @accent; }
    QPushButton[primary="true"]:enabled { background: @accent; border-color: @accent;
                                          color: @surface; }
    QPushButton:disabled, QComboBox:disabled, QLineEdit:disabled { background: @window; }
    QAbstractItemView QLineEdit, QAbstractItemView QComboBox { border-radius: 0; padding: 0 2px; }
    QComboBox { combobox-popup: 0; }
    QComboBox::drop-down { border: 0; width: 20px; }
    QComboBox::down-arrow { image: url(:/icons/chevron.svg); width: 14px; height: 14px; }
    QTabWidget::pane { border: 0; border-top: 1px solid @border; }
    QTabBar { qproperty-drawBase: 0; }
    QTabBar::tab { background: transparent; color: @faint; padding: 6px 10px; border: 0;
                   border-bottom: 2px solid transparent; }
    QTabBar::tab:hover { color: @text; }
    QTabBar::tab:selected { color: @text; border-bottom-color: @accent; }
    QTreeView, QTableView, QTextBrowser, QPlainTextEdit, QScrollArea { border: 0; }
    QTreeView { outline: 0; }
    QTreeView::item { padding: 2px 3px; border: 0; }
    QTreeView::item:selected { background: @chosen; }
    QHeaderView::section { background: @surface; color: @faint; border: 0; padding: 4px 6px;
                           border-bottom: 1px solid @border; }
    QStatusBar { border-top: 1px solid @border; }
    QStatusBar::item { border: 0; }
    QProgressBar { background: @border; border: 0; border-radius: 3px; max-height: 6px; }
    QProgressBar::chunk { background: @accent; border-radius: 3px; }
    QScrollBar { background: transparent; }
    QScrollBar:vertical { width: 11px; }
    QScrollBar:horizontal { height: 11px; }
    QScrollBar::handle { background: @border; border-radius: 3px; margin: 2px; min-height: 24px;
                         min-width: 7px; }
    QScrollBar::handle:hover { background: @faint; }
    QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
    QScrollBar::add-page, QScrollBar::sub-page { background: none; }
    QToolTip { background: @surface; color: @text; border: 1px solid @border; padding: 4px; }
    QLabel[faint="true"] { color: @faint; }
  )";
  const std::initializer_list<std::pair<const char*, QColor>> names = {
      {"@window", colours.window},
      {"@surface", colours.surface},
      {"@border", colours.border},
      {"@text", colours.text},
      {"@faint", colours.faint_text},
      {"@accent", colours.accent},
      {"@hover", blend(colours.text, colours.window, 0.08)},
      {"@chosen", blend(colours.accent, colours.surface, 0.25)}};
  for (const auto& [name, colour] : names) sheet.replace(name, colour.name());
  return sheet;
}

class TintedIcon : public QIconEngine {
 public:
  TintedIcon(QString name, const QColor& colour) : name_(std::move(name)), colour_(colour) {}

  QIconEngine* clone() const override { return new TintedIcon(name_, colour_); }

  void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State state) override {
    const QSize pixels = rect.size() * painter->device()->devicePixelRatioF();
    painter->drawPixmap(rect, pixmap(pixels, mode, state));
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State) override {
    QColor colour = colour_.isValid() ? colour_ : blend(theme().text, theme().window, 0.8);
    if (mode == QIcon::Disabled) colour = blend(theme().text, theme().window, 0.3);
    const QString key = name_ + colour.name() + QString::number(size.width());
    QPixmap picture;
    QFile file(":/icons/" + name_ + ".svg");
    if (QPixmapCache::find(key, &picture) || !file.open(QFile::ReadOnly)) return picture;
    picture = QPixmap(size);
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    QSvgRenderer(file.readAll().replace("currentColor", colour.name().toLatin1())).render(&painter);
    painter.end();
    QPixmapCache::insert(key, picture);
    return picture;
  }

 private:
  QString name_;
  QColor colour_;
};

}  // namespace

const Theme& light_theme() {
  static const Theme light{0xf3f4f6, 0xffffff, 0xf9fafb, 0xd5d9e0, 0x1c2128, 0x636c78,
                           0x8b94a1, 0x2563c9, 0xa85d00, 0xc2361f, 0x0b7a55};
  return light;
}

const Theme& theme() { return is_dark(QApplication::palette()) ? dark_theme() : light_theme(); }

void apply_appearance(Appearance appearance) {
  // Asked once, before our own palette replaces the system's.
  static const bool system_is_dark = is_dark(QApplication::palette());
  const bool dark =
      appearance == Appearance::kSystem ? system_is_dark : appearance == Appearance::kDark;
  const Theme& colours = dark ? dark_theme() : light_theme();
  qApp->setStyleSheet({});
  QApplication::setStyle("Fusion");
  QApplication::setPalette(palette_of(colours));
  qApp->setStyleSheet(style_sheet(colours));
}

QColor blend(const QColor& colour, const QColor& ground, double share) {
  const auto mix = [&](int top, int bottom) { return qRound(bottom + (top - bottom) * share); };
  return {mix(colour.red(), ground.red()), mix(colour.green(), ground.green()),
          mix(colour.blue(), ground.blue())};
}

QColor category_colour(int index) {
  constexpr std::array<QRgb, 7> kColours = {0x0072b2, 0x009e73, 0xe69f00, 0xcc79a7,
                                            0x56b4e9, 0xd55e00, 0xd6c51f};
  return kColours[index % kColours.size()];
}

QColor neutral_colour() { return 0x98a1ad; }

QColor heat_colour(double heat) {
  return heat < 0.5 ? blend(0xe6c229, 0x56b4e9, 2 * heat) : blend(0xc8321a, 0xe6c229, 2 * heat - 1);
}

QIcon icon(const QString& name, const QColor& colour) {
  return QIcon(new TintedIcon(name, colour));
}

}  // namespace ql::ui
