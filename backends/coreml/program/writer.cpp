#include "backends/coreml/program/writer.h"

#include "backends/coreml/description.h"
#include "backends/coreml/program/messages.h"
#include "backends/coreml/program/pipeline.h"
#include "formats/coreml/assumptions.h"
#include "ops/control.h"
#include "ops/coreml.h"
#include "ops/shaping.h"
#include "ops/suppression.h"
#include "proto/model.pb.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace graphmill::to_coreml {
namespace {

/// A value of the package.
struct Variable {
  std::string name;
  Type type;
};

Type stored(const Type& type) { return type.with_dtype(stored_type(type.dtype())); }

/// As far as a package can tell: it does not say which unknown sizes are equal.
bool look_alike(const Type& a, const Type& b) {
  const auto blurred = [](const Type& type) {
    return type.map_dims([](const Dim& size) { return size.is_constant() ? size : Dim::unknown(); });
  };
  return blurred(a) == blurred(b);
}

/// Whether it slides a window along a flexible axis, and fits the same number of times at every size.
bool settles_size(const Op& op) {
  return find_attribute(op.attributes(), "strides") && std::ranges::any_of(iota(2, op.rank()), [&](int64_t axis) {
           return !op.shape()[axis].is_constant() && op.result().shape()[axis].is_constant();
         });
}

void declare(const Variable& variable, mil::NamedValueType& message) {
  message.set_name(variable.name);
  *message.mutable_type() = type_message(variable.type);
}

mil::Operation operation(std::string_view type, const std::vector<Variable>& results) {
  mil::Operation message;
  message.set_type(type);
  for (const Variable& result : results) declare(result, *message.add_outputs());
  (*message.mutable_attributes())["name"] = text_message(results.at(0).name);
  return message;
}

mil::Argument::Binding& add_binding(mil::Operation& operation, std::string_view parameter) {
  return *(*operation.mutable_inputs())[std::string(parameter)].add_arguments();
}

/// Writes one function of a package. Constants all go to its outermost block, each before the first op to read it.
class FunctionWriter {
 public:
  FunctionWriter(const MilConverters& converters, UniqueNames& names, coreml::WeightFile& weights,
                 mil::Function& function)
      : converters_(&converters), names_(&names), weights_(&weights), function_(&function) {
    function.set_opset(coreml::opset_name(converters.target()));
    top_ = block_ = &(*function.mutable_block_specializations())[function.opset()];
  }

  void write(const Program& program, Interface& interface) {
    for (const Feature& input : interface.inputs) write_input(input);
    for (const Feature& output : interface.outputs) offer_name(output);
    for (const Op& op : program.body()) write_op(op);
    for (const Feature& output : interface.outputs) write_output(output);
    for (const Feature& input : interface.inputs) write_state(input);
    name_classifier(interface, *names_);
    for (const Feature& output : interface.outputs) list_output(output);
  }

  /// Of the constants that lie in the message, and not in the weight file.
  std::uint64_t inline_bytes() const { return inline_bytes_; }

 private:
  std::string fresh_name(std::string_view hint) { return names_->claim(fmt::format("{}_tmp{}", hint, made_up_++)); }

  std::string name_for(const Value& value, std::string_view hint) {
    if (const auto offered = offered_names_.find(&value); offered != offered_names_.end()) return offered->second;
    const std::string own = legal_name(value.name);
    return value.name.empty() ? fresh_name(hint) : names_->is_taken(own) ? fresh_name(own) : names_->claim(own);
  }

  void add(const mil::Operation& message) {
    append(*block_, message);
    if (block_ == top_) return;
    for (const mil::NamedValueType& result : message.outputs()) inner_homes_[result.name()] = block_;
  }

  /// An op of the writer's own, with a name for each parameter.
  Variable add_step(std::string_view type, const std::map<std::string_view, std::string>& arguments, Variable result) {
    if (result.name.empty()) result.name = fresh_name(type);
    mil::Operation step = operation(type, {result});
    for (const auto& [parameter, name] : arguments) add_binding(step, parameter).set_name(name);
    add(step);
    return result;
  }

