#!/usr/bin/env python3
"""Write tiny ONNX models on which a pass or a lowering has gone wrong, or has refused for no reason.

Usage: make_rewrite_faults.py OUT. The layout and the checks are those of make_pitfalls.py.
"""

from __future__ import annotations

import numpy as np

from make_pitfalls import Case, Suite, main, uniform

fault = Suite()


@fault
def float16_scale_flushes_weight() -> Case:
    """Every value of the model fits float16, but the weight divided by the factor after it does not."""
    return Case(
        """g (float16[1,2] x) => (float16[1,2] y) <float16[2,2] w, float16[1] divisor> {
            product = MatMul(x, w)
            y = Div(product, divisor) }""",
        data={"x": [2**14, 2**14], "w": np.array([1, 2, 1, -3]) / 2**12, "divisor": 2**14},
        sets=({},),
    )


@fault
def float16_scale_overflows_bias() -> Case:
    """The bias nearly cancels the product, so only the bias times the factor after it is past float16."""
    return Case(
        """g (float16[1,2] x) => (float16[1,2] y) <float16[2,2] w, float16[2] b, float16[1] factor> {
            centred = Gemm(x, w, b)
            y = Mul(centred, factor) }""",
        data={"x": [1000, 1000], "w": np.eye(2), "b": [-999, -1001], "factor": 100},
        sets=({},),
    )


@fault
def int64_difference_as_index() -> Case:
    """The index is small, but it is the difference of two values that int32 cannot hold. A refusal is fair."""
    return Case(
        """g (int64[2] i, int64[2] j) => (float[2] y) <int64[4] times, float[4] table> {
            later = Gather(times, i)
            earlier = Gather(times, j)
            gap = Sub(later, earlier)
            y = Gather(table, gap) }""",
        data={"times": 1_700_000_000_000 + np.arange(4), "i": [3, 2], "j": [0, 1]},
        sets=({},),
    )


@fault
def int64_wrapped_as_index() -> Case:
    """A cast to int32 keeps the low bits, which the nearest int32 does not have. A refusal is fair."""
    return Case(
        """g (int64[2] i) => (float[2] y) <int64[2] keys, float[4] table> {
            key = Gather(keys, i)
            low = Cast<to=6>(key)
            y = Gather(table, low) }""",
        data={"keys": [2**32 + 1, 2**32 + 2], "i": [1, 0]},
        sets=({},),
    )


@fault
def int32_size_wraps() -> Case:
    """A product of a size wraps in int32, so its formula does not settle the comparison."""
    return Case(
        """g (float[N] x) => (bool[1] y) <int32 factor = {1000000000}, int32 zero = {0}> {
            shape = Shape(x)
            size = Cast<to=6>(shape)
            product = Mul(size, factor)
            y = Less(product, zero) }""",
        sets=({"N": 1}, {"N": 3}),
    )


@fault
def int32_product_to_byte() -> Case:
    """The model has no int64, so wrapping to a byte is no reason to refuse it."""
    return Case(
        """g (int32[4] x) => (uint8[4] y) {
            square = Mul(x, x)
            y = Cast<to=2>(square) }""",
        data={"x": uniform(-30, 30)},
    )


@fault
def same_lower_twice() -> Case:
    """The first padding is computed at run time, and must not hide the size that the second depends on."""
    return Case(
        """g (float[1,1,N] x) => (float[1,1,M] y) <float[1,1,3] w> {
            half = Conv<auto_pad="SAME_LOWER", strides=[2]>(x, w)
            y = Conv<auto_pad="SAME_LOWER", strides=[2]>(half, w) }""",
        sets=({"N": 8}, {"N": 13}),
        spec=lambda t: [halved(halved(t["x"], t["w"]), t["w"])],
    )


