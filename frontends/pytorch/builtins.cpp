#include "frontends/pytorch/builtins.h"

#include "frontends/pytorch/values/aliasing.h"
#include "frontends/pytorch/values/control.h"
#include "import/promotion.h"
#include "ops/algebra.h"
#include "ops/list.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using enum DType;
using Kind = Cell::Kind;
using Builtin = IValue (*)(Heap&, const IValues&);

/// Arithmetic on numbers is built as ops, which fold if the numbers are known.
Exprs scalars(Heap& heap, const IValues& numbers, DType least = Int64) {
  const Exprs given = map(numbers, [&](const IValue& number) { return number.scalar(heap.builder()); });
  const DType dtype = common_type(least, common_type(given).value_or(least));
  return map(given, [&](const Expr& number) { return cast_to(number, dtype); });
}

template <const OpDef& Def, DType Least = Int64>
IValue arithmetic(Heap& heap, const IValues& x) {
  return IValue::number(heap.builder().build(Def, scalars(heap, x, Least)));
}

template <const OpDef& Def>
IValue rounding(Heap& heap, const IValues& x) {
  const Expr number = scalars(heap, x).at(0);
  return IValue::number(cast_to(is_float(number.dtype()) ? Def(number) : number, Int64));
}

template <DType To>
IValue converted(Heap& heap, const IValues& x) {
  if (const auto* text = x.at(0).get_if<std::string>(); text && parse_real(*text))
    return converted<To>(heap, {*parse_real(*text)});
  return IValue::number(cast_to(x[0].if_tensor() ? read(heap, x[0].tensor()) : x[0].scalar(heap.builder()), To));
}

/// Combines the numbers, or the items of the only argument.
template <const OpDef& Def, DType Least = Int64>
IValue folded(Heap& heap, const IValues& x) {
  const IValues& items = x.size() == 1 ? x[0].items() : x;
  if (items.empty()) return Least == Bool ? IValue(&Def == &ops::logical_and) : 0;
  const auto combine = [&](const IValue& a, const IValue& b) { return arithmetic<Def, Least>(heap, {a, b}); };
  const IValues terms =
      map(items, [&](const IValue& item) { return Least == Bool ? converted<Bool>(heap, {item}) : item; });
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0], combine);
}

/// A side that is known either decides it or drops out.
template <const OpDef& Logical, const OpDef& Bitwise, bool Decisive>
IValue connective(Heap& heap, const IValues& x) {
  if (x.at(0).number_type() != Bool || x.at(1).number_type() != Bool) return arithmetic<Bitwise>(heap, x);
  if (contains(x, IValue(Decisive))) return Decisive;
  return x[0].get_if<bool>() ? x[1] : x[1].get_if<bool>() ? x[0] : arithmetic<Logical, Bool>(heap, x);
}
constexpr Builtin both = connective<ops::logical_and, ops::bitwise_and, false>;
constexpr Builtin either = connective<ops::logical_or, ops::bitwise_or, true>;

IValue negated(Heap& heap, const IValues& x) { return arithmetic<ops::logical_not, Bool>(heap, x); }

IValue are_equal(Heap& heap, const IValue& a, const IValue& b, int depth = 0) {
  constexpr int deepest = 32;
  require(depth < deepest, "compares lists that are nested more than {} deep", deepest);
  heap.spend(1);
  if (a.number_type() && b.number_type())
    return a == b && !a.get_if<double>() ? true : arithmetic<ops::equal>(heap, {a, b});
  require(!a.if_tensor() && !b.if_tensor(), "comparing lists of tensors is not supported");
  if (!a.is_sequence() || !b.is_sequence()) return a == b;
  IValue verdict = a.items().size() == b.items().size();
  for (std::size_t i = 0; i < a.items().size() && verdict != IValue(false); ++i)
    verdict = both(heap, {verdict, are_equal(heap, a.items()[i], b.items()[i], depth + 1)});
  return verdict;
}

/// The keys of a dictionary (0), or its values (1).
IValues column(const IValue& dictionary, int64_t which) {
  const IValues& items = dictionary.container().known().items;
  return map(iota(0, std::ssize(items) / 2), [&](int64_t i) { return items[2 * i + which]; });
}

bool is_dictionary(const IValue& value) { return value.if_container() && value.container().kind == Kind::Dict; }

IValue has_item(Heap& heap, const IValues& x) {
  if (x.at(0).get_if<std::string>()) return x[0].text().find(x.at(1).text()) != std::string::npos;
  IValue verdict = false;
  for (const IValue& item : is_dictionary(x[0]) ? column(x[0], 0) : x[0].items())
    verdict = either(heap, {verdict, are_equal(heap, item, x.at(1))});
  return verdict;
}

