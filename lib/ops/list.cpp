#include "ops/list.h"

#include "ir/fold.h"
#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/layout.h"

// Where a list comes straight from `make_list`, the ops on it decompose into ops on its tensors.
namespace graphmill::ops {
namespace {

using List = std::vector<Tensor>;

Tensor tensor_in(const Datum& datum) { return std::get<Constant>(datum).load(); }

/// An insertion may go one past the last element, which is where both go without an index.
int64_t position(std::optional<int64_t> index, int64_t length, bool inserts) {
  const int64_t last = inserts ? length : length - 1;
  const int64_t place = index ? *index + (*index < 0 ? length : 0) : last;
  require(place >= 0 && place <= last, "the index {} is out of range for a list of {}", index.value_or(last), length);
  return place;
}

int64_t position(const Datum& index, const List& items, bool inserts = false) {
  const bool given = std::holds_alternative<Constant>(index);
  return position(given ? std::optional(tensor_in(index).item<int64_t>()) : std::nullopt, std::ssize(items), inserts);
}

int64_t position(const Rewriter& op, const Exprs& items, bool inserts = false) {
  return position(op->has("index") ? std::optional(op->integer("index")) : std::nullopt, std::ssize(items), inserts);
}

Exprs items_of(Rewriter& op) {
  const Op* source = op["ls"].made_by(make_list);
  if (!source) throw NotKnown("works on a list whose elements are settled only at run time");
  return op.use(source->operands());
}

Expr list_of(Rewriter& op, const Exprs& items) { return op.build(make_list, items, {{"dtype", op->dtype()}}); }

Types list_type(const Op& op) {
  if (op.operand_count() == 0) return {Type::list(Type::unranked(parse_dtype(op.text("dtype"))), 0)};
  Type element = op.type();
  for (const Value* item : op.operands()) element = either(element, item->type());
  return {Type::list(element.with_dtype(op.dtype()), static_cast<int64_t>(op.operand_count()))};
}

Shape joined_shape(const Op& op) {
  Shape sizes = op.shape();
  const int64_t axis = normal_axis(op.integer("axis"), op.rank() + (op.flag("new_axis") ? 1 : 0));
  if (op.flag("new_axis")) sizes.insert(sizes.begin() + axis, 1);
  sizes[axis] = sizes[axis] * op.type().length();
  return sizes;
}

/// A list operand's type, once it is known to be one.
const Type& known_list(const Op& op) {
  op.dtype();
  return op.type();
}

}  // namespace

Tensor join_tensors(List parts, int64_t axis, bool new_axis, const Type& expected) {
  if (parts.empty()) {
    const Shape sizes = expected.has_rank() ? expected.shape() : Shape{0};
    return {expected.dtype(), map(sizes, [](const Dim& size) { return size.is_constant() ? size.value() : 0; })};
  }
  for (Tensor& part : parts) {
    Ints sizes = part.shape();
    if (new_axis) sizes.insert(sizes.begin() + normal_axis(axis, part.rank() + 1), 1);
    part = part.reshaped(sizes);
  }
  return compute(concat, Operands(parts.begin(), parts.end()), {{"axis", axis}})[0];
}

const OpDef make_list{
    .name = "make_list",
    .operands = {many(data("values"))},
    .attributes = {{"dtype", DType::Float32}},
    .infer = list_type,
    .execute = [](const Op&, const Data& operands, const RunBlock&) { return Data{map(operands, tensor_in)}; },
};

const OpDef list_insert{
    .name = "list_insert",
    .operands = {list("ls"), data("value"), maybe(indices("index"))},
    .infer =
        [](const Op& op) {
          require(op.dtype("value") == op.dtype(), "cannot put {} into {}", op.type("value"), op.type());
          const Type both = either(known_list(op), Type::list(op.type("value").with_dtype(op.dtype()), 1));
          return Types{Type::list(both.element(), op.type().length() + 1)};
        },
    .decompose =
        [](Rewriter& op) {
          Exprs items = items_of(op);
          items.insert(items.begin() + position(op, items, true), op["value"]);
          return list_of(op, items);
        },
    .execute =
        [](const Op&, const Data& operands, const RunBlock&) {
          List items = std::get<List>(operands[0]);
          items.insert(items.begin() + position(operands[2], items, true), tensor_in(operands[1]));
          return Data{items};
        },
};

const OpDef list_erase{
    .name = "list_erase",
    .operands = {list("ls"), maybe(indices("index"))},
    .infer = [](const Op& op) { return Types{Type::list(op.type().element(), known_list(op).length() - 1)}; },
    .decompose =
        [](Rewriter& op) {
          Exprs items = items_of(op);
          items.erase(items.begin() + position(op, items));
          return list_of(op, items);
        },
    .execute =
        [](const Op&, const Data& operands, const RunBlock&) {
          List items = std::get<List>(operands[0]);
          items.erase(items.begin() + position(operands[1], items));
          return Data{items};
        },
};

const OpDef list_read{
    .name = "list_read",
    .operands = {list("ls"), indices("index")},
    .infer = [](const Op& op) { return Types{op.type().element()}; },
    .decompose =
        [](Rewriter& op) {
          const Exprs items = items_of(op);
          if (op->is_constant("index") || !op->result().type().is_fixed()) return items[position(op, items)];
          return gathered(stacked(items, 0), reshaped(op["index"], {}), 0);
        },
    .execute =
        [](const Op&, const Data& operands, const RunBlock&) {
          const List& items = std::get<List>(operands[0]);
          return Data{Constant(items[position(operands[1], items)])};
        },
};

const OpDef list_length{
    .name = "list_length",
    .operands = {list("ls")},
    .infer = [](const Op&) { return Types{Type::scalar(DType::Int64)}; },
    .elements = [](const Op& op) { return known_list(op).length().is_global() ? Shape{op.type().length()} : Shape(); },
    .execute =
        [](const Op&, const Data& operands, const RunBlock&) {
          return Data{Constant(Tensor::scalar<int64_t>(std::ssize(std::get<List>(operands[0]))))};
        },
};

const OpDef list_concat{
    .name = "list_concat",
    .operands = {list("ls")},
    .attributes = {{"axis", 0}, {"new_axis", false}},
    .infer = shaped([](const Op& op) {
      return map(joined_shape(op), [](const Dim& size) { return size.is_global() ? size : Dim::unknown(); });
    }),
    .decompose =
        [](Rewriter& op) {
          return op->flag("new_axis") ? stacked(items_of(op), op->integer("axis"))
                                      : concatenated(items_of(op), op->integer("axis"));
        },
    .execute =
        [](const Op& op, const Data& operands, const RunBlock&) {
          return Data{Constant(
              join_tensors(std::get<List>(operands[0]), op.integer("axis"), op.flag("new_axis"), op.result().type()))};
        },
};

void add_list_ops(OpTable& table) {
  table.add("list", {make_list, list_insert, list_erase, list_read, list_length, list_concat});
}

}  // namespace graphmill::ops
