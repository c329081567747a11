#include "backends/onnx/own_ops.h"

#include "ops/algebra.h"
#include "ops/define.h"
#include "ops/indexing.h"

namespace graphmill::to_onnx {

const OpDef non_zero_by_axis{
    .name = "onnx.non_zero",
    .operands = {ops::data("x")},
    .infer = ops::shaped(DType::Int64, [](const Op& op) { return Shape{op.rank(), Dim::unknown()}; }),
    .decompose = [](Rewriter& op) { return transposed(ops::non_zero(op["x"]), {1, 0}); },
};

}  // namespace graphmill::to_onnx
