#include "backends/coreml/neuralnetwork/writer.h"

#include "backends/coreml/description.h"
#include "backends/coreml/forms.h"
#include "backends/coreml/neuralnetwork/weight_params.h"
#include "backends/coreml/weights.h"
#include "formats/coreml/assumptions.h"
#include "ops/control.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

using coreml::message_type;

/// Which weights are stored in float16.
class HalfWeights {
 public:
  explicit HalfWeights(const Settings& flags)
      : precision_(flags.text("precision")), scans_(flags.flag("scan-weights")) {}

  /// `source` is the type that the layer's weights have in the program.
  Fields apply(const Layer& layer, DType source) const {
    if (precision_.empty() ? source != DType::Float16 : precision_ != "float16") return layer.parameters;
    // Norms have few parameters, and their statistics span more than float16 does.
    if (!is_float(source) || layer.kind == "batchnorm" || layer.kind == "layerNormalization") return layer.parameters;
    return with_half_weights(layer.parameters, [&](const Constant& weights) {
      // Any other constant may be an epsilon, a mask or a table of positions, which must keep its digits.
      constexpr int64_t exact_to = 2048;
      if (layer.kind == "loadConstantND" && source != DType::Float16)
        return weights.size() > exact_to && weights.statistics().largest_finite <= exact_to;
      return !scans_ || weights.statistics().largest_finite <= highest(DType::Float16);
    });
  }

 private:
  std::string precision_;
  bool scans_;
};

/// Writes the layers of a program. Constants all go to the outermost network, each before the first layer to read it.
class NetworkWriter {
 public:
  NetworkWriter(const LayerConverters& converters, UniqueNames& names, const Settings& flags, Encoding& network)
      : converters_(&converters), names_(&names), half_weights_(flags), top_(&network), network_(&network) {}

  void write(const Program& program, const Interface& interface) {
    for (const Feature& input : interface.inputs) blobs_[input.value] = input.name;
    for (const Feature& output : interface.outputs) offered_names_.try_emplace(output.value, output.name);
    write_ops(program.body());
    for (const Feature& output : interface.outputs) {
      const std::string blob = read(*output.value);
      if (blob != output.name) add("activation", {blob}, {output.name}, {{"linear", Fields{{"alpha", 1}}}});
    }
  }

  Target oldest_target() const { return oldest_target_; }

 private:
  std::string fresh_name(std::string_view hint) { return names_->claim(fmt::format("{}_tmp{}", hint, made_up_++)); }

  std::string name_for(const Value& value, std::string_view hint) {
    if (const auto offered = offered_names_.find(&value); offered != offered_names_.end()) return offered->second;
    return value.name.empty() ? fresh_name(hint) : names_->claim(legal_name(value.name));
  }

  void add(std::string_view kind, const Texts& inputs, const Texts& outputs, const Encoding& parameters) {
    const std::string name = layer_names_.claim(outputs.empty() ? std::string(kind) : outputs[0]);
    Encoding layer(message_type("Layer"), {{"name", name}, {"input", inputs}, {"output", outputs}});
    layer.add(kind, parameters);
    network_->add("layers", layer);
  }

  static Encoding parameters_of(std::string_view kind, const Fields& fields = {}) {
    return Encoding(*message_type("Layer")[kind].message, fields);
  }

  void add(std::string_view kind, const Texts& inputs, const Texts& outputs, const Fields& parameters = {}) {
    add(kind, inputs, outputs, parameters_of(kind, parameters));
  }

  /// Runs `work`, and has the layers that it adds go to `network`.
  void write_to(Encoding& network, const std::function<void()>& work) {
    Encoding* const outer = std::exchange(network_, &network);
    work();
    network_ = outer;
  }

  Encoding nested(const std::function<void()>& work) {
    Encoding network(message_type("Network"));
    write_to(network, work);
    return network;
  }

  /// No layer holds an empty constant, so it is cut from one that has elements.
  std::string load_empty(const Ints& shape, const std::string& name) {
    const Tensor spare(DType::Float32, map(shape, [](int64_t size) { return std::max<int64_t>(size, 1); }));
    const Ints zeros(shape.size(), 0);
    const Fields bounds{{"beginIds", zeros},
                        {"beginMasks", zeros},
                        {"endIds", shape},
                        {"endMasks", zeros},
                        {"strides", Ints(shape.size(), 1)}};
    add("sliceStatic", {load(spare, fresh_name("const"))}, {name}, bounds);
    return name;
  }

  std::string load(const Constant& constant, const std::string& name) {
    const Layer layer{
        "loadConstantND",
        {},
        {{"shape", constant.rank() == 0 ? Ints{1} : constant.shape()}, {"data", plain_weights(constant)}}};
    write_to(*top_, [&] { add(layer.kind, {}, {name}, half_weights_.apply(layer, constant.dtype())); });
    return name;
  }

  /// A weight gets its blob only now, since the layers that read it may all hold it among their parameters.
  std::string read(const Value& value) {
    if (is_placeholder(&value)) return load_empty(value.constant()->shape(), fresh_name("empty"));
    if (!blobs_.contains(&value) && value.constant())
      blobs_[&value] = load(*value.constant(), name_for(value, "const"));
    if (!blobs_.contains(&value)) write_to(*top_, [&] { write_op(*value.producer()); });
    return blobs_.at(&value);
  }

  void write_ops(const Block& block) {
    for (const Op& op : block) {
      if (op.result_count() != 1 || !is_stored(op.result())) at([&] { return op.place(); }, [&] { write_op(op); });
    }
  }

