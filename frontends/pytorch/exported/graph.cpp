#include "frontends/pytorch/exported/graph.h"

#include "frontends/pytorch/builtins.h"
#include "frontends/pytorch/values/aliasing.h"
#include "frontends/pytorch/values/control.h"
#include "ops/formulas/control.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

constexpr std::string_view op_prefix = "torch.ops.";
constexpr std::string_view higher_order_prefix = "torch.ops.higher_order.";

/// From Python's functions on sizes to TorchScript's names for them.
std::string_view builtin_name(std::string_view target) {
  static const std::map<std::string_view, std::string_view> renamed{
      {"mod", "remainder"},   {"truediv", "div"},       {"and_", "__and__"},     {"or_", "__or__"},
      {"sym_float", "Float"}, {"sym_int", "Int"},       {"trunc", "Int"},        {"sym_max", "max"},
      {"sym_min", "min"},     {"sym_not", "__not__"},   {"_sym_sqrt", "sqrt"},   {"sym_sum", "sum"},
      {"pos", "wait"},        {"lshift", "__lshift__"}, {"rshift", "__rshift__"}};
  const std::string_view name = target.substr(target.rfind('.') + 1);
  return renamed.contains(name) ? renamed.at(name) : name;
}

/// The path of the innermost module in `key,path,class;key,path,class`.
std::string module_of(const JsonNode& node) {
  const std::optional<JsonNode> metadata = node.find("metadata");
  const std::optional<JsonNode> stack = metadata ? metadata->find("nn_module_stack") : std::nullopt;
  if (!stack) return "";
  const auto fields = split_text(std::string_view(stack->string()).substr(stack->string().rfind(';') + 1), ',');
  return fields.size() == 3 ? std::string(fields[1]) : "";
}

/// A node goes by the name of its first result.
std::string name_of_node(const JsonNode& node) {
  if (const std::optional<JsonNode> name = node.find("name")) return name->string();
  for (const JsonNode& output : node["outputs"].items()) {
    JsonNode given = alternative(output);
    if (given.is_array() && !given.items().empty()) given = given.items()[0];
    if (given.is_object() && alternative(given).is_string()) return alternative(given).string();
  }
  return "";
}

/// PyTorch 2.10 records an axis too many for the last states of an LSTM, and the type of the values for the positions
/// and the counts of `unique`. It computes neither so.
bool misrecords_later_results(std::string_view op) { return op == "aten.lstm" || op.find("unique") != op.npos; }

std::optional<Attribute> attribute_from(const IValue& value) {
  if (value.get_if<std::string>()) return value.text();
  if (value.get_if<bool>()) return value.boolean();
  if (value.get_if<int64_t>()) return value.integer();
  if (value.get_if<double>()) return value.real();
  if (!value.is_sequence()) return std::nullopt;
  const auto all = [&]<class T>(T) { return std::ranges::all_of(value.items(), &IValue::get_if<T>); };
  if (all(int64_t{})) return value.ints();
  return all(double{}) ? std::optional<Attribute>(map(value.items(), std::mem_fn(&IValue::real))) : std::nullopt;
}

}  // namespace

Graph::Graph(Import& import, AtenTable& table, const FlexibleSizes& sizes, const JsonNode& graph)
    : import_(&import), table_(&table), sizes_(&sizes), graph_(graph) {
  for (const JsonNode& record : graph["tensor_values"].members()) records_.emplace(record.key(), record);
}

const JsonNode& Graph::record(const std::string& name) const {
  require(records_.contains(name), "the archive does not describe the tensor {}", quote(name));
  return records_.at(name);
}

IValue Graph::named(const JsonNode& name) const {
  require(values_.contains(name.string()), "nothing defines the value {}", quote(name.string()));
  reads_misrecorded_ |= misrecorded_.contains(name.string());
  return values_.at(name.string());
}

IValue Graph::value(const JsonNode& argument) const {
  const JsonNode given = alternative(argument);
  const std::string& kind = given.key();
  const auto each = [&](const auto& read) {
    return import_->heap.list(map(given.items(), [&](const JsonNode& item) { return IValue(read(item)); }));
  };
  const auto nested = [&](const JsonNode& item) { return value(item); };
  if (kind == "as_none") return {};
  if (kind == "name" || kind == "as_name") return named(given);
  if (kind == "as_tensor") return given.is_string() ? named(given) : value(given);
  if (kind == "as_int") return given.integer();
  if (kind == "as_float") return given.real();
  if (kind == "as_bool") return given.boolean();
  if (kind == "as_string") return given.string();
  if (kind == "as_ints") return each(std::mem_fn(&JsonNode::integer));
  if (kind == "as_floats") return each(std::mem_fn(&JsonNode::real));
  if (kind == "as_bools") return each(std::mem_fn(&JsonNode::boolean));
  if (kind == "as_strings") return each(std::mem_fn(&JsonNode::string));
  if (kind == "as_scalar_type") return script_dtype_number(given);
  if (kind == "as_device") return std::string("cpu");
  // Both as TorchScript numbers them.
  if (kind == "as_layout") return given.integer() == 7 ? 0 : 1;
  if (kind == "as_memory_format") return given.integer() == 1 ? 0 : given.integer() == 4 ? 1 : given.integer();
  if (kind.starts_with("as_sym_") || kind.starts_with("as_optional_tensor") || kind == "as_tensors")
    return given.is_array() ? each(nested) : nested(given);
  fail("an argument of the kind {} is not supported", printable(kind));
}

