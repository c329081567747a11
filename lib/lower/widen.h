#pragma once

#include <functional>
#include <optional>

#include "ir/rewriter.h"

// An op on an element type that the target lacks runs in a wider one, between casts.
namespace graphmill::lowering {

/// The element type that an op's data operands share, if it is known.
std::optional<DType> data_type(const Op& op);

/// Which operands are cast.
enum class Widen : std::uint8_t {
  Data,
  AllOfDataType,  // also the other operands that have the data's type, such as scales and coordinates
};

/// op(x)  =>  cast(op(cast(x, wide)), the result's type)
Exprs widen(Rewriter& op, DType wide, Widen which = Widen::Data);
/// The same, in the first of `candidates` in which the op is legal.
Exprs widen_until_legal(Rewriter& op, const std::vector<DType>& candidates,
                        const std::function<bool(const Op&)>& is_legal);

/// Runs an op on bool in int32.
Exprs widen_bools(Rewriter& op);
/// Runs an op on integers in float32, if that holds them all.
Exprs widen_integers_to_float(Rewriter& op);

}  // namespace graphmill::lowering
