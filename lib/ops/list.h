#pragma once

#include "ir/op_def.h"

// Lists of tensors. A negative index counts from the end.
namespace graphmill::ops {

/// (values...) with `dtype`, which only an empty list needs.
extern const OpDef make_list;
/// (ls, value, index?) and (ls, index?): at the end, without an index.
extern const OpDef list_insert, list_erase;
/// (ls, index)
extern const OpDef list_read;
/// (ls): an int64 scalar.
extern const OpDef list_length;
/// (ls) with `axis`, and `new_axis` to stack.
extern const OpDef list_concat;

/// Concatenates or stacks. With no parts it gives an empty tensor, as far of the `expected` type as that is known.
Tensor join_tensors(std::vector<Tensor> parts, int64_t axis, bool new_axis, const Type& expected);

void add_list_ops(OpTable& table);

}  // namespace graphmill::ops
