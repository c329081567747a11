#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>

#include "formats/onnx/schemas.h"
#include "frontends/onnx/order.h"
#include "frontends/onnx/table.h"
#include "frontends/onnx/weights.h"
#include "import/parameters.h"
#include "support/hash_map.h"

namespace graphmill::from_onnx {

/// Versions by domain. ONNX's own is "".
using Opsets = std::map<std::string, int64_t>;
using OpsetImports = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

/// `opsets`, with `imports` put over them. Refuses a version of ONNX's own that we do not know.
Opsets with_imports(Opsets opsets, const OpsetImports& imports);

/// What all the scopes of one model share.
struct Import {
  Import(Program& program, const OpTable& ops, const onnx::ModelProto& model, std::shared_ptr<const InputFile> file);

  Builder builder;
  const OpTable* ops;
  ImporterTable importers = builtin_importers();
  OnnxSchemas schemas;
  Weights weights;
  Opsets opsets;
  std::map<std::pair<std::string, std::string>, const onnx::FunctionProto*> functions;  // by name and overload
  int64_t node_count = 0;
  int64_t tried_nodes = 0;  // see Forks
  Parameters parameters;
  bool names_modules = false;  // as the dynamo exporter does, whose weights keep their names
  bool has_opaque_ops = false;
  Texts notes;  // what the user must be warned of
};

/// The values of one graph or one call of a function, by name, while its nodes are imported.
class Scope {
 public:
  explicit Scope(Import& import) : import_(&import), opsets_(&import.opsets) {}

  Import& import() const { return *import_; }
  /// Refuses a name that neither this scope nor one around it defines.
  Expr value(const std::string& name) const;
  /// What the attribute `name` of the function that is being called stands for. Null if it is not given.
  const onnx::AttributeProto* argument(std::string_view name) const;

  /// Builds a graph that may read this scope's values.
  Exprs build_graph(const onnx::GraphProto& graph, const Exprs& inputs) const;

  /// Whether a condition holds, if it is constant or has been assumed.
  std::optional<bool> outcome(const Expr& condition) const;
  void note(const onnx::NodeProto& node, std::string_view text) const;

 private:
  friend class Forks;

  struct FunctionCall {
    const Node* node;
    const onnx::FunctionProto* function;
    const FunctionCall* outer;
    std::string name;  // the start of its nodes' names; empty for a body from ONNX's library, which has one origin
  };

  Scope inner() const;
  void assume(const Expr& condition, bool outcome);
  void define(std::string_view name, const Expr& value);
  void define_weight(const std::string& name, const Constant& weight);
  void build_nodes(const Nodes& nodes, const Names& outputs);
  void build_step(const onnx::NodeProto& proto);
  /// Takes back the last step, whose results nothing has read.
  void undo_step(const onnx::NodeProto& proto);
  void build_node(const onnx::NodeProto& proto, const std::string& name);
  Exprs build_results(Node& node, const onnx::NodeProto& proto, const std::string& name);
  Exprs build_known(Node& node, const onnx::NodeProto& proto, const std::string& name);
  Exprs call(const onnx::FunctionProto& function, const Node& node, const std::string& name) const;
  Type declared_type(const std::string& name);

  Import* import_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;
  const FunctionCall* call_ = nullptr;
  const onnx::GraphProto* graph_ = nullptr;
  std::shared_ptr<const Origin> origin_ = std::make_shared<const Origin>();  // of the node being built
  int depth_ = 0;
  HashMap<std::string_view, Value*> values_;
  HashMap<std::string_view, const onnx::NodeProto*> unsupported_;  // outputs that can be named, but not read
  std::map<std::string, bool> assumed_;
  HashMap<std::string_view, const onnx::TypeProto*> declared_;  // filled when first needed
};

/// The inputs that are fed: older files list their initialisers among them.
std::vector<const onnx::ValueInfoProto*> fed_inputs(const onnx::GraphProto& graph);

}  // namespace graphmill::from_onnx
