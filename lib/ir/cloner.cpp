#include "ir/cloner.h"

namespace graphmill {

Cloner::Cloner(const Program& source, Builder::Folding folding) : builder_(program_, folding) {
  program_.name = source.name;
  program_.ports = source.ports;
  program_.input_ranges = source.input_ranges;
  program_.listed_sizes = source.listed_sizes;
  program_.metadata = source.metadata;
  adopt_constants(source);
}

void Cloner::adopt_constants(const Program& source) {
  for (const Value* constant : source.constants()) {
    Value* twin = mapping_[constant] = &program_.add_constant(*constant->constant());
    twin->name = constant->name;
    twin->weight_name = constant->weight_name;
  }
}

Exprs Cloner::operator[](const Values& olds) {
  return map(olds, [&](const Value* old) { return (*this)[old]; });
}

Expr Cloner::copy_input(const Value& old) {
  return builder_.use(mapping_[&old] = &program_.add_input(old.name, old.type().without_local_dims()));
}

void Cloner::copy(const Op& op) {
  const Exprs results = builder_.copy(op, mapping_, Builder::Names::Keep);
  for (std::size_t i = 0; i < results.size(); ++i) {
    bind(op.result(i), results[i]);
    results[i]->name = op.result(i).name;
  }
}

void Cloner::copy(const Block& block) {
  for (const Op& op : block) copy(op);
}

Program Cloner::finish(std::vector<Program::Output> outputs) {
  for (Program::Output& output : outputs) output.value = mapping_.at(output.value);
  program_.set_outputs(outputs);
  program_.collect_garbage();
  return std::move(program_);
}

Program clone(const Program& program) {
  Cloner cloner(program);
  for (const Value* input : program.inputs()) cloner.copy_input(*input);
  cloner.copy(program.body());
  return cloner.finish(program.outputs());
}

}  // namespace graphmill