  Variable copied(const Variable& x, const std::string& name = {}) {
    return add_step("identity", {{"x", x.name}}, {name, x.type});
  }

  Variable converted(const Variable& x, DType dtype, const std::string& name = {}) {
    if (x.type.dtype() == dtype) return name.empty() ? x : copied(x, name);
    return add_step("cast", {{"x", x.name}, {"dtype", literal(std::string(name_of(dtype)))}},
                    {name, x.type.with_dtype(dtype)});
  }

  /// Spells out the fixed sizes of `type`, which has the rank of `x`. A 0 keeps a size.
  Variable with_sizes(const Variable& x, const Type& type) {
    const Ints sizes = map(type.shape(), [](const Dim& size) { return size.is_constant() ? size.value() : 0; });
    return add_step("reshape", {{"x", x.name}, {"shape", literal(Tensor::vector(sizes).cast(DType::Int32))}},
                    {{}, type});
  }

  void add_const(const std::string& name, mil::Value value) {
    mil::Operation message;
    message.set_type("const");
    mil::NamedValueType& output = *message.add_outputs();
    output.set_name(name);
    *output.mutable_type() = value.type();
    (*message.mutable_attributes())["name"] = text_message(name);
    (*message.mutable_attributes())["val"] = std::move(value);
    append(*top_, message);
  }

  mil::Value literal_message(const MilCall::Item& item) {
    const auto* text = std::get_if<std::string>(&item);
    return text ? text_message(*text) : constant_message(std::get<Constant>(item), converters_->target(), *weights_);
  }

  /// Equal parameters share one constant.
  std::string literal(const MilCall::Item& item) {
    mil::Value message = literal_message(item);
    std::string& name = literals_[message.SerializeAsString()];
    if (name.empty()) add_const(name = fresh_name("const"), std::move(message));
    return name;
  }

  Variable read(const Value& value, DType dtype) {
    if (!value.constant()) return converted(variables_.at(&value), dtype);
    Variable& variable = constants_[{&value, dtype}];
    if (variable.name.empty()) {
      variable = {name_for(value, "const"), value.type().with_dtype(dtype)};
      // An integer that does not fit is only ever compared or clamped: see integers.h.
      const Constant data =
          deferred::cast(*value.constant(), dtype, is_float(dtype) ? Overflow::Refuse : Overflow::Saturate);
      mil::Value message = constant_message(data, converters_->target(), *weights_);
      if (message.has_immediatevalue()) inline_bytes_ += data.packed_size();
      add_const(variable.name, std::move(message));
    }
    return variable;
  }

  Variable read(const Value& value) { return read(value, stored_type(value.dtype())); }

  void write_input(const Feature& input) {
    Variable variable{input.name, input.type};
    mil::NamedValueType& parameter = *function_->add_inputs();
    declare(variable, parameter);
    if (input.next) {
      *parameter.mutable_type()->mutable_statetype()->mutable_wrappedtype() = type_message(input.type);
      variable = add_step("read_state", {{"input", input.name}}, {{}, input.type});
    } else if (!input.value->is_used()) {  // prediction fails unless some op reads each input
      copied(variable);
    }
    variable = converted(variable, stored_type(input.value->dtype()));
    if (input.value->rank() == 0) {
      variable = add_step("squeeze", {{"x", variable.name}, {"axes", literal(Tensor::vector<int32_t>({0}))}},
                          {{}, stored(input.value->type())});
    }
    variables_[input.value] = variable;
  }

  /// Lets the op that computes an output give it its name, which saves an `identity`.
  void offer_name(const Feature& output) {
    const Value* value = output.value;
    while (value->producer() && converters_->call_for(*value->producer()).type.empty())
      value = value->producer()->operand(0);
    if (!value->producer()) return;
    const DType dtype = converters_->call_for(*value->producer()).result_type.value_or(stored_type(value->dtype()));
    if (look_alike(value->type().with_dtype(dtype), output.type)) offered_names_.try_emplace(value, output.name);
  }

  void write_output(const Feature& output) {
    const Variable variable = output.value->constant() ? read(*output.value) : variables_.at(output.value);
    if (variable.name != output.name) converted(variable, output.type.dtype(), output.name);
  }

