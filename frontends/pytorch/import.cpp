#include "frontends/pytorch/import.h"

#include "frontends/pytorch/values/aliasing.h"
#include "ir/module_paths.h"
#include "ops/algebra.h"
#include "ops/random.h"
#include "ops/shaping.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace graphmill::from_pytorch {
namespace {

/// Drops what importers built and did not need, and random numbers that decide nothing. Any other dead value with a
/// name stays, since `--output` may ask for it.
void drop_leftovers(Program& program) {
  HashSet<const Op*> random;
  for (const Op& op : program.body()) {
    const auto is_random = [&](const Value* operand) { return operand && random.contains(operand->producer()); };
    if (op.is(ops::random_uniform) || op.is(ops::random_normal) || std::ranges::any_of(op.operands(), is_random))
      random.insert(&op);
  }
  for (Op* op = program.body().last(); op;) {
    Op& current = *std::exchange(op, op->previous());
    const auto is_spare = [&](const Value* result) {
      return !result->is_used() && (result->name.empty() || random.contains(&current));
    };
    if (std::ranges::all_of(current.results(), is_spare)) program.erase(current);
  }
}

/// Whether it takes more than sums and products of the inputs' sizes.
bool is_long(const Dim& size) {
  const auto is_symbol = [](const auto& factor) { return factor->kind == Dim::Atom::Kind::Symbol; };
  const auto is_product = [&](const Dim::Term& term) { return std::ranges::all_of(term.factors, is_symbol); };
  return size.is_global() && !std::ranges::all_of(size.terms(), is_product);
}

}  // namespace

Import::Import(Program& program, InputShapes& shapes, std::set<std::string> states)
    : builder(program), shapes(shapes), states_(std::move(states)) {}

TensorImpl& Import::load(const StoredTensor& stored) {
  const auto& [entry, dtype, offset, sizes, strides] = stored;
  require(sizes.size() == strides.size(), "a tensor has the sizes {}, but the strides {}", sizes, strides);
  const int64_t count = element_count(sizes);
  if (count == 0) return new_contiguous(heap, builder.constant(Tensor(dtype, sizes)));
  TensorImpl*& tensor = loaded_[fmt::format("{} {} {} {} {}", entry.offset, dtype, offset, sizes, strides)];
  if (tensor) return *tensor;

  const Constant fresh = entry.elements(dtype, {static_cast<int64_t>(entry.size) / byte_width(dtype)});
  Storage& shared = storages_.try_emplace(entry.offset, fresh).first->second;
  // A weight that was expanded is stored once, and stays so.
  const Ints distinct = map(iota(0, std::ssize(sizes)), [&](int64_t i) { return strides[i] == 0 ? 1 : sizes[i]; });
  const Constant elements = at(quote(entry.name), [&] {
    constexpr int64_t most_overlapping = 1 << 24;
    require(element_count(distinct) <= std::max(fresh.size(), most_overlapping),
            "it has {} elements, too few for the sizes {}", fresh.size(), sizes);
    return deferred::strided(shared.elements.dtype() == dtype ? shared.elements : fresh, distinct, strides, offset);
  });
  tensor = &new_tensor(heap, expanded(builder.constant(elements), to_shape(sizes)), to_shape(strides));
  if (shared.last) heap.may_alias(*shared.last, *tensor->storage);
  shared.last = tensor->storage;
  return *tensor;
}

TensorImpl& Import::add_input(const std::string& name, const Type& declared) {
  require(ports_.claim(name) == name, "two inputs are named {}", quote(name));
  names.claim(name);
  Value& input = shapes.add_input(builder.program(), name, declared);
  TensorImpl& tensor = new_contiguous(heap, builder.use(&input));
  inputs_.push_back({name, &tensor, &input});
  // --input on this one may have narrowed the dimensions that earlier ones share with it.
  if (!shapes.has_shape(name)) return tensor;
  for (const Named& earlier : inputs_) {
    earlier.tensor->type = earlier.first->type();
    earlier.tensor->strides = contiguous_strides(earlier.first->shape());
  }
  return tensor;
}

Expr Import::add_state(const std::string& name, const Type& type) {
  return builder.use(&builder.program().add_input(ports_.claim(name), type));
}

