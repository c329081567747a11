#include "frontends/keras/model.h"

#include "import/topological_order.h"
#include "support/text.h"

namespace graphmill::from_keras {
namespace {

/// `input_layers` or `output_layers`.
Argument ports_of(const Layer& model, std::string_view key) {
  return Argument::parse(model.config[key], Argument::Dialect::Keras2Call);
}

/// An InputLayer has it, and so has the first layer of a Sequential without one.
std::optional<Type> declared_type(const Layer& layer) {
  const Argument shape = layer["batch_shape"] ? layer["batch_shape"] : layer["batch_input_shape"];
  if (!shape) return std::nullopt;
  require(!layer["sparse"].flag() && !layer["ragged"].flag(),
          "the input {} is sparse or ragged, which is not supported; give the model a dense one", quote(layer.name));
  const Argument dtype = layer["dtype"];
  return Type(dtype.kind == Argument::Kind::Scalar ? dtype_named(dtype.text()) : DType::Float32, shape.shape());
}

/// The conversions with which a model receives a tensor.
Argument received(Argument tensor, const Layer& input_layer) {
  const Type type = declared_type(input_layer).value_or(Type());
  if (!type.has_rank() || !tensor.value.type().has_rank()) return tensor;
  const Expr x = cast_to(tensor.value, type.dtype());
  const bool has_extra_axis = x.rank() == type.rank() + 1 && x.dim(-1) == 1;
  const bool lacks_axis = x.rank() == type.rank() - 1 && type.dim(-1) == 1;
  tensor.value = has_extra_axis ? squeezed(x, {-1}) : lacks_axis ? unsqueezed(x, {-1}) : x;
  return tensor;
}

std::vector<Argument> run_sequential(const Call& call) {
  std::vector<Argument> tensors = call.inputs().one_or_more();
  if (call["mask"] && tensors.size() == 1) tensors[0] = Argument(tensors[0].value, call.mask());
  for (const Layer& layer : call.layer.parts) {
    const Argument x = tensors.size() == 1 ? tensors[0] : Argument::list(tensors);
    tensors = layer.is("InputLayer") && x.value ? std::vector{received(x, layer)} : call.of_part(layer, {{x}}).run();
  }
  return tensors;
}

/// The calls in a Functional model, and what they have given so far.
class Graph {
 public:
  explicit Graph(const Call& call) : call_(&call), outputs_(ports_of(call.layer, "output_layers")) {
    for (const Layer& layer : call.layer.parts) {
      const auto [entry, is_new] = layers_.try_emplace(layer.name, Calls{&layer, std::ssize(steps_)});
      require(is_new, "two layers have the name {}", quote(layer.name));
      if (layer.is("InputLayer")) steps_.push_back({&layer});
      for (const Node& node : layer.nodes) steps_.push_back({&layer, &node});
      entry->second.count = std::ssize(steps_) - entry->second.first;
    }
    if (!call.is_keras3()) for_each_reference([&](const Reference& source) { note_numbering(source); });
  }

  std::vector<Argument> run() {
    feed();
    for_each_reference([&](const Reference& source) { note_type(source); });
    const auto producers = [&](int64_t step) {
      return map(sources_of(steps_[step]), [&](const Reference& source) { return step_of(source); });
    };
    const auto refuse_cycle = [&](int64_t reader, int64_t producer) {
      fail("the layers {} and {} are part of a cycle, so the model cannot run; save it again",
           quote(steps_[reader].layer->name), quote(steps_[producer].layer->name));
    };
    for (const int64_t position : topological_order(std::ssize(steps_), producers, refuse_cycle)) {
      Step& step = steps_[position];
      if (!step.node) continue;
      Call inner = call_->of_part(*step.layer, *step.node);
      for (Argument& argument : inner.node.positional) bind(argument);
      bind(inner.node.keywords);
      inner.expected = step.expected;
      step.results = inner.run();
    }
    return map(outputs_.tensors(), [&](const Argument* output) {
      Argument result = result_of(as_output(*output->source));
      result.key = output->key;
      return result;
    });
  }

 private:
  struct Step {
    const Layer* layer;
    const Node* node = nullptr;  // null for an input
    Types expected{Type()};
    std::vector<Argument> results;
  };
  struct Calls {
    const Layer* layer;
    int64_t first;  // in `steps_`
    int64_t count = 0;
    int64_t first_number = 0;
  };

  static std::vector<Reference> sources_of(const Step& step) {
    if (!step.node) return {};
    const Argument all = Argument::list(joined(step.node->positional, {step.node->keywords}));
    return map(all.tensors(), [](const Argument* tensor) { return *tensor->source; });
  }

  template <class Visit>
  void for_each_reference(const Visit& visit) {
    for (const Step& step : steps_) std::ranges::for_each(sources_of(step), visit);
    for (const Argument* output : outputs_.tensors()) visit(as_output(*output->source));
  }