IValue length(Heap&, const IValues& x) {
  if (x.at(0).get_if<std::string>()) return x[0].text().size();
  const Content& content = x[0].container().known();
  return content.value ? IValue::number(ops::list_length(content.value))
                       : content.items.size() / (is_dictionary(x[0]) ? 2 : 1);
}

IValue added(Heap& heap, const IValues& x) {
  if (x.at(0).is_sequence()) return heap.make(x[0].container().kind, joined(x[0].items(), x.at(1).items()));
  if (!x[0].get_if<std::string>()) return arithmetic<ops::add>(heap, x);
  heap.spend(std::ssize(x[0].text()) + std::ssize(x.at(1).text()));
  return x[0].text() + x[1].text();
}

IValue multiplied(Heap& heap, const IValues& x) {
  if (x.at(1).is_sequence() && !x[0].is_sequence()) return multiplied(heap, {x[1], x[0]});
  if (!x[0].is_sequence()) return arithmetic<ops::mul>(heap, x);
  IValues items;
  for (int64_t i = 0; i < x[1].integer(); ++i) {
    heap.spend(1 + std::ssize(x[0].items()));
    items = joined(std::move(items), x[0].items());
  }
  return heap.list(items);
}

std::size_t position_in(const IValues& items, const IValue& index) {
  const int64_t size = std::ssize(items);
  const int64_t position = index.integer();
  if (position < -size || position >= size)
    throw Raised(fmt::format("the index {} is past a list of {}", position, size));
  return position < 0 ? position + size : position;
}

IValue sliced_list(Heap& heap, const IValues& x) {
  const auto bound = [&](std::size_t i, int64_t open) {
    return i < x.size() && !x[i].is_none() ? x[i].integer() : open;
  };
  const int64_t size = std::ssize(x.at(0).items());
  const int64_t step = std::clamp(bound(3, 1), -size - 1, size + 1);
  require(step != 0, "the step is 0");
  const auto clamped = [&](int64_t i) {
    return std::clamp<int64_t>(i < 0 ? i + size : i, step > 0 ? 0 : -1, size - (step > 0 ? 0 : 1));
  };
  const int64_t end = clamped(bound(2, step > 0 ? size : -size - 1));
  IValues items;
  for (int64_t i = clamped(bound(1, step > 0 ? 0 : -1)); step > 0 ? i < end : i > end; i += step)
    items.push_back(x[0].items()[i]);
  return heap.list(items);
}

/// The items of a list, to be changed.
IValues& edited(Heap& heap, const IValue& list) {
  list.items();
  return heap.modify(list.container()).items;
}

IValue append(Heap& heap, const IValues& x) {
  Cell& list = x.at(0).container();
  if (!list.known().value) {
    edited(heap, x[0]).push_back(x.at(1));
    return x[0];
  }
  const Expr longer = ops::list_insert(list.content.value, read(heap, x.at(1).tensor()));
  heap.modify(list).value = longer;
  heap.may_alias(list, *x[1].tensor().storage);
  return x[0];
}

IValue extend(Heap& heap, const IValues& x) {
  heap.spend(std::ssize(x.at(1).items()));
  for (const IValue& item : IValues(x[1].items())) append(heap, {x[0], item});
  return x[0];
}

IValue insert(Heap& heap, const IValues& x) {
  IValues& items = edited(heap, x.at(0));
  heap.spend(std::ssize(items) / 8);
  items.insert(items.begin() + std::ssize(sublist(items, 0, x.at(1).integer())), x.at(2));
  return {};
}

IValue pop(Heap& heap, const IValues& x) {
  IValues& items = edited(heap, x.at(0));
  const auto place = items.begin() + position_in(items, x.size() > 1 ? x[1] : -1);
  heap.spend((items.end() - place) / 8);
  IValue item = *place;
  items.erase(place);
  return item;
}

IValue set_item(Heap& heap, const IValues& x) {
  if (is_dictionary(x.at(0))) {
    heap.set(x[0].container(), x.at(1), x.at(2));
  } else {
    edited(heap, x[0])[position_in(x[0].items(), x.at(1))] = x.at(2);
  }
  return x[0];
}

IValue new_dictionary(Heap& heap, const IValues& x) {
  if (!x.empty() && is_dictionary(x[0])) return heap.make(Kind::Dict, x[0].container().known().items);
  Cell& dictionary = heap.make(Kind::Dict);
  for (const IValue& pair : x.empty() ? x : x[0].items()) heap.set(dictionary, pair.items().at(0), pair.items().at(1));
  return dictionary;
}

