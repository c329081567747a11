#pragma once

#include "frontends/tflite/model_file.h"
#include "frontends/tflite/table.h"
#include "support/hash_map.h"

namespace graphmill::from_tflite {

/// What all the subgraphs of one model share.
struct Import {
  const ModelFile* file;
  Builder* builder;
  ImporterTable importers = builtin_importers();
  HashSet<std::string> value_names;
  bool has_states = false;
  int64_t op_count = 0;
};

/// One run of a subgraph. TFLite states quantisation on tensors, and its ops keep their names. So each op is built on
/// real numbers, between a `dequantize` of its operands and a `quantize` of its results.
class Subgraph final : from_tensorflow::Callees {
 public:
  Subgraph(Import& import, int64_t index, int depth = 0);

  /// Both lists are of tensors' indices.
  Items run(const Ints& inputs, const Items& arguments, const Ints& outputs);

 private:
  Items call(const Attribute& function, const Items& arguments) override;
  std::vector<bool> invariants(const Attribute& function) override;

  const tflite::Tensor& tensor(int64_t index) const { return element(graph_->tensors(), index, "tensor"); }
  void define(int64_t index, const Item& value);
  Item stored(int64_t index);
  Item real(int64_t index, bool is_hybrid);
  Item as_declared(const Item& result, int64_t index) const;
  void build(const tflite::Operator& op, const std::string& type);

  Import* import_;
  const tflite::SubGraph* graph_;
  int depth_;
  std::shared_ptr<const Origin> origin_;  // of the op that is being built
  HashMap<int64_t, Item> values_;
  HashMap<int64_t, Expr> reals_;
  HashSet<int64_t> used_states_;
};

}  // namespace graphmill::from_tflite
