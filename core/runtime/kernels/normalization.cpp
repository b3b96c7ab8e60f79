// Ops that divide by a norm along the last axis.

#include <algorithm>
#include <cmath>

#include "core/runtime/kernel.h"

namespace ql {
namespace {

using RowFunction = std::function<void(std::span<float>)>;

void normalize_rows(Call& call, const RowFunction& function) {
  Value out = call.input(0).clone();
  if (out.rank() == 0) fail("its input is a scalar");
  const int64_t length = out.shape().back();
  for (int64_t first = 0; first < out.size(); first += length) {
    function(out.writable<float>().subspan(first, length));
  }
  call.set_output(0, std::move(out));
}

float sum_of_squares(std::span<const float> values) {
  float sum = 0;
  for (const float x : values) sum += x * x;
  return sum;
}

void l2_normalization(Call& call) {
  constexpr float kLeastNorm = 1e-6F;
  normalize_rows(call, [=](std::span<float> row) {
    const float norm = std::max(std::sqrt(sum_of_squares(row)), kLeastNorm);
    for (float& x : row) x /= norm;
  });
}

void local_response_normalization(Call& call) {
  const int64_t radius = call.options().integer("radius");
  const float bias = call.options().real("bias");
  const float alpha = call.options().real("alpha");
  const float beta = call.options().real("beta");
  if (radius < 0) fail("its radius is negative");
  std::vector<float> before;
  normalize_rows(call, [&](std::span<float> row) {
    before.assign(row.begin(), row.end());
    for (int64_t i = 0; i < std::ssize(row); ++i) {
      const int64_t first = std::max<int64_t>(i - radius, 0);
      const int64_t end = std::min(i + radius + 1, std::ssize(row));
      const float energy = sum_of_squares(std::span(before).subspan(first, end - first));
      row[i] *= std::pow(bias + alpha * energy, -beta);
    }
  });
}

}  // namespace

void add_normalization_kernels(KernelTable& table) {
  table.add(OpCode::L2_NORMALIZATION, l2_normalization);
  table.add(OpCode::LOCAL_RESPONSE_NORMALIZATION, local_response_normalization);
}

}  // namespace ql
