#include "passes/precision/retype.h"

#include <deque>

#include "ir/infer.h"
#include "ops/math.h"
#include "passes/precision/fewest_casts.h"
#include "passes/precision/op_kinds.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace graphmill::precision {
namespace {

/// A weight that says which it is when a value of it turns out not to fit.
class NamedWeight final : public Constant::Source {
 public:
  NamedWeight(Constant weight, std::string name) : weight_(std::move(weight)), name_(std::move(name)) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    try {
      weight_.source().read(first, count, out);
    } catch (const OutOfRange& error) {
      // Weights are read once, so one that is too large shows only as it is written.
      throw Retry(fmt::format("the weight {}: {}; convert with --scan-weights, which keeps its ops in float32",
                              quote(name_), error.what()),
                  {{"scan-weights", true}},
                  "a weight does not fit float16, so the conversion starts again with --scan-weights");
    }
  }
  int64_t chunk_size() const override { return weight_.source().chunk_size(); }
  std::string derivation() const override { return weight_.source().derivation(); }

 private:
  Constant weight_;
  std::string name_;
};

Constant converted(const Value& value, DType dtype) {
  const Constant& constant = *value.constant();
  // The only single number that gets here without fitting is a bound of a clip that lies out of the way.
  const bool is_bound = constant.size() == 1 && std::isfinite(*value.scalar());
  Constant result = deferred::cast(constant, dtype, is_bound ? Overflow::Saturate : Overflow::Refuse);
  if (result.is_in_memory() || holds_all_of(dtype, constant.dtype())) return result;
  const std::string& name = value.weight_name.empty() ? value.name : value.weight_name;
  return deferred::before_transposing(result, [&](const Constant& plain) {
    return Constant(dtype, plain.shape(), std::make_shared<NamedWeight>(plain, name));
  });
}

/// Gives an op back its operands, and the types of those results that held `dtype`.
class RestoreOnExit {
 public:
  RestoreOnExit(Op& op, DType dtype)
      : op_(&op), dtype_(dtype), operands_(op.operands()), results_(types_of(op.results())) {}
  RestoreOnExit(const RestoreOnExit&) = delete;
  RestoreOnExit& operator=(const RestoreOnExit&) = delete;

  ~RestoreOnExit() {
    for (std::size_t i = 0; i < operands_.size(); ++i) op_->set_operand(i, operands_[i]);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (results_[i].holds(dtype_)) op_->result(i).set_type(results_[i]);
    }
  }

 private:
  Op* op_;
  DType dtype_;
  Values operands_;
  Types results_;
};

class Retyper {
 public:
  Retyper(Program& program, DType from, DType to, const Context& context)
      : program_(&program), from_(from), to_(to), context_(&context) {}

  /// Gives the op its new types for a moment, and asks its type rule and the backend.
  Objection objection_if_retyped(Op& op) {
    std::deque<Value> stand_ins;
    const RestoreOnExit restore(op, from_);
    try {
      return catch_objection([&] {
        for (std::size_t i = 0; i < op.operand_count(); ++i) {
          if (!is_converted(op, i)) continue;
          Value& old = *op.operand(i);
          op.set_operand(i, is_stored(old) ? twin_of(old) : &stand_ins.emplace_back(old.type().with_dtype(to_)));
        }
        convert_results(op);
        const Objection type_error = catch_rejection([&] { infer_types(op); });
        return type_error.empty() ? context_->objection(op) : type_error;
      });
    } catch (const OutOfRange& error) {  // a constant operand does not fit the new type
      return error.what();
    }
  }

  bool apply(const OpSet& chosen) {
    const bool changed = apply(program_->body(), chosen);
    for (Op* cast : casts_) {
      if (cast->dtype() == cast->result().dtype() && !cast->flag("saturate"))
        cast->result().replace_uses_with(*cast->operand(0));
    }
    for (Op* op : joined(spare_, casts_)) program_->erase_if_dead(*op);
    return changed;
  }

 private:
  bool apply(Block& block, const OpSet& chosen) {
    bool changed = false;
    for (const Value* input : block.inputs()) block_of_input_[input] = &block;
    for (Op& op : block) {
      for (const auto& inner : op.blocks()) changed |= apply(*inner, chosen);
      if (op.is(ops::cast) && retyped_.contains(op.operand(0))) casts_.push_back(&op);
      if (takes_any_type(op)) continue;
      const bool converts = chosen.contains(&op);
      for (std::size_t i = 0; i < op.operand_count(); ++i) {
        Value* operand = op.operand(i);
        const bool wants_new = converts && sets_precision(op, i);
        if (wants_new ? is_converted(op, i) : retyped_.contains(operand)) op.set_operand(i, twin_of(*operand));
      }
      if (!converts) continue;
      for (const Value* result : convert_results(op)) retyped_.insert(result);
      changed = true;
    }
    block.set_outputs(map(block.outputs(), [&](Value* output) {
      if (!retyped_.contains(output)) return output;
      Value* twin = twin_of(*output);
      if (!block.owner() && twin->name.empty()) std::swap(twin->name, output->name);
      return twin;
    }));
    return changed;
  }

