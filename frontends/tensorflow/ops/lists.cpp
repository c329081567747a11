#include "frontends/tensorflow/table.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

// TensorFlow 2's TensorLists, and TensorFlow 1's TensorArrays. An array is a resource, but a float called its flow
// passes through every op on it, so the flow carries the list here.
namespace graphmill::from_tensorflow {
namespace {

/// With rows, if the sizes are all known. A single -1 is an unknown rank.
List with_known_shape(const List& list, const Expr& element_shape) {
  if (list.rows || element_shape.rank() != 1) return list;
  const Shape sizes = element_shape->elements();
  const auto is_known = [](const Dim& size) { return size.is_global() && surely_at_most(0, size); };
  return std::ranges::all_of(sizes, is_known) ? list.with_rows(sizes) : list;
}

Expr rows_of(const List& list) {
  require(static_cast<bool>(list.rows),
          "it reads a list before anything is written to it; give the list an element_shape");
  return list.rows.builder().use(list.rows.get());
}

/// Only stacking would fail in TensorFlow too, if the elements turned out to differ in shape.
Expr elements_of(const List& list) {
  require(!list.has_open_shape, "the elements of its list may differ in shape; give the list an element_shape");
  return rows_of(list);
}

List resized(List list, const Expr& length) {
  if (!list.rows) {
    list.planned_length = length;
    return list;
  }
  // One row too many, since some backends have no empty tensors.
  const Expr missing = ops::maximum(length - list.length(), 1);
  const Expr zeros = List{list.dtype, missing}.with_rows(sublist(rows_of(list).shape(), 1)).rows;
  list.rows = ops::slice_by_index(concatenated({list.rows, zeros}, 0), Ints{0}, unsqueezed(length, {0}));
  return list;
}

/// Ready to take `rows`, [count, ...].
List fitted(const List& given, const Expr& rows) {
  const Shape element = sublist(rows.shape(), 1);
  List list = given.with_rows(element);
  if (list.has_open_shape) list.rows = expanded(list.rows, joined({1}, element));
  require(may_equal(sublist(list.rows.shape(), 1), element),
          "it puts {} into a list of {}, but the elements must have one shape; pad them", element,
          sublist(list.rows.shape(), 1));
  return list;
}

bool is_every_position(const Expr& indices, const List& list) {
  const Dim length = list.length()->elements()[0];
  if (indices.dim(0) != length && indices.dim(0) != max(length, 0)) return false;
  if (indices->constant()) return indices->constant()->load().values<int64_t>() == iota(0, length.value());
  const Op* range = indices.made_by(ops::range_1d);
  return range && range->operand("start")->scalar() == 0 && range->operand("step")->scalar() == 1;
}

List scattered(List list, const Expr& indices, const Expr& rows) {
  if (is_every_position(indices, list)) return {.dtype = list.dtype, .rows = rows, .grows = list.grows};
  if (list.grows)
    list = resized(list, ops::maximum(list.length(), cast_to(ops::reduce_max(indices), DType::Int64) + 1));
  list = fitted(list, rows);
  list.rows = ops::scatter_nd(list.rows, unsqueezed(indices, {1}), rows);
  return list;
}

List written(const List& list, const Node& node) {
  return scattered(list, reshaped(node.input(1), {1}), unsqueezed(node.input(2), {0}));
}

Expr picked_rows(const List& list, const Expr& indices) {
  return is_every_position(indices, list) ? rows_of(list) : gathered(rows_of(list), indices, 0);
}

Exprs joined_elements(const List& list) {
  const Expr rows = elements_of(list);
  const Expr lengths = ops::fill(shape_value(rows.builder(), {rows.dim(0)}), size_value(rows.builder(), rows.dim(1)));
  return {reshaped(rows, joined({rows.dim(0) * rows.dim(1)}, sublist(rows.shape(), 2))), lengths};
}

Expr length_of(const List& list) { return cast_to(list.length(), DType::Int32); }

/// Operand 0, with the shape that operand `shape` may give its elements.
List list_of(const Node& node, std::size_t shape) { return with_known_shape(node.item(0).list(), node.input(shape)); }

List new_list(const Node& node, const Expr& length) {
  return with_known_shape({node.dtype("element_dtype", DType::Float32), scalar_as(length, DType::Int64)},
                          node.input(0));
}

List set_item(const Node& node) {
  List list = node.item(0).list();
  list.grows = node.flag("resize_if_index_out_of_bounds");
  list = written(list, node);
  list.grows = false;
  return list;
}

List scatter_into(List list, const Expr& indices, const Expr& rows) {
  list.grows = !indices->constant() || !surely_at_most(static_cast<int64_t>(indices->constant()->statistics().max) + 1,
                                                       list.length()->elements()[0]);
  list = scattered(list, indices, rows);
  list.grows = false;
  return list;
}

List scatter_into_new(const Node& node) {
  const Expr length = node.optional_input(3) ? ops::maximum(node.input(3), 0) : node.builder->scalar(0, DType::Int64);
  return scatter_into({node.input(0).dtype(), cast_to(length, DType::Int64)}, node.input(1), node.input(0));
}

List push_back(const Node& node) {
  const Expr row = unsqueezed(node.input(1), {0});
  List list = fitted(node.item(0).list(), row);
  list.rows = list.rows.dim(0) == 0 ? row : concatenated({list.rows, row}, 0);
  return list;
}

Items pop_back(const Node& node) {
  List list = list_of(node, 1);
  const Expr last = gathered(elements_of(list), -1, 0);
  list.rows = sliced(list.rows, 0, 0, -1);
  return {list, last};
}

void add_tensor_lists(ImporterTable& table) {
  table.add("TensorListReserve", [](const Node& node) { return new_list(node, node.input(1)); });
  table.add("EmptyTensorList", [](const Node& node) { return new_list(node, node.builder->scalar(0, DType::Int64)); });
  table.add("TensorListFromTensor",
            [](const Node& node) { return List{.dtype = node.input(0).dtype(), .rows = node.input(0)}; });
  table.add("TensorListLength", [](const Node& node) { return length_of(node.item(0).list()); });
  table.add("TensorListResize",
            [](const Node& node) { return resized(node.item(0).list(), scalar_as(node.input(1), DType::Int64)); });
  table.add("TensorListGetItem",
            [](const Node& node) { return gathered(elements_of(list_of(node, 2)), node.input(1), 0); });
  table.add("TensorListSetItem", set_item);
  table.add("TensorListStack", [](const Node& node) { return rows_of(list_of(node, 1)); });
  table.add("TensorListGather", [](const Node& node) { return picked_rows(list_of(node, 2), node.input(1)); });
  table.add("TensorListScatter TensorListScatterV2", scatter_into_new);
  table.add("TensorListScatterIntoExistingList",
            [](const Node& node) { return scatter_into(node.item(0).list(), node.input(2), node.input(1)); });
  table.add("TensorListConcat TensorListConcatV2",
            [](const Node& node) { return joined_elements(node.item(0).list()); });
  table.add("TensorListPushBack", push_back);
  table.add("TensorListPopBack", pop_back);
}

Items new_array(const Node& node) {
  List list{node.dtype("dtype", DType::Float32), scalar_as(node.input(0), DType::Int64)};
  list.grows = node.flag("dynamic_size");
  if (node.has("element_shape")) list = with_known_shape(list, node.builder->ints(node.ints("element_shape")));
  return {Error("the handle of a TensorArray has no value"), list};
}

const List& flow(const Node& node) { return node.item(node.operands.size() - 1).list(); }

void add_tensor_arrays(ImporterTable& table) {
  table.add("TensorArrayV3", new_array);
  table.add("TensorArraySizeV3", [](const Node& node) { return length_of(flow(node)); });
  table.add("TensorArrayReadV3", [](const Node& node) { return gathered(elements_of(flow(node)), node.input(1), 0); });
  table.add("TensorArrayWriteV3", [](const Node& node) { return written(flow(node), node); });
  table.add("TensorArrayGatherV3", [](const Node& node) { return picked_rows(flow(node), node.input(1)); });
  table.add("TensorArrayScatterV3",
            [](const Node& node) { return scattered(flow(node), node.input(1), node.input(2)); });
  table.add("TensorArrayConcatV3", [](const Node& node) { return joined_elements(flow(node)); });
  table.add("TensorArrayCloseV3", [](const Node&) { return Items(); });
}

}  // namespace

void add_list_importers(ImporterTable& table) {
  add_tensor_lists(table);
  add_tensor_arrays(table);
}

}  // namespace graphmill::from_tensorflow
