#include "verify/caller.h"

#include "eval/compare.h"
#include "eval/frame.h"
#include "eval/samples.h"
#include "ir/infer.h"
#include "rewrite/interface.h"
#include "tensor/strided.h"
#include "verify/trials.h"

namespace graphmill {
namespace {

constexpr int64_t usual_size = 7;

Tensor rows_of(const Ints& values, const Tensor& like) {
  return broadcast(Tensor::vector(values), like.shape()).cast(like.dtype());
}

/// Ones for each position. A mask with a row for each query also hides the later ones, and is added if it is of floats.
Tensor mask_for(const Tensor& like, int64_t total) {
  Ints shape = like.shape();
  shape.back() = total;
  const int64_t rows = like.rank() > 2 ? shape.end()[-2] : 1;
  const bool is_added = like.rank() > 2 && is_float(like.dtype());
  Reals values;
  for (const int64_t last : iota(total - rows, total)) {
    for (const int64_t key : iota(0, total))
      values.push_back(is_added ? (key <= last ? 0 : -1e4) : (key <= last ? 1 : 0));
  }
  return broadcast(Tensor::of({rows, total}, values), shape).cast(like.dtype());
}

}  // namespace

Caller::Caller(const Program& source, const std::vector<Symbol>& limits, bool repeats)
    : program_(clone(source)), cache_(find_kv_cache(program_)), carried_(source.ports.states), limits_(limits) {
  if (cache_) {
    carried_ = joined(joined(carried_, cache_->growing), cache_->branches ? cache_->fixed : std::vector<State>());
    // An exporter may claim that a size is never 0 or 1, only because its example was not.
    substitute_sizes(program_, [&](const Symbol& symbol) {
      const bool counts = cache_->pasts.contains(symbol.name) || cache_->totals.contains(symbol.name);
      return Dim(counts ? Symbol{symbol.name} : symbol);
    });
  }
  preparation_.emplace(program_, repeats ? Preparation::usual_room : 0);
}

bool Caller::carries(const std::string& input) const { return std::ranges::count(carried_, input, &State::input) > 0; }

Program Caller::observed() const {
  Program copy = clone(program_);
  remove_outputs(copy,
                 map(joined(carried_, cache_ ? cache_->fixed : std::vector<State>()), std::mem_fn(&State::output)));
  return copy;
}

Sizes Caller::sizes_for(int64_t length) const {
  Sizes sizes;
  for (const Symbol& symbol : limits_) {
    const bool is_length = cache_ && mentions(cache_->length, {symbol.name});
    sizes[symbol.name] = nearest_allowed(symbol, is_length ? length : usual_size);
  }
  if (!cache_) return runnable_sizes(program_, limits_, sizes).value_or(sizes);
  for (const std::string& past : cache_->pasts) sizes[past] = 0;
  for (const std::string& total : cache_->totals) sizes[total] = 1;
  return sizes;
}

int64_t Caller::nearest_length(int64_t wanted) const {
  return cache_ ? evaluated(cache_->length, sizes_for(wanted)).value() : 1;
}

/// Null for an input that has to be made up.
const Tensor* Caller::known_value(const History& history, const Value& input) const {
  const TensorsByName& known = carries(input.name) ? history.carried : history.given;
  const auto found = known.find(input.name);
  if (found == known.end()) return nullptr;
  if (carries(input.name)) return &found->second;
  const auto is_length = [&](const Dim& size) { return !size.is_constant() && size == cache_->length; };
  const bool fits = may_equal(to_shape(found->second.shape()), input.shape());
  return fits && std::ranges::none_of(input.shape(), is_length) ? &found->second : nullptr;
}

Tensors Caller::inputs_for(History& history, int64_t length) const {
  const int64_t end = history.position + length;
  SampleOptions options{.seed = history.seed++};
  for (const Value* input : program_.inputs()) {
    if (carries(input->name) || known_value(history, *input)) options.unneeded.push_back(input->name);
  }
  Tensors inputs = sample_inputs(program_, sizes_for(length), options);
  for (std::size_t i = 0; const Value* input : program_.inputs()) {
    Tensor& tensor = inputs[i++];
    const std::string& name = input->name;
    if (cache_ && name == cache_->uses_cache) {
      tensor = Tensor::scalar(history.position > 0, tensor.dtype()).reshaped(tensor.shape());
    } else if (cache_ && contains(cache_->masks, name)) {
      tensor = mask_for(tensor, end);
    } else if (cache_ && name == cache_->positions) {
      tensor = rows_of(iota(history.position, end), tensor);
    } else if (cache_ && name == cache_->tokens) {
      if (std::ssize(history.text) >= end) tensor = rows_of(sublist(history.text, history.position, end), tensor);
    } else if (const Tensor* known = known_value(history, *input)) {
      tensor = known->cast(tensor.dtype());
    } else if (cache_ && !carries(name) && (cache_->branches || !cache_->tokens.empty())) {
      history.given.try_emplace(name, tensor);  // such as an encoder's output
    }
  }
  return inputs;
}

Caller::Call Caller::call(History& history, const Tensors& inputs) const {
  const Tensors results = Frame(program_, *preparation_, inputs, run_limits()).finish();
  Call call{inputs};
  for (std::size_t i = 0; const std::string& name : output_names(program_)) {
    const Tensor& result = results[i++];
    const bool is_fixed = cache_ && std::ranges::count(cache_->fixed, name, &State::output) > 0;
    const auto state = std::ranges::find(carried_, name, &State::output);
    if (state == carried_.end() && !is_fixed) call.outputs.push_back(result);
    if (state != carried_.end() && (!is_fixed || history.position == 0)) history.carried[state->input] = result;
  }
  return call;
}

bool branches_agree(const Program& source, const KvCache& cache) {
  const Caller caller(source, source.symbols(), false);
  const int64_t length = caller.nearest_length(3);
  if (length == 1) return true;
  History history;
  Tensors inputs = caller.inputs_for(history, length);
  const Tensors first = caller.call(history, inputs).outputs;
  for (std::size_t i = 0; const Value* input : source.inputs()) {
    Tensor& tensor = inputs[i++];
    if (input->name == cache.uses_cache) tensor = Tensor::scalar(1, tensor.dtype()).reshaped(tensor.shape());
    if (std::ranges::count(cache.fixed, input->name, &State::input) > 0) tensor = history.carried.at(input->name);
  }
  try {
    return std::ranges::equal(caller.call(history, inputs).outputs, first, [](const Tensor& a, const Tensor& b) {
      return compare(a, b, Tolerance::for_precision(DType::Float16)).fault.empty();
    });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace graphmill
