#include "passes/precision/magnitudes.h"

#include "eval/frame.h"
#include "pipeline/calibration.h"
#include "support/parallel.h"

namespace graphmill::precision {

Magnitudes Magnitudes::of(const Tensor& tensor) {
  Magnitudes found;
  const Tensor floats = tensor.cast(DType::Float32);
  for (const double value : floats.data<float>()) {
    if (value != 0 && std::isfinite(value)) found.include({std::abs(value), std::abs(value), value, value});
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
  highest = std::max(highest, other.highest);
}

namespace {

/// In an order that a copy of the program shares.
Values computed_values(const Program& program) {
  Values values = program.inputs();
  program.body().walk([&](const Op& op) {
    values = joined(std::move(values), op.results());
    for (const auto& block : op.blocks()) values = joined(std::move(values), block->inputs());
  });
  return values;
}

Measurements measure(const Program& program, const Calibration::Samples& samples, const Progress& progress) {
  const Preparation preparation(program, samples.size() > 1 ? Preparation::usual_room : 0);
  Measurements measurements;
  std::mutex mutex;
  const auto observe = [&](const Value& value, const Tensor& tensor) {
    if (!is_float(tensor.dtype())) return;
    const Magnitudes seen = Magnitudes::of(tensor);
    const std::scoped_lock lock(mutex);
    measurements[&value].include(seen);
  };
  parallel_rounds(std::ssize(samples), progress, "calibrating",
                  [&](int64_t i) { Frame(program, preparation, samples[i], {.observe = observe}).finish(); });
  return measurements;
}

}  // namespace

Measurements calibrate(const Program& program, const Context& context) {
  if (!context.calibration) return {};
  const Values values = computed_values(program);
  // A row for each value, of NaN if it never came up.
  const Ints shape{std::ssize(values), 4};
  const auto study = [&](const Calibration::Samples& samples) {
    const Measurements measured = measure(program, samples, context.progress);
    std::vector<double> cells;
    for (const Value* value : values) {
      const Magnitudes seen = measured.contains(value) ? measured.at(value) : Magnitudes{.largest = NAN};
      cells.insert(cells.end(), {seen.largest, seen.smallest, seen.lowest, seen.highest});
    }
    return Calibration::Lesson{Tensor::of(shape, cells)};
  };
  const Tensor table =
      context.calibration->learn(program, "magnitudes", {Type(DType::Float64, to_shape(shape))}, study)[0].load();
  Measurements measurements;
  for (const double* row = table.data<double>().data(); const Value* value : values) {
    if (!std::isnan(row[0])) measurements[value] = {row[0], row[1], row[2], row[3]};
    row += 4;
  }
  return measurements;
}

}  // namespace graphmill::precision
