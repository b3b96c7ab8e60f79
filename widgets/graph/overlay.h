#pragma once

#include "widgets/common/snapshot.h"
#include "widgets/graph/scene.h"

namespace ql::ui {

/// Which graph is drawn: the opened file, that with the plan over it, or the result.
enum class Stage { kOriginal, kPlan, kExported };

enum class ColourBy { kKind, kScheme, kRule, kSize, kError, kSensitivity };

/// The model whose diagram a stage needs. kExported needs an outcome.
std::shared_ptr<const Model> model_at(const Snapshot& snapshot, Stage stage);

/// `diagram` is of model_at(snapshot, stage). The result keeps alive all that it reads.
std::shared_ptr<const Overlay> make_overlay(const Snapshot& snapshot,
                                            const layout::Diagram& diagram, Stage stage,
                                            ColourBy colour_by);

Colouring make_colouring(const Snapshot& snapshot, const layout::Diagram& diagram, ColourBy by);

}  // namespace ql::ui
