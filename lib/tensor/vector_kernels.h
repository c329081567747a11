#pragma once

#include <cstddef>
#include <cstdint>

// The loops through which every weight passes, compiled for each instruction set and chosen at run time.
namespace graphmill {

/// Returns whether every magnitude was within float16's range.
bool float_to_half(const float* in, std::uint16_t* out, std::size_t count);
void half_to_float(const std::uint16_t* in, float* out, std::size_t count);

/// In these two, all the values share one parameter, unless each has its own.
/// Widens [low, high] to hold the values. Returns whether they were all finite.
bool extend_ranges(const float* in, std::size_t count, bool each_has_own, float* low, float* high);
/// round(in / scale) + zero, kept within [min, max]: one signed or unsigned byte for each value.
void quantise(const float* in, std::size_t count, bool each_has_own, const float* scale, const float* zero, float min,
              float max, std::byte* out);

/// out[column * out_stride + row] = in[row * in_stride + column], for elements of `width` bytes.
void transpose_matrix(const std::byte* in, std::size_t in_stride, std::byte* out, std::size_t out_stride,
                      std::size_t rows, std::size_t columns, int width);

}  // namespace graphmill
