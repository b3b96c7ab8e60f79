#pragma once

#include "widgets/graph/scene.h"

class QPainter;

// The window, the minimap and exported pictures are all drawn here. Only what the camera sees is
// visited, in as much detail as can be read. It may run on any thread.

namespace ql::ui {

void paint_scene(QPainter& painter, const Scene& scene, const Camera& camera, const Theme& colours,
                 const Hit& hovered = {});

/// Flat boxes and straight lines, at most once per pixel. paint_scene() does this when far out.
void paint_overview(QPainter& painter, const Scene& scene, const Camera& camera,
                    const Theme& colours);

/// Draws the colouring's legend above and to the right of `corner`.
void paint_legend(QPainter& painter, const Colouring& colouring, QPointF corner,
                  const Theme& colours);
QSizeF legend_size(const Colouring& colouring);

}  // namespace ql::ui
