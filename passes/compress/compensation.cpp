#include "passes/compress/compensation.h"

#include "eval/frame.h"
#include "ops/linear.h"
#include "ops/window.h"
#include "passes/compress/feedback.h"
#include "passes/compress/mask.h"
#include "support/parallel.h"
#include "tensor/strided.h"

namespace graphmill::compression {
namespace {

/// One for each group of a convolution.
std::vector<Hessian> hessians_of(const Op& layer, int64_t inputs, const std::vector<Frame>& frames) {
  const int64_t groups = layer.is(ops::conv) ? layer.integer("groups") : 1;
  std::vector<Hessian> hessians(groups, Hessian(inputs, element_count(fixed(sublist(layer.operand(1)->shape(), 2)))));
  for (const Frame& frame : frames) {
    const Tensor x = frame[*layer.operand(0)].cast(DType::Float32);
    if (!layer.is(ops::conv)) {
      hessians[0].add(MatrixView{x.data<float>().data(), inputs}.transposed(), x.size() / inputs);
      continue;
    }
    const Tensor patches = ops::patches_of(layer, x);
    const int64_t positions = patches.shape()[2];
    for (int64_t part = 0; part < x.shape()[0] * groups; ++part)
      hessians[part % groups].add({patches.data<float>().data() + part * inputs * positions, positions}, positions);
  }
  return hessians;
}

/// Values that the encoding holds exactly.
Tensor compensated(const Assignment& assignment, const std::vector<Frame>& frames) {
  const auto& [weight, encoding] = assignment;
  const Ints& shape = weight.values.shape();
  const int64_t outputs = shape[weight.output_axis];
  const int64_t inputs = weight.values.size() / outputs;
  const bool is_turned = weight.output_axis != 0;
  const auto turned = [&](const Tensor& x) { return is_turned ? transposed(x, {1, 0}) : x; };
  const Constant filters = turned(weight.values.load().cast(DType::Float32));
  const Rounder nearest = encoding.rounder();
  const Tensor mask = encoding.mask ? encoding.mask->load() : Tensor();

  std::vector<Hessian> hessians = hessians_of(*weight.first_user, inputs, frames);
  const int64_t group_size = outputs / std::ssize(hessians);
  std::vector<Tensor> groups;
  for (Hessian& hessian : hessians) {
    const int64_t first = std::ssize(groups) * group_size;
    groups.push_back(filters.read(first * inputs, group_size * inputs).reshaped({group_size, inputs}));
    std::move(hessian).round(groups.back(), [&](int64_t output, int64_t input, float value) {
      const int64_t offset = is_turned ? input * outputs + first + output : (first + output) * inputs + input;
      return mask.size() > 0 && mask.bytes()[offset] == std::byte{0} ? 0 : nearest(offset, value);
    });
  }
  return turned(concatenated(groups, 0)).reshaped(shape).cast(weight.values.dtype(), Overflow::Saturate);
}

}  // namespace

bool can_compensate(const Assignment& assignment) {
  const Weight& weight = assignment.weight;
  const Op& layer = *weight.first_user;
  const bool is_product = layer.is(ops::matmul) && weight.values.rank() == 2 && !layer.flag("transpose_x");
  return assignment.encoding.rounder && weight.value->has_one_use() && !layer.parent()->owner() &&
         (is_product || layer.is(ops::linear) || layer.is(ops::conv)) && layer.operand(1) == weight.value;
}

std::vector<Constant> compensated_codes(const Program& program, const std::vector<Assignment>& assignments,
                                        const Calibration::Samples& samples, const Progress& progress) {
  const Preparation preparation(program, 0);
  std::vector<Frame> frames = map(samples, [&](const Tensors& inputs) { return Frame(program, preparation, inputs); });
  std::vector<Constant> all_codes;
  for (std::size_t done = 0; const Assignment& assignment : assignments) {
    const auto& [weight, encoding] = assignment;
    progress(done++, assignments.size(), "rounding");
    parallel_for(std::ssize(frames), [&](int64_t i) { frames[i].run_until(&outermost(*weight.first_user)); });
    const bool compensates = can_compensate(assignment);
    const Constant values =
        compensates ? compensated(assignment, frames) : Decoded(encoding, encoding.encode(weight.values)).values();
    if (compensates) all_codes.push_back(packed_in_memory(encoding.encode(values)));
    const Constant ready = ready_for_kernels(*weight.value, values);
    for (Frame& frame : frames) frame.substitute(*weight.value, ready);
  }
  return all_codes;
}

}  // namespace graphmill::compression
