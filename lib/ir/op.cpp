#include "ir/op.h"

#include <stdexcept>

#include "ir/op_def.h"
#include "support/text.h"

namespace graphmill {
namespace {

Values used_by(const std::vector<Use>& uses) {
  return map(uses, [](const Use& use) { return use.get(); });
}

Values owned_by(const std::vector<std::unique_ptr<Value>>& values) {
  return map(values, [](const auto& value) { return value.get(); });
}

}  // namespace

Op::Op(const OpDef& def, const Values& operands, Attributes attributes, std::shared_ptr<const Origin> origin)
    : def_(&def), operands_(operands.size()), attributes_(std::move(attributes)), origin_(std::move(origin)) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operands_[i].user_ = this;
    operands_[i].set(operands[i]);
  }
}

Op::~Op() = default;

const std::string& Op::name() const { return def_->name; }

const std::string& Op::label() const {
  return origin_->name.empty() && !results_.empty() ? result().name : origin_->name;
}

std::string Op::place() const {
  const std::string type = printable(origin_->type.empty() ? name() : origin_->type);
  return label().empty() ? type : fmt::format("{} {}", type, quote(label()));
}

bool Op::has_effects() const {
  bool found = def_->has_effects;
  for (const auto& block : blocks_) block->walk([&](const Op& op) { found = found || op.def().has_effects; });
  return found;
}

Values Op::operands() const { return used_by(operands_); }

Value* Op::operand(std::string_view name) const {
  const std::size_t position = name.empty() ? 0 : def_->position_of(name);
  return position < operands_.size() ? operand(position) : nullptr;
}

Values Op::variadic_operands() const { return sublist(operands(), std::ssize(def_->operands) - 1); }

const Value& Op::present(std::string_view operand) const {
  const Value* value = this->operand(operand);
  require(value != nullptr, "the operand {} is missing", operand.empty() ? def_->operands[0].name : operand);
  return *value;
}

const Type& Op::type(std::string_view operand) const { return present(operand).type(); }

Shape Op::elements(std::string_view operand) const { return present(operand).elements(); }

const Constant& Op::constant(std::string_view operand) const {
  if (const Constant* constant = present(operand).constant()) return *constant;
  throw NotKnown(fmt::format("needs a constant {}, but it is computed at run time",
                             operand.empty() ? def_->operands[0].name : operand));
}

bool Op::is_constant(std::string_view operand) const { return !has(operand) || present(operand).constant(); }

const Attribute& Op::attribute(std::string_view name) const {
  if (const Attribute* found = find_attribute(attributes_, name)) return *found;
  throw std::logic_error(fmt::format("{} has no attribute {}", def_->name, name));
}

int64_t Op::integer(std::string_view name) const {
  const Attribute* found = find_attribute(attributes_, name);
  return found ? found->get<int64_t>() : tensor(name).item<int64_t>();
}

double Op::real(std::string_view name) const {
  const Attribute* found = find_attribute(attributes_, name);
  return found ? found->get<double>() : tensor(name).item<double>();
}

Ints Op::ints(std::string_view name) const {
  const Attribute* found = find_attribute(attributes_, name);
  return found ? found->get<Ints>() : tensor(name).values<int64_t>();
}

Reals Op::reals(std::string_view name) const {
  const Attribute* found = find_attribute(attributes_, name);
  return found ? found->get<Reals>() : tensor(name).values<double>();
}

Ints Op::axes() const {
  return find_attribute(attributes_, "axes") || has("axes") ? normal_axes(ints("axes"), rank()) : iota(0, rank());
}

Values Op::results() const { return owned_by(results_); }

Value& Op::add_result(Type type) { return *results_.emplace_back(std::make_unique<Value>(std::move(type), this)); }

bool Op::is_dead() const { return std::ranges::none_of(results_, &Value::is_used) && !has_effects(); }

Block& Op::add_block() { return *blocks_.emplace_back(std::make_unique<Block>(this)); }

Block::~Block() {
  while (first_) remove(*first_);
}

Values Block::inputs() const { return owned_by(inputs_); }

Value& Block::add_input(Type type) { return *inputs_.emplace_back(std::make_unique<Value>(std::move(type))); }

void Block::remove_inputs(const std::function<bool(const Value&)>& picks) {
  std::erase_if(inputs_, [&](const auto& input) { return picks(*input); });
}

Values Block::outputs() const { return used_by(outputs_); }

void Block::set_outputs(const Values& values) {
  for (Use& use : outputs_) use.set(nullptr);
  outputs_ = std::vector<Use>(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) outputs_[i].set(values[i]);
}

Op& Block::insert(std::unique_ptr<Op> op, Op* before) {
  Op* added = op.release();
  added->parent_ = this;
  added->next_ = before;
  added->previous_ = std::exchange(before ? before->previous_ : last_, added);
  (added->previous_ ? added->previous_->next_ : first_) = added;
  return *added;
}

std::unique_ptr<Op> Block::remove(Op& op) {
  (op.previous_ ? op.previous_->next_ : first_) = op.next_;
  (op.next_ ? op.next_->previous_ : last_) = op.previous_;
  op.parent_ = nullptr;
  return std::unique_ptr<Op>(&op);
}

void Block::walk(const std::function<void(Op&)>& visit) const {
  for (Op& op : *this) {
    visit(op);
    for (const auto& block : op.blocks()) block->walk(visit);
  }
}

std::size_t Block::op_count() const {
  std::size_t count = 0;
  walk([&](const Op&) { ++count; });
  return count;
}

}  // namespace graphmill
