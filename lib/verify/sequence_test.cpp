#include "verify/sequence_test.h"

#include <deque>
#include <random>

#include "eval/frame.h"
#include "ops/indexing.h"
#include "rewrite/interface.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "tensor/strided.h"
#include "verify/caller.h"
#include "verify/judge.h"

namespace graphmill {
namespace {

std::string key_of(const std::string& name) { return to_identifier(name, "var_"); }

/// For each input of the converted function, the position of the source's; -1 for a state. They pair up by name, and
/// those that were renamed in order.
Ints paired_inputs(const FunctionPair& pair) {
  const std::optional<KvCache> cache = find_kv_cache(*pair.source);
  const Values olds = pair.source->inputs();
  const Texts keys = map(input_names(*pair.source), key_of);
  const Texts new_keys = map(input_names(*pair.converted), key_of);
  Ints renamed = iota(0, std::ssize(olds));
  std::erase_if(renamed, [&](int64_t i) {
    const std::string& name = olds[i]->name;
    const bool is_cache =
        cache && (name == cache->uses_cache || std::ranges::count(cache->growing, name, &State::input) > 0);
    return is_cache || pair.source->ports.state_read_by(name) || contains(new_keys, keys[i]);
  });
  return map(pair.converted->inputs(), [&](const Value* input) -> int64_t {
    if (pair.converted->ports.state_read_by(input->name)) return -1;
    require(!pair.converted->ports.image(input->name),
            "calls in turn cannot be verified with an image input; verify without --image");
    if (contains(keys, key_of(input->name))) return std::ranges::find(keys, key_of(input->name)) - keys.begin();
    require(!renamed.empty(), "the source has no input {}", quote(input->name));
    const int64_t next = renamed.front();
    renamed.erase(renamed.begin());
    return next;
  });
}

/// The source's symbols, with the sizes that the converted function has for them.
std::vector<Symbol> limits_of(const FunctionPair& pair) {
  std::vector<Symbol> symbols = pair.source->symbols();
  for (const Value* old : pair.source->inputs()) {
    const Values inputs = pair.converted->inputs();
    const auto now =
        std::ranges::find(inputs, key_of(old->name), [](const Value* input) { return key_of(input->name); });
    for (int64_t axis = 0; now != inputs.end() && (*now)->rank() == old->rank() && axis < old->rank(); ++axis) {
      const Symbol* own = old->shape()[axis].symbol();
      const Dim& size = (*now)->shape()[axis];
      if (!own) continue;
      Symbol limit = size.symbol() ? *size.symbol() : Symbol{.min = size.value(), .max = size.value()};
      limit.name = own->name;
      *std::ranges::find(symbols, own->name, &Symbol::name) = limit;
    }
  }
  return symbols;
}

/// One function, on both sides.
class Callee {
 public:
  Callee(const FunctionPair& pair, const Settings& flags, bool takes_gates)
      : converted_(pair.converted),
        inputs_(paired_inputs(pair)),
        caller_(*pair.source, limits_of(pair), takes_one(pair)),
        preparation_(*pair.converted, takes_one(pair) ? Preparation::usual_room : 0) {
    const Program observed = caller_.observed();
    std::vector<Gate> gates;
    for (const std::string& word : takes_gates ? flags.texts("gate") : Texts())
      gates = joined(gates, Gate::parse(word, observed));
    judge_.emplace(observed, *converted_, flags, gates);
  }

  const Caller& caller() const { return caller_; }
  const std::string& name() const { return converted_->name; }

  /// Makes one call on each side, and compares them.
  void call(History& history, TensorsByName& states, int64_t length) {
    const std::string description = caller_.cache()
                                        ? fmt::format("{} from {}", counted(length, "position"), history.position)
                                        : fmt::format("call {} in turn", history.position + 1);
    const Caller::Call expected = at("the source does not run on " + description,
                                     [&] { return caller_.call(history, caller_.inputs_for(history, length)); });
    history.position += length;
    found_.trials.push_back(description);
    try {
      evidence_.include(judge_->measure({description, expected.inputs, expected.outputs}, run(expected, states)));
    } catch (const Error& error) {
      if (found_.failure.empty())
        found_.failure = fmt::format("the converted model fails on {}: {}", description, error.what());
    }
  }

