#include "frontends/pytorch/values/ivalue.h"

#include "ops/coordinates.h"
#include "support/numbers.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using enum DType;

// The quantised types, 12 to 14, stand for the integers that they are stored in.
constexpr std::pair<int64_t, DType> numbered_types[]{
    {0, UInt8},   {1, Int8},    {2, Int16},     {3, Int32},           {4, Int64},
    {5, Float16}, {6, Float32}, {7, Float64},   {11, Bool},           {12, Int8},
    {13, UInt8},  {14, Int32},  {15, BFloat16}, {23, Float8E5M2},     {24, Float8E4M3FN},
    {27, UInt16}, {28, UInt32}, {29, UInt64},   {25, Float8E5M2FNUZ}, {26, Float8E4M3FNUZ},
};

}  // namespace

IValue IValue::number(const Expr& single) {
  const DType dtype = is_float(single.dtype()) ? Float64 : single.dtype() == Bool ? Bool : Int64;
  const Expr scalar = scalar_as(single, dtype);
  IValue result;
  if (!scalar->constant()) {
    result.content_ = Symbolic{scalar};
    return result;
  }
  const Tensor known = scalar->constant()->load();
  if (dtype == Float64) return known.item<double>();
  return dtype == Bool ? IValue(known.item<bool>()) : IValue(known.item<int64_t>());
}

bool IValue::is_sequence() const {
  return if_container() && (container().kind == Cell::Kind::Tuple || container().kind == Cell::Kind::List);
}

std::optional<DType> IValue::number_type() const {
  if (const auto* symbolic = get_if<Symbolic>()) return symbolic->value.dtype();
  if (get_if<bool>()) return Bool;
  if (get_if<int64_t>()) return Int64;
  return get_if<double>() ? std::optional(Float64) : std::nullopt;
}

int64_t IValue::integer() const { return get_if<int64_t>() ? *get_if<int64_t>() : truncated(real()); }

double IValue::real() const {
  if (get_if<Symbolic>()) {
    throw NotKnown("needs a number that is settled only at run time",
                   "if it follows from a flexible size, fix that with --dim or --input");
  }
  if (const auto* flag = get_if<bool>()) return *flag ? 1 : 0;
  if (const auto* whole = get_if<int64_t>()) return static_cast<double>(*whole);
  if (!get_if<double>()) fail_expecting("a number");
  return *get_if<double>();
}

const std::string& IValue::text() const {
  if (!get_if<std::string>()) fail_expecting("a string");
  return *get_if<std::string>();
}

TensorImpl& IValue::tensor() const {
  if (!if_tensor()) fail_expecting("a tensor");
  return *if_tensor();
}

Cell& IValue::container() const {
  if (!if_container()) fail_expecting("a container");
  return *if_container();
}

const IValues& IValue::items() const {
  if (!is_sequence()) fail_expecting("a list or a tuple");
  if (container().known().value) {
    throw NotKnown("needs each item of a list whose length is settled only at run time",
                   "fix the sizes with --input, or trace the model");
  }
  return container().content.items;
}

Expr IValue::scalar(Builder& builder) const {
  if (const auto* symbolic = get_if<Symbolic>()) return builder.use(symbolic->value.get());
  if (const auto* whole = get_if<int64_t>()) return builder.constant(Tensor::scalar(*whole));
  return builder.scalar(real(), number_type().value_or(Float64));
}

std::string IValue::description() const {
  constexpr std::array kinds{"a variable", "a storage", "a tuple", "a list", "a dictionary", "an object"};
  if (if_container()) return kinds[static_cast<std::size_t>(container().kind)];
  if (const auto* global = get_if<Global>()) return "the name " + quote(global->name);
  if (number_type()) return number_type() == Bool ? "a bool" : number_type() == Int64 ? "an int" : "a float";
  return if_tensor() ? "a tensor" : get_if<std::string>() ? "a string" : "None";
}

void IValue::fail_expecting(std::string_view wanted) const { fail("expected {}, not {}", wanted, description()); }

const Content& Cell::known() const {
  if (!content.doubt.empty()) throw Error(content.doubt);
  return content;
}

std::optional<std::size_t> Cell::position_of(const IValue& key) const {
  const IValues& items = known().items;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i] == key) return i + 1;
    if (items[i].get_if<Symbolic>() || key.get_if<Symbolic>())
      throw NotKnown("needs a key that is settled only at run time");
  }
  return std::nullopt;
}

const IValue* Cell::find(const IValue& key) const {
  const std::optional<std::size_t> position = position_of(key);
  return position ? &content.items[*position] : nullptr;
}

DType dtype_numbered(int64_t number) {
  const auto* found = std::ranges::find(numbered_types, number, &std::pair<int64_t, DType>::first);
  require(number < 8 || number > 10, "complex tensors are not supported; compute the two parts as real tensors");
  require(found != std::end(numbered_types), "the element type {} is not supported", number);
  return found->second;
}

int64_t number_of(DType dtype) {
  const auto* found = std::ranges::find(numbered_types, dtype, &std::pair<int64_t, DType>::second);
  require(found != std::end(numbered_types), "PyTorch has no tensors of {}", dtype);
  return found->first;
}

}  // namespace graphmill::from_pytorch
