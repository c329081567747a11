#include "ir/infer.h"

#include "ir/builder.h"
#include "ir/fold.h"
#include "support/text.h"

namespace graphmill {
namespace {

using Role = OperandSpec::Role;

/// What the operand should have been, if it is not.
std::string_view unmet(const Type& type, Role role, Accepts accepts) {
  if (type.is_unknown() || role == Role::Any) return {};
  if (role == Role::List) return type.is_list() ? "" : "a list";
  if (type.is_list()) return "a tensor";
  const DType dtype = type.dtype();
  switch (role == Role::Index ? Accepts::Integers : role == Role::Mask ? Accepts::Bools : accepts) {
    case Accepts::Numbers: return dtype != DType::Bool ? "" : "a tensor of numbers";
    case Accepts::Floats: return is_float(dtype) ? "" : "a tensor of floats";
    case Accepts::Integers: return is_integer(dtype) ? "" : "a tensor of integers";
    case Accepts::Bools: return dtype == DType::Bool ? "" : "a tensor of bool";
    default: return {};
  }
}

void check_signature(const Op& op) {
  const OpDef& def = op.def();
  require(std::ssize(op.blocks()) == def.block_count, "takes {}, not {}", counted(def.block_count, "block"),
          op.blocks().size());
  const Value* first_data = nullptr;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const OperandSpec& spec = def.spec_at(i);
    const Value* operand = op.operand(i);
    require(operand || spec.count == OperandSpec::Count::Optional, "the operand {} is missing", spec.name);
    if (!operand) continue;
    const std::string_view wanted = unmet(operand->type(), spec.role, def.accepts);
    require(wanted.empty(), "the operand {} must be {}, not {}", spec.name, wanted, operand->type());
    if (spec.role != Role::Data || operand->type().is_unknown()) continue;
    if (!first_data) first_data = operand;
    require(operand->dtype() == first_data->dtype(), "the operands {} and {} must have one element type",
            first_data->type(), operand->type());
  }
}

bool is_short_integers(const Type& type) {
  constexpr int64_t most_elements = 16;
  return type.is_fixed() && !is_float(type.dtype()) && surely_at_most(product(type.shape()), most_elements);
}

/// Runs the kernel on the positions of the operands' elements, to see where each ends up.
Shape moved_elements(const Op& op, std::size_t result) {
  Shape pool;
  Operands operands;
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Value* operand = op.operand(i);
    if (operand && op.def().spec_at(i).role == Role::Data) {
      if (!is_short_integers(operand->type())) return {};
      const int64_t first = std::ssize(pool);
      pool = joined(pool, operand->elements());
      operands.emplace_back(Tensor::of(fixed(operand->shape()), iota(first, std::ssize(pool))));
    } else {
      if (operand && !operand->constant()) return {};
      operands.push_back(operand ? Operand(*operand->constant()) : Operand());
    }
  }
  return picked(pool, compute(op.def(), operands, op.attributes())[result].values<int64_t>());
}

/// The magnitude that a formula may reach. Without bounds, any size may be near the end of int32 and every sum wrap,
/// so then a size, and a product of different ones, is taken to stay below that of a large tensor.
double reach_of(const Dim& formula) {
  constexpr double large = 1 << 24;
  bool is_open = false;
  formula.substitute([&](const Symbol& symbol) {
    is_open |= !symbol.is_bounded();
    return Dim(symbol);
  });
  const auto magnitude = [](const Dim::Bounds& bounds) { return std::max(-bounds.min, bounds.max); };
  if (!is_open) return magnitude(formula.bounds());
  double total = std::abs(static_cast<double>(formula.offset()));
  for (const auto& [coefficient, factors] : formula.terms()) {
    double sizes = 1;
    double repeats = 1;
    for (std::size_t i = 0; i < factors.size(); ++i) {
      const bool is_repeat = i > 0 && factors[i]->text == factors[i - 1]->text;
      (is_repeat ? repeats : sizes) *= magnitude(factors[i]->bounds);
    }
    total += std::abs(static_cast<double>(coefficient)) * std::min(sizes, large) * repeats;
  }
  return total;
}

/// Whether an integer of this type may hold something else than its formula says.
bool may_wrap(const Dim& formula, DType dtype) {
  const auto [low, high] = formula.bounds();
  if (low >= lowest(dtype) && high <= highest(dtype)) return false;
  return bit_width(dtype) < 32 || is_unsigned(dtype) || formula.is_constant() || reach_of(formula) > highest(dtype);
}

std::optional<Shape> symbolic_elements(const Op& op, std::size_t result, const Type& type) {
  const OpDef& def = op.def();
  if (!(def.elements || (def.moves_data && def.kernel)) || !is_short_integers(type) || has_constant_operands(op)) {
    return std::nullopt;
  }
  try {
    Shape elements = def.elements ? def.elements(op) : moved_elements(op, result);
    for (Dim& element : elements) {
      if (may_wrap(element, type.dtype())) element = Dim::unknown();
    }
    if (!std::ranges::all_of(elements, &Dim::is_unknown)) return elements;
  } catch (const NotKnown&) {  // NOLINT(bugprone-empty-catch): then nothing is known of them
  }
  return std::nullopt;
}

