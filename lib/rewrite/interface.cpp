#include "rewrite/interface.h"

#include "eval/sizes.h"
#include "ir/infer.h"
#include "ops/algebra.h"

namespace graphmill {

Texts input_names(const Program& program) { return map(program.inputs(), std::mem_fn(&Value::name)); }

Texts output_names(const Program& program) { return map(program.outputs(), std::mem_fn(&Program::Output::name)); }

Texts port_names(ModelView model) {
  Texts names;
  for (const Program& function : model) {
    names = joined(joined(names, input_names(function)), output_names(function));
    for (const auto& [scores, classifier] : function.ports.classifiers)
      names = joined(names, {classifier.label_name, classifier.dictionary_name});
  }
  return names;
}

Value* find_input(const Program& program, std::string_view name) {
  const Values inputs = program.inputs();
  const auto found = std::ranges::find(inputs, name, &Value::name);
  return found == inputs.end() ? nullptr : *found;
}

Value* find_output(const Program& program, std::string_view name) {
  const std::vector<Program::Output> outputs = program.outputs();
  const auto found = std::ranges::find(outputs, name, &Program::Output::name);
  return found == outputs.end() ? nullptr : found->value;
}

bool settle_size(Program& program, const Value& value, int64_t axis, int64_t wanted) {
  const Dim size = value.type().dim(axis);
  const Symbol* symbol = size.symbol();
  if (!symbol || symbol->is_local || !allows(*symbol, wanted)) return size == wanted;
  for (Value* input : program.inputs())
    input->set_type(input->type().map_dims([&](const Dim& dim) { return dim == size ? wanted : dim; }));
  reinfer(program);
  return true;
}

void retype_input(Program& program, Value& input, DType dtype) {
  if (input.dtype() == dtype) return;
  Builder builder = program.body().first() ? Builder(program, *program.body().first()) : Builder(program);
  builder.set_origin({input.name, "input"});
  Op& cast = builder.add_op(ops::cast, {&input}, {{"dtype", input.dtype()}});
  input.replace_uses_with(cast.result());
  cast.set_operand(0, &input);
  input.set_type(input.type().with_dtype(dtype));
}

void retype_output(Program& program, std::string_view name, DType dtype) {
  std::vector<Program::Output> outputs = program.outputs();
  Value*& value = std::ranges::find(outputs, name, &Program::Output::name)->value;
  Builder builder(program);
  builder.set_origin({std::string(name), "output"});
  value = cast_to(builder.use(value), dtype).get();
  program.set_outputs(outputs);
}

void remove_outputs(Program& program, const Texts& names) {
  std::vector<Program::Output> outputs = program.outputs();
  std::erase_if(outputs, [&](const Program::Output& output) { return contains(names, output.name); });
  program.set_outputs(outputs);
  prune_ports(program);
}

void prune_ports(Program& program) {
  const Texts inputs = input_names(program);
  const Texts outputs = output_names(program);
  Ports& ports = program.ports;
  std::erase_if(ports.images, [&](const auto& image) { return !contains(inputs, image.first); });
  std::erase_if(ports.classifiers, [&](const auto& classifier) { return !contains(outputs, classifier.first); });
  std::erase_if(ports.states,
                [&](const State& state) { return !contains(inputs, state.input) || !contains(outputs, state.output); });
}

}  // namespace graphmill
