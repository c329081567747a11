#include "frontends/tflite/subgraph.h"

#include "frontends/tflite/options.h"
#include "frontends/tflite/tensors.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_tflite {
namespace {

/// Subgraphs that call others many times could otherwise fill the memory from a small file.
constexpr int64_t most_ops = 2'000'000;

bool takes_stored_integers(std::string_view type) {
  return contains(std::array{"BITCAST", "CAST", "DENSIFY", "IF", "SHAPE", "STABLEHLO_COMPOSITE", "WHILE"}, type);
}

bool has_weights(std::string_view type) {
  return type.ends_with("CONV_2D") || type.starts_with("UNIDIRECTIONAL") || type == "FULLY_CONNECTED" ||
         type == "EMBEDDING_LOOKUP";
}

int64_t index_of(const Attribute& function) { return function.as_kind_of(0).get<int64_t>(); }

}  // namespace

Subgraph::Subgraph(Import& import, int64_t index, int depth)
    : import_(&import), graph_(&element(import.file->model().subgraphs(), index, "subgraph")), depth_(depth) {
  require(depth < Builder::deepest_nesting,
          "branches and loops are nested more than {} deep, or a subgraph calls itself", Builder::deepest_nesting);
}

Items Subgraph::run(const Ints& inputs, const Items& arguments, const Ints& outputs) {
  require(inputs.size() == arguments.size(), "its subgraph takes {}, not {}", counted(inputs.size(), "input"),
          arguments.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) define(inputs[i], arguments[i]);
  for (int64_t i = 0; i < size_of(graph_->operators()); ++i) {
    require(++import_->op_count <= most_ops, "the model has more than {} ops", most_ops);
    const tflite::Operator& op = element(graph_->operators(), i, "op");
    const std::string type = name_of(element(import_->file->model().operator_codes(), op.code(), "operator code"));
    // An op has no name, so it goes by that of its result.
    const std::string name = size_of(op.outputs()) > 0 ? text_of(tensor(op.outputs()->Get(0)).name()) : "";
    origin_ = std::make_shared<const Origin>(Origin{name, type});
    import_->builder->set_origin(origin_);
    at([&] { return printable(type) + " " + quote(name); }, [&] { build(op, type); });
  }
  return map(outputs, [&](int64_t index) { return stored(index); });
}

Items Subgraph::call(const Attribute& function, const Items& arguments) {
  Subgraph callee(*import_, index_of(function), depth_ + 1);
  const Items results = callee.run(ints_of(callee.graph_->inputs()), arguments, ints_of(callee.graph_->outputs()));
  import_->builder->set_origin(origin_);
  return results;
}

std::vector<bool> Subgraph::invariants(const Attribute& function) {
  const tflite::SubGraph& body = element(import_->file->model().subgraphs(), index_of(function), "subgraph");
  const Ints inputs = ints_of(body.inputs());
  const Ints outputs = ints_of(body.outputs());
  return map(iota(0, std::min(std::ssize(inputs), std::ssize(outputs))),
             [&](int64_t i) { return inputs[i] == outputs[i]; });
}

void Subgraph::define(int64_t index, const Item& value) {
  const std::string name = text_of(tensor(index).name());
  if (!values_.emplace(index, value).second) fail("the tensor {} is written twice", quote(name));
  const Expr* result = value.get_if<Expr>();
  if (result && (*result)->name.empty() && import_->value_names.insert(name).second) (*result)->name = name;
}

Item Subgraph::stored(int64_t index) {
  if (const auto found = values_.find(index); found != values_.end()) return found->second;
  const tflite::Tensor& declared = tensor(index);
  const std::string name = text_of(declared.name());
  const auto elements =
      at([&] { return "the tensor " + quote(name); }, [&] { return stored_elements(*import_->file, declared); });
  if (!elements) return Error(fmt::format("no earlier op writes {}; the model is damaged or has a cycle", quote(name)));
  const Expr weight = import_->builder->constant(*elements);
  weight->weight_name = name;
  define(index, is_complex(declared) ? Item(from_tensorflow::Complex{gathered(weight, 0, -1), gathered(weight, 1, -1)})
                                     : weight);
  return values_.at(index);
}

/// `is_hybrid` says that a float op reads it as a weight. The first converters marked those uint8, though they are
/// int8.
Item Subgraph::real(int64_t index, bool is_hybrid) {
  Item item = stored(index);
  if (!item.get_if<Expr>() || !is_quantised(tensor(index))) return item;
  Expr& known = reals_[index];
  if (known) return known;
  Expr integers = item.tensor();
  if (is_hybrid && integers.dtype() == DType::UInt8 && integers->constant())
    integers = import_->builder->constant(integers->constant()->load().reinterpreted(DType::Int8));
  return known = dequantised(integers, tensor(index), *import_->file, *graph_);
}

Item Subgraph::as_declared(const Item& result, int64_t index) const {
  const Expr* value = result.get_if<Expr>();
  if (!value || !value->type().is_tensor()) return result;
  const tflite::Tensor& declared = tensor(index);
  if (!is_float(value->dtype()) || is_float(dtype_of(declared))) return cast_to(*value, dtype_of(declared));
  require(is_quantised(declared), "its result is {}, but has no scale", dtype_of(declared));
  return quantised(*value, declared);
}

void Subgraph::build(const tflite::Operator& op, const std::string& type) {
  const Ints outputs = ints_of(op.outputs());
  Node node{import_->builder, this, type, {}, options_of(*import_->file, op, type)};
  const bool is_hybrid =
      has_weights(type) && !outputs.empty() && tensor(outputs[0]).type() == tflite::TensorType::FLOAT32;
  for (const int64_t index : ints_of(op.inputs())) {
    const bool is_state = index >= 0 && tensor(index).is_variable();
    if (is_state) {
      require(used_states_.insert(index).second && depth_ == 0 && !values_.contains(index),
              "its state {} passes from one op to another, which is not supported",
              quote(text_of(tensor(index).name())));
      import_->has_states = true;
    }
    node.operands.push_back(index == -1 || is_state       ? Expr()
                            : takes_stored_integers(type) ? stored(index)
                                                          : real(index, is_hybrid));
  }
  if ((type == "CAST" || type == "BITCAST") && outputs.size() == 1) {
    const tflite::Tensor& result = tensor(outputs[0]);
    const Attribute name =
        is_complex(result) ? Attribute(lower_case(EnumNameTensorType(result.type()))) : dtype_of(result);
    node.attributes = {{"DstT", name}, {"type", name}};
  }
  Items results = import_->importers.build(node, [&] {
    return map(outputs, [&](int64_t index) {
      const Type declared = declared_type(tensor(index));
      return is_quantised(tensor(index)) ? declared.with_dtype(DType::Float32) : declared;
    });
  });
  require(results.size() >= outputs.size(), "its result {} is not supported", results.size());
  if (!outputs.empty() && size_of(op.custom_options()) == 0 && node.has("activation"))
    results[0] = results[0].get_if<Expr>() ? activated(results[0].tensor(), node, "activation") : results[0];
  for (std::size_t i = 0; i < outputs.size(); ++i) define(outputs[i], as_declared(results[i], outputs[i]));
}

}  // namespace graphmill::from_tflite
