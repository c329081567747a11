#include "eval/samples.h"

#include <random>
#include <unordered_set>

#include "ops/indexing.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/positional.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// What the readers of an input take it for.
struct Purpose {
  enum class Kind : std::uint8_t { Numbers, Count, Mask, Length, Index };  // a later one wins

  Kind kind = Kind::Numbers;
  int64_t limit = INT64_MAX;  // the number of places for an index, and the greatest length
};

using Kind = Purpose::Kind;

/// The shortest of the axes that the indices of `op` run over.
Dim indexed_size(const Op& op) {
  if (op.is(ops::one_hot)) return op.elements("depth")[0];
  if (!op.is(ops::gather_nd) && !op.is(ops::scatter_nd)) return op.shape()[op.axis()];
  const int64_t first = op.is(ops::gather_nd) ? op.integer("batch_dims") : 0;
  Dim shortest = largest_dim;
  for (const Dim& size : sublist(op.shape(), first, first + op.type("indices").dim(-1).value()))
    shortest = min(shortest, size);
  return shortest;
}

bool is_ordering(const Op& op) {
  return op.is(ops::less) || op.is(ops::less_equal) || op.is(ops::greater) || op.is(ops::greater_equal);
}

Purpose purpose_at(const Op& op, std::size_t position, const Value& input, const Sizes& sizes) {
  const auto up_to = [&](Kind kind, const Dim& size) {
    const Dim limit = evaluated(size, sizes);
    return Purpose{kind, limit.is_constant() ? limit.value() : 1};
  };
  const OperandSpec& spec = op.def().spec_at(position);
  try {
    if (spec.name == "indices" && (op.is(ops::one_hot) || op.def().has_operand("x")))
      return up_to(Kind::Index, indexed_size(op));
    if (spec.name == "batch_indices") return up_to(Kind::Index, op.shape()[0]);
    if (spec.name == "sequence_lens") return up_to(Kind::Length, op.shape()[0]);
    if (op.is(ops::reverse_sequence) && position == 1)
      return up_to(Kind::Length, op.type().dim(op.integer("time_axis")));
    // Compared with each position of a sequence, to make a mask.
    if (is_ordering(op) && is_integer(input.dtype()) && input.rank() <= 1 && op.result().rank() > input.rank() &&
        op.type().dim(-1) != op.type("y").dim(-1))
      return up_to(Kind::Length, op.result().type().dim(-1));
  } catch (const Error&) {  // the ranks or sizes are not known
    return {};
  }
  if (op.is(ops::cast) && op.result().type().holds(DType::Bool) && is_integer(input.dtype())) return {Kind::Mask};
  return {spec.role == OperandSpec::Role::Index ? Kind::Count : Kind::Numbers};
}

bool passes_on(const Op& op, std::size_t position) {
  const bool keeps_values = op.def().moves_data || op.is(ops::cast) || op.is(ops::identity) || op.is(ops::select);
  return keeps_values && op.def().spec_at(position).role == OperandSpec::Role::Data;
}

Purpose purpose_of(const Value& input, const Sizes& sizes) {
  Purpose purpose;
  if (lower_case(input.name).find("mask") != std::string::npos) purpose.kind = Kind::Mask;
  std::vector<const Value*> queue{&input};
  std::unordered_set<const Op*> visited;
  while (!queue.empty()) {
    const Value* value = queue.back();
    queue.pop_back();
    for (const Op* op : value->users()) {
      for (std::size_t i = 0; !visited.contains(op) && i < op->operand_count(); ++i) {
        if (op->operand(i) != value) continue;
        const Purpose here = purpose_at(*op, i, input, sizes);
        purpose = {std::max(purpose.kind, here.kind), std::min(purpose.limit, here.limit)};
        if (!passes_on(*op, i)) continue;
        visited.insert(op);
        for (const Value* result : op->results()) queue.push_back(result);
      }
    }
  }
  return purpose;
}

class Sampler {
 public:
  explicit Sampler(const SampleOptions& options) : options_(&options), engine_(options.seed) {}

  std::vector<double> values(const Value& input, const Ints& shape, const Purpose& purpose) {
    const int64_t count = element_count(shape);
    const DType dtype = input.dtype();
    const Spread spread = options_->spread;
    if (const auto bounds = options_->bounds.find(input.name); bounds != options_->bounds.end())
      return drawn(count, std::uniform_real_distribution(bounds->second.min, bounds->second.max));
    if (purpose.kind == Kind::Index)
      return whole(
          count, 0,
          spread == Spread::Zeros ? 0 : std::min(spread == Spread::Wide ? highest(dtype) : 1, top(purpose) - 1));
    if (purpose.kind == Kind::Length) return lengths(count, top(purpose));
    if (spread >= Spread::Ones) return std::vector(count, spread == Spread::Ones ? 1.0 : 0.0);
    if (purpose.kind == Kind::Mask) return mask(count, shape.empty() ? 1 : shape.back());
    if (purpose.kind == Kind::Count) return whole(count, 1, 3);
    // A single truth value takes each branch in turn.
    if (dtype == DType::Bool) return count == 1 ? std::vector{options_->seed % 2 == 0 ? 1.0 : 0.0} : whole(count, 0, 1);
    if (is_integer(dtype)) return integers(count, dtype);
    if (spread == Spread::Positive) return drawn(count, std::uniform_real_distribution(0.1, 0.9));
    return drawn(count, std::normal_distribution<double>());
  }

 private:
  static double top(const Purpose& purpose) { return static_cast<double>(std::max<int64_t>(purpose.limit, 1)); }

