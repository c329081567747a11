#include "ops/recurrent.h"

#include "frontends/keras/call.h"
#include "ops/formulas/control.h"
#include "ops/formulas/gates.h"
#include "ops/linear.h"
#include "support/text.h"

namespace graphmill::from_keras {
namespace {

constexpr formulas::GateOrder keras_gates{"ifco", "zrn"};

/// What a cell has made of a sequence.
struct Sweep {
  Expr outputs;  // [batch, steps, ...], in the order of the input
  Expr last_output;
  Exprs states;
};

/// What all cells of one layer are run with.
struct Course {
  Expr mask;
  bool is_backwards;
  bool zeroes_masked_outputs;
};

/// A SimpleRNN, GRU, LSTM or ConvLSTM, or the cell of one.
class Cell {
 public:
  static bool is_known(const Layer& layer) {
    const Texts names{"SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"};
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return layer.is(name) || layer.is(name + "Cell"); });
  }

  explicit Cell(Call& call)
      : call_(&call),
        def_(call.layer.type.starts_with("GRU")         ? &ops::gru
             : call.layer.type.starts_with("SimpleRNN") ? &ops::rnn
                                                        : &ops::lstm),
        kernel_(call.weight("kernel")),
        recurrent_kernel_(call.weight("recurrent_kernel")),
        bias_(call.weight_if(call["use_bias"].flag(true), "bias")),
        resets_after_(def_ == &ops::gru && call["reset_after"].flag()) {
    if (!bias_ || !resets_after_) return;
    recurrent_bias_ = gathered(bias_, 1, 0);
    bias_ = gathered(bias_, 0, 0);
  }

  int64_t state_count() const { return def_ == &ops::lstm ? 2 : 1; }

  /// The shape of each state, for this input.
  Shape state_shape(const Expr& x) const {
    if (!is_convolutional()) return {x.dim(0), recurrent_kernel_.dim(0)};
    Shape shape = projected(x).shape();
    shape[gate_axis() + 1] = recurrent_kernel_.dim(-2);
    shape.erase(shape.begin() + 1);
    return shape;
  }

  /// Absent states are zeros.
  Sweep run(const Expr& x, const Exprs& states, const Course& course) const {
    const std::optional<Attributes> functions = course.mask || is_convolutional() ? std::nullopt : activations();
    return functions ? as_one_op(x, states, course, *functions) : as_loop(x, states, course);
  }

 private:
  bool is_convolutional() const { return call_->layer.type.starts_with("Conv"); }
  int64_t gate_axis() const { return call_->channels() == layers::Channels::First ? 1 : kernel_.rank() - 1; }

  /// The activations as the IR's recurrent ops name them, if they can.
  std::optional<Attributes> activations() const {
    const std::map<std::string, std::string> known{
        {"sigmoid", "Sigmoid"}, {"tanh", "Tanh"}, {"relu", "Relu"}, {"hard_sigmoid", "HardSigmoid"}};
    Texts keys{"recurrent_activation", "activation", "activation"};
    if (def_ != &ops::lstm) keys = sublist(keys, def_ == &ops::gru ? 0 : 1, 2);
    Texts names;
    for (const std::string& key : keys) {
      const Argument name = call_->layer[key];
      if (name.kind != Argument::Kind::Scalar || !known.contains(name.text())) return std::nullopt;
      names.push_back(known.at(name.text()));
    }
    const std::size_t hard = std::ranges::count(names, "HardSigmoid");
    return Attributes{{"activations", names},
                      {"activation_alpha", Reals(hard, call_->is_keras3() ? 1.0 / 6 : 0.2)},
                      {"activation_beta", Reals(hard, 0.5)}};
  }

  Sweep as_one_op(const Expr& x, const Exprs& states, const Course& course, Attributes attributes) const {
    const Ints order = formulas::gate_permutation(*def_, "weight_ih", keras_gates, formulas::core_gates);
    const auto by_gates = [&](const Expr& weights) { return formulas::reordered_gates(weights, order); };
    const auto matrix = [&](const Expr& kernel) { return unsqueezed(by_gates(transposed(kernel, {1, 0})), {0}); };
    Exprs operands{moved_axis(x, 1, 0), matrix(kernel_), matrix(recurrent_kernel_), Expr(), Expr()};
    if (bias_) {
      const Expr second = recurrent_bias_ ? recurrent_bias_ : full(x.builder(), bias_.shape(), 0, bias_.dtype());
      operands[3] = unsqueezed(concatenated({by_gates(bias_), by_gates(second)}, 0), {0});
    }
    for (const Expr& state : states) operands.push_back(state ? unsqueezed(state, {0}) : state);
    attributes.push_back({"direction", course.is_backwards ? "reverse" : "forward"});
    if (def_ == &ops::gru) attributes.push_back({"linear_before_reset", resets_after_});
    const Exprs results = def_->all(operands, attributes);
    const Exprs last = map(sublist(results, 1), [](const Expr& state) { return squeezed(state, {0}); });
    return {moved_axis(squeezed(results[0], {1}), 0, 1), last[0], last};
  }

