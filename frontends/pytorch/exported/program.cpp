#include "frontends/pytorch/exported/program.h"

#include "frontends/pytorch/exported/graph.h"
#include "frontends/pytorch/pickle.h"
#include "frontends/pytorch/values/aliasing.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

const std::string flat_program = "serialized_exported_program.json";

/// The name under which the archive holds its program. `package_pt2` may store several.
std::optional<std::string> program_name(const Archive& archive) {
  if (archive.has("models/model.json")) return "model";
  const Texts entries = archive.names("models/");
  require(entries.size() < 2, "it holds {} programs, and none is named model; save one with torch.export.save",
          entries.size());
  return entries.empty() ? std::nullopt : std::optional(Path(entries[0]).stem().string());
}

/// The parameters, buffers and constants, by their names.
class Weights {
 public:
  Weights(Import& import, const Archive& archive) : import_(&import), archive_(&archive) {
    const std::string name = program_name(archive).value_or("");
    for (const std::string kind : {"weights", "constants"}) {
      const std::string folder = "data/" + kind + "/";
      const std::string flat = kind == "weights" ? "serialized_state_dict" : "serialized_constants";
      for (const std::string& entry : {folder + name + ".pt", flat + ".pt", flat + ".json"}) {
        if (archive.has(entry) && archive[entry].size > 0) add_pickled(archive[entry]);
      }
      const std::string config = fmt::format("{}{}_{}_config.json", folder, name, kind);
      if (!archive.has(config)) continue;
      for (const JsonNode& entry :
           JsonNode::parse(archive[config].content(), config, ExitStatus::BadModel)["config"].members())
        described_.emplace(entry.key(), std::pair(folder, entry));
    }
  }

  TensorImpl& operator[](const std::string& name) {
    TensorImpl& tensor = at("the weight " + quote(name), [&]() -> TensorImpl& { return find(name); });
    import_->name_weight(tensor, name);
    return tensor;
  }

 private:
  void add_pickled(const ZipEntry& entry) {
    const IValue saved = at(entry.name, [&] { return unpickle(*import_, Archive(read_zip(entry)), "data"); });
    const IValues& items = saved.container().known().items;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) pickled_.emplace(items[i].text(), items[i + 1]);
  }

  TensorImpl& find(const std::string& name) {
    constexpr std::string_view subclass = "it is not a plain tensor; export the model after unwrap_tensor_subclass";
    if (pickled_.contains(name)) {
      require(pickled_.at(name).if_tensor(), "{}", subclass);
      return pickled_.at(name).tensor();
    }
    require(described_.contains(name), "the archive lacks it; save the model again");
    const auto& [folder, entry] = described_.at(name);
    require(!entry["use_pickle"].boolean(), "{}", subclass);
    const JsonNode meta = entry["tensor_meta"];
    const ZipEntry& storage = (*archive_)[folder + entry["path_name"].string()];
    const Ints sizes = fixed(recorded_sizes(meta["sizes"]));
    require(storage.size > 0 || contains(sizes, 0), "it has no values; export the model with its real weights");
    return import_->load({storage, recorded_dtype(meta), alternative(meta["storage_offset"]).integer(), sizes,
                          fixed(recorded_sizes(meta["strides"]))});
  }

  Import* import_;
  const Archive* archive_;
  HashMap<std::string, IValue> pickled_;
  HashMap<std::string, std::pair<std::string, JsonNode>> described_;
};

/// Puts the flat results back into the tuples and dictionaries that `forward` returned, for the sake of the keys.
IValue unflattened(Heap& heap, const JsonNode& spec, const IValues& leaves, std::size_t& next) {
  if (!spec.find("type")) return next < leaves.size() ? leaves[next++] : IValue();
  const IValues parts =
      map(spec["children_spec"].items(), [&](const JsonNode& child) { return unflattened(heap, child, leaves, next); });
  const std::optional<JsonNode> context = spec.find("context");
  if (!context || !context->is_string() || !context->string().starts_with("[\"")) return heap.tuple(parts);
  const std::vector<JsonNode> keys =
      JsonNode::parse(context->string(), "the keys of the result", ExitStatus::BadModel).items();
  if (keys.size() != parts.size() || !std::ranges::all_of(keys, &JsonNode::is_string)) return heap.tuple(parts);
  IValues items;
  for (std::size_t i = 0; i < keys.size(); ++i) items.insert(items.end(), {keys[i].string(), parts[i]});
  return heap.make(Cell::Kind::Dict, items);
}