  void write_op(const Op& op) {
    if (op.is(ops::cond)) return write_branch(op);
    if (op.is(ops::while_loop)) return write_loop(op);
    const Layers layers = converters_->layers_for(op);
    oldest_target_ = std::max(oldest_target_, layers.oldest_target);
    Texts own;
    const auto name_of = [&](const Blob& blob) {
      if (const auto* value = std::get_if<const Value*>(&blob.source)) return read(**value);
      if (const auto* constant = std::get_if<Constant>(&blob.source)) return load(*constant, fresh_name("const"));
      return own.at(static_cast<std::size_t>(std::get<Blob::Own>(blob.source)));
    };
    HashMap<std::size_t, const Value*> results;
    for (std::size_t i = 0; i < op.result_count(); ++i) {
      const auto* output = std::get_if<Blob::Own>(&layers.results[i].source);
      if (output) results[static_cast<std::size_t>(*output)] = &op.result(i);
    }
    for (const Layer& layer : layers.list) {
      const Texts inputs = map(layer.inputs, name_of);
      const std::size_t first = own.size();
      for (std::size_t i = first; i < first + layer.output_count; ++i)
        own.push_back(results.contains(i) ? name_for(*results.at(i), layer.kind) : fresh_name(layer.kind));
      add(layer.kind, inputs, sublist(own, first), half_weights_.apply(layer, op.result().dtype()));
    }
    for (std::size_t i = 0; i < op.result_count(); ++i) blobs_[&op.result(i)] = name_of(layers.results[i]);
  }

  Texts name_results(const Op& op, std::string_view hint) {
    return map(op.results(), [&](const Value* result) { return blobs_[result] = name_for(*result, hint); });
  }

  /// Gives each of `targets` its value, all at once: one may hold the old value of another.
  void assign(const Texts& targets, const Values& values) {
    const HashSet<std::string> overwritten(targets.begin(), targets.end());
    const Texts sources = map(values, [&](const Value* value) {
      std::string blob = read(*value);
      if (!overwritten.contains(blob)) return blob;
      std::string saved = fresh_name("copy");
      add("copy", {blob}, {saved});
      return saved;
    });
    for (std::size_t i = 0; i < targets.size(); ++i) add("copy", {sources[i]}, {targets[i]});
  }

  Encoding write_block(const Block& block, const Texts& inputs, const Texts& outputs) {
    for (std::size_t i = 0; const Value* input : block.inputs()) blobs_[input] = inputs[i++];
    return nested([&] {
      write_ops(block);
      assign(outputs, block.outputs());
    });
  }

  void write_branch(const Op& op) {
    const Texts results = name_results(op, "branch");
    Encoding parameters = parameters_of("branch");
    parameters.add("ifBranch", write_block(op.block(0), {}, results));
    parameters.add("elseBranch", write_block(op.block(1), {}, results));
    add("branch", {read(*op.operand(0))}, {}, parameters);
  }

  /// The variables are blobs that the body writes again, and so they end as the results.
  void write_loop(const Op& op) {
    const Texts variables = name_results(op, "loop");
    assign(variables, op.operands());
    const std::string condition = fresh_name("condition");
    Encoding parameters = parameters_of("loop", {{"conditionVar", condition}});
    parameters.add("conditionNetwork", write_block(op.block(0), variables, {condition}));
    parameters.add("bodyNetwork", write_block(op.block(1), variables, variables));
    add("loop", {}, {}, parameters);
  }

  const LayerConverters* converters_;
  UniqueNames* names_;
  UniqueNames layer_names_;
  HalfWeights half_weights_;
  Encoding* top_;
  Encoding* network_;
  int64_t made_up_ = 0;
  Target oldest_target_ = Target::IOS13;
  HashMap<const Value*, std::string> blobs_;
  HashMap<const Value*, std::string> offered_names_;
};

Fields classifier_fields(const Feature& scores) {
  const Texts& classes = scores.classifier->classes;
  const auto number = [](const std::string& label) { return parse_integer(label).value_or(0); };
  return {scores.classifier->has_numeric_classes ? Field("int64ClassLabels", Fields{{"vector", map(classes, number)}})
                                                 : Field("stringClassLabels", Fields{{"vector", classes}}),
          {"labelProbabilityLayerName", scores.name}};
}

}  // namespace

Written write_network(const Program& program, const LayerConverters& converters, const Path& output,
                      const Context& context) {
  check_interface(program);
  UniqueNames names;
  Signature signature{std::string(main_function), interface_of(program, converters.target(), names, context.log),
                      flexibility_of(program, converters.target(), context.log)};
  name_classifier(signature.interface, names);

  Encoding network(message_type("Network"));
  NetworkWriter writer(converters, names, context.flags, network);
  writer.write(program, signature.interface);
  network.add({{"arrayInputShapeMapping", "EXACT_ARRAY_MAPPING"}, {"imageInputShapeMapping", "RANK4_IMAGE_MAPPING"}});
  for (const Feature& feature : signature.interface.outputs) {
    if (feature.classifier) network.add(classifier_fields(feature));
  }

  Encoding model(message_type("Model"),
                 {{"specificationVersion", static_cast<int>(writer.oldest_target())},
                  {"description", serialised_description(signature, coreml::metadata_with_assumptions(program))}});
  model.add(program.ports.classifiers.empty() ? "neuralNetwork" : "neuralNetworkClassifier", network);
  require(model.size() <= INT32_MAX,
          "the model would take {}, and a neural network cannot pass 2 GB; convert with --to program, or store the "
          "weights in fewer bits with --precision float16 or --compress",
          human_bytes(model.size()));
  model.write(output);
  return {{ports_of(signature, program)}, model.constant_bytes()};
}

}  // namespace graphmill::to_coreml
