#pragma once

#include <cstddef>
#include <cstdint>

#include "support/error.h"
#include "tensor/dtype.h"

namespace graphmill {

/// What becomes of a value that its new type cannot hold.
enum class Overflow : std::uint8_t {
  Allow,     // integers wrap, floats become infinite
  Saturate,  // the nearest finite value
  Refuse,    // a finite one throws OutOfRange
};

class OutOfRange : public Error {
 public:
  using Error::Error;
};

/// Floats round to the nearest, and are truncated on their way to an integer.
void convert_elements(DType from, const std::byte* in, DType to, std::byte* out, std::int64_t count,
                      Overflow overflow = Overflow::Allow);

/// Between one element to a byte and the bit stream of files, in which the first element has the lowest bits.
void pack_bits(DType dtype, const std::byte* in, std::byte* out, std::int64_t count);
void unpack_bits(DType dtype, const std::byte* in, std::int64_t first_bit, std::byte* out, std::int64_t count);

}  // namespace graphmill
