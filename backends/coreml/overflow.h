#pragma once

#include <string>

#include "rewrite/ranges.h"
#include "support/log.h"

// Core ML computes every integer in one type, its storage: int32 in an ML Program, and a float in a neural network.
namespace graphmill::to_coreml {

/// Where int32, float32 or float16 holds every integer.
Range exact_range(DType storage);

/// Whether it is an integer that the storage may not hold.
bool exceeds(DType storage, const Value& value, const Ranges& ranges);

/// The first place at which the storage could change a result. Empty if there is none.
std::string first_overflow(const Program& program, const Ranges& ranges, DType storage);

/// Refuses a program in which the storage may give other results than its own types. Says so if it takes the bound to
/// rule that out, and records that bound and the ranges of the inputs in the metadata.
bool check_integers_fit(Program& program, DType storage, int64_t integer_bound, const Log& log);

}  // namespace graphmill::to_coreml