void Import::name_weight(TensorImpl& tensor, const std::string& name) {
  if (!named_.insert(&tensor).second || tensor.base) return;
  Expr& value = tensor.storage->content.value;
  Expr state;
  if (states_.contains(name)) {
    state = add_state(name, tensor.type);
    // A state starts as zeros. For any other start, one more state says whether the model has run yet.
    const bool starts_at_zero = value->constant() && value->constant()->uniform_value() == 0;
    if (!starts_at_zero && !has_started_) has_started_ = add_state("has_started", {DType::Float16, Shape{1}});
    value = starts_at_zero ? state : ops::select(reshaped(has_started_, {}) > 0, state, value);
  } else if (value->producer()) {
    value->producer()->operand(0)->weight_name = name;
  } else {
    value->weight_name = name;
    value = parameters_.hidden(value);
  }
  weights_.push_back({name, &tensor, value.get(), state.get()});
}

void Import::add_outputs(const IValue& value, const std::string& name, int depth) {
  constexpr int deepest = 32;
  require(depth < deepest, "the result is nested more than {} deep", deepest);
  heap.spend(1);
  const std::string own = name.empty() ? "output" : name;
  if (value.if_tensor()) {
    const Expr result = at("the output " + quote(own), [&] { return read(heap, value.tensor()); });
    outputs_.push_back({ports_.claim(own), result.get()});
  } else if (value.get_if<Symbolic>()) {
    warn(fmt::format("the result {} is a Python number, and is left out; return a tensor to keep it", quote(own)));
  } else if (value.is_sequence() && value.container().known().value) {
    outputs_.push_back({ports_.claim(own), value.container().content.value.get()});
  } else if (value.is_sequence()) {
    const IValues& items = value.items();
    for (std::size_t i = 0; i < items.size(); ++i)
      add_outputs(items[i], items.size() == 1 ? name : fmt::format("{}_{}", own, i), depth + 1);
  } else if (value.if_container()) {
    const IValues& items = value.container().known().items;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      const bool is_text = items[i].get_if<std::string>();
      const std::string key = is_text ? items[i].text() : std::to_string(i / 2);
      add_outputs(items[i + 1], name.empty() && is_text ? key : own + "_" + key, depth + 1);
    }
  }
}

std::set<std::string> Import::finish() {
  Program& program = builder.program();
  const auto is_written = [](const Named& named) { return named.tensor->storage->content.value.get() != named.first; };
  const auto add_next = [&](const Value& state, const Expr& next) {
    outputs_.push_back({ports_.claim(state.name + "_next"), next.get()});
    program.ports.states.push_back({state.name, outputs_.back().name});
  };
  for (const Named& input : inputs_) {
    if (is_written(input))
      warn(fmt::format("the model writes to its input {}; callers will no longer see that change", quote(input.name)));
  }
  for (const Named& weight : weights_) {
    if (is_written(weight)) states_.insert(weight.name);
    if (weight.state)
      add_next(*weight.state, at("the buffer " + quote(weight.name), [&] { return read(heap, *weight.tensor); }));
  }
  if (has_started_) add_next(*has_started_, ops::maximum(has_started_, 1));
  require(!outputs_.empty(), "the model returns no tensor");
  program.set_outputs(outputs_);
  parameters_.reveal(program);
  drop_leftovers(program);
  return states_;
}

Origin Import::set_origin(const std::string& module, const std::string& name, const std::string& type) {
  Origin origin{in_module(module, name), type};
  builder.set_origin(origin);
  return origin;
}

void Import::name_results(const IValue& result, const std::string& name) {
  const TensorImpl* tensor = result.if_tensor();
  const Expr value = !tensor ? Expr() : tensor->base ? tensor->cached : tensor->storage->content.value;
  if (!value || !value->producer() || !value.type().has_rank() || value.made_by(ops::identity)) return;
  if (value->name.empty()) value->name = name;
  for (const int64_t axis : iota(0, value.rank())) {
    if (is_long(value.dim(axis))) sized_[format_as(value.dim(axis))] = {value, axis};
  }
}

Expr Import::read_size(const Dim& size) {
  const auto found = is_long(size) ? sized_.find(format_as(size)) : sized_.end();
  return found == sized_.end() ? Expr() : gathered(ops::shape(found->second.value), found->second.axis, 0);
}

void Import::warn(const std::string& text) {
  if (!contains(warnings, text)) warnings.push_back(text);
}

}  // namespace graphmill::from_pytorch
