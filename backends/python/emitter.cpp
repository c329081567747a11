#include "backends/python/emitter.h"

#include "backends/python/rule_context.h"
#include "backends/python/statements.h"
#include "support/text.h"

namespace graphmill::python {
namespace {

using Role = Variable::Role;

/// More elements than this are stored with the weights.
constexpr int64_t longest_literal = 8;

constexpr std::size_t longest_descriptive_name = 24;

bool is_float_tensor(const Type& type) { return type.is_tensor() && is_float(type.dtype()); }

/// What people call the result of an op.
std::string noun_for(const Op& op) {
  const std::map<std::string_view, std::string_view> nouns{{"softmax", "weights"},
                                                           {"scaled_dot_product_attention", "attended"},
                                                           {"range_1d", "positions"},
                                                           {"reduce_mean", "mean"},
                                                           {"reduce_sum", "total"},
                                                           {"reduce_argmax", "best"},
                                                           {"reduce_max", "largest"},
                                                           {"reduce_min", "smallest"},
                                                           {"non_zero", "indices"},
                                                           {"shape", "shape"},
                                                           {"split", "part"},
                                                           {"make_list", "items"},
                                                           {"cos", "cos"},
                                                           {"sin", "sin"},
                                                           {"sigmoid", "gate"}};
  return nouns.contains(op.name()) ? std::string(nouns.at(op.name())) : "";
}

/// Exporters name a value after its op and a number.
bool has_descriptive_name(const Value& value, const Op& op) {
  const std::string& name = value.name;
  return is_identifier(name) && name.size() > 1 && name.size() <= longest_descriptive_name &&
         name.find_first_of("0123456789") == std::string::npos && !op.origin().name.starts_with("node_") &&
         is_chosen_name(name);
}

}  // namespace

Values parameters_of(const Program& program) {
  Values inputs = program.inputs();
  std::erase_if(inputs, [&](const Value* input) { return program.ports.state_read_by(input->name); });
  return inputs;
}

std::vector<Program::Output> results_of(const Program& program) {
  std::vector<Program::Output> outputs = program.outputs();
  std::erase_if(outputs, [&](const Program::Output& output) { return program.ports.state_written_by(output.name); });
  return outputs;
}

Emitter::Emitter(const Framework& framework, const Program& program)
    : weights(framework, program.constants()), framework_(&framework) {
  declare_inputs(program);
  declare_placement(program);
  write(program.body());
  for (const auto& [name, value] : program.outputs()) {
    if (states_.contains(name))
      add({.code = fill("{}[...] = {}.detach()", {states_.at(name), tensor(*value)}), .kind = Statement::Kind::Effect});
  }
  Codes results;
  for (const auto& [name, value] : results_of(program)) {
    results.push_back(at("output " + quote(name), [&] { return tensor(*value); }));
    if (value->producer() && !to_name(name).empty()) function.result_names.emplace(variable_of(*value), to_name(name));
  }
  add(return_of(results));
}

void Emitter::declare_inputs(const Program& program) {
  for (const Value* input : program.inputs()) {
    const std::string name = to_name(input->name);
    const int id = variable_of(*input);
    variables[id].hint = name.empty() ? "input" : name;
    variables[id].is_named = true;
    if (is_float_tensor(input->type())) variables[id].role = Role::Activation;
    if (const State* state = program.ports.state_read_by(input->name)) {
      // A copy, since results may be views of it.
      add({fill("{}.clone()", {states_[state->output] = weights.state(*input)}), {id}, Statement::Kind::Effect});
    } else {
      function.parameters.push_back(id);
    }
    if (!input->type().is_tensor() || !input->type().has_rank()) continue;
    for (const int64_t axis : iota(0, input->rank())) read_size(*input, axis);
  }
}

/// New tensors go where the inputs are, and take the float type that the inputs or else the weights have.
void Emitter::declare_placement(const Program& program) {
  const Values inputs = program.inputs();
  const auto first = std::ranges::find_if(inputs, [](const Value* input) { return input->type().is_tensor(); });
  if (first != inputs.end() && framework_->words.contains("device")) {
    const Code device = framework_->use("device", {tensor(**first)});
    device_ = let(device, {.hint = "device", .role = Role::Device});
  }
  if (!framework_->words.contains("float_type")) return;
  const auto is_single = [](const Value* value) { return value->type().holds(DType::Float32); };
  const auto is_stored = [&](const Value* value) {
    return is_single(value) && value->constant()->size() > longest_literal;
  };
  const auto input = std::ranges::find_if(inputs, is_single);
  if (input == inputs.end() && std::ranges::none_of(program.constants(), is_stored)) return;
  const Code source =
      input != inputs.end() ? tensor(**input) + ".dtype" : framework_->use("float_type", {member_code(Members::root)});
  float_type_ = DType::Float32;
  float_type_code_ = let(source, {.hint = "dtype", .role = Role::FloatType, .type = Type::scalar(DType::Float32)});
}

Code Emitter::dtype(DType dtype) const { return dtype == float_type_ ? float_type_code_ : framework_->dtype(dtype); }

Code Emitter::placement(DType type) const {
  return listed({keyword("dtype", dtype(type)), keyword("device", device_, "")});
}

Code Emitter::tensor_literal(const Codes& elements, const Value& value) const {
  const Ints shape = fixed(value.shape());
  if (elements.empty())
    return framework_->say("{lib}.zeros({}, {})", {attribute_literal(shape), placement(value.dtype())});
  const bool is_implied = value.dtype() == DType::Int64 || value.dtype() == DType::Bool;
  return framework_->use("tensor", {nested_lists(elements, shape),
                                    is_implied ? keyword("device", device_, "") : placement(value.dtype())});
}

Code Emitter::tensor(const Value& value) {
  if (!value.constant()) return variable_code(variable_of(value));
  const Constant& constant = *value.constant();
  if (const auto elements = is_named_weight(value) ? std::nullopt : known_numbers(value))
    return tensor_literal(*elements, value);
  if (value.weight_name.empty() && constant.uniform_value() == 0)
    return framework_->say("{lib}.zeros({}, {})", {attribute_literal(constant.shape()), placement(value.dtype())});
  return weights.tensor(value, op_);
}

std::optional<Codes> Emitter::known_numbers(const Value& value) {
  if (const Constant* constant = value.constant()) {
    if (constant->size() > longest_literal || (is_module_weight(value) && constant->size() > 0)) return std::nullopt;
    // As a number, a mask's stand-in for minus infinity would overflow after `.half()`.
    if (value.dtype() == float_type_ && value.scalar() == lowest(value.dtype()))
      return Codes{framework_->say("{lib}.finfo({}).min", {float_type_code_})};
    return element_literals(constant->load());
  }
  return numbers_.contains(&value) ? std::optional(numbers_.at(&value)) : std::nullopt;
}

Codes Emitter::numbers(const Value& value) {
  if (value.constant()) return element_literals(value.constant()->load());
  if (numbers_.contains(&value)) return numbers_.at(&value);
  const int64_t count = std::ssize(value.elements());
  if (count == 1) return {number(value)};
  const Code flat = value.rank() == 1 ? tensor(value) : fill("{}.flatten()", {tensor(value)});
  const char* pattern = is_float(value.dtype()) ? "float({}[{}])" : "int({}[{}])";
  return map(iota(0, count), [&](int64_t i) { return fill(pattern, {flat, std::to_string(i)}); });
}

Code Emitter::number(const Value& value) {
  if (const auto known = known_numbers(value)) return known->at(0);
  if (value.dtype() == DType::Bool) return fill("bool({})", {tensor(value)});
  const bool is_scalar = value.type().has_rank() && value.rank() == 0;
  return fill(is_float(value.dtype()) ? "float({})" : "int({})",
              {fill(is_scalar ? "{}" : "{}.squeeze()", {tensor(value)})});
}

Code Emitter::condition(const Value& value) { return known_numbers(value) ? number(value) : tensor(value); }

void Emitter::add(Statement statement) {
  if (op_) statement.scope = scope_of(*op_);
  statements_->push_back(std::move(statement));
}

void Emitter::nest(Statement header, const std::function<void()>& write_body) {
  Statements* const outer = std::exchange(statements_, &header.body);
  const std::size_t outer_sizes = size_order_.size();
  write_body();
  for (; size_order_.size() > outer_sizes; size_order_.pop_back()) sizes_.erase(size_order_.back());
  statements_ = outer;
  add(std::move(header));
}

int Emitter::declare(Variable variable) {
  variables.push_back(std::move(variable));
  return static_cast<int>(variables.size()) - 1;
}

Code Emitter::let(Code code, Variable variable) {
  const int id = declare(std::move(variable));
  add({std::move(code), {id}});
  return variable_code(id);
}

int Emitter::variable_of(const Value& value) {
  if (!variable_ids_.contains(&value)) variable_ids_[&value] = declare({.type = value.type()});
  return variable_ids_.at(&value);
}

void Emitter::set_numbers(const Value& value, Codes numbers) {
  add({tensor_literal(numbers, value), {variable_of(value)}});
  numbers_[&value] = std::move(numbers);
}

void Emitter::describe_results(const Op& op, const Code& code) {
  const std::vector<int> members = marked_ids(code, Mark::Member);
  const auto is_learnt = [&](int id) { return weights.members[id].kind != Members::Kind::Buffer; };
  const auto is_activation = [&](int id) { return variables[id].role == Role::Activation; };
  const bool flows = std::ranges::any_of(members, is_learnt) || std::ranges::any_of(variables_in(code), is_activation);
  const bool is_projection = !members.empty() && contains(Texts{"linear", "matmul", "gather"}, op.name());
  const std::string layer = is_projection ? weights.members[members[0]].name : "";
  for (const Value* result : op.results()) {
    Variable& variable = variables[variable_of(*result)];
    if (flows && is_float_tensor(result->type())) variable.role = Role::Activation;
    variable.is_named = has_descriptive_name(*result, op) && !result->is_block_output();
    variable.hint = variable.is_named ? to_name(result->name) : noun_for(op);
    if (variable.hint.empty() && is_identifier(layer) && !layer.starts_with("linear") && !layer.starts_with("weight"))
      variable.hint = layer;
  }
}

void Emitter::assign(const Op& op, Code code) {
  describe_results(op, code);
  const bool has_effects = op.has_effects() || op.def().is_opaque();
  add({std::move(code), map(op.results(), [&](const Value* result) { return variable_of(*result); }),
       has_effects ? Statement::Kind::Effect : Statement::Kind::Pure});
}

void Emitter::write(const Block& block) {
  const Op* const outer = op_;
  for (const Op& op : block) {
    op_ = &op;
    at([&] { return op.place(); }, [&] { write(op); });
  }
  op_ = outer;
}

void Emitter::write(const Op& op) {
  RuleContext context(*this, op);
  if (const StatementRule rule = statement_rule(op)) {
    rule(context);
  } else if (std::optional<Codes> numbers = compute_numbers(op)) {
    set_numbers(op.result(), std::move(*numbers));
  } else {
    assign(op, framework_->rules.at(&op.def()).write(context));
  }
}

}  // namespace graphmill::python
