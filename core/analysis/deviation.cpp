#include <algorithm>
#include <cmath>

#include "core/analysis/comparison.h"
#include "core/runtime/simd/summaries.h"

namespace ql {

void Deviation::add(std::span<const float> reference, std::span<const float> actual) {
  count_ += std::ssize(reference);
  if (reference.size() != actual.size()) {
    error_energy_ = largest_error_ = HUGE_VAL;
    return;
  }
  simd::PairSums sums = simd::pair_sums(reference, actual.data());
  // Squares can overflow single precision, or vanish in it.
  if (!std::isfinite(sums.a_squared + sums.b_squared + sums.difference_squared) ||
      sums.a_squared < 1e-20) {
    sums = {};
    for (size_t i = 0; i < reference.size(); ++i) {
      const double a = reference[i];
      const double b = actual[i];
      if (std::isinf(a) && a == b) continue;
      const double error = std::isfinite(a - b) ? std::abs(a - b) : HUGE_VAL;
      sums.a_squared += std::isfinite(a) ? a * a : 0;
      sums.b_squared += std::isfinite(b) ? b * b : 0;
      sums.difference_squared += error * error;
      sums.largest_difference = std::max(sums.largest_difference, error);
    }
  }
  reference_energy_ += sums.a_squared;
  actual_energy_ += sums.b_squared;
  error_energy_ += sums.difference_squared;
  largest_error_ = std::max(largest_error_, sums.largest_difference);
}

Deviation& Deviation::operator+=(const Deviation& more) {
  count_ += more.count_;
  reference_energy_ += more.reference_energy_;
  actual_energy_ += more.actual_energy_;
  error_energy_ += more.error_energy_;
  largest_error_ = std::max(largest_error_, more.largest_error_);
  return *this;
}

double Deviation::snr_db() const {
  return error_energy_ == 0 ? HUGE_VAL : 10 * std::log10(reference_energy_ / error_energy_);
}

double Deviation::mse() const {
  return count_ == 0 ? 0 : error_energy_ / static_cast<double>(count_);
}

double Deviation::cosine() const {
  if (error_energy_ == 0) return 1;
  if (reference_energy_ == 0 || actual_energy_ == 0 || std::isinf(error_energy_)) return 0;
  const double dot = (reference_energy_ + actual_energy_ - error_energy_) / 2;
  return std::clamp(dot / std::sqrt(reference_energy_) / std::sqrt(actual_energy_), -1.0, 1.0);
}

}  // namespace ql
