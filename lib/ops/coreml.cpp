#include "ops/coreml.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/formulas/gates.h"
#include "ops/list.h"
#include "ops/quantisation.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/suppression.h"

namespace graphmill::ops::coreml {
namespace {

int64_t vector_axis(const Op& op) { return normal_axis(op.integer("vector_axis"), op.rank()); }

Types palette_type(const Op& op) {
  require(is_unsigned(op.dtype()) && bit_width(op.dtype()) <= 8, "indices cannot be {}", op.dtype());
  expect_shape(op, "lut", joined(unknown_shape(op.rank()), {int64_t{1} << bit_width(op.dtype()), Dim::unknown()}));
  Ints sizes = fixed(op.shape());
  const Ints lut = fixed(op.shape("lut"));
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    require(lut[axis] > 0 && sizes[axis] % lut[axis] == 0, "the groups of lut {} do not divide {}", lut, sizes);
  sizes[vector_axis(op)] *= lut.back();
  return {Type(op.dtype("lut"), to_shape(sizes))};
}

Expr palette_by_gather(Rewriter& op) {
  const Shape groups = sublist(op->shape("lut"), 0, -2);
  const Dim entries = op["lut"].dim(-2);
  Expr first = reshaped(positions(op, product(groups)) * entries.value(), groups);
  for (const int64_t axis : iota(0, op->rank())) {
    if (groups[axis] != 1) first = repeated(first, axis, op->shape()[axis] / groups[axis]);
  }
  const Expr rows = reshaped(op["lut"], {product(groups) * entries, op["lut"].dim(-1)});
  const Expr vectors = gathered(rows, cast_to(op["indices"], DType::Int64) + first, 0);
  return reshaped(moved_axis(vectors, -1, vector_axis(*op) + 1), op->result().shape());
}

Types sparse_type(const Op& op) {
  expect_rank(op, "nonzero_data", 1);
  require(op.dtype("mask") == DType::UInt1, "mask must be uint1, not {}", op.dtype("mask"));
  return {op.type("mask").with_dtype(op.dtype())};
}

Expr sparse_by_gather(Rewriter& op) {
  const Expr is_set = reshaped(cast_to(op["mask"], DType::Int64), {-1});
  const Expr values = concatenated({full(op, {1}, 0, op->dtype()), op["nonzero_data"]}, 0);
  return reshaped(gathered(values, cumsum(is_set, 0) * is_set, 0), op->shape("mask"));
}

/// The dense op that a sparse one is the pruned form of. The operands after the mask are its own.
Expr pruned(const OpDef& dense, Builder& builder, const Exprs& operands, const Attributes& attributes) {
  const Expr codes = builder.build(sparse_to_dense, {operands[0], operands[1]});
  const Expr values = builder.build(dense, joined<Expr>({codes}, sublist<Expr>(operands, 2)), attributes);
  return select(cast_to(operands[1], DType::Bool), values, 0);
}

OpDef pruned_form(std::string name, const OpDef& dense, const std::vector<OperandSpec>& more_operands,
                  std::vector<AttributeSpec> attributes) {
  const auto infer = [&dense](const Op& op) {
    Program scratch;
    Builder builder(scratch);
    const Exprs stand_ins = map(
        op.operands(), [&](const Value* x) { return builder.use(x ? &scratch.body().add_input(x->type()) : nullptr); });
    return Types{op.type("mask").with_dtype(pruned(dense, builder, stand_ins, op.attributes()).dtype())};
  };
  return {
      .name = std::move(name),
      .operands = joined({any("nonzero_data"), indices("mask")}, more_operands),
      .attributes = std::move(attributes),
      .infer = infer,
      .decompose = [&dense](Rewriter& op) { return pruned(dense, op, op.use(op->operands()), op->attributes()); },
      .decompresses = true,
  };
}

/// A recurrent layer, as the core's.
struct Layer {
  const OpDef* core;
  Texts activations;  // the attributes that name them, in the core's order
};

int64_t direction_count(const Op& op) { return op.text("direction") == "bidirectional" ? 2 : 1; }

Types recurrent_types(const Op& op) {
  expect_rank(op, "x", 3);
  expect_rank(op, "weight_hh", 2);
  const Shape state{op.shape()[1], op.type("weight_hh").dim(1) * direction_count(op)};
  expect_shape(op, "initial_h", state);
  Types types(op.def().result_count, Type(op.dtype(), state));
  types[0] = Type(op.dtype(), joined({op.flag("output_sequence") ? op.shape()[0] : 1}, state));
  return types;
}

Exprs by_core_layer(Rewriter& op, const Layer& layer) {
  const int64_t directions = direction_count(*op);
  const Dim batch = op->shape()[1];
  const Dim hidden = op["weight_hh"].dim(1);
  const auto parameter = [&](const std::string& name) {
    const Ints gates = formulas::gate_permutation(*layer.core, name, formulas::coreml_gates, formulas::core_gates);
    Exprs each;
    for (const std::string& own : sublist<std::string>({name, name + "_back"}, 0, directions)) {
      if (op[own]) each.push_back(formulas::reordered_gates(op[own], gates));
    }
    require(each.empty() || std::ssize(each) == directions, "{} is needed for both directions", name);
    return each.empty() ? Expr() : stacked(each, 0);
  };
  const auto state = [&](std::string_view name) {
    return transposed(reshaped(op[name], {batch, directions, hidden}), {1, 0, 2});
  };
  const Expr bias = parameter("bias");
  Operands operands{
      op["x"], parameter("weight_ih"), parameter("weight_hh"), bias ? padded(bias, {0}, {bias.dim(1)}) : bias,
      {},      state("initial_h")};
  if (op->is(lstm)) operands.insert(operands.end(), {state("initial_c"), parameter("peephole")});
  Texts activations = map(layer.activations, [&](const std::string& attribute) {
    std::string name = op->text(attribute);
    name[0] += 'A' - 'a';
    return name;
  });
  if (directions == 2) activations = joined(activations, activations);

  Exprs results = layer.core->all(operands, {{"direction", op->text("direction")}, {"activations", activations}});
  for (Expr& result : results) {
    const Shape leading = sublist(result.shape(), 0, -3);
    result = reshaped(moved_axis(result, -3, -2), joined(leading, {batch, directions * hidden}));
  }
  if (op->text("direction") == "reverse") results[0] = reversed(results[0], 0);
  if (!op->flag("output_sequence")) results[0] = unsqueezed(results[1], {0});
  return results;
}

OpDef recurrent(std::string name, const Layer& layer, const std::vector<OperandSpec>& more_operands = {}) {
  const bool has_cell = !more_operands.empty();
  std::vector<AttributeSpec> attributes{
      choice("direction", joined<std::string>({"forward", "reverse"}, Texts(has_cell ? 1 : 0, "bidirectional"))),
      {"output_sequence", true},
      choice("activation", {"tanh", "sigmoid", "relu"}),
      choice("recurrent_activation", {"sigmoid", "tanh", "relu"}),
      choice("cell_activation", {"tanh", "sigmoid", "relu"})};
  return {
      .name = std::move(name),
      .operands = joined({data("x"), data("initial_h"), data("weight_ih"), data("weight_hh"), maybe(data("bias"))},
                         more_operands),
      .attributes = sublist(attributes, 0, 2 + std::ssize(layer.activations)),
      .accepts = Accepts::Floats,
      .infer = recurrent_types,
      .decompose = [layer](Rewriter& op) { return by_core_layer(op, layer); },
      .result_count = has_cell ? 3 : 2,
  };
}

using List = std::vector<Tensor>;

constexpr int64_t longest_list = 1 << 24;

int64_t place_in(const Datum& index, int64_t limit) {
  const auto place = std::get<Constant>(index).load().item<int64_t>();
  require(place >= 0 && place < limit, "the index {} is out of range for a list", place);
  return place;
}

Types new_list_type(const Op& op) {
  const Shape sizes = map(op.ints("elem_shape"), [](int64_t size) { return size < 0 ? Dim::unknown() : size; });
  return {Type::list(Type(parse_dtype(op.text("dtype")), sizes), Dim::unknown())};
}

Data run_write(const Op& op, const Data& operands, const RunBlock& /*run*/) {
  List items = std::get<List>(operands[0]);
  const std::size_t place = place_in(operands[1], longest_list);
  items.resize(std::max(items.size(), place + 1), join_tensors({}, 0, false, op.type().element()));
  items[place] = std::get<Constant>(operands[2]).load();
  return {items};
}

Data run_gather(const Op& op, const Data& operands, const RunBlock& /*run*/) {
  const List& items = std::get<List>(operands[0]);
  const Ints places = map(std::get<Constant>(operands[1]).load().values<int64_t>(),
                          [&](int64_t index) { return place_in(Constant(Tensor::scalar(index)), std::ssize(items)); });
  return {Constant(join_tensors(picked(items, places), 0, true, op.result().type()))};
}

}  // namespace

const OpDef lut_to_dense{
    .name = "coreml.lut_to_dense",
    .operands = {indices("indices"), data("lut")},
    .attributes = {{"vector_axis", 0}},
    .infer = palette_type,
    .decompose = palette_by_gather,
    .decompresses = true,
};

const OpDef sparse_to_dense{
    .name = "coreml.sparse_to_dense",
    .operands = {data("nonzero_data"), indices("mask")},
    .infer = sparse_type,
    .decompose = sparse_by_gather,
    .decompresses = true,
};

const OpDef sparse_dequantize = pruned_form("coreml.sparse_dequantize", dequantize,
                                            {any("scale"), maybe(any("zero_point"))}, {{"axis", 1}, {"block_size", 0}});
const OpDef sparse_lut_to_dense = pruned_form("coreml.sparse_lut_to_dense", lut_to_dense, {any("lut")}, {});

const OpDef rnn = recurrent("coreml.rnn", {&ops::rnn, {"activation"}});
const OpDef gru = recurrent("coreml.gru", {&ops::gru, {"recurrent_activation", "activation"}});
const OpDef lstm = recurrent("coreml.lstm", {&ops::lstm, {"recurrent_activation", "cell_activation", "activation"}},
                             {data("initial_c"), maybe(data("peephole")), maybe(data("weight_ih_back")),
                              maybe(data("weight_hh_back")), maybe(data("bias_back")), maybe(data("peephole_back"))});

const OpDef argsort{
    .name = "coreml.argsort",
    .operands = {data("x")},
    .attributes = {{"axis", -1}, {"ascending", false}},
    .accepts = Accepts::Numbers,
    .infer = shaped(DType::Int64, [](const Op& op) { return op.shape(); }),
    .decompose =
        [](Rewriter& op) { return topk.all({op["x"], size_value(op, op->shape()[op->axis()])}, op->attributes())[1]; },
};

const OpDef non_negative{
    .name = "coreml.non_negative",
    .operands = {data("indices")},
    .accepts = Accepts::Integers,
    .infer = same_type,
    .kernel =
        [](const Op& op) {
          const double least = op.constant().statistics().min;
          require(least >= 0, "the index {} is negative, which Core ML does not allow from iOS17 on", least);
          return op.tensor();
        },
    .decompose = [](Rewriter& op) { return op["indices"]; },
};

const OpDef make_list{
    .name = "coreml.make_list",
    .operands = {indices("init_length")},
    .attributes = {{"dtype", DType::Float32}, required("elem_shape", Ints())},
    .infer = new_list_type,
    .execute =
        [](const Op& op, const Data& operands, const RunBlock&) {
          return Data{
              List(place_in(operands[0], longest_list), join_tensors({}, 0, false, op.result().type().element()))};
        },
};

const OpDef list_write{
    .name = "coreml.list_write",
    .operands = {list("ls"), indices("index"), data("value")},
    .infer =
        [](const Op& op) {
          require(may_equal(op.type("value"), op.type().element()), "cannot put {} into {}", op.type("value"),
                  op.type());
          return Types{Type::list(op.type().element(), Dim::unknown())};
        },
    .execute = run_write,
};

const OpDef list_gather{
    .name = "coreml.list_gather",
    .operands = {list("ls"), indices("indices")},
    .infer = shaped([](const Op& op) {
      expect_rank(op, "indices", 1);
      return joined(op.shape("indices"), op.type().element().shape());
    }),
    .execute = run_gather,
};

void add_ops(OpTable& table) {
  table.add("coreml", {lut_to_dense, sparse_to_dense, sparse_dequantize, sparse_lut_to_dense, rnn, gru, lstm, argsort,
                       non_negative, make_list, list_write, list_gather, suppression});
}

}  // namespace graphmill::ops::coreml
