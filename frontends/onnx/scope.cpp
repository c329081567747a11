#include "frontends/onnx/scope.h"

#include "formats/onnx/model.h"
#include "formats/onnx/type.h"
#include "frontends/onnx/forks.h"
#include "frontends/onnx/library.h"
#include "ir/module_paths.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

/// Functions that call others many times could otherwise fill the memory from a small file.
constexpr int64_t most_nodes = 2'000'000;

std::string domain_of(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified(const std::string& domain, const std::string& type) {
  return domain_of(domain).empty() ? type : domain + "." + type;
}

bool is_vague(const Expr& input) { return input && !input.type().has_rank(); }

std::string place_of(const onnx::NodeProto& node) { return printable(node.op_type()) + " " + quote(name_of(node)); }

/// PyTorch's dynamo exporter lists the modules around a node, and then the node: `['', 'a', 'a.b', 'conv2d']`.
std::string_view module_of(const onnx::NodeProto& node) {
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() != "pkg.torch.onnx.name_scopes") continue;
    const std::vector<std::string_view> parts = split_text(entry.value(), '\'');
    if (parts.size() >= 5) return parts[parts.size() - 4];
  }
  return {};
}

/// Conditions with the same key have the same outcome. Exporters compare a size afresh wherever they need to.
std::string key_of(const Value& condition) {
  const Op* test = condition.producer();
  if (test && test->is(ops::equal) && condition.type().is_fixed() && is_integer(test->dtype())) {
    const Shape sides = product(condition.shape()) == 1 ? joined(test->elements("x"), test->elements("y")) : Shape();
    if (!sides.empty() && std::ranges::none_of(sides, &Dim::is_unknown)) return fmt::format("{}", sides);
  }
  return fmt::format("{}", fmt::ptr(&condition));
}

}  // namespace

Opsets with_imports(Opsets opsets, const OpsetImports& imports) {
  for (const auto& opset : imports) opsets[domain_of(opset.domain())] = opset.version();
  const int64_t version = opsets.contains("") ? opsets.at("") : 1;
  require(version >= 1 && version <= newest_readable_onnx_opset,
          "the model uses opset {}, but this graphmill knows 1 to {}; export it with one of those", version,
          newest_readable_onnx_opset);
  return opsets;
}

std::vector<const onnx::ValueInfoProto*> fed_inputs(const onnx::GraphProto& graph) {
  HashSet<std::string_view> weights;
  for (const auto& tensor : graph.initializer()) weights.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) weights.insert(tensor.values().name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const auto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

Import::Import(Program& program, const OpTable& ops, const onnx::ModelProto& model,
               std::shared_ptr<const InputFile> file)
    : builder(program),
      ops(&ops),
      weights(std::move(file)),
      opsets(with_imports(model.ir_version() < 3 ? Opsets{{"", 1}} : Opsets(), model.opset_import())) {
  names_modules = std::ranges::any_of(model.graph().node(), [](const auto& node) { return !module_of(node).empty(); });
  for (const auto& function : model.functions()) {
    functions[{qualified(function.domain(), function.name()), function.overload()}] = &function;
  }
}

Scope Scope::inner() const {
  require(depth_ <= Builder::deepest_nesting, "branches, loops and functions are nested more than {} deep",
          Builder::deepest_nesting);
  Scope scope(*import_);
  scope.opsets_ = opsets_;
  scope.outer_ = this;
  scope.call_ = call_;
  scope.origin_ = origin_;
  scope.depth_ = depth_ + 1;
  return scope;
}

Expr Scope::value(const std::string& name) const {
  for (const Scope* scope = this; scope; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found != scope->values_.end()) return import_->builder.use(found->second);
    if (const auto node = scope->unsupported_.find(name); node != scope->unsupported_.end())
      fail("reads {}, an output of {} that is not supported", quote(name), place_of(*node->second));
  }
  fail("nothing defines the value {}", quote(name));
}

