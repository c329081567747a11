#pragma once

#include "backends/python/rule_context.h"

// The rules that frameworks share, by topic, and parts for the rules that they do not.
namespace graphmill::python {

Rules elementwise_rules();
Rules tensor_rules();
Rules layer_rules();

/// One number if all are the same, else a tuple.
Code per_axis(const Ints& values);
/// Indices into an axis of the first operand, none of them negative.
Code wrapped_indices(RuleContext& op, std::string_view operand, int64_t axis);
/// `x[:, :, index]`
Code subscript(const Code& tensor, int64_t axis, const Code& index);
/// A reduction by the method `name`, which takes any number of axes. Some methods give int64 for any integers.
Code reduction(RuleContext& op, std::string_view name);
Code layer_norm(RuleContext& op);
/// The lookup of a gather in an `nn.Embedding`, if it is one.
Code embedding(RuleContext& op);
/// The padding of a window, if it is fixed and the same on both sides.
std::optional<Ints> even_padding(const Op& op);
/// Whether `ceil_mode` may let a window reach past the padding.
bool has_overhang(const Op& op);
/// `F.max_pool2d(x, ...)` for "max", if its window needs no padding of its own.
Code pool(RuleContext& op, std::string_view kind, const Codes& further_arguments);
/// The amounts of a `pad` for the axes from `first` on, the last axis first. Nothing if an earlier one may be padded.
std::optional<Codes> padding_from(RuleContext& op, int64_t first);
/// Whether a `pad` crops nothing, and is not known to reflect or wrap more than once.
bool has_room_to_pad(const Op& op);
/// A `pad` other than by a constant, if its amounts are so unknown that it does not decompose.
Code padded_by_index(RuleContext& op);
/// A `resize` as `F.interpolate`, where that computes the same.
Code interpolation(RuleContext& op);
/// A recurrent op as a layer, where it has nothing that layers lack.
Code recurrent_layer(RuleContext& op, const Codes& further_arguments);

}  // namespace graphmill::python
