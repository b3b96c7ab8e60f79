#pragma once

#include <memory>

#include "core/model/model.h"

class QWidget;

// Windows with a table of numbers of any length, which can be saved as .npy. Only the cells in
// view are read.

namespace ql::ui {

/// A constant's real values; for whole numbers that are not quantized, those numbers.
void show_values(const std::shared_ptr<const Model>& model, TensorRef constant, QWidget* parent);

/// The scales of a tensor that has one per channel or block, with a plot of the first ones.
void show_scales(const std::shared_ptr<const Model>& model, TensorRef tensor, QWidget* parent);

}  // namespace ql::ui
