#include "frontends/tensorflow/node.h"

#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_tensorflow {

const Item& Node::item(std::size_t position) const {
  const bool is_absent =
      position >= operands.size() || (operands[position].get_if<Expr>() && !operands[position].tensor());
  require(!is_absent, "its operand {} is missing", position);
  return operands[position];
}

// Using a value again keeps it in reach, should one of its sizes be needed.
Expr Node::input(std::size_t position) const { return builder->use(item(position).tensor().get()); }

Expr Node::optional_input(std::size_t position) const {
  return position < operands.size() ? builder->use(operands[position].tensor().get()) : Expr();
}

Exprs Node::inputs(int64_t begin, int64_t end) const {
  const Exprs some = map(sublist(iota(0, std::ssize(operands)), begin, end), [&](int64_t i) { return input(i); });
  require(!some.empty(), "has too few operands");
  return some;
}

Tensor Node::constant(std::size_t position) const {
  constexpr int64_t most_elements = 1 << 20;
  const Constant* found = input(position)->constant();
  if (!found) {
    throw NotKnown(fmt::format("needs its operand {} to be constant", position),
                   "if that follows from the sizes of the inputs, fix them with --input");
  }
  require(found->size() <= most_elements, "its operand {} is too long", position);
  return found->load();
}

Expr Node::index_vector(std::size_t position) const {
  const Expr x = cast_to(input(position), DType::Int64);
  return x.type().has_rank() && x.rank() == 1 ? x : reshaped(x, {-1});
}

const Attribute& Node::attribute(std::string_view name) const {
  const Attribute* found = find_attribute(attributes, name);
  require(found != nullptr, "the attribute {} is missing", name);
  return *found;
}

Attribute Node::attribute(std::string_view name, const Attribute& fallback) const {
  const Attribute* found = find_attribute(attributes, name);
  return found ? at(name, [&] { return found->as_kind_of(fallback); }) : fallback;
}

DType Node::dtype(std::string_view name, DType fallback) const {
  const std::string spelled = attribute(name, fallback).get<std::string>();
  const std::optional<DType> found = find_dtype(spelled);
  require(found.has_value(), "its {} is {}, which graphmill does not have", name, printable(spelled));
  return *found;
}

int64_t Node::count(std::string_view name) const {
  constexpr int64_t most = 1 << 16;
  const int64_t given = integer(name);
  require(given >= 1 && given <= most, "{} must be from 1 to {}, not {}", name, most, given);
  return given;
}

}  // namespace graphmill::from_tensorflow
