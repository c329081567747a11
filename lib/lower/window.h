#pragma once

#include "ir/rewriter.h"
#include "ops/window.h"

// Convolutions and pools, for targets whose own padding falls short.
namespace graphmill::lowering {

bool has_fixed_padding(const ops::Window& window);
/// Whether the padding may be other than 0.
bool is_padded(const ops::Window& window);
/// Whether `ceil_mode` may let the last window reach past the padding.
bool overhangs(const ops::Window& window);
/// The fixed amounts before and after each axis in turn, as the attribute `pad` has them.
Ints interleaved(const Shape& before, const Shape& after);
/// Whether any attribute asks for padding, cropping or rounding up.
bool has_padding_attributes(const Op& op);

/// conv(x, w, bias)  =>  conv(x, w) + bias
Exprs separate_bias(Rewriter& op);
/// conv(x, padding)  =>  conv(pad(x)), and the same for `max_pool`.
Exprs separate_padding(Rewriter& op);
/// conv_transpose(x, padding)  =>  pad(conv_transpose(x)), by negative amounts.
Exprs separate_cropping(Rewriter& op);
/// An `avg_pool` without any padding: the mean over whole windows, divided by the share of each that counts.
Exprs separate_average_padding(Rewriter& op);
/// An `avg_pool` whose padding counts in the average. Those zeros become data, which leaves the overhang as padding.
Exprs separate_counted_padding(Rewriter& op);

}  // namespace graphmill::lowering