IValue entries(Heap& heap, const IValues& x) {
  const IValues& items = x.at(0).container().known().items;
  return heap.list(
      map(iota(0, std::ssize(items) / 2), [&](int64_t i) { return heap.tuple(sublist(items, 2 * i, 2 * i + 2)); }));
}

std::string spelled(const IValue& value) {
  if (value.get_if<std::string>()) return value.text();
  return value.get_if<int64_t>() ? std::to_string(value.integer()) : "<" + value.description() + ">";
}

IValue formatted(Heap& heap, const IValues& x) {
  std::string text = x.at(0).text();
  for (const IValue& value : sublist(x, 1)) {
    if (const std::size_t gap = text.find("{}"); gap != std::string::npos) text.replace(gap, 2, spelled(value));
    heap.spend(std::ssize(text) / 8);
  }
  return text;
}

IValue range_length(Heap& heap, const IValues& x) {
  const Exprs range = scalars(heap, x);
  return IValue::number(ops::maximum(-ops::floor_div(range.at(0) - range.at(1), range.at(2)), 0));
}

IValue power(Heap& heap, const IValues& x) {
  const bool is_whole =
      x.at(0).get_if<Symbolic>() && x[0].number_type() == Int64 && x.at(1).get_if<int64_t>() && x[1].integer() > 0;
  return is_whole ? arithmetic<ops::pow>(heap, x) : arithmetic<ops::pow, Float64>(heap, x);
}

IValue nothing(Heap&, const IValues&) { return {}; }

template <bool Answer>
IValue always(Heap&, const IValues&) {
  return Answer;
}

/// For these, a tensor among the arguments means that the op of the same name is meant.
const std::map<std::string_view, Builtin> on_python_values{
    {"add", added},
    {"add_", extend},
    {"sub", arithmetic<ops::sub>},
    {"mul", multiplied},
    {"div", arithmetic<ops::real_div, Float64>},
    {"floordiv", arithmetic<ops::floor_div>},
    {"remainder", arithmetic<ops::mod>},
    {"fmod", arithmetic<ops::trunc_mod, Float64>},
    {"pow", power},
    {"neg", arithmetic<ops::neg>},
    {"abs", arithmetic<ops::abs>},
    {"sqrt", arithmetic<ops::sqrt, Float64>},
    {"exp", arithmetic<ops::exp, Float64>},
    {"log", arithmetic<ops::log, Float64>},
    {"sin", arithmetic<ops::sin, Float64>},
    {"cos", arithmetic<ops::cos, Float64>},
    {"tanh", arithmetic<ops::tanh, Float64>},
    {"round", arithmetic<ops::round, Float64>},
    {"floor", rounding<ops::floor>},
    {"ceil", rounding<ops::ceil>},
    {"max", folded<ops::maximum>},
    {"min", folded<ops::minimum>},
    {"sum", folded<ops::add>},
    {"all", folded<ops::logical_and, Bool>},
    {"any", folded<ops::logical_or, Bool>},
    {"lt", arithmetic<ops::less>},
    {"le", arithmetic<ops::less_equal>},
    {"gt", arithmetic<ops::greater>},
    {"ge", arithmetic<ops::greater_equal>},
    {"eq", [](Heap& heap, const IValues& x) { return are_equal(heap, x.at(0), x.at(1)); }},
    {"ne", [](Heap& heap, const IValues& x) { return negated(heap, {are_equal(heap, x.at(0), x.at(1))}); }},
    {"__and__", both},
    {"__or__", either},
    {"__xor__", arithmetic<ops::logical_xor, Bool>},
    {"__not__", negated},
    {"__lshift__", arithmetic<ops::shift_left>},
    {"__rshift__", arithmetic<ops::shift_right>},
    {"__range_length", range_length},
    {"__derive_index",
     [](Heap& heap, const IValues& x) { return added(heap, {multiplied(heap, {x.at(0), x.at(2)}), x[1]}); }},
    {"sym_ite",
     [](Heap& heap, const IValues& x) {
       return IValue::number(heap.builder().build(
           ops::select, joined({x.at(0).scalar(heap.builder())}, scalars(heap, sublist(x, 1), Bool))));
     }},
    {"len", length},
    {"slice", sliced_list},
    {"list", [](Heap& heap, const IValues& x) { return heap.list(x.at(0).items()); }},
    {"copy", [](Heap& heap, const IValues& x) -> IValue { return heap.make(x.at(0).container().kind, x[0].items()); }},
    {"extend", extend},
    {"pop", pop},
    {"reverse", [](Heap& heap, const IValues& x) { return std::ranges::reverse(edited(heap, x.at(0))), IValue(); }},
    {"clear", [](Heap& heap, const IValues& x) { return heap.modify(x.at(0).container()).items.clear(), IValue(); }},
    {"dict", new_dictionary},
    {"keys", [](Heap& heap, const IValues& x) { return heap.list(column(x.at(0), 0)); }},
    {"values", [](Heap& heap, const IValues& x) { return heap.list(column(x.at(0), 1)); }},
    {"items", entries},
    {"device", [](Heap&, const IValues&) { return IValue(std::string("cpu")); }},
    {"type", [](Heap&, const IValues&) { return IValue(std::string("cpu")); }},
    // Where PyTorch chooses between equal paths, these answers lead to the plain one.
    {"is_grad_enabled", always<true>},
    {"is_scripting", always<true>},
    {"is_autocast_enabled", always<false>},
    {"is_autocast_cpu_enabled", always<false>},
    {"has_torch_function", always<false>},
    {"set_grad_enabled", nothing},
};

