#include "ir/program.h"

#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill {

Value& Program::add_input(std::string name, const Type& type) {
  Shape sizes = type.has_rank() ? type.shape() : Shape();
  std::erase_if(sizes, [](const Dim& size) { return !size.is_constant(); });
  at("input " + quote(name), [&] { element_count(fixed(sizes)); });  // refuses absurd ones
  int axis = 0;
  Value& input = body_->add_input(type.is_list() ? with_fresh_symbols(type) : type.map_dims([&](const Dim& dim) {
    const std::string symbol = fmt::format("{}_dim{}", name, axis++);
    return dim.is_unknown() ? Dim(Symbol{symbol}) : dim;
  }));
  input.name = std::move(name);
  return input;
}

std::vector<Symbol> Program::symbols() const {
  std::vector<Symbol> symbols;
  HashSet<std::string> seen;
  for (const Value* input : inputs()) {
    for (const Dim& dim : input->type().has_rank() ? input->shape() : Shape()) {
      if (dim.symbol() && seen.insert(dim.symbol()->name).second) symbols.push_back(*dim.symbol());
    }
  }
  return symbols;
}

std::vector<Program::Output> Program::outputs() const {
  std::vector<Output> outputs;
  for (Value* value : body_->outputs()) outputs.push_back({output_names_[outputs.size()], value});
  return outputs;
}

void Program::set_outputs(const std::vector<Output>& outputs) {
  output_names_ = map(outputs, [](const Output& output) { return output.name; });
  body_->set_outputs(map(outputs, [](const Output& output) { return output.value; }));
}

Value& Program::add_constant(const Constant& constant) {
  return *constants_.emplace_back(std::make_unique<Value>(constant));
}

Values Program::constants() const {
  Values constants;
  HashSet<const Value*> seen;
  const auto add = [&](const Values& values) {
    for (Value* value : values) {
      if (value && value->constant() && (value->has_one_use() || seen.insert(value).second)) constants.push_back(value);
    }
  };
  body_->walk([&](const Op& op) {
    add(op.operands());
    for (const auto& block : op.blocks()) add(block->outputs());
  });
  add(body_->outputs());
  return constants;
}

const OpDef& Program::opaque_def(const std::string& name) {
  const OperandSpec anything{"inputs", OperandSpec::Role::Any, OperandSpec::Count::Many};
  return opaque_defs_.try_emplace(name, OpDef{.name = name, .operands = {anything}}).first->second;
}

Type Program::with_fresh_symbols(const Type& type) {
  const auto named = [&](const Dim& dim) {
    return dim.is_unknown() ? Dim(Symbol{.name = fmt::format("?{}", ++local_symbols_), .is_local = true}) : dim;
  };
  return type.is_list() ? Type::list(type.element(), named(type.length())) : type.map_dims(named);
}

void Program::clear_blocks(Op& op) {
  for (auto& block : op.blocks_) {
    block->set_outputs({});
    while (block->last()) erase(*block->last());
    erased_blocks_.push_back(std::move(block));
  }
  op.blocks_.clear();
}

void Program::erase(Op& op) {
  clear_blocks(op);
  for (Use& use : op.operands_) use.set(nullptr);
  erased_ops_.push_back(op.parent()->remove(op));
}

void Program::erase_if_dead(Op& op) {
  for (std::vector<Op*> candidates{&op}; !candidates.empty();) {
    Op* candidate = candidates.back();
    candidates.pop_back();
    if (!candidate->parent() || !candidate->is_dead()) continue;
    for (const Value* operand : candidate->operands()) {
      if (operand && operand->producer()) candidates.push_back(operand->producer());
    }
    erase(*candidate);
  }
}

void Program::collect_garbage() {
  erased_ops_.clear();
  erased_blocks_.clear();
  std::erase_if(constants_, [](const auto& constant) { return !constant->is_used(); });
}

std::string Program::place() const { return "function " + quote(name); }

}  // namespace graphmill
