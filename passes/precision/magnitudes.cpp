#include "passes/precision/magnitudes.h"

#include "eval/interpreter.h"
#include "formats/tensors/data_set.h"
#include "formats/tensors/inputs.h"
#include "support/text.h"

namespace graphmill::precision {

Magnitudes Magnitudes::of(const Tensor& tensor) {
  Magnitudes found;
  const Tensor floats = tensor.cast(DType::Float32);
  for (const double value : floats.data<float>()) {
    if (value != 0 && std::isfinite(value)) found.include({std::abs(value), std::abs(value), value});
  }
  return found;
}

Magnitudes Magnitudes::of(const Constant& constant) {
  std::mutex mutex;
  Magnitudes all;
  constant.for_each_chunk([&](int64_t, const Tensor& chunk) {
    const Magnitudes part = of(chunk);
    const std::scoped_lock lock(mutex);
    all.include(part);
  });
  return all;
}

void Magnitudes::include(const Magnitudes& other) {
  largest = std::max(largest, other.largest);
  smallest = std::min(smallest, other.smallest);
  lowest = std::min(lowest, other.lowest);
}

Measurements calibrate(const Program& program, const Texts& data_sets) {
  Measurements measurements;
  const RunOptions options{.observe = [&](const Value& value, const Tensor& tensor) {
    if (tensor.dtype() == DType::Float32) measurements[&value].include(Magnitudes::of(tensor));
  }};
  for (const std::string& path : data_sets) {
    at("--calibrate " + printable(path),
       [&] { run(program, match_inputs(program, read_data_set(path).inputs), options); });
  }
  return measurements;
}

}  // namespace graphmill::precision
