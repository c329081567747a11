#include "eval/interpreter.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/captures.h"
#include "ir/fold.h"
#include "ir/rewriter.h"
#include "ops/opaque.h"
#include "ops/random.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// For each op of a block, the block's values that nothing after it reads.
using LastUses = std::unordered_map<const Op*, Values>;

LastUses find_last_uses(const Block& block) {
  const Values outputs = block.outputs();
  std::unordered_set<const Value*> needed(outputs.begin(), outputs.end());
  LastUses last_uses;
  for (const Op* op = block.last(); op; op = op->previous()) {
    const auto note = [&](const Values& values) {
      for (Value* value : values) {
        const bool is_own = value && value->producer() && value->producer()->parent() == &block;
        if (is_own && needed.insert(value).second) last_uses[op].push_back(value);
      }
    };
    note(op->results());
    note(op->operands());
    note(captured_by(*op));
  }
  return last_uses;
}

Tensors tensors_of(const Data& data) {
  return map(data, [](const Datum& datum) {
    require(std::holds_alternative<Constant>(datum), "an output is a list, and only tensors can be written");
    return std::get<Constant>(datum).load();
  });
}

bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

class Interpreter {
 public:
  Interpreter(const RunOptions& options, int64_t& steps, bool names_places)
      : options_(&options), steps_(&steps), names_places_(names_places) {}

  Data run(const Block& block, const Data& inputs) {
    count_step();
    if (!last_uses_.contains(&block)) last_uses_[&block] = find_last_uses(block);
    LastUses& last_uses = last_uses_[&block];
    define(block.inputs(), inputs);
    for (const Op& op : block) {
      const auto step = [&] { return evaluate(op, read(op.operands())); };
      define(op.results(), names_places_ ? at([&] { return op.place(); }, step) : step());
      for (const Value* value : last_uses[&op]) values_.erase(value);
    }
    return read(block.outputs());
  }

  Data evaluate(const Op& op, const Data& operands) {
    const OpDef& def = op.def();
    count_step();
    if (def.is_opaque()) fail("has no definition, so it cannot be run; {}", ops::way_around_opaque(op));
    if (def.execute)
      return def.execute(op, operands, [this](const Block& block, const Data& inputs) { return run(block, inputs); });

    // A twin of the op on constants, whose type rule checks what could not be checked before and gives exact shapes.
    Program scratch;
    const Attributes attributes = def.has_effects ? ops::reseeded(op, runs_[&op]++) : op.attributes();
    Op& twin = Builder(scratch).add_op(def, literals(operands, !def.kernel), attributes);
    for (const Value* result : twin.results()) {
      const bool too_large =
          result->type().is_fixed() && element_count(fixed(result->shape())) > options_->most_elements;
      require(!too_large, "makes {}, which is too large", result->type());
    }
    if (def.has_effects && options_->on_effect) options_->on_effect(op, operands);
    const Tensors results = def.kernel ? run_kernel(twin) : run_decomposed(scratch, twin);
    Data data;
    for (const Tensor& result : results) {
      const Type& type = op.result(data.size()).type();
      data.emplace_back(Constant(type.is_tensor() ? result.cast(type.dtype()) : result));
    }
    return data;
  }

 private:
  /// An op that is run in parts is still rounded only once, so `widen` lifts its half-precision operands.
  static Operands literals(const Data& operands, bool widen) {
    Operands literals;
    for (const Datum& operand : operands) {
      const Constant* constant = std::get_if<Constant>(&operand);
      require(constant || operand.index() == 0, "takes tensors, not a list");
      if (constant && widen && is_half(constant->dtype())) {
        literals.emplace_back(constant->load().cast(DType::Float32));
      } else {
        literals.push_back(constant ? Operand(*constant) : Operand());
      }
    }
    return literals;
  }

  Tensors run_decomposed(Program& scratch, Op& op) {
    Rewriter rewriter(scratch, op);
    const Exprs parts = op.def().decompose(rewriter);
    require(parts.size() == op.result_count(), "cannot be run with these operands");
    scratch.body().set_outputs(parts.values());
    scratch.erase(op);
    const RunOptions limits{.most_steps = options_->most_steps, .most_elements = options_->most_elements};
    return tensors_of(Interpreter(limits, *steps_, false).run(scratch.body(), {}));
  }

  void count_step() { require(++*steps_ <= options_->most_steps, "takes more than {} steps", options_->most_steps); }

  Data read(const Values& values) const {
    return map(values, [&](const Value* value) {
      return !value ? Datum() : value->constant() ? Datum(*value->constant()) : values_.at(value);
    });
  }

  void define(const Values& values, const Data& data) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values_[values[i]] = data.at(i);
      const Constant* tensor = std::get_if<Constant>(&data[i]);
      if (tensor && options_->observe) options_->observe(*values[i], tensor->load());
    }
  }

  const RunOptions* options_;
  int64_t* steps_;
  bool names_places_;
  std::unordered_map<const Value*, Datum> values_;
  std::unordered_map<const Block*, LastUses> last_uses_;
  std::unordered_map<const Op*, int64_t> runs_;  // of ops with effects
};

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

}  // namespace

Tensors run(const Program& program, const Tensors& inputs, const RunOptions& options) {
  check_inputs(program.inputs(), inputs);
  int64_t steps = 0;
  return tensors_of(Interpreter(options, steps, true).run(program.body(), {inputs.begin(), inputs.end()}));
}

Data evaluate(const Op& op, const Data& operands, const RunOptions& options) {
  int64_t steps = 0;
  return Interpreter(options, steps, false).evaluate(op, operands);
}

}  // namespace graphmill
