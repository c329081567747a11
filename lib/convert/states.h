#pragma once

#include "ir/model.h"
#include "pipeline/pass.h"

namespace graphmill {

/// `--state`: pairs inputs with outputs. Each word is INPUT=OUTPUT, where a `*` stands for the same text in both.
void pair_states(Model& model, const Texts& words);

/// The part of `--kv-cache` that concerns the whole model; the pass `hold_kv_cache` does the rest. It settles the batch
/// size, and leaves of a merged decoder the branch that uses its cache. Refuses a model without a cache.
void prepare_kv_caches(Model& model, const Log& log);

}  // namespace graphmill
