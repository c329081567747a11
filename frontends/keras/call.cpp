#include "frontends/keras/call.h"

#include "frontends/keras/model.h"
#include "support/text.h"

namespace graphmill::from_keras {
namespace {

std::vector<const Argument*> tensors_of(const Node& node) {
  std::vector<const Argument*> all;
  for (const Argument& argument : node.positional) all = joined(std::move(all), argument.tensors());
  return joined(std::move(all), node.keywords.tensors());
}

bool is_vague(const Argument* tensor) { return !tensor->value.type().has_rank(); }

/// The settings that a rule might read. A Lambda's code is not among them.
Attributes plain_settings(const Layer& layer) {
  Attributes attributes;
  for (const Argument& entry : Argument::parse(layer.config).items) {
    const bool is_bookkeeping = contains(Texts{"name", "trainable", "dtype", "function", "module"}, entry.key);
    if (is_bookkeeping || !is_identifier(entry.key) || entry.key.ends_with("_type")) continue;
    const auto is_integer = [](const Argument& item) {
      return item.kind == Argument::Kind::Scalar && !item.json->is_string() && parse_integer(item.text());
    };
    if (entry.kind == Argument::Kind::List && std::ranges::all_of(entry.items, is_integer))
      attributes.push_back({entry.key, entry.ints()});
    if (entry.kind != Argument::Kind::Scalar) continue;
    attributes.push_back({entry.key, entry.json->is_string()                      ? Attribute(entry.text())
                                     : entry.json->kind() == JsonNode::Kind::Bool ? Attribute(entry.flag())
                                     : is_integer(entry)                          ? Attribute(entry.integer())
                                                                                  : Attribute(entry.real())});
  }
  return attributes;
}

/// A transpose that moves nothing, and is refused if a rule gives its operand another rank.
void assume_rank(Argument& argument, int64_t rank) {
  if (argument.value && is_vague(&argument)) argument.value = layers::with_rank(argument.value, rank);
  for (Argument& item : argument.items) assume_rank(item, rank);
}

}  // namespace

void Importers::add(std::string_view types, const Importer& importer) {
  for (const std::string_view type : split_text(types, ' ')) importers_[std::string(type)] = importer;
}

void Importers::add_masking(std::string_view types, const Importer& importer) {
  add(types, [importer](Call& call) {
    call.masks = {call.mask()};
    return importer(call);
  });
}

void Importers::add_ranked(std::string_view types, const std::function<Exprs(Call&, int64_t)>& importer) {
  for (const int64_t count : {1, 2, 3}) {
    const std::string names = fmt::to_string(fmt::join(split_text(types, '#'), fmt::format("{}D", count)));
    add(names, [=](Call& call) { return importer(call, count); });
  }
}

const Importer* Importers::find(const Layer& layer) const {
  if (layer.kind == Layer::Kind::Custom) return nullptr;
  const auto found = importers_.find(layer.kind == Layer::Kind::Operation ? "ops." + layer.type : layer.type);
  return found == importers_.end() ? nullptr : &found->second;
}

Call::Call(Import& import, const Layer& layer, Node node, std::string path)
    : import(import), layer(layer), node(std::move(node)), path(std::move(path)) {}

Argument Call::operator[](std::string_view key) const { return node.keywords[key] ? node.keywords[key] : layer[key]; }

Argument Call::argument(std::size_t position, std::string_view keys) const {
  if (position < node.positional.size()) return node.positional[position];
  for (const std::string_view key : split_text(keys, ' ')) {
    if (Argument given = (*this)[key]) return given;
  }
  return {};
}

Argument Call::inputs() const { return argument(0, "inputs x sequences data"); }

DType Call::dtype() const {
  const Argument policy = layer["dtype"];
  const Argument& config = policy["config"];
  const std::string name = policy.kind == Argument::Kind::Dictionary
                               ? (config["source_name"] ? config["source_name"] : config["name"]).text("float32")
                               : policy.text("float32");
  const std::optional<DType> named = find_dtype(name);
  return named && is_float(*named) ? *named : DType::Float32;
}

Expr Call::tensor(const Argument& argument) const {
  const Expr x = argument.tensor(builder());
  const bool casts = layer.kind == Layer::Kind::Builtin && !layer.type.starts_with("tf.");
  return casts && x.type().is_tensor() && is_float(x.dtype()) ? cast_to(x, dtype()) : x;
}

Expr Call::floats() const { return cast_to(x(), dtype()); }

Expr Call::mask() const {
  const std::vector<const Argument*> given = node.keywords["mask"].tensors();
  if (!given.empty()) return cast_to(given[0]->value, DType::Bool);
  const Argument first = inputs();
  return first.items.empty() ? first.mask() : first.items[0].mask();
}

layers::Channels Call::channels() const {
  const std::string format = (*this)["data_format"].text("channels_last");
  return format == "channels_first" || format.starts_with("NC") ? layers::Channels::First : layers::Channels::Last;
}

Expr Call::stored_weight(std::string_view role) {
  require(weights_used_ < layer.weights.size(),
          "its {} is missing from the file; was the model built before it was saved?", role);
  const Expr weight = builder().constant(layer.weights[weights_used_++]);
  weight->weight_name = fmt::format("{}/{}", path, role);
  return weight;
}

Expr Call::weight(std::string_view role) {
  const Expr stored = stored_weight(role);
  require(is_float(stored.dtype()),
          "its {} is quantised in a way that is not supported; save the model with model.export(), and convert that",
          role);
  return cast_to(stored, dtype());
}

void Call::check_all_weights_used() const {
  require(weights_used_ == layer.weights.size(),
          "it has {} where {} are expected; save the model with model.export(), and convert that",
          counted(layer.weights.size(), "weight"), weights_used_);
}

Call Call::of_part(const Layer& part, Node arguments) const {
  return {import, part, std::move(arguments), path.empty() ? part.name : path + "/" + part.name};
}

Exprs Call::build_opaque() {
  Exprs operands = map(tensors_of(node), [](const Argument* tensor) { return tensor->value; });
  if (!operands.empty() && operands[0].type().has_rank()) import.rank_before_opaque_op = operands[0].rank();
  for (weights_used_ = 0; weights_used_ < layer.weights.size();)
    operands.push_back(stored_weight(std::to_string(weights_used_)));
  // Whether it hands a mask on is in its code, and what follows may depend on that.
  if (mask()) {
    import.log.warn("the layer {} is given a mask; it is taken to drop it, as layers do by default", quote(path));
  }
  masks.clear();
  const Types types =
      map(expected, [&](const Type& type) { return type.is_unknown() ? Type::unranked(dtype()) : type; });
  return builder().opaque("keras." + layer.type, operands, plain_settings(layer), types);
}

Exprs Call::build() {
  const Importer* importer = import.importers.find(layer);
  if (!importer) return build_opaque();
  Exprs results;
  try {
    results = (*importer)(*this);
  } catch (const NotKnown&) {
    if (!import.rank_before_opaque_op || std::ranges::none_of(tensors_of(node), is_vague)) throw;
    // Keras 2 does not say what an opaque layer gives. Most keep the rank.
    for (Argument& argument : node.positional) assume_rank(argument, *import.rank_before_opaque_op);
    assume_rank(node.keywords, *import.rank_before_opaque_op);
    weights_used_ = 0;
    results = (*importer)(*this);
  }
  if (results.empty()) return build_opaque();
  check_all_weights_used();
  return results;
}

std::vector<Argument> Call::run() {
  require(--import.calls_left >= 0, "the model calls too many layers");
  require(!node.keywords["training"].flag(),
          "the layer {} is called with training=True, and only inference is supported; call it without, or save the "
          "model with model.export() and convert that",
          quote(path));
  if (layer.is_functional() || layer.is_sequential()) return run_model(*this);
  builder().set_origin(Origin{path, layer.type});
  const Exprs values =
      at([&] { return fmt::format("{} {}", printable(layer.type), quote(path)); }, [&] { return build(); });
  masks.resize(values.size());
  const std::vector<const Argument*> given = tensors_of(node);
  return map(iota(0, std::ssize(values)), [&](int64_t i) {
    const Expr& value = values[i];
    // A layer such as Dropout gives back the very tensor that it was given.
    if (!given.empty() && given[0]->value.get() == value.get() && given[0]->mask().get() == masks[i].get())
      return *given[0];
    if (value->name.empty() && !value->constant()) value->name = import.names.claim(path);
    return Argument(value, masks[i]);
  });
}

}  // namespace graphmill::from_keras