  bool is_converted(const Op& op, std::size_t operand) const {
    return op.operand(operand) && op.operand(operand)->type().holds(from_) && sets_precision(op, operand);
  }

  Values convert_results(const Op& op) const {
    Values results = op.results();
    std::erase_if(results, [&](const Value* result) { return !result->type().holds(from_); });
    for (Value* result : results) result->set_type(result->type().with_dtype(to_));
    return results;
  }

  /// The same value in the other of the two types.
  Value* twin_of(Value& value) {
    if (const auto known = twins_.find(&value); known != twins_.end()) return known->second;
    Value* twin = make_twin(value);
    if (twin->name.empty() && is_stored(value)) {
      twin->name = value.name;
      twin->weight_name = value.weight_name;
    }
    return twins_[&value] = twin;
  }

  Value* make_twin(Value& value) {
    if (value.constant()) return &program_->add_constant(converted(value, to_));
    if (retyped_.contains(&value)) return cast_after(value, value, from_);
    Op* producer = value.producer();
    if (producer) spare_.push_back(producer);
    if (is_stored(value)) return decompressed_twin(*producer);
    if (!producer || !can_cast_directly(*producer)) return cast_after(value, value, to_);
    Value& source = *producer->operand(0);
    if (source.dtype() == to_) return &source;
    Value* direct = cast_after(value, source, to_);
    return context_->objection(*direct->producer()).empty() ? direct : cast_after(value, value, to_);
  }

  /// Whether the op is a cast that rounds nothing that the new type would keep.
  bool can_cast_directly(const Op& op) const {
    return op.is(ops::cast) && !op.flag("saturate") && op.type().is_tensor() &&
           (holds_all_of(from_, to_) || holds_all_of(from_, op.dtype()));
  }

  /// A compressed weight changes its type with its scale or its table, and so stays a constant to the backend.
  Value* decompressed_twin(const Op& op) {
    Values operands = op.operands();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (is_converted(op, i)) operands[i] = twin_of(*operands[i]);
    }
    Value* twin = insert_after(op.result(), op.def(), operands, op.attributes());
    const Objection objection = context_->objection(*twin->producer());
    if (!objection.empty()) throw ObjectionError(objection);
    return twin;
  }

  Value* cast_after(const Value& anchor, Value& source, DType dtype) {
    return insert_after(anchor, ops::cast, {&source}, complete_attributes(ops::cast, {{"dtype", dtype}}));
  }

  /// Right after the definition of `anchor`, where all its users can read it, and outside any loop that they are in.
  Value* insert_after(const Value& anchor, const OpDef& def, const Values& operands, const Attributes& attributes) {
    const Op* producer = anchor.producer();
    Block& block = producer ? *producer->parent() : *block_of_input_.at(&anchor);
    const auto origin = producer ? producer->shared_origin() : std::make_shared<const Origin>();
    Op& op = block.insert(std::make_unique<Op>(def, operands, attributes, origin),
                          producer ? producer->next() : block.first());
    infer(*program_, op);
    spare_.push_back(&op);
    return &op.result();
  }

  Program* program_;
  DType from_;
  DType to_;
  const Context* context_;
  HashSet<const Value*> retyped_;
  HashMap<const Value*, Value*> twins_;
  HashMap<const Value*, Block*> block_of_input_;
  std::vector<Op*> casts_;  // the program's own, of values that are retyped
  std::vector<Op*> spare_;  // they may end up unread
};

}  // namespace

bool computes_in(const Op& op, DType dtype) {
  if (op.def().is_opaque() || op.def().execute || op.def().has_effects || op.is(ops::bitcast) || takes_any_type(op))
    return false;
  bool found = false;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (!op.operand(i)) continue;
    if (!op.operand(i)->type().is_tensor()) return false;
    found |= op.operand(i)->dtype() == dtype && sets_precision(op, i);
  }
  return found && std::ranges::all_of(op.results(), [](const Value* result) {
           return result->type().is_tensor() && !is_stored(*result);
         });
}

bool retype(Program& program, DType from, DType to, Reasons& kept, const Context& context) {
  Retyper retyper(program, from, to, context);
  std::vector<const Op*> candidates;
  program.body().walk([&](Op& op) {
    if (!computes_in(op, from) || kept.contains(&op)) return;
    if (const Objection objection = retyper.objection_if_retyped(op); !objection.empty()) {
      kept[&op] = objection.text();
    } else {
      candidates.push_back(&op);
    }
  });
  return retyper.apply(with_fewest_casts(candidates, from));
}

}  // namespace graphmill::precision