void set_results(Program& program, Op& op, const Types& types) {
  while (op.result_count() < types.size()) op.add_result({});
  require(op.result_count() == types.size(), "has {}, not {}", counted(types.size(), "result"), op.result_count());
  for (std::size_t i = 0; i < types.size(); ++i) {
    op.result(i).set_type(program.with_fresh_symbols(types[i]), symbolic_elements(op, i, types[i]));
  }
  op.is_stale = false;
}

int loop_depth(const Op& op) {
  const Op* outer = op.parent()->owner();
  return (op.def().block_inputs ? 1 : 0) + (outer ? loop_depth(*outer) : 0);
}

void reinfer(Program& program, const Block& block) {
  for (Op& op : block) {
    at([&] { return op.place(); },
       [&] {
         settle_block_inputs(op, [&](const Types& types) {
           for (const auto& inner : op.blocks()) {
             const Values inputs = inner->inputs();
             for (std::size_t i = 0; i < inputs.size(); ++i)
               inputs[i]->set_type(program.with_fresh_symbols(types.at(i)));
             reinfer(program, *inner);
           }
         });
         infer(program, op);
       });
  }
}

}  // namespace

Attributes complete_attributes(const OpDef& def, const Attributes& given) {
  if (def.is_opaque()) return given;
  for (const auto& [name, value] : given) {
    if (std::ranges::find(def.attributes, name, &AttributeSpec::name) != def.attributes.end()) continue;
    throw Error(
        unknown_name("attribute", name, map(def.attributes, [](const auto& spec) { return std::string(spec.name); })));
  }
  return map(def.attributes, [&](const AttributeSpec& spec) {
    const Attribute* found = find_attribute(given, spec.name);
    require(found || !spec.is_required, "the attribute {} is missing", spec.name);
    Attribute value = found ? at(spec.name, [&] { return found->as_kind_of(spec.fallback); }) : spec.fallback;
    if (!spec.choices.empty() && !contains(spec.choices, value.get<std::string>())) {
      throw Error(unknown_name(spec.name, value.get<std::string>(), spec.choices));
    }
    return NamedAttribute{std::string(spec.name), std::move(value)};
  });
}

Types infer_types(const Op& op) {
  if (op.def().is_opaque()) return types_of(op.results());
  check_signature(op);
  try {
    Types types = op.def().infer(op);
    for (const Type& type : types) {
      if (type.is_fixed()) element_count(fixed(type.shape()));  // refuses a negative or absurd size
    }
    return types;
  } catch (const NotKnown&) {
    return Types(op.result_count() > 0 ? op.result_count() : op.def().result_count);
  }
}

void infer(Program& program, Op& op) { set_results(program, op, infer_types(op)); }

Type sharpened(const Type& now, const Type& before) {
  if (now.is_unknown()) return before;
  if (!now.is_tensor() || !before.is_tensor() || !before.has_rank()) return now;
  // A compound of local symbols may name one that no value has any more.
  const auto lasting = [](const Dim& dim) { return dim.is_global() || dim.symbol() ? dim : Dim::unknown(); };
  if (!now.has_rank()) return before.with_dtype(now.dtype()).map_dims(lasting);
  if (now.rank() != before.rank()) return now;
  const auto worth = [](const Dim& dim) {
    return dim.is_constant() ? 3 : dim.is_global() ? 2 : dim.is_unknown() ? 0 : 1;
  };
  return {now.dtype(), map(iota(0, now.rank()), [&](int64_t axis) {
            const Dim old = lasting(before.dim(axis));
            const Dim& fresh = now.dim(axis);
            // Of two formulas for one size, the shorter leaves more room for those that build on it.
            const bool is_shorter = !fresh.is_constant() && old.is_global() && old != fresh &&
                                    format_as(old).size() < format_as(fresh).size();
            return worth(old) > worth(fresh) || is_shorter ? old : fresh;
          })};
}

void refine(Program& program, Op& op) {
  at([&] { return op.place(); },
     [&] {
       Types types = infer_types(op);
       for (std::size_t i = 0; i < std::min(types.size(), op.result_count()); ++i) {
         types[i] = sharpened(types[i], op.result(i).type());
       }
       set_results(program, op, types);
     });
}

void reinfer(Program& program) { reinfer(program, program.body()); }

void substitute_sizes(Value& value, const std::function<Dim(const Symbol&)>& replacement) {
  const auto change = [&](const Dim& dim) { return dim.substitute(replacement); };
  value.set_type(value.type().map_dims(change),
                 value.has_symbolic_elements() ? std::optional(map(value.elements(), change)) : std::nullopt);
}

void substitute_sizes(const Program& program, const std::function<Dim(const Symbol&)>& replacement) {
  for (Value* input : program.inputs()) substitute_sizes(*input, replacement);
  program.body().walk([&](const Op& op) {
    for (Value* result : op.results()) substitute_sizes(*result, replacement);
    for (const auto& block : op.blocks()) {
      for (Value* input : block->inputs()) substitute_sizes(*input, replacement);
    }
  });
}

void settle_block_inputs(Op& op, const std::function<void(const Types&)>& visit) {
  const auto& rule = op.def().block_inputs;
  if (!rule) return op.def().block_count > 0 ? visit({}) : void();
  for (Types types = rule(op, nullptr);;) {
    visit(types);
    Types widened = rule(op, &types);
    if (widened == types) return;
    constexpr int deepest = 12;  // the rounds of nested loops multiply
    require(loop_depth(op) <= deepest, "loops whose variables change their shapes are nested more than {} deep",
            deepest);
    types = std::move(widened);
  }
}

}  // namespace graphmill
