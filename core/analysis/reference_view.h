#pragma once

#include <cmath>
#include <map>

#include "core/analysis/correspondence.h"
#include "core/analysis/role_view.h"
#include "core/data/samples.h"
#include "core/numeric/affine.h"
#include "core/support/progress.h"

namespace ql {

/// Refinement makes some tensors differ from the float model's on purpose: it rescales channels,
/// and cuts off values that no consumer tells apart. This does the same to the reference's values,
/// so that a comparison shows only what is lost.
class ReferenceView {
 public:
  ReferenceView() = default;
  /// A file does not hold the factors, so they are measured on a few of `samples`.
  ReferenceView(const Program& reference, const Program& quantized, const Correspondence& match,
                const RoleView& roles, const Samples& samples, const Progress& progress);

  /// Real values of the reference's tensor, as the quantized model means to have them.
  Value operator()(TensorRef tensor, const Value& real) const;

 private:
  struct Change {
    std::vector<float> factors;
    Range kept = {-HUGE_VALF, HUGE_VALF};
  };

  void measure_factors(const Program& reference, const Program& quantized,
                       const Correspondence& match, const Samples& samples,
                       const Progress& progress);

  std::map<TensorRef, Change> changes_;
  /// From the quantized model's rescaled tensors to the reference's.
  std::map<TensorRef, TensorRef> rescaled_;
};

}  // namespace ql