const onnx::AttributeProto* Scope::argument(std::string_view name) const {
  require(call_ != nullptr, "refers to the attribute {} of a function, but is not in one", printable(name));
  if (const onnx::AttributeProto* given = call_->node->find(name)) return given;
  const auto& defaults = call_->function->attribute_proto();
  const auto found = std::ranges::find_if(defaults, [&](const auto& attribute) { return attribute.name() == name; });
  return found == defaults.end() ? nullptr : &*found;
}

std::optional<bool> Scope::outcome(const Expr& condition) const {
  if (const auto known = condition->scalar()) return *known != 0;
  const std::string key = key_of(*condition);
  for (const Scope* scope = this; scope; scope = scope->outer_) {
    if (scope->assumed_.contains(key)) return scope->assumed_.at(key);
  }
  return std::nullopt;
}

void Scope::assume(const Expr& condition, bool outcome) { assumed_[key_of(*condition)] = outcome; }

void Scope::note(const onnx::NodeProto& node, std::string_view text) const {
  import_->notes.push_back(fmt::format("{}: {}", place_of(node), text));
}

void Scope::define(std::string_view name, const Expr& value) {
  if (!values_.emplace(name, value.get()).second) fail("the value {} is defined twice", quote(name));
  if (!call_ && value->name.empty()) value->name = name;
}

void Scope::define_weight(const std::string& name, const Constant& weight) {
  const Expr value = import_->builder.constant(weight);
  value->weight_name = name;
  define(name, import_->names_modules && depth_ == 1 ? import_->parameters.hidden(value) : value);
}

Type Scope::declared_type(const std::string& name) {
  if (graph_ && declared_.empty()) {
    for (const auto& info : graph_->value_info()) declared_[info.name()] = &info.type();
    for (const auto& info : graph_->output()) declared_[info.name()] = &info.type();
  }
  if (!declared_.contains(name)) return {};
  const std::vector<Symbol> symbols = import_->builder.program().symbols();
  return hint_from_onnx(*declared_.at(name)).map_dims([&](const Dim& dim) {
    if (!dim.symbol()) return dim;
    const auto known = std::ranges::find(symbols, dim.symbol()->name, &Symbol::name);
    return known == symbols.end() ? Dim::unknown() : Dim(*known);
  });
}

Exprs Scope::build_graph(const onnx::GraphProto& graph, const Exprs& inputs) const {
  Scope scope = inner();
  scope.graph_ = &graph;
  scope.values_.reserve(graph.node_size() + graph.initializer_size());
  const auto parameters = fed_inputs(graph);
  require(parameters.size() == inputs.size(), "the graph has {}, but is given {}", counted(parameters.size(), "input"),
          inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) scope.define(parameters[i]->name(), inputs[i]);
  for (const auto& tensor : graph.initializer()) scope.define_weight(tensor.name(), import_->weights.read(tensor));
  for (const auto& tensor : graph.sparse_initializer()) {
    scope.define_weight(tensor.values().name(), import_->weights.read(tensor));
  }
  scope.build_nodes(graph.node(),
                    map(graph.output(), [](const auto& output) -> std::string_view { return output.name(); }));
  import_->builder.set_origin(origin_);
  return map(graph.output(), [&](const auto& output) { return scope.value(output.name()); });
}

Exprs Scope::call(const onnx::FunctionProto& function, const Node& node, const std::string& name) const {
  for (const FunctionCall* call = call_; call; call = call->outer) {
    if (call->function == &function) fail("the function {} calls itself", quote(function.name()));
  }
  require(std::ssize(node.inputs()) <= function.input_size(), "the function takes {}, not {}",
          counted(function.input_size(), "input"), node.inputs().size());
  const FunctionCall call{&node, &function, call_, name};
  const Opsets opsets = with_imports(*opsets_, function.opset_import());
  Scope scope = inner();
  scope.opsets_ = &opsets;
  scope.outer_ = nullptr;
  scope.call_ = &call;
  for (int i = 0; i < function.input_size(); ++i) scope.define(function.input(i), node.optional_input(i));
  scope.build_nodes(function.node(), {function.output().begin(), function.output().end()});
  import_->builder.set_origin(origin_);
  return map(iota(0, function.output_size()), [&](int64_t i) {
    return node.has_output(i) ? scope.value(function.output(static_cast<int>(i))) : Expr();
  });
}