  Verification findings() const {
    Verification result = found_;
    judge_->describe(result);
    if (result.failure.empty() && !result.trials.empty()) result.outputs = judge_->verdicts(evidence_);
    return result;
  }

 private:
  /// A function that takes one position is called often.
  static bool takes_one(const FunctionPair& pair) {
    const std::optional<KvCache> cache = find_kv_cache(*pair.source);
    return !cache || !surely_at_most(2, cache->length);
  }

  /// A mask of a fixed width has zeros after the filled positions.
  static Tensor conformed(Tensor tensor, const Value& input) {
    if (tensor.rank() == 0 && input.rank() == 1) tensor = tensor.reshaped({1});
    if (tensor.rank() > 0 && input.type().dim(-1).is_constant() &&
        input.type().dim(-1).value() > tensor.shape().back()) {
      Ints rest = tensor.shape();
      rest.back() = input.type().dim(-1).value() - rest.back();
      tensor = concatenated({tensor, Tensor(tensor.dtype(), rest)}, tensor.rank() - 1);
    }
    return tensor.cast(input.dtype());
  }

  Tensors run(const Caller::Call& expected, TensorsByName& states) const {
    Tensors inputs;
    for (const Value* input : converted_->inputs()) {
      const int64_t old = inputs_[inputs.size()];
      inputs.push_back(old >= 0 ? conformed(expected.inputs[old], *input)
                                : states.try_emplace(input->name, input->dtype(), fixed(input->shape())).first->second);
    }
    const Tensors results = Frame(*converted_, preparation_, inputs, run_limits()).finish();
    Tensors outputs;
    for (std::size_t i = 0; const std::string& name : output_names(*converted_)) {
      const Tensor& result = results[i++];
      if (const State* state = converted_->ports.state_written_by(name)) {
        states[state->input] = result;
      } else if (outputs.size() < expected.outputs.size()) {
        const Tensor& wanted = expected.outputs[outputs.size()];
        outputs.push_back(wanted.rank() == 0 && result.size() == 1 ? result.reshaped({}) : result);
      }
    }
    require(outputs.size() == expected.outputs.size(), "it has {}, and the source {}",
            counted(outputs.size(), "output"), expected.outputs.size());
    return outputs;
  }

