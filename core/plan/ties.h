#pragma once

#include <deque>

#include "core/plan/carried_values.h"
#include "core/plan/planning.h"

// The one stage that looks at all subgraphs together: after their schemes and ranges are settled,
// and before their demands are collected. `graphs` is in the order of the subgraphs.

namespace ql {

/// Gives tensors that must share a scale one range, and decides the forms of carried values.
/// Throws Error if the recipe ties a tensor that the model does not have.
void tie_scales(std::deque<Planning>& graphs);

/// A value that is carried as integers.
struct Carriage {
  CarriedValue value;
  DataType type = DataType::INT8;
  bool symmetric = false;
};

/// Decides which values are carried as integers, and tells each carrier why others are not.
std::vector<Carriage> choose_carriages(std::deque<Planning>& graphs);

/// Sets the forms and demands at both ends, from the range that the value's tensors now share.
void carry(std::deque<Planning>& graphs, const Carriage& carriage);

}  // namespace ql