  /// What the input gives the gates, for all steps at once.
  Expr projected(const Expr& x) const {
    if (!is_convolutional()) return affine(ops::matmul(x, kernel_), {}, bias_);
    const Expr frames = reshaped(x, joined({x.dim(0) * x.dim(1)}, sublist(x.shape(), 2)));
    const Expr y = layers::convolution(frames, kernel_, bias_, geometry_of(*call_, kernel_));
    return reshaped(y, joined({x.dim(0), x.dim(1)}, sublist(y.shape(), 1)));
  }

  Expr recalled(const Expr& h) const {
    if (!is_convolutional()) return affine(ops::matmul(h, recurrent_kernel_), {}, recurrent_bias_);
    return layers::convolution(h, recurrent_kernel_, {}, {.channels = call_->channels(), .is_same = true});
  }

  Expr gate(const Expr& x) const { return activated(*call_, x, "recurrent_activation"); }

  Expr gru_step(const Expr& input, const Expr& h) const {
    const Exprs inputs = chunks(input, 1, 3);
    const Exprs memories = chunks(recalled(h), 1, 3);
    const Expr update = gate(inputs[0] + memories[0]);
    const Expr reset = gate(inputs[1] + memories[1]);
    const Expr kept = resets_after_ ? reset * memories[2]
                                    : ops::matmul(reset * h, sliced(recurrent_kernel_, 1, h.dim(1) * 2, to_the_end));
    const Expr candidate = activated(*call_, inputs[2] + kept);
    return candidate + update * (h - candidate);
  }

  Exprs step(const Expr& input, const Exprs& states) const {
    if (def_ == &ops::rnn) return activated(*call_, input + recalled(states[0]));
    if (def_ == &ops::gru) return gru_step(input, states[0]);
    const Exprs sums = chunks(input + recalled(states[0]), gate_axis(), 4);
    const Expr cell = gate(sums[1]) * states[1] + gate(sums[0]) * activated(*call_, sums[2]);
    return {gate(sums[3]) * activated(*call_, cell), cell};
  }

  /// A masked step keeps the states, and repeats the output before it or gives zeros.
  Sweep as_loop(const Expr& x, Exprs states, const Course& course) const {
    const Expr zeros = full(x.builder(), state_shape(x), 0, x.dtype());
    // The output is the first state, unless a masked step can tell the two apart.
    const bool carries_output = course.mask && (states[0] || course.zeroes_masked_outputs);
    for (Expr& state : states) state = state ? state : zeros;
    if (carries_output) states.push_back(zeros);
    std::vector<formulas::Sequence> sequences{{projected(x), 1, course.is_backwards}};
    if (course.mask) {
      const Expr mask = course.mask;
      sequences.push_back({unsqueezed(mask, iota(mask.rank(), zeros.rank() + 1)), 1, course.is_backwards});
    }
    const int64_t count = std::ssize(states);
    const Exprs results = formulas::scan(states, sequences, [&](const Exprs& given) -> Exprs {
      Exprs next = step(given[count], given);
      if (carries_output) next.push_back(next[0]);
      for (const int64_t i : iota(0, course.mask ? count : 0)) {
        const bool is_zeroed = i == state_count() && course.zeroes_masked_outputs;
        next[i] = ops::select(given.back(), next[i], is_zeroed ? Operand(0) : given[i]);
      }
      return joined(next, {carries_output ? next.back() : next[0]});
    });
    const Expr outputs = course.is_backwards ? reversed(results.back(), 0) : results.back();
    return {moved_axis(outputs, 0, 1), results[carries_output ? count - 1 : 0], sublist(results, 0, state_count())};
  }

  Call* call_;
  const OpDef* def_;
  Expr kernel_;
  Expr recurrent_kernel_;
  Expr bias_;
  Expr recurrent_bias_;
  bool resets_after_;
};

/// Keras 2 lists them after the sequence.
Exprs initial_states(const Call& call) {
  std::vector<Argument> given = sublist(call.inputs().one_or_more(), 1);
  if (given.empty()) given = {call.argument(1, "initial_state")};
  const Argument all = Argument::list(given);
  return map(all.tensors(), [&](const Argument* state) { return cast_to(state->value, call.dtype()); });
}

/// Keras 3 passes a tensor's mask to a layer only if that tensor is all that the layer is given.
Expr step_mask(const Call& call) {
  return call.is_keras3() && !call["mask"] && !initial_states(call).empty() ? Expr() : call.mask();
}

