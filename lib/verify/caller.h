#pragma once

#include "eval/preparation.h"
#include "eval/sizes.h"
#include "rewrite/kv_cache.h"

namespace graphmill {

using TensorsByName = std::map<std::string, Tensor>;

/// What an app keeps between its calls of a source with a cache or with states.
struct History {
  int64_t position = 0;
  TensorsByName carried;  // by the inputs that take them
  TensorsByName given;    // inputs that stay the same from call to call
  Ints text;              // the tokens at each position, as far as they are known
  std::uint64_t seed = 0;
};

/// Calls one function of such a source as an app would.
class Caller {
 public:
  struct Call {
    Tensors inputs;
    Tensors outputs;  // but for those that the next call takes
  };

  /// `limits` narrows the sizes of the inputs' symbols. Weights are kept in memory if it `repeats` its calls.
  Caller(const Program& source, const std::vector<Symbol>& limits, bool repeats);

  const Program& program() const { return program_; }
  const std::optional<KvCache>& cache() const { return cache_; }
  bool carries(const std::string& input) const;
  /// A copy with just the outputs of a Call.
  Program observed() const;
  /// The number of positions nearest to `wanted` that a call can take.
  int64_t nearest_length(int64_t wanted) const;

  Tensors inputs_for(History& history, int64_t length) const;
  Call call(History& history, const Tensors& inputs) const;

 private:
  Sizes sizes_for(int64_t length) const;
  const Tensor* known_value(const History& history, const Value& input) const;

  Program program_;
  std::optional<KvCache> cache_;
  std::vector<State> carried_;
  std::vector<Symbol> limits_;
  std::optional<Preparation> preparation_;
};

/// Whether the two branches of a merged decoder give the same for a first call. One that was traced with a single
/// position may have lost its causal mask.
bool branches_agree(const Program& source, const KvCache& cache);

}  // namespace graphmill
