#include "eval/frame.h"

#include "ir/fold.h"
#include "ir/rewriter.h"
#include "ops/opaque.h"
#include "ops/random.h"
#include "support/text.h"

namespace graphmill {
namespace {

void check_size(const Symbol& symbol, int64_t size, std::map<std::string, int64_t>& sizes) {
  const int64_t earlier = sizes.try_emplace(symbol.name, size).first->second;
  require(size == earlier, "the dimension {} is {} here, but {} elsewhere", quote(symbol.name), size, earlier);
  require(size >= symbol.min && size <= symbol.max && (symbol.sizes.empty() || contains(symbol.sizes, size)),
          "the dimension {} cannot be {}", quote(symbol.name), size);
}

void check_inputs(const Values& inputs, const Tensors& given) {
  require(inputs.size() == given.size(), "the model takes {}, not {}", counted(inputs.size(), "input"), given.size());
  std::map<std::string, int64_t> sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    at("input " + quote(inputs[i]->name), [&] {
      const Type& type = inputs[i]->type();
      const Type found(given[i].dtype(), to_shape(given[i].shape()));
      require(may_equal(type, found), "expected {}, not {}", type, found);
      for (int64_t axis = 0; type.has_rank() && axis < type.rank(); ++axis) {
        if (const Symbol* symbol = type.dim(axis).symbol()) check_size(*symbol, given[i].shape()[axis], sizes);
      }
    });
  }
}

Tensors tensors_of(const Data& data) {
  return map(data, [](const Datum& datum) {
    require(std::holds_alternative<Constant>(datum), "an output is a list, and only tensors can be written");
    return std::get<Constant>(datum).load();
  });
}

bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

/// An op is rounded only once, so its half-precision operands are lifted if it runs in parts, or if its weight is.
Operands literals(const Op& op, const Data& operands) {
  bool widens = !op.def().kernel;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Constant* constant = std::get_if<Constant>(&operands[i]);
    require(constant || operands[i].index() == 0, "takes tensors, not a list");
    widens |= constant && constant->dtype() == DType::Float32 && op.operand(i)->type().holds(DType::Float16);
  }
  Operands literals;
  for (const Datum& operand : operands) {
    const Constant* constant = std::get_if<Constant>(&operand);
    if (constant && widens && is_half(constant->dtype())) {
      literals.emplace_back(constant->load().cast(DType::Float32));
    } else {
      literals.push_back(constant ? Operand(*constant) : Operand());
    }
  }
  return literals;
}

}  // namespace

Frame::Frame(const Preparation& preparation, RunOptions options)
    : preparation_(&preparation), options_(std::move(options)) {}

Frame::Frame(const Program& program, const Preparation& preparation, const Tensors& inputs, RunOptions options)
    : preparation_(&preparation), options_(std::move(options)), body_(&program.body()), next_(body_->first()) {
  check_inputs(program.inputs(), inputs);
  define(program.inputs(), {inputs.begin(), inputs.end()});
}

void Frame::run_until(const Op* op) {
  for (; next_ != op; next_ = next_->next()) step(*next_);
}

Tensors Frame::finish() {
  run_until(nullptr);
  return tensors_of(read(body_->outputs()));
}

Tensor Frame::operator[](const Value& value) const { return std::get<Constant>(read(&value)).load(); }

void Frame::step(const Op& op) {
  const Constant* weight = op.result_count() == 1 ? preparation_->weight(op.result()) : nullptr;
  const auto is_substituted = [&](const Value* part) { return part && part->constant() && values_.contains(part); };
  const auto compute = [&] { return evaluate(op, read(op.operands())); };
  if (weight && std::ranges::none_of(op.operands(), is_substituted)) {
    define(op.results(), {*weight});
  } else {
    define(op.results(), body_ ? at([&] { return op.place(); }, compute) : compute());
  }
  for (const Value* value : preparation_->last_uses(op)) values_.erase(value);
}

Data Frame::run(const Block& block, const Data& inputs) {
  count_step();
  define(block.inputs(), inputs);
  for (const Op& op : block) step(op);
  return read(block.outputs());
}

Data Frame::evaluate(const Op& op, const Data& operands) {
  const OpDef& def = op.def();
  count_step();
  if (def.is_opaque()) fail("has no definition, so it cannot be run; {}", ops::way_around_opaque(op));
  if (def.execute)
    return def.execute(op, operands, [this](const Block& block, const Data& inputs) { return run(block, inputs); });

  // A twin of the op on constants, whose type rule checks what could not be checked before and gives exact shapes.
  Program scratch;
  const Attributes attributes = def.has_effects ? ops::reseeded(op, runs_[&op]++) : op.attributes();
  Op& twin = Builder(scratch).add_op(def, literals(op, operands), attributes);
  for (const Value* result : twin.results()) {
    const bool too_large = result->type().is_fixed() && element_count(fixed(result->shape())) > options_.most_elements;
    require(!too_large, "makes {}, which is too large", result->type());
  }
  if (def.has_effects && options_.on_effect) options_.on_effect(op, operands);
  const Tensors results = def.kernel ? run_kernel(twin) : run_decomposed(scratch, twin);
  Data data;
  for (const Tensor& result : results) {
    const Type& type = op.result(data.size()).type();
    data.emplace_back(Constant(type.is_tensor() ? result.cast(type.dtype()) : result));
  }
  return data;
}

Tensors Frame::run_decomposed(Program& scratch, Op& op) {
  Rewriter rewriter(scratch, op);
  const Exprs parts = op.def().decompose(rewriter);
  require(parts.size() == op.result_count(), "cannot be run with these operands");
  scratch.body().set_outputs(parts.values());
  scratch.erase(op);
  const Preparation preparation(scratch, 0);
  Frame inner(preparation, {.most_steps = options_.most_steps, .most_elements = options_.most_elements});
  inner.steps_ = steps_;
  const Data results = inner.run(scratch.body(), {});
  steps_ = inner.steps_;
  return tensors_of(results);
}

void Frame::count_step() { require(++steps_ <= options_.most_steps, "takes more than {} steps", options_.most_steps); }

Datum Frame::read(const Value* value) const {
  if (!value) return {};
  if (!value->constant() || values_.contains(value)) return values_.at(value);
  const Constant* weight = preparation_->weight(*value);
  return weight ? *weight : *value->constant();
}

Data Frame::read(const Values& values) const {
  return map(values, [&](const Value* value) { return read(value); });
}

void Frame::define(const Values& values, const Data& data) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values_[values[i]] = data.at(i);
    const Constant* tensor = std::get_if<Constant>(&data[i]);
    if (tensor && options_.observe) options_.observe(*values[i], tensor->load());
  }
}

}  // namespace graphmill