  /// States are read before the first op and written after the last, so no op sees one change.
  void write_state(const Feature& input) {
    if (!input.next || input.next == input.value) return;
    Variable data = converted(read(*input.next), input.type.dtype());
    if (!look_alike(data.type, input.type)) data = with_sizes(data, input.type);
    mil::Operation message;
    message.set_type("write_state");
    (*message.mutable_attributes())["name"] = text_message(fresh_name("write_state"));
    add_binding(message, "input").set_name(input.name);
    add_binding(message, "data").set_name(data.name);
    add(message);
  }

  void list_output(const Feature& output) {
    if (!output.classifier) return top_->add_outputs(output.name);
    add(classify_message(*output.classifier, output.name));
    top_->add_outputs(output.classifier->label_name);
    top_->add_outputs(output.classifier->dictionary_name);
  }

  void write_op(const Op& op) {
    at([&] { return op.place(); },
       [&] {
         const MilCall call = converters_->call_for(op);
         if (call.type.empty()) {
           variables_[&op.result()] = read(*op.operand(0));
           return;
         }
         const std::vector<Variable> results = map(op.results(), [&](const Value* result) {
           const Type type = result->type().with_dtype(call.result_type.value_or(stored_type(result->dtype())));
           return variables_[result] = {name_for(*result, call.type), type};
         });
         const std::vector<Variable> own = call.gives_sparse ? sparse_parts(op, results[0].type) : results;
         mil::Operation message = operation(call.type, own);
         for (const auto& [parameter, items] : call.arguments) {
           for (const MilCall::Item& item : items) bind(message, parameter, item, call.binding);
         }
         restate_sizes(op, message);
         write_blocks(op, message);
         add(message);
         if (call.gives_sparse)
           add_step("constexpr_sparse_to_dense", {{"mask", own[0].name}, {"nonzero_data", own[1].name}}, results[0]);
       });
  }

  std::vector<Variable> sparse_parts(const Op& op, const Type& dense) {
    return {{fresh_name("mask"), op.type("mask")}, {fresh_name("nonzero"), op.type().with_dtype(dense.dtype())}};
  }

  /// coremltools infers types afresh, and may lose a size that we know to be fixed. It then refuses to squeeze that
  /// axis, or to write the value to its list.
  void restate_sizes(const Op& op, mil::Operation& message) {
    const auto restate = [&](const char* operand) {
      const Value& x = *op.operand(operand);
      if (std::ranges::none_of(x.shape(), &Dim::is_constant)) return;
      const Variable restated = with_sizes(read(x), stored(x.type()));
      message.mutable_inputs()->at(operand).mutable_arguments(0)->set_name(restated.name);
    };
    if (has_flexible_values_ && op.is(ops::coreml::list_write)) restate("value");
    if (has_settled_window_ && message.type() == "squeeze") restate("x");
    has_flexible_values_ |= op.is(ops::shape) || (op.result().type().is_tensor() && !op.result().type().is_fixed());
    has_settled_window_ |= settles_size(op);
  }

  void bind(mil::Operation& message, std::string_view parameter, const MilCall::Item& item, MilCall::Binding binding) {
    if (const auto* operand = std::get_if<MilCall::Read>(&item)) {
      add_binding(message, parameter).set_name(read(*operand->value, operand->dtype).name);
    } else if (binding == MilCall::Binding::ByName) {
      add_binding(message, parameter).set_name(literal(item));
    } else if (binding == MilCall::Binding::ByValue) {
      *add_binding(message, parameter).mutable_value() = literal_message(item);
    } else {
      (*message.mutable_attributes())[std::string(parameter)] = literal_message(item);
    }
  }

  /// Both blocks of a loop give its variables the same names.
  void write_blocks(const Op& op, mil::Operation& message) {
    if (op.blocks().empty()) return;
    const std::vector<Variable> parameters = map(op.block(1).inputs(), [&](const Value* input) {
      return Variable{name_for(*input, "loop"), stored(input->type())};
    });
    mil::Block* const outer = block_;
    for (const auto& block : op.blocks()) {
      block_ = message.add_blocks();
      for (std::size_t i = 0; const Value* input : block->inputs())
        declare(variables_[input] = parameters[i++], *block_->add_inputs());
      for (const Op& inner : *block) write_op(inner);
      for (std::size_t i = 0; const Value* output : block->outputs()) {
        add_block_output(op.is(ops::cond) ? as_result(read(*output), op, i++) : read(*output));
      }
    }
    block_ = outer;
  }