const std::map<std::string_view, Builtin> on_any_values{
    {"Int", converted<Int64>},
    {"IntImplicit", converted<Int64>},
    {"Float", converted<Float64>},
    {"FloatImplicit", converted<Float64>},
    {"Bool", converted<Bool>},
    {"str", [](Heap&, const IValues& x) { return IValue(spelled(x.at(0))); }},
    {"format", formatted},
    {"__is__", [](Heap&, const IValues& x) { return IValue(x.at(0) == x.at(1)); }},
    {"__isnot__", [](Heap&, const IValues& x) { return IValue(x.at(0) != x.at(1)); }},
    {"__contains__", has_item},
    {"__getitem__", [](Heap& heap, const IValues& x) { return item_of(heap, x.at(0), x.at(1)); }},
    {"get",
     [](Heap&, const IValues& x) {
       const IValue* found = x.at(0).container().find(x.at(1));
       return found ? *found : x.size() > 2 ? x[2] : IValue();
     }},
    {"_set_item", set_item},
    {"append", append},
    {"insert", insert},
    {"wait", [](Heap&, const IValues& x) { return x.at(0); }},
    {"_unwrap_optional", [](Heap&, const IValues& x) { return x.at(0); }},
    {"unchecked_unwrap_optional", [](Heap&, const IValues& x) { return x.at(0); }},
    {"print", nothing},
    {"warn", nothing},
    {"RaiseException",
     [](Heap&, const IValues& x) -> IValue { throw Raised("the model raises " + quote(spelled(x.at(0)))); }},
};

}  // namespace

std::optional<IValue> call_builtin(Import& import, std::string_view name, const Arguments& arguments) {
  const IValues values = map(arguments, std::mem_fn(&Argument::value));
  const bool has_tensor = std::ranges::any_of(values, &IValue::if_tensor);
  const auto& builtins = has_tensor || on_any_values.contains(name) ? on_any_values : on_python_values;
  if (!builtins.contains(name)) return std::nullopt;
  import.heap.spend(8);
  return with_too_few_refused([&] { return builtins.at(name)(import.heap, values); });
}

IValue item_of(Heap& heap, const IValue& container, const IValue& index) {
  Cell& cell = container.container();
  if (cell.kind == Kind::Dict) {
    heap.spend(std::ssize(cell.content.items) / 64);
    if (!cell.find(index)) throw Raised("a dictionary lacks the key " + quote(spelled(index)));
    return *cell.find(index);
  }
  if (!cell.known().value && !index.get_if<Symbolic>()) return container.items()[position_in(container.items(), index)];

  Builder& builder = heap.builder();
  const IValues& items = cell.content.items;
  if (!items.empty() && items[0].number_type())
    return IValue::number(gathered(stacked(scalars(heap, items, Bool), 0), index.scalar(builder), 0));
  const Exprs tensors = map(items, [&](const IValue& item) { return read(heap, item.tensor()); });
  const Expr list = cell.content.value ? cell.content.value : builder.build(ops::make_list, tensors);
  TensorImpl& result = new_tensor(heap, ops::list_read(list, index.scalar(builder)), std::nullopt);
  if (cell.content.value) heap.may_alias(*result.storage, cell);
  for (const IValue& item : items) heap.may_alias(*result.storage, *item.tensor().storage);
  return result;
}

}  // namespace graphmill::from_pytorch
