#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

// Ops that give Python values: what a tensor is like, or what it holds.
namespace graphmill::from_pytorch {
namespace {

const Type& type_of(Node& node) { return self_of(node).type; }

Importer always(const IValue& answer) {
  return [answer](Node& node) {
    for (const Parameter& parameter : node.schema().parameters) node.ignore({parameter.name});
    return answer;
  };
}

IValue size(Node& node) {
  const auto along = [&](int64_t axis) { return node.size_along(self_of(node), axis); };
  return node.has("dim") ? along(node.integer("dim")) : node.heap().list(map(iota(0, type_of(node).rank()), along));
}

IValue element_total(Node& node) {
  const Dim count = product(type_of(node).shape());
  return count.is_constant() ? count.value() : IValue::number(ops::reduce_prod(ops::shape(node.self())));
}

IValue to_list(Node& node, const Expr& x) {
  if (x.rank() == 0) return IValue::number(x);
  node.heap().spend(x.dim(0).value());
  return node.heap().list(map(iota(0, x.dim(0).value()), [&](int64_t i) { return to_list(node, gathered(x, i, 0)); }));
}

IValue contiguity(Node& node) {
  const std::optional<bool> answer = is_contiguous(self_of(node));
  require(answer && node.integer("memory_format", 0) == 0, "the strides of this tensor are not known; trace the model");
  return *answer;
}

IValue are_all_equal(Node& node) {
  const Exprs x = node.promoted({"self", "other"});
  if (!may_equal(x[0].shape(), x[1].shape())) return false;
  if (x[0].shape() != x[1].shape()) throw NotKnown("needs to know whether the two shapes are equal");
  return IValue::number(ops::reduce_min(ops::equal(x[0], x[1])));
}

}  // namespace

void add_property_importers(AtenTable& table) {
  table.add("size sym_size", size);
  table.add("len", [](Node& node) { return node.size_along(self_of(node), 0); });
  table.add("numel sym_numel", element_total);
  table.add("dim", [](Node& node) { return IValue(type_of(node).rank()); });
  table.add("_shape_as_tensor", [](Node& node) { return ops::shape(node.self()); });
  table.add("prim::dtype", [](Node& node) { return IValue(number_of(type_of(node).dtype())); });
  table.add("is_floating_point", [](Node& node) { return IValue(is_float(type_of(node).dtype())); });
  table.add("element_size", [](Node& node) { return IValue(byte_width(type_of(node).dtype())); });
  table.add("prim::is_quantized", [](Node& node) { return IValue(self_of(node).grid.has_value()); });
  table.add("is_contiguous", contiguity);
  table.add("prim::device", always(std::string("cpu")));
  table.add("prim::layout", always(0));
  table.add("prim::is_cpu", always(true));
  table.add("prim::is_cuda prim::is_meta prim::is_mps prim::is_nested prim::is_sparse is_complex", always(false));
  // With gradients, PyTorch's layers take their plain paths.
  table.add("prim::requires_grad", always(true));

  table.add("item _local_scalar_dense ScalarImplicit", [](Node& node) { return IValue::number(node.self()); });
  table.add("is_nonzero", [](Node& node) { return IValue::number(node.tensor("self", DType::Bool)); });
  table.add("_tensor_to_list", [](Node& node) { return to_list(node, node.self()); });
  table.add("equal", are_all_equal);
  table.add("_assert_async _assert_scalar _assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size",
            always({}));
}

}  // namespace graphmill::from_pytorch