  Calls& calls_of(const Reference& source) {
    const auto found = layers_.find(source.layer);
    require(found != layers_.end(), "the model reads the layer {}, which it lacks", quote(source.layer));
    return found->second;
  }

  /// Keras 2 counts the calls of a model from 1 if it had an input of its own, which the file need not show.
  void note_numbering(const Reference& source) {
    Calls& calls = calls_of(source);
    if (!calls.layer->parts.empty() && source.call == calls.count) calls.first_number = 1;
  }

  /// Keras 3 does so for a Functional model, and only among the outputs.
  Reference as_output(Reference source) {
    if (call_->is_keras3() && calls_of(source).layer->is_functional() && source.call > 0) --source.call;
    return source;
  }

  int64_t step_of(const Reference& source) {
    const Calls& calls = calls_of(source);
    if (calls.layer->is("InputLayer")) return calls.first;
    require(source.call >= calls.first_number && source.call < calls.first_number + calls.count,
            "the model reads call {} of the layer {}, which has {}", source.call, quote(source.layer),
            counted(calls.count, "call"));
    return calls.first + source.call - calls.first_number;
  }

  void note_type(const Reference& source) {
    constexpr int64_t most_results = 4096;
    require(source.result >= 0 && source.result < most_results, "a layer cannot have a result {}", source.result);
    Types& types = steps_[step_of(source)].expected;
    types.resize(std::max<std::size_t>(types.size(), source.result + 1));
    if (!source.type.is_unknown()) types[source.result] = source.type;
  }

  void feed() {
    const Argument ports = ports_of(call_->layer, "input_layers");
    const Argument inputs = call_->inputs();
    const std::vector<Argument> masks = call_->node.keywords["mask"].one_or_more();
    const std::vector<const Argument*> wanted = ports.tensors();
    const std::vector<const Argument*> given = inputs.tensors();
    require(given.size() == wanted.size(), "the model {} takes {}, and is given {}", quote(call_->layer.name),
            counted(wanted.size(), "input"), given.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      Step& step = steps_[step_of(*wanted[i]->source)];
      // A model that takes a list may be called with a dictionary by the names of its inputs.
      const bool goes_by_name = wanted[i]->key.empty() && inputs[step.layer->name].value;
      Argument tensor = goes_by_name ? inputs[step.layer->name] : *given[i];
      if (i < masks.size() && masks[i].value) tensor = Argument(tensor.value, masks[i].value);
      step.results = {received(tensor, *step.layer)};
    }
  }

  const Argument& result_of(const Reference& source) {
    const std::vector<Argument>& results = steps_[step_of(source)].results;
    require(source.result < std::ssize(results), "the model reads result {} of the layer {}, which has {}",
            source.result, quote(source.layer), counted(results.size(), "result"));
    return results[source.result];
  }

  void bind(Argument& argument) {
    for (Argument& item : argument.items) bind(item);
    if (!argument.source) return;
    const Argument& result = result_of(*argument.source);
    argument.value = result.value;
    argument.shared_mask = result.shared_mask;
  }

  const Call* call_;
  Argument outputs_;
  std::vector<Step> steps_;
  std::unordered_map<std::string, Calls> layers_;
};

std::vector<Input> inputs_of_sequential(const Layer& model) {
  require(!model.parts.empty(), "the model has no layers");
  const Layer& first = model.parts[0];
  if (const auto type = declared_type(first)) return {{first.name + (first.is("InputLayer") ? "" : "_input"), *type}};
  const auto build_config = model.description.find("build_config");
  Argument shape = model["build_input_shape"];
  if (!shape && build_config) shape = Argument::parse(*build_config)["input_shape"];
  if (shape) return {{first.name + "_input", Type(DType::Float32, shape.shape())}};
  require(first.is_functional() || first.is_sequential(),
          "the model does not say what its input is; start it with keras.Input, and save it again");
  return inputs_of(first);
}

}  // namespace

std::vector<Input> inputs_of(const Layer& model) {
  if (model.is_sequential()) return inputs_of_sequential(model);
  require(model.is_functional(),
          "the model is of the class {}, whose graph is in Python code and not in the file; save it with "
          "model.export(), and convert that",
          quote(model.class_name));
  std::unordered_map<std::string, const Layer*> layers;
  for (const Layer& layer : model.parts) layers[layer.name] = &layer;
  const Argument ports = ports_of(model, "input_layers");
  return map(ports.tensors(), [&](const Argument* port) {
    const std::string& name = port->source->layer;
    const std::optional<Type> type = layers.contains(name) ? declared_type(*layers[name]) : std::nullopt;
    require(type.has_value(), "the input {} has no InputLayer with a shape", quote(name));
    return Input{name, *type};
  });
}

std::vector<Argument> run_model(const Call& call) {
  std::vector<Argument> results = call.layer.is_sequential() ? run_sequential(call) : Graph(call).run();
  require(!results.empty(), "the model {} has no outputs", quote(call.layer.name));
  return results;
}

}  // namespace graphmill::from_keras