void Graph::define(const JsonNode& output, const IValue& result, bool is_checked) {
  const JsonNode given = alternative(output);
  if (given.is_array()) {
    const std::vector<JsonNode> parts = given.items();
    if (parts.empty() || !parts[0].is_object()) return;
    require(result.items().size() == parts.size(), "gives {} parts, but PyTorch recorded {}", result.items().size(),
            parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i) define(parts[i], result.items()[i], is_checked);
  } else if (given.is_object()) {
    define(given, result, is_checked);
  } else if (given.key() == "name" || given.key() == "as_name") {
    values_[given.string()] = result;
    if (reads_misrecorded_) misrecorded_.insert(given.string());
    if (!is_checked || reads_misrecorded_ || !result.if_tensor()) return;
    TensorImpl& tensor = result.tensor();
    const JsonNode& meta = record(given.string());
    sizes_->check(tensor.type, meta);
    const Shape strides = recorded_sizes(meta["strides"]);
    if (is_fixed(strides) && tensor.type.has_rank() && std::ssize(strides) == tensor.type.rank())
      tensor.strides = strides;
    if (import_->heap.scope() == 0) import_->name_results(result, given.string());
  }
}

IValues Graph::run(const IValues& inputs) {
  const std::vector<JsonNode> parameters = graph_["inputs"].items();
  require(parameters.size() == inputs.size(), "a graph has {}, but is given {}", counted(parameters.size(), "input"),
          inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) define(parameters[i], inputs[i], false);
  for (const JsonNode& node : graph_["nodes"].items()) import_node(node);
  return map(graph_["outputs"].items(), [&](const JsonNode& output) { return value(output); });
}

void Graph::import_node(const JsonNode& node) {
  const std::string& target = node["target"].string();
  const std::string type = target.starts_with(op_prefix) ? target.substr(op_prefix.size()) : target;
  const std::string short_type =
      target.starts_with(op_prefix) && std::ranges::count(type, '.') > 1 ? type.substr(0, type.rfind('.')) : type;
  const Origin origin = import_->set_origin(module_of(node), name_of_node(node), short_type);
  at([&] { return printable(origin.type) + " " + quote(origin.name); },
     [&] {
       const std::vector<JsonNode> outputs = node["outputs"].items();
       reads_misrecorded_ = false;
       const std::optional<IValues> known = call(target, node);
       const IValues results = known ? *known : opaque(short_type, node);
       if (outputs.size() == 1 && alternative(outputs[0]).is_array() &&
           !(results.size() == 1 && results[0].is_sequence()))
         return define(outputs[0], import_->heap.tuple(results), true);
       for (std::size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) {
         define(outputs[i], results[i], true);
         reads_misrecorded_ |= misrecords_later_results(short_type);
       }
     });
}

std::optional<IValues> Graph::call(const std::string& target, const JsonNode& node) {
  const std::vector<JsonNode> inputs = node["inputs"].items();
  if (target.starts_with(higher_order_prefix)) {
    return call_higher_order(std::string_view(target).substr(higher_order_prefix.size()),
                             map(inputs, [](const JsonNode& input) { return input["arg"]; }));
  }
  const Arguments arguments =
      map(inputs, [&](const JsonNode& input) { return Argument{input["name"].string(), value(input["arg"])}; });
  const std::vector<std::string_view> parts = split_text(target, '.');
  const std::optional<IValue> result = target.starts_with(op_prefix) && parts.size() == 5
                                           ? table_->call(*import_, fmt::format("{}::{}", parts[2], parts[3]),
                                                          std::string(parts[4] == "default" ? "" : parts[4]), arguments)
                                           : call_builtin(*import_, builtin_name(target), arguments);
  if (!result) return std::nullopt;
  const Cell* several = result->if_container();
  return several && several->kind == Cell::Kind::Tuple ? result->items() : IValues{*result};
}

IValues Graph::call_graph(const JsonNode& argument, const IValues& inputs) const {
  return Graph(*import_, *table_, *sizes_, argument["as_graph"]["graph"]).run(inputs);
}