  /// Both branches must give the very same types. A shape that seems to depend on the predicate hides what one knows.
  Variable as_result(const Variable& x, const Op& cond, std::size_t result) {
    const Type wanted = stored(cond.result(result).type());
    if (x.type.is_list() || look_alike(x.type, wanted)) return x;
    const Variable sizes = add_step("shape", {{"x", x.name}}, {{}, Type(DType::Int32, Shape{wanted.rank()})});
    const Variable hidden = add_step(
        "select", {{"cond", read(*cond.operand(0)).name}, {"a", sizes.name}, {"b", sizes.name}}, {{}, sizes.type});
    return add_step("reshape", {{"x", x.name}, {"shape", hidden.name}}, {{}, wanted});
  }

  /// A block gives only what it computed itself, and each value once.
  void add_block_output(Variable variable) {
    if (inner_homes_[variable.name] != block_) variable = copied(variable);
    inner_homes_.erase(variable.name);
    block_->add_outputs(variable.name);
  }

  const MilConverters* converters_;
  UniqueNames* names_;
  coreml::WeightFile* weights_;
  mil::Function* function_;
  mil::Block* top_;
  mil::Block* block_;
  int64_t made_up_ = 0;
  bool has_flexible_values_ = false;
  bool has_settled_window_ = false;
  std::uint64_t inline_bytes_ = 0;
  HashMap<const Value*, Variable> variables_;
  HashMap<const Value*, std::string> offered_names_;
  HashMap<std::pair<const Value*, DType>, Variable> constants_;
  HashMap<std::string, std::string> literals_;
  HashMap<std::string, const mil::Block*> inner_homes_;  // of the results that a nested block may yet give
};

spec::Model program_message(ModelView model, const MilConverters& converters, coreml::WeightFile& weights,
                            Written& written, const Log& log) {
  const Target target = converters.target();
  spec::Model message;
  message.set_specificationversion(static_cast<int>(target));
  message.mutable_mlprogram()->set_version(1);
  UniqueNames function_names;
  const std::vector<Signature> signatures = map(model, [&](const Program& function) {
    return in_function(model, function, [&] {
      check_interface(function);
      UniqueNames names;
      Signature signature{function_names.claim(legal_name(function.name)), interface_of(function, target, names, log),
                          flexibility_of(function, target, log)};
      if (signature.name != function.name) log.info("in Core ML, the {} is named {}", function.place(), signature.name);
      FunctionWriter writer(converters, names, weights,
                            (*message.mutable_mlprogram()->mutable_functions())[signature.name]);
      writer.write(function, signature.interface);
      written.weight_bytes += writer.inline_bytes();
      written.functions.push_back(ports_of(signature, function));
      return signature;
    });
  });
  *message.mutable_description() = describe(signatures, coreml::metadata_with_assumptions(model));
  return message;
}

spec::Model detector_message(ModelView model, const MilConverters& converters, coreml::WeightFile& weights,
                             Written& written, const Log& log) {
  require(!model.has_named_functions() && model[0].ports.states.empty(),
          "a detector is a pipeline, which has no functions and no states; convert it by itself");
  spec::Model network = program_message(network_of(model[0]), converters, weights, written, log);
  return pipeline_of(std::move(network), model[0], written.functions[0]);
}

}  // namespace

Written write_package(ModelView model, const MilConverters& converters, const Path& package, const Log& log) {
  const bool is_detector = std::ranges::any_of(
      model, [](const Program& function) { return ops::coreml::final_suppression(function.body()); });
  coreml::WeightFile weights(model.size() > 1);
  Written written{};
  const spec::Model message =
      (is_detector ? detector_message : program_message)(model, converters, weights, written, log);
  coreml::write_package(package, serialised(message), weights);
  written.weight_bytes += weights.data_bytes();
  return written;
}

}  // namespace graphmill::to_coreml
