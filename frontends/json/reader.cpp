#include "frontends/json/reader.h"

#include <ranges>

#include "formats/json/attributes.h"
#include "formats/json/graph.h"
#include "frontends/json/outline.h"
#include "ir/builder.h"
#include "support/text.h"

namespace graphmill::from_json {
namespace {

using Nodes = std::vector<JsonNode>;
using Scope = std::unordered_map<std::string, Value*>;

Nodes members_of(const JsonNode& object, std::string_view key) {
  const auto found = object.find(key);
  return found ? found->members() : Nodes();
}

Symbol read_symbol(const JsonNode& node) {
  node.check_keys({"min", "max", "sizes"});
  Symbol symbol{.name = node.key(), .sizes = map(items_of(node, "sizes"), std::mem_fn(&JsonNode::integer))};
  if (!symbol.sizes.empty()) {
    if (node.find("min") || node.find("max")) node.fail("give either the sizes or a range, not both");
    symbol.min = std::ranges::min(symbol.sizes);
    symbol.max = std::ranges::max(symbol.sizes);
  }
  if (const auto min = node.find("min")) symbol.min = min->integer();
  if (const auto max = node.find("max")) symbol.max = max->integer();
  if (symbol.min < 0 || symbol.min > symbol.max || symbol.max > largest_dim) {
    node.fail("{}..{} is not a range within 0..{}", symbol.min, symbol.max, largest_dim);
  }
  return symbol;
}

/// In the order of the definition. An operand that is left out is nothing.
std::vector<std::optional<JsonNode>> operand_nodes(const JsonNode& op, const OpDef& def) {
  std::vector<std::optional<JsonNode>> nodes;
  const auto inputs = op.find("inputs");
  if (!inputs || !inputs->is_object()) {
    for (const JsonNode& node : items_of(op, "inputs"))
      nodes.push_back(node.is_null() ? std::nullopt : std::optional(node));
    return nodes;
  }
  inputs->check_keys(map(def.operands, [](const OperandSpec& spec) { return std::string(spec.name); }));
  for (const OperandSpec& spec : def.operands) {
    if (spec.count != OperandSpec::Count::Many) {
      nodes.push_back(inputs->find(spec.name));
    } else {
      std::ranges::copy(items_of(*inputs, spec.name), std::back_inserter(nodes));
    }
  }
  return nodes;
}

template <class Port>
void read_ports(const JsonNode& function, std::string_view key, std::map<std::string, Port>& ports) {
  for (const JsonNode& entry : members_of(function, key)) {
    const Attributes fields = read_attributes(entry);
    ports[entry.key()] = entry.blame([&] { return Port::from(fields); });
  }
}

Ports read_ports(const JsonNode& function) {
  Ports ports;
  read_ports(function, "images", ports.images);
  read_ports(function, "classifiers", ports.classifiers);
  for (const JsonNode& entry : members_of(function, "states")) ports.states.push_back({entry.key(), entry.string()});
  return ports;
}

/// Tools that sort keys would change the default function, if it were simply the first.
Nodes default_first(const JsonNode& graph) {
  Nodes functions = graph["functions"].members();
  if (functions.empty()) graph["functions"].fail("expected at least one function");
  if (const auto name = graph.find("default_function")) {
    const Texts names = map(functions, std::mem_fn(&JsonNode::key));
    if (!contains(names, name->string())) name->fail("{}", unknown_name("function", name->string(), names));
    std::ranges::stable_partition(functions,
                                  [&](const JsonNode& function) { return function.key() == name->string(); });
  }
  return functions;
}

/// Reads one function.
class Reader {
 public:
  Reader(const NamedConstants& weights, const OpTable& ops, InputShapes& shapes)
      : weights_(weights), ops_(ops), shapes_(shapes) {}

  Program read(const JsonNode& graph) && {
    for (const JsonNode& entry : members_of(graph, "names")) true_names_[entry.key()] = entry.string();
    for (const JsonNode& entry : members_of(graph, "dims")) symbols_[entry.key()] = read_symbol(entry);
    const Outline outline(graph);
    scopes_.emplace_back();
    for (const JsonNode& constant : members_of(graph, "constants")) add_constant(constant);
    const Nodes inputs = items_of(graph, "inputs");
    for (const JsonNode& input : inputs) add_input(input);
    for (std::size_t i = 0; Value* input : program_.inputs()) note_dims(inputs[i++], input->type());
    for (const JsonNode& entry : members_of(graph, "dims")) {
      if (!input_dims_.contains(entry.key())) entry.fail("no input has this dimension");
    }
    for (const Outline::Step& step : outline.steps) add_op(step);
    set_outputs(graph["outputs"]);
    program_.ports = read_ports(graph);
    return std::move(program_);
  }

