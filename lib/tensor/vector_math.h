#pragma once

#include <cstddef>

// The transcendental functions in which transformers spend their time, within a few units in the last place.
namespace graphmill {

void erf_of(const float* in, float* out, std::size_t count);
void softmax_of(const float* in, float* out, std::size_t count);

// The same from the standard library.
void erf_of(const double* in, double* out, std::size_t count);
void softmax_of(const double* in, double* out, std::size_t count);

}  // namespace graphmill