  const Program* converted_;
  Ints inputs_;
  Caller caller_;
  Preparation preparation_;
  std::optional<Judge> judge_;
  Judge::Evidence evidence_;
  Verification found_;
};

struct Step {
  Callee* callee;
  int64_t length;
};

/// Rounds of the longest call and then the shorter ones, until there are two and `wanted` positions, or the cache is
/// full.
std::vector<Step> plan_steps(std::deque<Callee>& callees, int64_t wanted, int64_t capacity) {
  constexpr int64_t flexible_length = 7;
  std::vector<Step> round;
  for (Callee& callee : callees) {
    const int64_t longest =
        callee.caller().nearest_length(std::min(std::max(flexible_length, wanted / 2), capacity / 2));
    if (longest > 1) round.push_back({&callee, longest});
    if (const int64_t shortest = callee.caller().nearest_length(1); shortest < longest || shortest == 1)
      round.insert(round.end(), shortest == 1 ? 3 : 1, {&callee, shortest});
  }
  std::ranges::stable_sort(round, std::greater(), &Step::length);
  std::vector<Step> steps;
  for (int64_t rounds = 0, end = 0; (rounds < 2 || end < wanted) && end + round.back().length <= capacity; ++rounds) {
    for (const Step& step : round) {
      if (end + step.length <= capacity) end += steps.emplace_back(step).length;
    }
  }
  return steps;
}

/// Whether an output has a score for each row of a table that the model looks up.
bool scores_tokens(const Program& program, const Tensor& output) {
  bool found = false;
  program.body().walk([&](const Op& op) {
    found |= op.is(ops::gather) && op.type().has_rank() && op.rank() == 2 && output.rank() > 1 &&
             op.shape()[0] == output.shape().back();
  });
  return found && is_float(output.dtype());
}

/// Has the source write on until there are `count` tokens. A language model is far more sensitive to rounding on
/// nonsense than on text.
void write_text(const Caller& caller, History& known, int64_t count, const Progress& progress) {
  History history = known;
  std::mt19937_64 engine(known.seed);
  while (std::ssize(history.text) < count) {
    progress(history.position, count, "writing a text");
    const Caller::Call call = caller.call(history, caller.inputs_for(history, 1));
    if (call.outputs.empty() || !scores_tokens(caller.program(), call.outputs[0])) return;
    if (history.text.empty()) {
      const Texts names = input_names(caller.program());
      history.text = {
          call.inputs[std::ranges::find(names, caller.cache()->tokens) - names.begin()].values<int64_t>()[0]};
    }
    if (++history.position < std::ssize(history.text)) continue;
    Reals odds = sublist(call.outputs[0].values<double>(), 0, call.outputs[0].shape().back());
    const double best = std::ranges::max(odds);
    if (!std::isfinite(best)) return;
    for (double& odd : odds) odd = std::exp(odd - best);
    history.text.push_back(std::discrete_distribution<int64_t>(odds.begin(), odds.end())(engine));
  }
  known.text = history.text;
  known.given = history.given;
}

/// The data set gives the start of the text, and the inputs that stay the same.
History history_from(const Path& path, const KvCache& cache) {
  History history;
  const DataSet data = read_data_set(path);
  for (const auto& [name, tensor] : data.inputs) {
    const bool is_text =
        data.inputs.size() == 1 || key_of(name) == key_of(cache.tokens) || (name.empty() && history.text.empty());
    if (is_text && is_integer(tensor.dtype()) && tensor.rank() > 0) {
      history.text = sublist(tensor.values<int64_t>(), 0, tensor.shape().back());
    } else if (!name.empty()) {
      history.given[name] = tensor;
    }
  }
  if (history.text.empty() && !cache.tokens.empty())
    fail_usage("{}: the data has no tokens for the input {}", printable(path.string()), quote(cache.tokens));
  return history;
}

void run_sequence(std::deque<Callee>& callees, History history, int64_t capacity, const Progress& progress) {
  const std::vector<Step> steps = plan_steps(callees, std::ssize(history.text), capacity);
  int64_t end = 0;
  for (const Step& step : steps) end += step.length;
  const auto writer = std::ranges::find_if(callees, [](const Callee& callee) {
    return callee.caller().cache() && !callee.caller().cache()->tokens.empty() &&
           callee.caller().nearest_length(1) == 1;
  });
  if (writer != callees.end()) write_text(writer->caller(), history, end, progress);
  TensorsByName states;
  for (std::size_t done = 0; const auto& [callee, length] : steps) {
    progress(done++, steps.size(), "calling in turn");
    callee->call(history, states, length);
  }
}

}  // namespace

bool holds_kv_cache(const FunctionPair& pair) {
  return pair.converted->metadata.contains(kv_cache_key) && !pair.converted->ports.states.empty() &&
         find_kv_cache(*pair.source);
}

Verification test_sequence(const std::vector<FunctionPair>& functions, const Settings& flags, bool takes_data,
                           const Progress& progress) {
  std::deque<Callee> callees;
  for (const FunctionPair& pair : functions) callees.emplace_back(pair, flags, takes_data);
  const std::optional<KvCache>& cache = callees[0].caller().cache();
  const int64_t capacity =
      cache ? parse_integer(functions[0].converted->metadata.at(kv_cache_key)).value_or(0) : INT64_MAX;
  std::vector<History> histories;
  for (const std::string& word : takes_data&& cache ? flags.texts("data") : Texts()) {
    for (const Path& path : need_sample_paths(word)) histories.push_back(history_from(path, *cache));
  }
  if (histories.empty()) histories.emplace_back();
  for (History& history : histories) {
    history.seed = flags.integer("seed");
    run_sequence(callees, history, capacity, progress);
  }

  Verification all = callees.size() == 1 ? callees[0].findings() : Verification();
  for (const Callee& callee : callees) {
    if (callees.size() > 1) all.include(callee.name(), callee.findings());
  }
  all.reference = cache ? "the source with its growing cache" : "the source with its own states";
  if (all.passed()) return all;
  all.advice =
      all.lossy_tolerance
          ? "compress less, or judge by a measure of your own, such as --gate top1=0.8, on real --data"
          : "convert with --precision float32, and if that differs too, without states to find the pass at fault";
  return all;
}

}  // namespace graphmill