 private:
  std::string true_name(const std::string& name) const {
    const auto found = true_names_.find(name);
    if (found != true_names_.end()) return found->second;
    return is_anonymous(name) ? "" : name;
  }

  void define(const JsonNode& place, const std::string& name, Value& value) {
    value.name = true_name(name);
    if (!scopes_.back().emplace(name, &value).second) place.fail("{} is defined twice", quote(name));
  }

  /// A tensor of the weights file needs no declaration.
  Value& find_value(const JsonNode& node) {
    const std::string& name = node.string();
    for (const Scope& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return *found->second;
    }
    if (const auto stored = weights_.find(name); stored != weights_.end()) {
      Value& value = *(scopes_.front()[name] = &program_.add_constant(stored->second));
      value.name = value.weight_name = name;
      return value;
    }
    Texts known = map(weights_, [](const auto& entry) { return entry.first; });
    for (const Scope& scope : scopes_) known = joined(known, map(scope, [](const auto& entry) { return entry.first; }));
    std::ranges::sort(known);
    node.fail("{}", unknown_name("value", name, known));
  }

  /// A name, a tensor, or bare elements of the type that is expected.
  Value& read_value(const JsonNode& node, std::optional<DType> expected = std::nullopt) {
    if (node.is_string()) return find_value(node);
    return program_.add_constant(node.is_object() ? read_tensor(node) : read_elements(node, expected));
  }

  Constant stored_constant(const JsonNode& node) const {
    node.check_keys({"dtype", "shape", "values", "weight_name", "stored"});
    const auto stored = weights_.find(node.find("stored") ? node["stored"].string() : node.key());
    if (stored == weights_.end()) node.fail("it has no \"values\", and there is no weights file that holds it");
    const Type found(stored->second.dtype(), to_shape(stored->second.shape()));
    const Type declared = read_type(node, [](const std::string&) { return Dim::unknown(); });
    if (!may_equal(found, declared)) node.fail("it is {} here, but {} in the weights file", declared, found);
    return stored->second;
  }

  void add_constant(const JsonNode& node) {
    Value& value = program_.add_constant(node.find("values") ? read_tensor(node) : stored_constant(node));
    define(node, node.key(), value);
    const auto weight_name = node.find("weight_name");
    value.weight_name = weight_name ? weight_name->string() : value.name;
  }

  void add_input(const JsonNode& node) {
    node.check_keys({"name", "dtype", "shape", "list"});
    const Type type = read_type(node, [&](const std::string& name) {
      return input_dims_[name] = Dim(symbols_.try_emplace(name, Symbol{name}).first->second);
    });
    const std::string name = node["name"].string();
    if (true_name(name).empty()) node.fail("an input needs a name");
    if (type.is_fixed()) node.blame([&] { element_count(fixed(type.shape())); });
    define(node, name, shapes_.add_input(program_, true_name(name), type));
  }

