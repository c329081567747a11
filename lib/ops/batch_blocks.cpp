#include "ops/batch_blocks.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/layout.h"

namespace graphmill::ops {
namespace {

/// The operand or the result, whichever has the large batch, and the other.
struct Forms {
  Shape batched;
  Shape spatial;
  Shape split;  // the spatial one, with each axis but the first as blocks and places within a block
  Ints order;   // of those axes in the batched one
};

Forms forms_of(const Op& op) {
  const Ints block = op.ints("block_shape");
  expect_rank(op, "x", std::ssize(block) + 1);
  for (const int64_t size : block) require(size > 0 && size <= largest_dim, "block_shape cannot be {}", block);
  const Shape& x = op.shape();
  const bool to_batch = op.is(space_to_batch);
  const Dim places = product(to_shape(block));
  const Dim batch = to_batch ? x[0] : x[0] / places;
  Forms forms{.batched = {batch * places}, .spatial = {batch}, .split = {batch}};
  Ints outer{0};
  for (std::size_t i = 0; i < block.size(); ++i) {
    const Dim count = to_batch ? x[i + 1] / block[i] : x[i + 1];
    forms.batched.push_back(count);
    forms.spatial.push_back(count * block[i]);
    outer.push_back(std::ssize(forms.split));
    forms.split.push_back(count);
    if (block[i] == 1) continue;
    forms.order.push_back(std::ssize(forms.split));
    forms.split.emplace_back(block[i]);
  }
  require(may_equal(x, to_batch ? forms.spatial : forms.batched), "block_shape {} does not divide the sizes of {}",
          block, op.type());
  forms.order = joined(forms.order, outer);
  return forms;
}

Expr to_batch_by_transpose(Rewriter& op) {
  const Forms forms = forms_of(*op);
  return reshaped(transposed(reshaped(op["x"], forms.split), forms.order), forms.batched);
}

Expr to_space_by_transpose(Rewriter& op) {
  const Forms forms = forms_of(*op);
  const Expr places_first = reshaped(op["x"], picked(forms.split, forms.order));
  return reshaped(transposed(places_first, inverse_permutation(forms.order)), forms.spatial);
}

}  // namespace

const OpDef space_to_batch{
    .name = "space_to_batch",
    .operands = {data("x")},
    .attributes = {required("block_shape", Ints())},
    .infer = shaped([](const Op& op) { return forms_of(op).batched; }),
    .decompose = to_batch_by_transpose,
    .moves_data = true,
};

const OpDef batch_to_space{
    .name = "batch_to_space",
    .operands = {data("x")},
    .attributes = {required("block_shape", Ints())},
    .infer = shaped([](const Op& op) { return forms_of(op).spatial; }),
    .decompose = to_space_by_transpose,
    .moves_data = true,
};

void add_batch_block_ops(OpTable& table) { table.add("batch_blocks", {space_to_batch, batch_to_space}); }

}  // namespace graphmill::ops