std::optional<IValues> Graph::call_higher_order(std::string_view op, const std::vector<JsonNode>& arguments) {
  Heap& heap = import_->heap;
  const auto argument = [&](std::size_t i) -> const JsonNode& {
    require(i < arguments.size(), "has too few arguments");
    return arguments[i];
  };
  const auto list = [&](std::size_t i) { return value(argument(i)).items(); };
  const auto from = [&](int64_t first) {
    return map(sublist(arguments, first), [&](const JsonNode& each) { return value(each); });
  };
  const auto truth = [&](const IValue& test) {
    return test.if_tensor() ? IValue::number(cast_to(read(heap, test.tensor()), DType::Bool)) : test;
  };
  if (op == "wrap_with_set_grad_enabled") return call_graph(argument(1), from(2));
  if (op == "wrap_with_autocast") {
    // Float32 is what it would be computed in anyway.
    require(!value(argument(2)).boolean() || value(argument(1)) == IValue(number_of(DType::Float32)),
            "autocast is not supported; export the model without it, and choose the precision with --precision");
    return call_graph(argument(4), from(5));
  }
  if (op == "map_impl") return scan(argument(0), {}, list(1), list(2));
  if (op == "scan") return scan(argument(0), list(1), list(2), list(3));
  if (op != "cond" && op != "while_loop") return std::nullopt;

  Cell& results = heap.make(Cell::Kind::Variable, op == "cond" ? IValues() : list(2));
  const auto run_into_results = [&](const JsonNode& graph, const IValues& inputs) {
    IValues outputs = call_graph(graph, inputs);
    heap.overwrite(results).items = std::move(outputs);
  };
  if (op == "cond") {
    branch(heap, truth(value(argument(0))),
           [&](bool outcome) { run_into_results(argument(outcome ? 1 : 2), list(3)); });
  } else {
    const auto inputs = [&] { return joined(results.known().items, list(3)); };
    repeat_while(
        heap, [&] { return truth(call_graph(argument(0), inputs()).at(0)); },
        [&] { run_into_results(argument(1), inputs()); });
  }
  return results.known().items;
}

IValues Graph::scan(const JsonNode& body, const IValues& states, const IValues& sequences,
                    const IValues& others) const {
  Heap& heap = import_->heap;
  const auto exprs = [&](const IValues& tensors) {
    return Exprs(map(tensors, [&](const IValue& x) { return read(heap, x.tensor()); }));
  };
  const auto tensors = [&](const Exprs& values) {
    return map(values, [&](const Expr& x) -> IValue { return new_tensor(heap, x, std::nullopt); });
  };
  require(!sequences.empty(), "has nothing to go over");
  const auto along_first = [](const Expr& x) { return formulas::Sequence{x}; };
  return tensors(formulas::scan(exprs(states), map(exprs(sequences), along_first), [&](const Exprs& inputs) {
    const Heap::Speculation speculation(heap);
    const IValues outputs = call_graph(body, joined(tensors(inputs), others));
    require(speculation.changes().empty(), "its body writes to a tensor from outside");
    return exprs(outputs);
  }));
}

/// An op that we do not know still loads, so that a rule can replace it.
IValues Graph::opaque(const std::string& target, const JsonNode& node) {
  require(!target.ends_with('_') && !target.starts_with("higher_order") && !node["outputs"].items().empty(),
          "is not supported; export the model after run_decompositions(), which may spell it otherwise");
  Heap& heap = import_->heap;
  IValues operands;
  Attributes attributes;
  for (const JsonNode& input : node["inputs"].items()) {
    const IValue given = value(input["arg"]);
    if (const std::optional<Attribute> attribute = attribute_from(given)) {
      attributes.push_back({input["name"].string(), *attribute});
    } else {
      operands = joined(std::move(operands), given.is_sequence() ? given.items() : IValues{given});
    }
  }
  Types types;
  for (const JsonNode& output : node["outputs"].items()) {
    for (const JsonNode& part : alternative(output).one_or_more()) {
      require(part.is_object() && part.find("name"), "is not supported, and gives something other than tensors");
      const JsonNode& meta = record(part["name"].string());
      types.emplace_back(recorded_dtype(meta), recorded_sizes(meta["sizes"]));
    }
  }
  const Exprs inputs = map(operands, [&](const IValue& x) {
    return x.is_none() ? Expr() : x.if_tensor() ? read(heap, x.tensor()) : x.scalar(import_->builder);
  });
  return map(import_->builder.opaque(target, inputs, attributes, types), [&](const Expr& result) -> IValue {
    const bool may_be_view = !operands.empty() && operands[0].if_tensor() && target.starts_with("aten.");
    return may_be_view ? new_view_or_copy(heap, operands[0].tensor(), result) : new_tensor(heap, result, std::nullopt);
  });
}

}  // namespace graphmill::from_pytorch
