#include "convert/states.h"

#include "ir/cloner.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "rewrite/interface.h"
#include "rewrite/kv_cache.h"
#include "rewrite/provenance.h"
#include "support/text.h"
#include "verify/caller.h"

namespace graphmill {
namespace {

/// The output that `pattern` pairs with an input, if it fits that.
std::optional<std::string> output_for(const State& pattern, const std::string& input) {
  const std::size_t star = pattern.input.find('*');
  if (input == pattern.input) return pattern.output;
  if (star == std::string::npos || input.size() + 1 < pattern.input.size()) return std::nullopt;
  if (!input.starts_with(pattern.input.substr(0, star)) || !input.ends_with(pattern.input.substr(star + 1)))
    return std::nullopt;
  return std::string(pattern.output)
      .replace(pattern.output.find('*'), 1, input.substr(star, input.size() + 1 - pattern.input.size()));
}

void pair_state(Program& function, const Value& input, const std::string& output) {
  const Value* next = find_output(function, output);
  if (!next) fail_usage("{}", unknown_name("output", output, output_names(function)));
  if (function.ports.state_read_by(input.name) || function.ports.state_written_by(output))
    fail_usage("{} or {} is part of a state already", quote(input.name), quote(output));
  const std::optional<KvCache> cache = find_kv_cache(function);
  if (cache && std::ranges::count(cache->growing, input.name, &State::input) > 0)
    fail_usage("{} grows with each call, and a state cannot; use --kv-cache N in place of --state", quote(input.name));
  if (!may_equal(input.type(), next->type())) {
    fail_usage(
        "the input {} is {} and the output {} is {}; pair two of one type, or leave them as an input and an output",
        quote(input.name), input.type(), quote(output), next->type());
  }
  function.ports.states.push_back({input.name, output});
}

void pair_all(Model& model, const std::string& word) {
  const std::size_t equals = word.rfind('=');
  const State pattern{word.substr(0, equals), word.substr(equals + 1)};
  const auto stars = std::ranges::count(pattern.input, '*');
  if (equals == std::string::npos || stars > 1 || stars != std::ranges::count(pattern.output, '*'))
    fail_usage("expected INPUT=OUTPUT, perhaps with one * in each");
  Texts known;
  bool has_paired = false;
  for (Program& function : model.functions) {
    known = joined(known, input_names(function));
    for (const Value* input : function.inputs()) {
      const std::optional<std::string> output = output_for(pattern, input->name);
      if (output) pair_state(function, *input, *output);
      has_paired |= output.has_value();
    }
  }
  if (!has_paired) fail_usage("{}", unknown_name("input", pattern.input, known));
}

/// A state has one shape, and an app most often has one sequence.
void settle_batch(Program& function, const KvCache& cache, const Log& log) {
  for (const State& state : cache.growing) {
    const Value& input = *find_input(function, state.input);
    for (const int64_t axis : iota(0, input.rank())) {
      const Dim size = input.shape()[axis];
      if (size.is_constant() || cache.grows(size)) continue;
      if (axis > 1 || !settle_size(function, input, axis, 1))
        fail_usage("a state has a fixed shape, and {} is {}; give --dim {}=SIZE", quote(input.name), input.type(),
                   size);
      log.info("{} becomes 1, since a state has a fixed shape; choose another size with --dim", size);
    }
  }
}

/// Puts in place of each cached input what the first call gives for it. A function that may take a single position does
/// so only while the cache is empty, since that costs more than the rest of such a call.
void fill_cross_attention(Cloner& cloner, const Program& source, const KvCache& cache) {
  const Values results = cache.branches->results();
  const Block& first_call = cache.branches->block(1);
  const Values inputs = map(cache.fixed, [&](const State& state) { return find_input(source, state.input); });
  const Builder::Body compute = [&](const Exprs&) {
    cloner.copy(first_call);
    return map(cache.fixed, [&](const State& state) {
      const auto result = std::ranges::find(results, provenance(*find_output(source, state.output)).back());
      return cloner[first_call.outputs()[result - results.begin()]];
    });
  };
  const Builder::Body keep = [&](const Exprs&) { return cloner[inputs]; };
  const Shape cached = cloner[find_input(source, cache.growing[0].input)].shape();
  const Dim past = *std::ranges::find_if(cached, [&](const Dim& size) { return cache.grows(size); });
  Builder& builder = cloner.builder();
  const Exprs values =
      surely_at_most(2, cache.length)
          ? compute({})
          : builder.build_all(ops::cond, {ops::equal(size_value(builder, past), 0)}, {}, {compute, keep});
  for (std::size_t i = 0; const Value* input : inputs) {
    const Expr& value = values[i++];
    if (!value.type().is_fixed() || !may_equal(value.type(), input->type()))
      fail_usage("{} is {}, and the first call gives {} for it; make them equal with --dim", quote(input->name),
                 input->type(), value.type());
    cloner.bind(*input, value);
  }
}

/// The branch that uses the cache. If it `fills` the cache of cross-attention, it does so as the other branch would.
Program unmerged(const Program& source, const KvCache& cache, bool fills) {
  Cloner cloner(source, Builder::Folding::On);
  for (const Value* input : source.inputs()) cloner.copy_input(*input);
  std::vector<Program::Output> outputs = source.outputs();
  for (const Op& op : source.body()) {
    if (&op != cache.branches) {
      cloner.copy(op);
      continue;
    }
    if (fills && !cache.fixed.empty()) fill_cross_attention(cloner, source, cache);
    cloner.copy(op.block(0));
    for (std::size_t i = 0; const Value* result : op.block(0).outputs()) cloner.bind(op.result(i++), cloner[result]);
  }
  for (const State& state : cache.fixed)
    std::ranges::find(outputs, state.output, &Program::Output::name)->value = find_input(source, state.input);
  Program result = cloner.finish(outputs);
  result.ports.states = joined(result.ports.states, cache.fixed);
  remove_dead_code(result);
  result.body().remove_inputs(
      [&](const Value& input) { return !input.is_used() && !result.ports.state_read_by(input.name); });
  return result;
}

void check_merged(const Program& function, const KvCache& cache) {
  for (const Symbol& symbol : function.symbols()) {
    const auto has_it = [&](const State& state) {
      return contains(find_input(function, state.input)->shape(), Dim(symbol));
    };
    if (std::ranges::any_of(cache.fixed, has_it))
      fail_usage("the cache of cross-attention becomes states, which have fixed shapes; give --dim {}=SIZE",
                 Dim(symbol));
  }
  if (!branches_agree(function, cache)) {
    fail("with {} true, the decoder is right for only one position at a time; give it that length with --dim",
         quote(cache.uses_cache));
  }
}

}  // namespace

void pair_states(Model& model, const Texts& words) {
  for (const std::string& word : words) at("--state " + printable(word), [&] { pair_all(model, word); });
}

void prepare_kv_caches(Model& model, const Log& log) {
  std::vector<std::pair<Program*, KvCache>> decoders;
  for (Program& function : model.functions) {
    if (const std::optional<KvCache> cache = find_kv_cache(function)) settle_batch(function, *cache, log);
    if (const std::optional<KvCache> cache = find_kv_cache(function)) decoders.emplace_back(&function, *cache);
  }
  if (decoders.empty()) {
    fail_usage(
        "--kv-cache: no input returns as an output grown by a concat; export the model with its past keys and values "
        "as inputs, leave their length flexible, and return the present ones. For a state of a fixed size, use "
        "--state");
  }
  const bool has_prefill = std::ranges::any_of(decoders, [](const auto& one) { return one.second.length != 1; });
  for (const auto& [function, cache] : decoders) {
    if (!cache.branches) {
      remove_outputs(*function, map(cache.fixed, std::mem_fn(&State::output)));
      continue;
    }
    in_function(model, *function, std::bind_front(check_merged, std::cref(*function), cache));
    *function = unmerged(*function, cache, cache.length != 1 || !has_prefill);
  }
}

}  // namespace graphmill
