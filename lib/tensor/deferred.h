#pragma once

#include <functional>
#include <memory>

#include "support/file.h"
#include "tensor/constant.h"

// Ways to describe a constant without touching a byte of it. A small result is computed at once.
namespace graphmill::deferred {

/// Little-endian elements at `offset`; those narrower than a byte are packed. Refuses a file that is too short.
Constant in_file(std::shared_ptr<const InputFile> file, std::uint64_t offset, DType dtype, Ints shape);

/// Whether `in_file` made it, in this shape or another.
bool is_in_file(const Constant& x);
bool is_transposed_matrix(const Constant& x);

/// `change(x)`, for a change of each element by itself. A transposed matrix gets it first, while a band is in the
/// cache.
Constant before_transposing(const Constant& x, const std::function<Constant(const Constant&)>& change);

Constant cast(const Constant& x, DType dtype, Overflow overflow = Overflow::Allow);

/// A view of the flattened `x`: the element at index i is its element `offset` + sum(i * strides). Elements may be
/// skipped or repeated. Refuses a negative stride, and a view that reaches outside `x`.
Constant strided(const Constant& x, const Ints& shape, const Ints& strides, int64_t offset = 0);
Constant transposed(const Constant& x, const Ints& perm);

/// A float constant times one factor for each position along `axis`, or one for all.
Constant scaled(const Constant& x, int64_t axis, const Tensor& factors);

/// The element-wise rule behind casts, scaling and quantisation: given a chunk of the input, which starts at element
/// `first`, it fills `out` with as many elements.
using Encoder = std::function<void(int64_t first, const Tensor& chunk, std::byte* out)>;
/// `rule` may name all that the encoder does, for `Source::derivation`.
Constant encoded(const Constant& x, DType dtype, Encoder encoder, std::string rule = {});
/// Stands for the elements of a tensor in such a rule.
std::string fingerprint(const Tensor& x);

}  // namespace graphmill::deferred