  /// The flags may have narrowed what the file declares.
  void note_dims(const JsonNode& node, const Type& type) {
    const Nodes sizes = type.is_tensor() ? items_of(node, "shape") : Nodes();
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis].is_string()) input_dims_[sizes[axis].string()] = type.shape()[axis];
    }
  }

  Type read_result_type(const JsonNode& node) const {
    node.check_keys({"dtype", "shape", "list"});
    return read_type(node, [&](const std::string& name) {
      return input_dims_.contains(name) ? input_dims_.at(name) : Dim::unknown();
    });
  }

  Values read_operands(const JsonNode& op, const OpDef& def) {
    using Role = OperandSpec::Role;
    const auto nodes = operand_nodes(op, def);
    const auto role = [&](std::size_t i) { return def.operands.empty() ? Role::Any : def.spec_at(i).role; };
    Values values(nodes.size());
    std::optional<DType> data_type;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!nodes[i] || !(nodes[i]->is_string() || nodes[i]->is_object())) continue;
      values[i] = &read_value(*nodes[i]);
      if (role(i) == Role::Data && values[i]->type().is_tensor()) data_type = values[i]->dtype();
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!nodes[i] || values[i]) continue;
      const std::optional<DType> fixed_type = role(i) == Role::Index ? std::optional(DType::Int64) : std::nullopt;
      values[i] = &read_value(*nodes[i], role(i) == Role::Data ? data_type : fixed_type);
    }
    return values;
  }

  void define_all(const JsonNode& place, const Nodes& names, const Exprs& values, std::string_view noun) {
    if (names.size() > values.size()) place.fail("has {}, not {}", counted(values.size(), noun), names.size());
    for (std::size_t i = 0; i < names.size(); ++i) define(names[i], names[i].string(), *values[i]);
  }

  Exprs build_block(const Outline& block, const Exprs& inputs) {
    scopes_.emplace_back();
    if (block.inputs.size() != inputs.size()) {
      block.node.fail("this block takes {}, not {}", counted(inputs.size(), "input"), block.inputs.size());
    }
    define_all(block.node, block.inputs, inputs, "input");
    for (const Outline::Step& step : block.steps) add_op(step);
    const Values outputs = map(items_of(block.node, "outputs"), [&](const JsonNode& out) { return &read_value(out); });
    scopes_.pop_back();
    return builder_.use(outputs);
  }

  const OpDef& find_def(const JsonNode& op) {
    const JsonNode name = op["op"];
    if (op.find("output_types")) return program_.opaque_def(name.string());
    if (const OpDef* def = ops_.find(lower_case(name.string()))) return *def;
    const Texts known = map(ops_.entries(), [](const auto& entry) { return std::string(entry.first); });
    name.fail("{}; see `graphmill list ops`, or give \"output_types\" for an op of your own",
              unknown_name("op", name.string(), known));
  }

  void add_op(const Outline::Step& step) {
    const JsonNode& node = step.node;
    const OpDef& def = find_def(node);
    const Operands operands = read_operands(node, def);
    const Attributes attributes = node.find("attributes") ? read_attributes(node["attributes"], def) : Attributes();
    const Types types =
        map(items_of(node, "output_types"), [&](const JsonNode& type) { return read_result_type(type); });
    const auto bodies = map(step.blocks, [&](const Outline& block) -> Builder::Body {
      return [&](const Exprs& inputs) { return build_block(block, inputs); };
    });
    const auto text = [&](std::string_view key) { return node.find(key) ? node[key].string() : std::string(); };
    builder_.set_origin({text("name"), text("source_type")});

    const std::size_t depth = scopes_.size();
    Exprs results;
    try {
      require(bodies.empty() || !def.is_opaque(), "an op without a definition cannot have blocks");
      results = def.is_opaque() ? builder_.opaque(def.name, operands, attributes, types)
                                : builder_.build_all(def, operands, attributes, bodies);
    } catch (const Error& error) {
      if (scopes_.size() > depth) throw;  // from inside a block, with its own place
      node.fail("{}: {}", printable(def.name), error.what());
    }
    define_all(node, step.results, results, "result");
  }

  void set_outputs(const JsonNode& list) {
    std::vector<Program::Output> outputs;
    for (const JsonNode& node : list.one_or_more()) {
      if (node.is_object()) node.check_keys({"name", "value"});
      const JsonNode name = node.is_object() ? node["name"] : node;
      const JsonNode value = node.is_object() ? node.find("value").value_or(name) : node;
      outputs.push_back({name.string(), &read_value(value)});
    }
    program_.set_outputs(outputs);
  }

  const NamedConstants& weights_;
  const OpTable& ops_;
  InputShapes& shapes_;
  Program program_;
  Builder builder_{program_, Builder::Folding::Off};
  std::vector<Scope> scopes_;
  std::unordered_map<std::string, std::string> true_names_;
  std::unordered_map<std::string, Symbol> symbols_;
  std::unordered_map<std::string, Dim> input_dims_;
};

}  // namespace

Model read_graph(const JsonNode& graph, const NamedConstants& weights, InputShapes& shapes,
                 const ImportContext& context) {
  const Texts of_a_model{"graphmill", "metadata", "weights", "functions", "default_function"};
  const Texts of_a_function{"dims",   "inputs",      "constants", "ops",  "outputs",
                            "images", "classifiers", "states",    "names"};
  const auto functions = graph.find("functions");
  graph.check_keys(functions ? of_a_model : joined(of_a_model, of_a_function));

  Model model;
  if (!functions) model = Reader(weights, context.ops, shapes).read(graph);
  for (const JsonNode& function : functions ? default_first(graph) : Nodes()) {
    if (!context.wants(function.key())) continue;
    function.check_keys(of_a_function);
    model.functions.emplace_back(Reader(weights, context.ops, shapes).read(function)).name = function.key();
  }
  for (Program& function : model.functions) {
    for (const JsonNode& entry : members_of(graph, "metadata")) function.metadata[entry.key()] = entry.text();
  }
  return model;
}

}  // namespace graphmill::from_json
