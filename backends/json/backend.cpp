#include "convert/backend.h"

#include "convert/overwrite.h"
#include "formats/json/attributes.h"
#include "formats/json/graph.h"
#include "formats/tensors/safetensors.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "tensor/constant_pool.h"

namespace graphmill {
namespace {

/// Text has one NaN, so any other stays in binary.
bool fits_in_text(const Constant& constant) {
  constexpr int64_t most_elements = 32;
  if (constant.size() > most_elements) return false;
  if (!is_float(constant.dtype())) return true;
  const Tensor tensor = constant.load();
  Reals values = tensor.values<double>();
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, NAN);
  return Tensor::of(tensor.shape(), values).cast(tensor.dtype()) == tensor;
}

bool is_literal(const Value& value) {
  return value.constant() && value.name.empty() && value.weight_name.empty() && value.has_one_use() &&
         fits_in_text(*value.constant());
}

Json symbols_json(const Program& program) {
  Json dims = Json::object();
  for (const Symbol& symbol : program.symbols()) {
    Json range = Json::object();
    if (!symbol.sizes.empty()) {
      range.set("sizes", symbol.sizes);
    } else {
      if (symbol.min > 0) range.set("min", symbol.min);
      if (symbol.is_bounded()) range.set("max", symbol.max);
    }
    if (!range.empty()) dims.set(dim_name(symbol), range);
  }
  return dims;
}

void set_unless_empty(Json& object, std::string_view key, const Json& value) {
  if (!value.empty()) object.set(key, value);
}

template <class Port>
Json ports_json(const std::map<std::string, Port>& ports) {
  Json object = Json::object();
  for (const auto& [name, port] : ports) object.set(name, to_json(port.attributes()));
  return object;
}

void add_ports(Json& function, const Ports& ports) {
  Json states = Json::object();
  for (const auto& [input, output] : ports.states) states.set(input, output);
  set_unless_empty(function, "images", ports_json(ports.images));
  set_unless_empty(function, "classifiers", ports_json(ports.classifiers));
  set_unless_empty(function, "states", states);
}

/// The safetensors file beside a graph, which all its functions share.
class WeightsFile {
 public:
  WeightsFile(const Path& graph, bool shares) : path_(Path(graph) += ".safetensors"), pool_(shares) {}

  /// Gives the key that it is stored under.
  std::string store(const std::string& name, const Constant& constant) {
    return pool_.intern(constant, [&] { return constants_.emplace(keys_.claim(name), constant).first->first; });
  }

  void name_in(Json& graph) const {
    if (!constants_.empty()) graph.set("weights", path_.filename().string());
  }

  void write() const {
    if (!constants_.empty()) write_safetensors(path_, constants_);
  }

 private:
  Path path_;
  ConstantPool<std::string> pool_;
  UniqueNames keys_;
  NamedConstants constants_;
};

class FunctionWriter {
 public:
  FunctionWriter(const Program& program, WeightsFile& weights) : program_(&program), weights_(&weights) {}

  void add_inputs(Json& function) {
    set_unless_empty(function, "dims", symbols_json(*program_));
    function.set("inputs", map(program_->inputs(), [&](const Value* input) { return input_json(*input); }));
    for (const Value* value : program_->constants()) {
      if (!is_literal(*value)) constants_.set(id_of(*value), constant_json(*value));
    }
  }

  void add_body(Json& function) {
    set_unless_empty(function, "constants", constants_);
    function.set("ops", ops_json(program_->body()));
    function.set("outputs", map(program_->outputs(), [&](const auto& output) { return output_json(output); }));
    add_ports(function, program_->ports);
    set_unless_empty(function, "names", true_names_);
  }

 private:
  /// A value goes by its own name where that is free and safe, and otherwise by a number.
  const std::string& id_of(const Value& value) {
    const auto [entry, is_new] = ids_.try_emplace(&value, value.name);
    const std::string& name = value.name;
    const bool usable = !name.empty() && !is_anonymous(name) && printable(name) == name && !name.starts_with("__");
    if (is_new && !(usable && taken_.insert(name).second)) {
      entry->second = fmt::format("%{}", numbered_++);
      if (!name.empty()) true_names_.set(entry->second, name);
    }
    return entry->second;
  }

  Json ids_json(const Values& values) {
    return map(values, [&](const Value* value) { return id_of(*value); });
  }

