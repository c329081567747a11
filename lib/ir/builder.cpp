#include "ir/builder.h"

#include <unordered_set>

#include "ir/fold.h"
#include "ir/infer.h"
#include "ir/misfit.h"

namespace graphmill {
namespace {

using Role = OperandSpec::Role;

/// Undoes something when the scope ends, by an exception too.
template <class Undo>
struct OnExit {
  ~OnExit() { undo(); }
  Undo undo;
};

DType literal_type(const Tensor& literal, Role role, std::optional<DType> data_type) {
  if (role == Role::Index) return DType::Int64;
  if (role == Role::Mask) return DType::Bool;
  if (role == Role::Data && data_type) return *data_type;
  return is_float(literal.dtype()) ? DType::Float32 : literal.dtype();
}

std::optional<int64_t> axis_of_size(const Value& value, const Dim& size) {
  const bool erased = value.producer() && !value.producer()->parent();
  if (erased || !value.type().is_tensor() || !value.type().has_rank()) return std::nullopt;
  const auto found = std::ranges::find(value.shape(), size);
  return found == value.shape().end() ? std::nullopt : std::optional(found - value.shape().begin());
}

/// Whether the op's signature and type rule would pass it, were nothing known of the shapes of its operands.
bool fits_some_shapes(const Op& op) {
  Program scratch;
  const Values operands = map(op.operands(), [&](const Value* operand) -> Value* {
    if (!operand) return nullptr;
    return &scratch.body().add_input(operand->type().is_tensor() ? Type::unranked(operand->dtype()) : operand->type());
  });
  try {
    infer_types(
        scratch.body().insert(std::make_unique<Op>(op.def(), operands, op.attributes(), op.shared_origin()), nullptr));
    return true;
  } catch (const Error&) {
    return false;
  }
}

void infer_or_misfit(Program& program, Op& op) {
  try {
    infer(program, op);
  } catch (const Error& error) {
    if (error.is_failed_read() || op.def().block_count > 0 || !fits_some_shapes(op)) throw;
    throw Misfit(error);
  }
}

}  // namespace

Builder::Builder(Program& program, Folding folding)
    : program_(&program), block_(&program.body()), folding_(folding), origin_(std::make_shared<const Origin>()) {}

Builder::Builder(Program& program, Op& op)
    : program_(&program), block_(op.parent()), before_(&op), origin_(op.shared_origin()) {}

Expr Builder::use(Value* value) {
  if (!value) return {};
  if (!value->constant()) in_reach_.push_back(value);
  return {this, value};
}

Exprs Builder::use(const Values& values) {
  return map(values, [&](Value* value) { return use(value); });
}

Expr Builder::constant(const Constant& constant) { return use(&program_->add_constant(constant)); }

Values Builder::resolve(const OpDef& def, const Operands& operands) {
  const bool is_variadic = !def.operands.empty() && def.operands.back().count == OperandSpec::Count::Many;
  require(is_variadic || operands.size() <= def.operands.size(), "takes at most {} operands, not {}",
          def.operands.size(), operands.size());
  Values values(std::max(operands.size(), def.operands.size() - (is_variadic ? 1 : 0)));
  std::optional<DType> data_type;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto& content = operands[i].content_;
    if (const auto* value = std::get_if<Value*>(&content)) values[i] = *value;
    if (const auto* expr = std::get_if<Expr>(&content)) values[i] = expr->get();
    if (const auto* constant = std::get_if<Constant>(&content)) values[i] = &program_->add_constant(*constant);
    if (values[i] && values[i]->type().is_tensor() && def.spec_at(i).role == Role::Data) data_type = values[i]->dtype();
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const auto* literal = std::get_if<Tensor>(&operands[i].content_)) {
      values[i] = &program_->add_constant(literal->cast(literal_type(*literal, def.spec_at(i).role, data_type)));
    }
  }
  return values;
}

void Builder::fill_block(Block& block, const Types& inputs, const Body& body) {
  require(depth_ < deepest_nesting, "branches and loops are nested more than {} deep", deepest_nesting);
  const OnExit restore{[this, outer = block_, before = before_, origin = origin_, reach = in_reach_.size()] {
    block_ = outer;
    before_ = before;
    origin_ = origin;
    in_reach_.resize(reach);
    --depth_;
  }};
  block_ = &block;
  before_ = nullptr;
  ++depth_;
  Exprs arguments;
  for (const Type& type : inputs) arguments.push_back(use(&block.add_input(program_->with_fresh_symbols(type))));
  try {
    block.set_outputs(map(body(arguments), [](const Expr& output) { return &*output; }));
  } catch (const Misfit& misfit) {  // the block may never run, so its op is not sure to fail
    throw Error(misfit);
  }
}

