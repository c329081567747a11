#pragma once

#include "ir/op_def.h"

// Ops that move elements about.
namespace graphmill::ops {

/// (x) with `perm`.
extern const OpDef transpose;
/// (values...) and (x, split_sizes), with `axis`.
extern const OpDef concat, split;
/// (x, begin, end, axes?, stride?), as ONNX's Slice: one entry for each of `axes`, which default to the first ones.
/// Negative positions count from the end, and all are clamped.
extern const OpDef slice_by_index;
/// (x, pad, constant_val?) with `mode`: constant, reflect, replicate or wrap. `pad` has a before and an after for each
/// axis in turn, and a negative amount crops.
extern const OpDef pad;
/// (x) with `block_size`. The first two put the channel last within a block (DCR), the others first (CRD).
extern const OpDef depth_to_space, space_to_depth, pixel_shuffle, pixel_unshuffle;

/// What a slice takes along one axis: `count` elements from `begin`, which is not negative. Any may be unknown.
struct SliceRange {
  Dim begin;
  Dim count;
  Dim step;
};
/// One for each axis of a `slice_by_index`'s operand.
std::vector<SliceRange> slice_ranges(const Op& op);

/// The `perm` of a `transpose`, counted from the front, and the one that undoes a `perm`.
Ints permutation(const Op& op);
Ints inverse_permutation(const Ints& perm);

void add_layout_ops(OpTable& table);

}  // namespace graphmill::ops