IValue structured(Heap& heap, const JsonNode& module, const IValues& results) {
  const std::vector<JsonNode> calls = module["module_call_graph"].items();
  const std::optional<JsonNode> signature = calls.empty() ? std::nullopt : calls[0].find("signature");
  if (!signature) return heap.tuple(results);
  const std::vector<JsonNode> spec =
      JsonNode::parse((*signature)["out_spec"].string(), "out_spec", ExitStatus::BadModel).items();
  std::size_t used = 0;
  const IValue nested = spec.size() == 2 ? unflattened(heap, spec[1], results, used) : IValue();
  return used == results.size() ? nested : heap.tuple(results);
}

IValue add_user_input(Import& import, FlexibleSizes& sizes, const Graph& graph, const JsonNode& argument) {
  const JsonNode given = alternative(argument);
  if (!given.is_object() || !alternative(given).is_string()) return {};  // a Python value that was baked in
  const std::string& name = alternative(given).string();
  if (given.key() == "as_tensor") return import.add_input(name, sizes.declare(name, graph.record(name)));
  require(given.key() == "as_sym_int", "the input {} is not a tensor", quote(name));
  return IValue::number(read(import.heap, import.add_input(name, Type::scalar(DType::Int64))));
}

}  // namespace

std::optional<JsonNode> exported_program_in(const Archive& archive) {
  const std::optional<std::string> name = program_name(archive);
  if (!name && !archive.has(flat_program)) return std::nullopt;
  const std::string entry = name ? "models/" + *name + ".json" : flat_program;
  return JsonNode::parse(archive[entry].content(), entry, ExitStatus::BadModel);
}

void import_exported(Import& import, AtenTable& table, const Archive& archive, const JsonNode& program) {
  constexpr int64_t oldest = 5;
  constexpr int64_t newest = 8;
  const JsonNode version = program["schema_version"];
  const int64_t major = version.is_object() ? version["major"].integer() : version.integer();
  require(major >= oldest && major <= newest,
          "it has version {} of the format, but this graphmill reads {} to {}; export it with PyTorch 2.10", major,
          oldest, newest);

  const JsonNode module = program["graph_module"];
  FlexibleSizes sizes(program);
  Graph graph(import, table, sizes, module["graph"]);
  const std::vector<JsonNode> specs = map(module["signature"]["input_specs"].items(), alternative);
  IValues inputs = map(specs, [&](const JsonNode& spec) {
    return spec.key() == "user_input" ? add_user_input(import, sizes, graph, spec["arg"]) : IValue();
  });
  for (const std::string& warning : sizes.warnings) import.warn(warning);

  Weights weights(import, archive);
  std::map<std::string, IValue> writable;  // by the names under which the outputs speak of them
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const std::string& kind = specs[i].key();
    require(kind != "custom_obj" && kind != "token",
            "it holds a custom object or an op with effects, which is not supported");
    if (inputs[i].if_tensor()) {
      const std::string& name = specs[i]["arg"]["as_tensor"]["name"].string();
      sizes.bind(inputs[i].tensor().type, graph.record(name));
      writable["user_input" + name] = inputs[i];
    } else if (kind != "user_input" && kind != "constant_input") {
      const std::string& name = specs[i][kind + "_name"].string();
      writable[kind + name] = inputs[i] = weights[name];
    }
  }

  const IValues outputs = graph.run(inputs);
  const std::vector<JsonNode> roles = map(module["signature"]["output_specs"].items(), alternative);
  require(roles.size() == outputs.size(), "its signature does not fit its graph");
  IValues results;
  std::vector<std::pair<IValue, Expr>> writes;
  for (std::size_t i = 0; i < roles.size(); ++i) {
    const std::string& role = roles[i].key();
    if (role == "user_output") {
      results.push_back(outputs[i]);
      continue;
    }
    require(role.ends_with("_mutation"), "it computes gradients; export the model for inference");
    const std::string kind = role.substr(0, role.rfind('_'));
    writes.emplace_back(writable[kind + roles[i][kind + "_name"].string()], read(import.heap, outputs[i].tensor()));
  }
  import.add_outputs(structured(import.heap, module, results));
  for (const auto& [target, value] : writes)
    write(import.heap, target.tensor(), cast_to(value, target.tensor().type.dtype()));
}

}  // namespace graphmill::from_pytorch
