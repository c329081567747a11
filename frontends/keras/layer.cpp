#include "frontends/keras/layer.h"

#include "support/text.h"

namespace graphmill::from_keras {
namespace {

using Dialect = Argument::Dialect;

/// An .h5 file names no module, so there a class is taken to be Keras's own if it has such a name.
Layer::Kind kind_of(const JsonNode& description) {
  const std::vector<JsonNode> members = description.members();
  const auto module = std::ranges::find(members, "module", &JsonNode::key);
  if (module == members.end()) {
    // There, an op of Keras 3 is known by lacking `trainable`, as only old models, dropouts and encodings also do.
    const JsonNode config = description["config"];
    const auto nodes = description.find("inbound_nodes");
    const bool is_called_by_keras3 =
        nodes && !nodes->items().empty() && nodes->items()[0].is_object() && nodes->items()[0].find("args");
    const auto has = [&](const char* key) { return config.find(key).has_value(); };
    const bool is_op = is_called_by_keras3 && config.is_object() &&
                       std::ranges::none_of(std::array{"trainable", "layers", "rate", "output_mode"}, has);
    return is_op ? Layer::Kind::Operation : Layer::Kind::Builtin;
  }
  const std::string path = module->is_null() ? "." : module->string() + ".";
  if (path.starts_with("keras.src.ops.") || path.starts_with("keras.ops.") ||
      path == "keras.src.activations.activations.")
    return Layer::Kind::Operation;
  const bool is_ours = path.starts_with("keras.") || path.starts_with("tf_keras.") || path.starts_with("tensorflow.");
  return is_ours ? Layer::Kind::Builtin : Layer::Kind::Custom;
}

/// Keras 2 repeats the keywords after each tensor of the first argument.
Argument keywords_in(const JsonNode& json) {
  if (!json.is_array() && !json.is_object()) return {};
  const std::vector<JsonNode> items = json.is_array() ? json.items() : json.members();
  if (items.size() == 4 && items[0].is_string()) return Argument::parse(items[3], Dialect::Keras2Call);
  return items.empty() ? Argument() : keywords_in(items[0]);
}

Node parse_node(const JsonNode& json, const Layer& layer) {
  if (json.is_object() && json.find("args") && json.find("kwargs")) {
    return {Argument::parse(json["args"], Dialect::Keras3Call).items,
            Argument::parse(json["kwargs"], Dialect::Keras3Call)};
  }
  const Argument first = Argument::parse(json, Dialect::Keras2Call);
  if (layer.class_name == "TensorFlowOpLayer") {  // its constant operands are in the configuration
    Node node{first.one_or_more()};
    std::map<int64_t, Argument> constants;
    for (const Argument& constant : layer["constants"].items)
      constants[parse_integer(constant.key).value_or(-1)] = constant;
    for (const auto& [position, constant] : constants) {
      require(position >= 0 && position <= std::ssize(node.positional), "a constant operand has no place");
      node.positional.insert(node.positional.begin() + position, constant);
    }
    return node;
  }
  const bool is_wrapped = first.items.size() == 1 && !layer.type.starts_with("tf.");
  return {{is_wrapped ? first.items[0] : first}, keywords_in(json)};
}

std::vector<JsonNode> parts_of(const Layer& layer) {
  const JsonNode& config = layer.config;
  if (layer.is_functional() || layer.is_sequential()) return (config.is_array() ? config : config["layers"]).items();
  if (layer.is("TimeDistributed") || layer.is("SpectralNormalization")) return {config["layer"]};
  if (layer.is("Bidirectional")) return {config["layer"], config.find("backward_layer").value_or(config["layer"])};
  if (layer.is("RNN")) return {config["cell"]};
  if (layer.is("StackedRNNCells")) return config["cells"].items();
  return {};
}

Layer parse_layer(const JsonNode& description, int64_t& layers_left) {
  require(--layers_left >= 0, "the model has too many layers");
  const std::string class_name = description["class_name"].string();
  Layer layer{kind_of(description), class_name, class_name, class_name, description, description["config"]};
  const auto name = description.find("name");
  layer.name = name ? name->string() : layer["name"].text(class_name);
  if (layer.is("TFOpLambda") || layer.is("SlicingOpLambda")) layer.type = "tf." + layer["function"].text();
  if (layer.is("TensorFlowOpLayer")) layer.type = "tf.raw_ops." + layer["node_def"]["op"].text();
  for (const JsonNode& part : parts_of(layer)) layer.parts.push_back(parse_layer(part, layers_left));
  if (const auto nodes = description.find("inbound_nodes"))
    layer.nodes = map(nodes->items(), [&](const JsonNode& node) { return parse_node(node, layer); });
  return layer;
}

}  // namespace

Version::Version(std::string_view keras_version, std::string_view backend) : is_theano(backend == "theano") {
  const std::vector<std::string_view> parts = split_text(keras_version, '.');
  require(parts.size() >= 2, "{} is not a version of Keras", quote(keras_version));
  number = {parse_integer(parts[0]).value_or(0), parse_integer(parts[1]).value_or(0)};
  require(number.first == 2 || number.first == 3,
          "it was saved by Keras {}, and only Keras 2 and 3 are supported; load it in one of them and save it again",
          printable(keras_version));
  is_multi_backend = !is_at_least(2, 4) && !keras_version.ends_with("-tf");
}

Layer Layer::parse(const JsonNode& description) {
  int64_t layers_left = 1'000'000;  // one description may stand for both halves of a Bidirectional, at any depth
  return parse_layer(description, layers_left);
}

Argument Layer::operator[](std::string_view key) const {
  const auto entry = config.is_object() ? config.find(key) : std::nullopt;
  Argument setting = entry ? Argument::parse(*entry) : Argument();
  setting.key = key;
  return setting;
}

}  // namespace graphmill::from_keras