/// A stateful layer starts where its last call ended, so its states become inputs and outputs of the model.
Exprs kept_states(const Call& call, const Shape& shape, int64_t count) {
  return map(iota(0, count), [&](int64_t) {
    const std::string name = call.import.names.claim(call.path + "_state");
    call.import.log.warn("the layer {} is stateful: give the input {} zeros, and then the output {} of the call before",
                         quote(call.path), quote(name), quote(name + "_next"));
    return call.builder().use(&call.builder().program().add_input(name, {call.dtype(), shape}));
  });
}

/// The output, and then the states. `flips` reverses a sequence of outputs once more.
Exprs run_layer(Call& call, const Exprs& initial, Course course, bool flips) {
  const Layer& layer = call.layer;
  std::vector<const Layer*> cells{layer.is("RNN") ? &layer.parts[0] : &layer};
  if (cells[0]->is("StackedRNNCells")) cells = map(cells[0]->parts, [](const Layer& cell) { return &cell; });
  const auto is_known = [](const Layer* cell) { return Cell::is_known(*cell); };
  if (cells.empty() || !std::ranges::all_of(cells, is_known) || call["num_constants"].flag()) return {};

  const int64_t time_axis = call["time_major"].flag() ? 0 : 1;
  if (course.mask) course.mask = moved_axis(course.mask, time_axis, 1);
  Sweep sweep{moved_axis(cast_to(call.tensor(call.inputs().first()), call.dtype()), time_axis, 1)};
  Exprs states;
  // Each cell of a stack reads only what the one below gives, so they may run one after the other.
  for (const Layer* description : cells) {
    Call inner = call.of_part(*description, {});
    const Cell cell(description == &layer ? call : inner);
    const bool is_stateful = initial.empty() && call["stateful"].flag();
    Exprs start = is_stateful ? kept_states(call, cell.state_shape(sweep.outputs), cell.state_count())
                              : Exprs(sublist(initial, std::ssize(states), std::ssize(states) + cell.state_count()));
    require(initial.empty() || std::ssize(start) == cell.state_count(), "is given too few initial states");
    start.resize(cell.state_count());
    sweep = cell.run(sweep.outputs, start, course);
    if (description != &layer) inner.check_all_weights_used();
    states = joined(states, sweep.states);
    for (std::size_t i = 0; is_stateful && i < start.size(); ++i)
      call.import.next_states.push_back({start[i]->name + "_next", sweep.states[i].get()});
  }
  Expr output = sweep.last_output;
  if (call["return_sequences"].flag())
    output = moved_axis(course.is_backwards != flips ? reversed(sweep.outputs, 1) : sweep.outputs, 1, time_axis);
  return call["return_state"].flag() ? Exprs(joined({output}, states)) : output;
}

Exprs recurrent(Call& call) {
  if (call["return_sequences"].flag() && wrappers_keep_masks(call)) call.masks = {call.mask()};
  const Course course{step_mask(call), call["go_backwards"].flag(), call["zero_output_for_mask"].flag()};
  return run_layer(call, initial_states(call), course, false);
}

Exprs bidirectional(Call& call) {
  const std::vector<Layer>& parts = call.layer.parts;
  const bool gives_sequences = parts[0]["return_sequences"].flag();
  const Exprs initial = initial_states(call);
  const int64_t half = std::ssize(initial) / 2;
  Exprs outputs;
  Exprs states;
  for (const int64_t i : {0, 1}) {
    Call inner = call.of_part(parts[i], {{call.inputs().first()}});
    const Course course{step_mask(call), parts[0]["go_backwards"].flag() != (i == 1), gives_sequences};
    const Exprs results = run_layer(inner, sublist(initial, i * half, (i + 1) * half), course, i == 1);
    if (results.empty()) return {};
    inner.check_all_weights_used();
    outputs.push_back(results[0]);
    states = joined(states, sublist(results, 1));
  }
  const std::string mode = call["merge_mode"].text("");
  if (mode == "concat") outputs = concatenated(outputs, -1);
  if (mode == "sum") outputs = outputs[0] + outputs[1];
  if (mode == "mul") outputs = outputs[0] * outputs[1];
  if (mode == "ave") outputs = (outputs[0] + outputs[1]) * 0.5;
  require(outputs.size() == 1 || mode.empty(), "the merge_mode cannot be {}", quote(mode));
  if (gives_sequences && wrappers_keep_masks(call)) call.masks = Exprs(outputs.size(), call.mask());
  return joined(outputs, states);
}

}  // namespace

void add_recurrent_layers(Importers& table) {
  table.add("RNN SimpleRNN GRU LSTM ConvLSTM1D ConvLSTM2D ConvLSTM3D", recurrent);
  table.add("Bidirectional", bidirectional);
}

}  // namespace graphmill::from_keras