void Scope::build_nodes(const Nodes& nodes, const Names& outputs) {
  const std::vector<const onnx::NodeProto*> steps = execution_order(nodes);
  Forks(steps, outputs).build(*this, steps);
}

void Scope::build_step(const onnx::NodeProto& proto) {
  require(++import_->node_count <= most_nodes, "the model has more than {} nodes", most_nodes);
  if (call_ && call_->name.empty()) return build_node(proto, "");
  const std::string name = call_ ? call_->name + "/" + name_of(proto) : name_of(proto);
  origin_ = std::make_shared<const Origin>(Origin{in_module(module_of(proto), name), proto.op_type()});
  import_->builder.set_origin(origin_);
  at([&] { return place_of(proto); }, [&] { build_node(proto, name); });
}

void Scope::undo_step(const onnx::NodeProto& proto) {
  for (const std::string& name : proto.output()) {
    if (!values_.contains(name)) continue;
    const Value* result = values_.at(name);
    values_.erase(name);
    // Only the op itself goes, since others may still be asked for what it read.
    Op* op = result->producer();
    if (op && op->parent() && op->shared_origin() == origin_ && op->is_dead()) import_->builder.program().erase(*op);
  }
}

void Scope::build_node(const onnx::NodeProto& proto, const std::string& name) {
  const auto opset = opsets_->find(domain_of(proto.domain()));
  require(opset != opsets_->end() || !domain_of(proto.domain()).empty(), "the model does not say which opset it uses");
  Node node(*this, proto, opset == opsets_->end() ? 1 : opset->second);
  const Exprs results = build_results(node, proto, name);
  for (int i = 0; i < proto.output_size(); ++i) {
    if (proto.output(i).empty()) continue;
    require(i < std::ssize(results), "its output {} is not supported", i);
    if (!results[i]) {
      unsupported_[proto.output(i)] = &proto;
      continue;
    }
    // A value that is merely passed on needs one of its own, to bear the name.
    const bool is_taken = !call_ && !results[i]->name.empty() && results[i].type().is_tensor();
    const Expr result = is_taken ? ops::identity(results[i]) : results[i];
    // Exporters store equal weights once, and name the others with an Identity.
    if (!call_ && !result->weight_name.empty() && proto.op_type() == "Identity") result->weight_name = proto.output(i);
    define(proto.output(i), result);
  }
}

Exprs Scope::build_results(Node& node, const onnx::NodeProto& proto, const std::string& name) {
  if (proto.domain() == own_onnx_domain) {
    return node.build(import_->ops->get(proto.op_type()), node.inputs(), node.attributes());
  }
  try {
    if (Exprs results = build_known(node, proto, name); !results.empty()) return results;
  } catch (const NotKnown&) {
    // What an unknown op leaves unsaid must not keep the other unknown ops from being found.
    if (!import_->has_opaque_ops || std::ranges::none_of(node.inputs(), is_vague)) throw;
  }
  import_->has_opaque_ops = true;
  import_->builder.program().metadata[onnx_opset_key(domain_of(proto.domain()))] = std::to_string(node.opset());
  return import_->builder.opaque(qualified(proto.domain(), proto.op_type()), node.inputs(), node.attributes(),
                                 map(proto.output(), [&](const std::string& output) { return declared_type(output); }));
}

Exprs Scope::build_known(Node& node, const onnx::NodeProto& proto, const std::string& name) {
  const std::string type = qualified(proto.domain(), proto.op_type());
  if (const Importer* importer = import_->importers.find(type)) {
    if (Exprs results = (*importer)(node); !results.empty()) return results;
  }
  if (const auto local = import_->functions.find({type, proto.overload()}); local != import_->functions.end()) {
    return call(*local->second, node, name);
  }
  if (!domain_of(proto.domain()).empty()) return {};
  const Types inputs = map(node.inputs(), [](const Expr& input) { return input ? input.type() : Type(); });
  const auto body = library_function(import_->schemas, node.resolved(), node.opset(), inputs);
  return body ? call(*body, node, "") : Exprs();
}

}  // namespace graphmill::from_onnx