def halved(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    padded = np.pad(x.ravel(), (1, x.size % 2))
    return np.correlate(padded, w.ravel())[::2].reshape(1, 1, -1)


@fault
def backward_slice_from_before_the_front() -> Case:
    """ONNX moves a start that lies before the front to the first element. numpy and Core ML give nothing."""
    return Case(
        """g (float[N] x) => (float[M] y) <int64[1] start = {-3}, int64[1] end = {-9}, int64[1] back = {-1}> {
            y = Slice(x, start, end, back, back) }""",
        sets=({"N": 5}, {"N": 2}),
        spec=lambda t: [t["x"][max(len(t["x"]) - 3, 0) :: -1]],
    )


@fault
def backward_slice_of_unknown_size() -> Case:
    """Core ML's type rule gives this slice one element, so it cannot be declared as of any size."""
    return Case(
        """g (float[4] x) => (float[M] y) <float least = {-9}, int64[1] back = {-1}, int64[1] end = {-2}> {
            wanted = Greater(x, least)
            kept = Compress(x, wanted)
            y = Slice(kept, back, end, back, back) }"""
    )


@fault
def edge_pad_wider_than_flexible_axis() -> Case:
    """Core ML replicates no more elements than the axis has, and this one may have a single element."""
    return Case(
        """g (float[2,N] x) => (float[2,M] y) <int64[4] amounts = {0, 2, 0, 0}> {
            y = Pad<mode="edge">(x, amounts) }""",
        sets=({"N": 5}, {"N": 1}),
    )


@fault
def layer_norm_with_only_a_bias() -> Case:
    """coremltools' type rule for layer_norm fails on a beta without a gamma."""
    return Case(
        """g (float[2,4] x) => (float[2,4] y) <float epsilon = {0.01}, float[4] bias> {
            mean = ReduceMean<axes=[-1]>(x)
            centred = Sub(x, mean)
            squares = Mul(centred, centred)
            variance = ReduceMean<axes=[-1]>(squares)
            padded = Add(variance, epsilon)
            spread = Sqrt(padded)
            unit = Div(centred, spread)
            y = Add(unit, bias) }"""
    )


@fault
def exclusive_cumsum_on_flexible_axis() -> Case:
    """A shift and a plain sum do this at any size."""
    return Case(
        "g (float[N] x) => (float[N] y) <int64 axis = {0}> { y = CumSum<exclusive=1>(x, axis) }",
        sets=({"N": 5}, {"N": 2}),
    )


@fault
def batch_norm_mean_is_a_weight_too() -> Case:
    """The second norm's mean is the first one's bias, and PyTorch takes no parameter as a running mean."""
    return Case(
        """g (float[1,2,3] x) => (float[1,2,3] y) <float[2] gain, float[2] bias, float[2] mean, float[2] variance> {
            first = BatchNormalization(x, gain, bias, mean, variance)
            active = Relu(first)
            y = BatchNormalization(active, gain, mean, bias, variance) }""",
        data={"variance": uniform(0.5, 2)},
    )


@fault
def reshape_size_is_zero_at_run_time() -> Case:
    """A computed size of 0 copies the operand's, so the -1 beside it is not a quotient by that size."""
    return Case(
        """g (float[2,6] x, float[N] z) => (int64[2] y) <int64[1] one = {1}, int64[1] rest = {-1}> {
            count = Shape(z)
            rows = Sub(count, one)
            sizes = Concat<axis=0>(rows, rest)
            reshaped = Reshape(x, sizes)
            y = Shape(reshaped) }""",
        sets=({"N": 1}, {"N": 4}),
    )


@fault
def five_nested_loops() -> Case:
    """Each loop makes two trips, so no counter comes near the end of int32."""
    body = "x5 = Sin(s4)"
    for depth in reversed(range(5)):
        start = f"s{depth - 1}" if depth else "x"
        body = f"""x{depth} = Loop(trips, yes, {start}) <body = block (int64 i{depth}, bool c{depth}, float[2] s{depth})
            => (bool again{depth}, float[2] x{depth + 1}) {{ again{depth} = Identity(c{depth}) {body} }}>"""
    return Case(f"g (float[2] x) => (float[2] x0) <int64 trips = {{2}}, bool yes = {{1}}> {{ {body} }}")


if __name__ == "__main__":
    main(fault)
