#pragma once

#include <QColor>
#include <QIcon>

namespace ql::ui {

/// The colours that widgets draw with beyond their palette.
struct Theme {
  QColor window;
  QColor surface;
  QColor canvas;
  QColor border;
  QColor text;
  QColor faint_text;
  QColor line;
  QColor accent;
  QColor warning;
  QColor danger;
  QColor good;
};

enum class Appearance { kSystem, kLight, kDark };

/// Styles the whole application. May be called again to switch.
void apply_appearance(Appearance appearance);

/// That of the last apply_appearance().
const Theme& theme();
const Theme& light_theme();

/// `share` of `colour` over `ground`.
QColor blend(const QColor& colour, const QColor& ground, double share);

/// Colours that stay apart for colour-blind eyes (Okabe and Ito's), repeating after seven.
QColor category_colour(int index);
/// For what has nothing to say in a colouring.
QColor neutral_colour();
/// From calm at 0 to alarming at 1, without red against green.
QColor heat_colour(double heat);

/// An icon of resources/icons, sharp at any scale. By default it follows the text's colour.
QIcon icon(const QString& name, const QColor& colour = {});

}  // namespace ql::ui