Op& Builder::add_op(const OpDef& def, const Operands& operands, const Attributes& attributes,
                    const std::vector<Body>& blocks) {
  constexpr std::size_t most_ops_for_one = 500'000;
  require(!before_ || added_.size() < most_ops_for_one, "would take more than {} ops", most_ops_for_one);
  Attributes settings = complete_attributes(def, attributes);
  Op& op = block_->insert(std::make_unique<Op>(def, resolve(def, operands), std::move(settings), origin_), before_);
  try {
    require(std::ssize(blocks) == def.block_count, "takes {} blocks, not {}", def.block_count, blocks.size());
    settle_block_inputs(op, [&](const Types& inputs) {
      program_->clear_blocks(op);
      for (const Body& body : blocks) fill_block(op.add_block(), inputs, body);
    });
    infer_or_misfit(*program_, op);
  } catch (...) {
    program_->erase(op);
    throw;
  }
  if (depth_ == 0) added_.push_back(&op);
  return op;
}

Exprs Builder::build_all(const OpDef& def, const Operands& operands, const Attributes& attributes,
                         const std::vector<Body>& blocks) {
  Op& op = add_op(def, operands, attributes, blocks);
  const std::vector<Constant> folded = folding_ == Folding::On ? fold_cheaply(*program_, op) : std::vector<Constant>();
  if (folded.empty()) return use(op.results());
  const Exprs results = map(folded, [&](const Constant& result) { return constant(result); });
  if (def.defer && op.operand(0)) results[0]->weight_name = op.operand(0)->weight_name;
  program_->erase(op);
  return results;
}

Expr Builder::build(const OpDef& def, const Operands& operands, const Attributes& attributes) {
  return build_all(def, operands, attributes).at(0);
}

Exprs Builder::opaque(const std::string& name, const Operands& operands, const Attributes& attributes,
                      const Types& results) {
  Op& op = add_op(program_->opaque_def(name), operands, attributes);
  for (const Type& type : results) op.add_result(program_->with_fresh_symbols(type.without_local_dims()));
  return use(op.results());
}

Exprs Builder::copy(const Op& op, Mapping& mapping, Names names) {
  const Values operands =
      map(op.operands(), [&](Value* value) { return mapping.contains(value) ? mapping[value] : value; });
  origin_ = op.shared_origin();
  if (op.def().is_opaque()) return opaque(op.name(), operands, op.attributes(), types_of(op.results()));
  const std::vector<Body> blocks = map(op.blocks(), [&](const auto& block) -> Body {
    return [&, original = block.get()](const Exprs& inputs) {
      for (std::size_t i = 0; i < inputs.size() && names == Names::Keep; ++i)
        inputs[i]->name = original->inputs().at(i)->name;
      return inline_block(*original, inputs, mapping, names);
    };
  });
  return at([&] { return op.place(); }, [&] { return build_all(op.def(), operands, op.attributes(), blocks); });
}

Exprs Builder::inline_block(const Block& block, const Exprs& inputs, Names names) {
  Mapping mapping;
  return inline_block(block, inputs, mapping, names);
}

Exprs Builder::inline_block(const Block& block, const Exprs& inputs, Mapping& mapping, Names names) {
  const OnExit restore{[this, origin = origin_] { origin_ = origin; }};
  const Values parameters = block.inputs();
  require(inputs.size() == parameters.size(), "a block with {} inputs is given {}", parameters.size(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) mapping[parameters[i]] = inputs[i].get();
  for (const Op& op : block) {
    const Exprs results = copy(op, mapping, names);
    for (std::size_t i = 0; i < results.size(); ++i) {
      mapping[&op.result(i)] = results[i].get();
      if (names == Names::Keep) results[i]->name = op.result(i).name;
    }
  }
  return use(map(block.outputs(), [&](Value* value) { return mapping.contains(value) ? mapping[value] : value; }));
}

std::optional<Builder::Axis> Builder::find_size(const Dim& size) {
  constexpr int64_t most_recent = 64;
  Values queue = joined(program_->inputs(), sublist(in_reach_, -most_recent));
  if (before_) queue = joined(queue, before_->operands());
  // A local symbol was made for some value that these come from.
  std::unordered_set<const Op*> expanded;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    Value* value = queue[i];
    if (!value) continue;
    if (const auto axis = axis_of_size(*value, size)) return Axis{use(value), *axis};
    if (!size.symbol() || !value->producer() || !expanded.insert(value->producer()).second) continue;
    for (Value* operand : value->producer()->operands()) queue.push_back(operand);
  }
  return std::nullopt;
}

}  // namespace graphmill
