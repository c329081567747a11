#pragma once

// The instruction sets that Highway compiles our kernels for. Further variants would cost build time and gain little.
#define HWY_DISABLED_TARGETS \
  (HWY_SCALAR | HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
