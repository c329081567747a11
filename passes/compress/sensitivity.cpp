#include "passes/compress/sensitivity.h"

#include "eval/frame.h"
#include "eval/sizes.h"
#include "passes/compress/schemes.h"
#include "support/parallel.h"
#include "tensor/strided.h"
#include "verify/noise.h"

namespace graphmill::compression {
namespace {

Sizes sizes_of(const Program& program, const Tensors& inputs) {
  Sizes sizes;
  for (std::size_t i = 0; const Value* input : program.inputs()) {
    for (int64_t axis = 0; input->type().has_rank() && axis < input->rank(); ++axis) {
      if (const Symbol* symbol = input->shape()[axis].symbol()) sizes[symbol->name] = inputs[i].shape()[axis];
    }
    ++i;
  }
  return sizes;
}

/// Samples from all over the data: as many as can be run once for each weight in a minute or two.
Calibration::Samples probes_among(const Calibration::Samples& samples, const Program& program, std::size_t weights) {
  constexpr double affordable = 2e13;
  constexpr double most = 16;
  const double each = work_of(program, sizes_of(program, samples[0])).operations * static_cast<double>(weights);
  const int64_t count =
      std::min<int64_t>(static_cast<int64_t>(std::clamp(affordable / each, 1.0, most)), std::ssize(samples));
  return map(iota(0, count), [&](int64_t i) { return samples[i * samples.size() / count]; });
}

/// The mean squared noise of the outputs, each by its share of the values.
double loss_of(const std::vector<Tensors>& actual, const std::vector<Tensors>& expected) {
  double loss = 0;
  double values = 0;
  for (std::size_t output = 0; output < expected[0].size(); ++output) {
    Noise noise;
    double count = 0;
    bool is_broken = false;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const Tensor& got = actual[i][output];
      is_broken |= got.shape() != expected[i][output].shape();
      if (!is_broken) noise.include(Noise(got, expected[i][output]));
      count += static_cast<double>(got.size());
    }
    loss += count * (is_broken ? 1 : std::pow(noise.worst().noise, 2));
    values += count;
  }
  return values > 0 ? loss / values : 0;
}

}  // namespace

double distortion(const Weight& weight, const Constant& values) {
  const Tensor own = weight.values.load().cast(DType::Float32);
  const Tensor other = values.load().cast(DType::Float32);
  const AxisSplit split(own.shape(), weight.output_axis);
  std::vector<double> errors(split.length);
  std::vector<double> sizes(split.length);
  const float* x = own.data<float>().data();
  const float* y = other.data<float>().data();
  for (int64_t run = 0; run < split.outer * split.length; ++run) {
    double error = 0;
    double size = 0;
    for (const float* end = x + split.inner; x != end; ++x, ++y) {
      error += (*x - *y) * (*x - *y);
      size += *x * *x;
    }
    errors[run % split.length] += error;
    sizes[run % split.length] += size;
  }
  // The next layer may well scale a small channel up again, but hardly one that is dead.
  const double floor = 0.25 * std::reduce(sizes.begin(), sizes.end()) / static_cast<double>(split.length);
  double total = 0;
  for (int64_t i = 0; i < split.length; ++i) total += errors[i] == 0 ? 0 : errors[i] / (sizes[i] + floor);
  return total / static_cast<double>(split.length);
}

std::vector<double> sensitivities(const Program& program, const std::vector<Weight>& weights,
                                  const Calibration::Samples& samples, const Progress& progress) {
  const Preparation preparation(program);
  std::vector<Frame> frames = map(probes_among(samples, program, weights.size()),
                                  [&](const Tensors& inputs) { return Frame(program, preparation, inputs); });
  const auto outputs_with = [&](const std::function<void(Frame&)>& change) {
    std::vector<Tensors> outputs(frames.size());
    parallel_for(std::ssize(frames), [&](int64_t i) {
      Frame branch = frames[i];
      change(branch);
      outputs[i] = branch.finish();
    });
    return outputs;
  };
  const std::vector<Tensors> expected = outputs_with([](Frame&) {});

  std::size_t done = 0;
  return map(weights, [&](const Weight& weight) {
    progress(done++, weights.size(), "measuring");
    // Four bits stand well clear of float16's own rounding, and yet seldom push a layer out of its range.
    const std::optional<Encoding> probe = encoding_by("int4/32", weight);
    if (!probe) return 0.0;
    const Constant rounded = ready_for_kernels(*weight.value, Decoded(*probe, probe->encode(weight.values)).values());
    parallel_for(std::ssize(frames), [&](int64_t i) { frames[i].run_until(&outermost(*weight.first_user)); });
    const double loss =
        loss_of(outputs_with([&](Frame& frame) { frame.substitute(*weight.value, rounded); }), expected);
    // A weight that these samples do not reach may matter to others.
    constexpr double unknown = 1;
    return loss > 0 ? loss / distortion(weight, rounded) : unknown;
  });
}

}  // namespace graphmill::compression
