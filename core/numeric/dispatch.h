#pragma once

// Included before hwy/foreach_target.h. Each instruction set multiplies the time to compile, so
// there are only AVX-512, AVX2, NEON and a portable fallback.

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