  template <class Distribution>
  std::vector<double> drawn(int64_t count, Distribution distribution) {
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(distribution(engine_));
    return values;
  }

  std::vector<double> whole(int64_t count, double low, double high) {
    return drawn(count, std::uniform_int_distribution(static_cast<int64_t>(low), static_cast<int64_t>(high)));
  }

  /// Bytes are pixels or quantised values, and fill their range. Wider ones are small, and may be divisors.
  std::vector<double> integers(int64_t count, DType dtype) {
    if (options_->spread == Spread::Positive) return whole(count, 1, std::min(highest(dtype), 3.0));
    if (bit_width(dtype) <= 8) return whole(count, lowest(dtype), highest(dtype));
    std::vector<double> values = whole(count, is_unsigned(dtype) ? 1 : -9, 9);
    std::ranges::replace(values, 0.0, 10.0);
    return values;
  }

  /// The first fills the sequence, as in a padded batch.
  std::vector<double> lengths(int64_t count, double longest) {
    std::vector<double> values = whole(count, options_->spread == Spread::Wide ? 1 : longest, longest);
    if (count > 0) values[0] = longest;
    return values;
  }

  std::vector<double> mask(int64_t count, int64_t row) {
    std::vector<double> values(count);
    std::uniform_int_distribution<int64_t> ones((row + 1) / 2, row);
    for (int64_t first = 0; first < count; first += row) std::fill_n(values.begin() + first, ones(engine_), 1);
    return values;
  }

  const SampleOptions* options_;
  std::mt19937_64 engine_;
};

bool is_leading(const Program& program, const Symbol& symbol) {
  return std::ranges::any_of(program.inputs(), [&](const Value* input) {
    const bool has_batch = input->type().has_rank() && input->rank() > 1;
    return has_batch && input->shape()[0].symbol() && input->shape()[0].symbol()->name == symbol.name;
  });
}

}  // namespace

std::vector<Sizes> sample_sizes(const Program& program, const std::vector<Symbol>& symbols) {
  std::array<Sizes, 3> wanted;
  int64_t distinct = 0;
  for (const Symbol& symbol : symbols) {
    const int64_t least = std::max<int64_t>(symbol.min, 1);
    const Ints& listed = symbol.sizes;
    Ints sizes{least + 1, least + 2, least};
    if (!is_leading(program, symbol)) sizes = {least + 6 + 2 * (distinct++ % 4), least + 31, least};
    if (!listed.empty()) sizes = {listed[listed.size() / 2], listed.back(), listed.front()};
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i][symbol.name] = nearest_allowed(symbol, sizes[i]);
  }
  std::vector<Sizes> found;
  for (const Sizes& sizes : wanted) {
    // Where inference objects to all sizes, it may be in a branch that will not run.
    const Sizes runnable = runnable_sizes(program, symbols, sizes).value_or(sizes);
    if (!contains(found, runnable)) found.push_back(runnable);
  }
  return found;
}

std::vector<Symbol> untried_at_largest(std::vector<Symbol> symbols, const std::vector<Sizes>& tried) {
  std::erase_if(symbols, [&](const Symbol& symbol) {
    const auto reaches = [&](const Sizes& sizes) { return sizes.at(symbol.name) == symbol.max; };
    return !symbol.is_bounded() || std::ranges::any_of(tried, reaches);
  });
  return symbols;
}

std::vector<Sizes> largest_sizes(const Program& program, const std::vector<Symbol>& symbols,
                                 const std::vector<Sizes>& tried) {
  constexpr Work affordable{2e11, 1 << 26};
  constexpr int64_t most_attempts = 8;
  std::vector<Sizes> all = tried;
  const auto attempt = [&](const std::vector<Symbol>& some) {
    const std::vector<Symbol> raised = untried_at_largest(some, all);
    if (raised.empty()) return;
    Sizes wanted = tried.back();
    std::vector<Symbol> pinned = symbols;
    for (const Symbol& symbol : raised)
      wanted[symbol.name] = std::ranges::find(pinned, symbol.name, &Symbol::name)->min = symbol.max;
    const std::optional<Sizes> sizes = runnable_sizes(program, pinned, wanted);
    const Work work = sizes ? work_of(program, *sizes) : Work();
    if (sizes && work.operations <= affordable.operations && work.largest_value <= affordable.largest_value)
      all.push_back(*sizes);
  };
  const std::vector<Symbol> open = untried_at_largest(symbols, tried);
  if (open.size() > 1) attempt(open);
  for (const Symbol& symbol : sublist(open, 0, most_attempts)) attempt({symbol});
  return sublist(all, std::ssize(tried));
}

Tensors sample_inputs(const Program& program, const Sizes& sizes, const SampleOptions& options) {
  Sampler sampler(options);
  return map(program.inputs(), [&](const Value* input) {
    require(input->type().is_tensor() && input->type().has_rank(), "the shape of the input {} is not known",
            quote(input->name));
    const Ints shape = fixed(map(input->shape(), [&](const Dim& size) { return evaluated(size, sizes); }));
    if (contains(options.unneeded, input->name)) return Tensor(input->dtype(), shape);
    const Purpose purpose = purpose_of(*input, sizes);
    const Tensor values = Tensor::of(shape, sampler.values(*input, shape, purpose));
    const bool is_real = is_float(input->dtype()) && purpose.kind == Kind::Numbers;
    return (is_real ? values.cast(DType::Float16, Overflow::Saturate) : values)
        .cast(input->dtype(), Overflow::Saturate);
  });
}

}  // namespace graphmill