  Json value_json(const Value* value, OperandSpec::Role role = OperandSpec::Role::Any) {
    if (!value) return {};
    if (!is_literal(*value)) return id_of(*value);
    const Tensor tensor = value->constant()->load();
    const bool goes_bare = role == OperandSpec::Role::Index && tensor.dtype() == DType::Int64 && tensor.rank() <= 1;
    return goes_bare ? elements_json(tensor) : tensor_json(tensor);
  }

  Json values_json(const Values& values) {
    return map(values, [&](const Value* value) { return value_json(value); });
  }

  Json input_json(const Value& input) {
    Json object = Json::object().set("name", id_of(input));
    add_type(object, input.type());
    return object;
  }

  Json output_json(const Program::Output& output) {
    if (!is_literal(*output.value) && id_of(*output.value) == output.name) return output.name;
    return Json::object().set("name", output.name).set("value", value_json(output.value));
  }

  Json constant_json(const Value& value) {
    Json object = Json::object();
    if (fits_in_text(*value.constant())) {
      object = tensor_json(value.constant()->load());
    } else {
      add_type(object, value.type());
      const std::string key = weights_->store(id_of(value), *value.constant());
      if (key != id_of(value)) object.set("stored", key);
    }
    if (value.weight_name != value.name) object.set("weight_name", value.weight_name);
    return object;
  }

  Json operands_json(const Op& op) {
    if (op.def().is_opaque()) return values_json(op.operands());
    Json operands = Json::object();
    for (const OperandSpec& spec : op.def().operands) {
      if (spec.count == OperandSpec::Count::Many) {
        set_unless_empty(operands, spec.name, values_json(op.variadic_operands()));
      } else if (op.has(spec.name)) {
        operands.set(spec.name, value_json(op.operand(spec.name), spec.role));
      }
    }
    return operands;
  }

  Json block_json(const Block& block) {
    Json object = Json::object();
    set_unless_empty(object, "inputs", ids_json(block.inputs()));
    object.set("ops", ops_json(block));
    return object.set("outputs", values_json(block.outputs()));
  }

  Json op_json(const Op& op) {
    Json object = Json::object().set("op", op.name());
    if (!op.origin().name.empty()) object.set("name", op.origin().name);
    if (!op.origin().type.empty()) object.set("source_type", op.origin().type);
    set_unless_empty(object, "inputs", operands_json(op));
    set_unless_empty(object, "attributes", attributes_json(op.attributes(), op.def()));
    object.set("outputs", ids_json(op.results()));
    if (op.def().is_opaque()) {
      object.set("output_types", map(op.results(), [](const Value* result) {
                   Json type = Json::object();
                   add_type(type, result->type());
                   return type;
                 }));
    }
    set_unless_empty(object, "blocks", map(op.blocks(), [&](const auto& block) { return block_json(*block); }));
    return object;
  }

  Json ops_json(const Block& block) {
    Json ops = Json::array();
    for (const Op& op : block) ops.push(op_json(op));
    return ops;
  }

  const Program* program_;
  WeightsFile* weights_;
  Json constants_ = Json::object();
  HashMap<const Value*, std::string> ids_;
  HashSet<std::string> taken_;
  int64_t numbered_ = 0;
  Json true_names_ = Json::object();
};

void write(ModelView model, const Path& path, const Context&) {
  Json graph = Json::object().set("graphmill", model.is_plain() ? 1 : json_graph_version);
  Json metadata = Json::object();
  for (const auto& [key, value] : model.metadata()) metadata.set(key, value);
  set_unless_empty(graph, "metadata", metadata);

  WeightsFile weights(path, model.size() > 1);
  if (model.has_named_functions()) {
    Json functions = Json::object();
    for (const Program& program : model) {
      Json function = Json::object();
      FunctionWriter writer(program, weights);
      writer.add_inputs(function);
      writer.add_body(function);
      functions.set(program.name, function);
    }
    weights.name_in(graph);
    graph.set("default_function", model.front().name).set("functions", functions);
  } else {
    FunctionWriter writer(model.front(), weights);
    writer.add_inputs(graph);
    weights.name_in(graph);
    writer.add_body(graph);
  }
  weights.write();
  write_file(path, graph.dump());
}

}  // namespace

/// Large constants go to `<output>.safetensors`.
Backend json_backend() {
  return {
      .name = "json",
      .description = "A graph in graphmill's JSON format",
      .extension = ".json",
      .write = write,
      .write_model = write,
      .side_files = [](const Path& output) { return mentioned_side_files(output, ".safetensors"); },
  };
}

}  // namespace graphmill
