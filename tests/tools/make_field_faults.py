#!/usr/bin/env python3
"""Write tiny ONNX models, each of a kind that graphmill got wrong or refused in published models or in users' reports.

Usage: make_field_faults.py OUT

Layout and checks are those of make_pitfalls.py. case.json may also give "flags" and a "tolerance". Where a model holds
an op that is not ONNX's, the case's text spells it out for onnx.reference, and onnxruntime runs the op itself.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from make_pitfalls import Arrays, Case, Suite, case_files, normal, sigmoid, uniform

Edit = Callable[[onnx.ModelProto], None]


@dataclass(frozen=True)
class FieldCase(Case):
    flags: Sequence[str] = ()  # given to graphmill for every target
    tolerance: float = 0.0  # a part of the output's largest value


def main(suite: Suite) -> None:
    parser = argparse.ArgumentParser(description="Write the cases of faults found in the field.")
    parser.add_argument("out", type=Path, help="folder that receives one subfolder per case")
    out = parser.parse_args().out
    for make in suite:
        case, files = make(), case_files(make)
        settings = {key: value for key in ("float16", "flags", "tolerance") if (value := getattr(case, key, None))}
        files["case.json"] = json.dumps(settings).encode() + b"\n"
        for name, content in files.items():
            path = out / make.__name__ / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    print(f"{len(suite)} cases written to {out}")


def written_as(nodes: str) -> Edit:
    """Puts these nodes in place of the graph's, and drops the weights that they do not read."""

    def edit(model: onnx.ModelProto) -> None:
        graph = model.graph
        del graph.node[:]
        graph.node.extend(onnx.parser.parse_graph(f"g () => () {{ {nodes} }}").node)
        model.opset_import.extend(helper.make_opsetid(d, 1) for d in sorted({n.domain for n in graph.node} - {""}))
        unread = {t.name for t in graph.initializer} - {name for node in graph.node for name in node.input}
        for values in (graph.initializer, graph.input):
            for value in [value for value in values if value.name in unread]:
                values.remove(value)

    return edit


def dims_named(**names: str) -> Edit:
    def edit(model: onnx.ModelProto) -> None:
        for value in (*model.graph.input, *model.graph.output):
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_param in names:
                    dim.dim_param = names[dim.dim_param]

    return edit


def with_default(name: str, value: np.ndarray) -> Edit:
    return lambda model: model.graph.initializer.append(numpy_helper.from_array(value, name))


def tone(amplitude: float, cycles: float) -> Callable[[np.random.Generator, list[int]], np.ndarray]:
    """A sine of that many cycles a sample, along the longest axis, with enough noise to fill every band."""

    def draw(rng: np.random.Generator, shape: list[int]) -> np.ndarray:
        wave = np.sin(2 * np.pi * cycles * np.arange(max(shape))).reshape(shape)
        return amplitude * (wave + rng.normal(0, 0.2, shape))

    return draw


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Attention in which a query that may see no key gives zeros."""
    weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])) * keep
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ v


def through_bytes(x: np.ndarray) -> np.ndarray:
    """DynamicQuantizeLinear, and back."""
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = (high - low) / 255 or 1
    zero = np.round(-low / scale)
    return (np.clip(np.round(x / scale) + zero, 0, 255) - zero) * scale


def quantised_lstm(t: Arrays, direction: int, *, reverse: bool) -> np.ndarray:
    """Y of one direction of DynamicQuantizeLSTM(x, w, r, b) with the scales ws and rs, and zero points of 0."""
    w, r = t["w"][direction] * t["ws"][direction], t["r"][direction] * t["rs"][direction]
    gates = through_bytes(t["x"]) @ w + sum(np.split(t["b"][direction], 2))
    h = c = np.zeros((gates.shape[1], len(r)))
    y = np.empty((len(gates), 1, *h.shape))
    for step in range(len(y))[:: -1 if reverse else 1]:
        i, o, f, g = np.split(gates[step] + through_bytes(h) @ r, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = y[step, 0] = sigmoid(o) * np.tanh(c)
    return y


fault = Suite()

# Success is reported, and the result is wrong


@fault
def float16_spectrogram_of_pcm() -> Case:
    """Audio comes as 16-bit samples. They fit float16, and so do the decibels, but the Fourier sums between do not."""
    phases = 2 * np.pi * np.outer(np.arange(1, 9), np.arange(64)) / 64
    return Case(
        """g (float[1,1,256] x) => (float[1,4,7] y)
            <float[16,1,64] basis, float[4,8] mel, float floor = {1e-10}, float decibels = {4.3429}> {
            spectrum = Conv<strides=[32]>(x, basis)
            real, imaginary = Split<axis=1>(spectrum)
            a = Mul(real, real)
            b = Mul(imaginary, imaginary)
            power = Add(a, b)
            bands = MatMul(mel, power)
            safe = Max(bands, floor)
            level = Log(safe)
            y = Mul(level, decibels) }""",
        data={"basis": np.concatenate([np.cos(phases), np.sin(phases)]), "mel": uniform(0, 1)},
        sets=({"x": tone(8000, 3 / 64)}, {"x": tone(300, 5 / 64)}),
        float16=True,
    )


@fault
def attention_row_of_padding() -> Case:
    """Left padding may see no key. onnxruntime and PyTorch stay finite; a NaN spoils all tokens in the next layer."""
    keep = np.tril(np.ones((4, 4), bool)) & [False, True, True, True]

    def spec(t: Arrays) -> list[np.ndarray]:
        first = attend(t["x"], t["x"], t["x"], keep)
        return [attend(first, first, first, keep)[:, :, 1:]]

    return Case(
        """g (float[1,2,4,4] x, bool[4,4] keep) => (float[1,2,3,4] y)
            <int64[1] from = {1}, int64[1] to = {4}, int64[1] axis = {2}> {
            first = Attention(x, x, x, keep)
            second = Attention(first, first, first, keep)
            y = Slice(second, from, to, axis) }""",
        opset=23,
        data={"keep": keep},
        spec=spec,
    )


@fault
def one_name_for_height_and_width() -> Case:
    """Height and width are both called "dynamic". onnxruntime, and the package, take one that is not square."""
    return Case(
        """g (float[1,2,H,W] x) => (float[1,2,H,W] y, float[1,2,W,H] turned) <int64[4] order = {0,1,3,2}> {
            coarse = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
            size = Shape(x)
            y = Resize<mode="nearest">(coarse, "", "", size)
            swapped = Gather(size, order)
            turned = Reshape(x, swapped) }""",
        sets=({"H": 4, "W": 6}, {"H": 8, "W": 4}),
        edit=dims_named(H="dynamic", W="dynamic"),
    )


@fault
def input_with_default() -> Case:
    """From IR version 4 an input's initialiser is only its default. One that the user names, and feeds, is an input."""
    return FieldCase(
        "g (float[2,3] x, float[1] gain) => (float[2,3] y) { y = Mul(x, gain) }",
        edit=with_default("gain", np.ones(1, np.float32)),
        flags=["--input", "gain=1"],
    )


@fault
def largest_of_no_boxes() -> Case:
    """A detector takes the largest coordinate of the boxes that pass. Of none, that is -inf and no error."""
    return Case(
        """g (float[5,4] boxes, float[5] scores) => (float[5,4] y) <float threshold = {0.5}, float zero = {0}> {
            passed = Greater(scores, threshold)
            kept = Compress<axis=0>(boxes, passed)
            largest = ReduceMax<keepdims=0>(kept)
            offset = Max(largest, zero)
            y = Add(boxes, offset) }""",
        opset=20,
        sets=({"scores": [0.9, 0.1, 0.7, 0.2, 0.3]}, {"scores": uniform(0, 0.4)}),
    )


# Branches and ranks that depend on sizes


@fault
def branch_for_another_size() -> Case:
    """Each sample rate has its branch and its chunk size. At one size, the other branch can never run."""
    return FieldCase(
        """g (float[1,N] x, int64 rate) => (float[1,2] y) <float[8,2] wide, float[4,2] narrow, int64 high = {16000}> {
            fast = Equal(rate, high)
            y = If(fast) <
                then_branch = yes () => (float[1,2] a) { a = MatMul(x, wide) },
                else_branch = no () => (float[1,2] b) { b = MatMul(x, narrow) }> }""",
        data={"N": 8, "rate": 16000},
        flags=["--dim", "N=8"],
    )


@fault
def squeeze_if_size_is_one() -> Case:
    """PyTorch writes squeeze(-1) of a flexible axis as an If of two ranks. The Conv after it takes only one of them."""
    return FieldCase(
        """g (float[1,1,N] x) => (float[1,2,1] y)
            <float[3,1,4] encoder, float[2,3,1] head, int64[1] one = {1}, int64[1] last = {-1}> {
            frames = Conv<strides=[4]>(x, encoder)
            count = Shape<start=2>(frames)
            single = Equal(count, one)
            squeezed = If(single) <
                then_branch = yes () => (float[1,3] a) { a = Squeeze(frames, last) },
                else_branch = no () => (float[1,3,T] b) { b = Identity(frames) }>
            state = Tanh(squeezed)
            column = Unsqueeze(state, last)
            y = Conv(column, head) }""",
        sets=({"N": 4}, {"N": 7}),
        flags=["--dim", "N=4..16"],
    )


@fault
def squeeze_all_of_flexible_batch() -> Case:
    """squeeze() after pooling also drops a batch of 1, and the result is the same either way."""
    return Case(
        """g (float[N,4,3,3] x) => (float[N,2] y) <float[4,2] w, int64[2] rows = {-1,2}> {
            pooled = GlobalAveragePool(x)
            features = Squeeze(pooled)
            logits = MatMul(features, w)
            y = Reshape(logits, rows) }""",
        sets=({"N": 1}, {"N": 3}),
    )


@fault
def squeeze_all_of_kept_boxes() -> Case:
    """A detector squeezes the column of kept indices without naming the axis. No flag can fix how many there are."""
    corners = np.array([0, 0, 2, 2]) + np.array([0, 0.1, 3, 3.1, 6, 9])[:, None]
    return Case(
        """g (float[1,6,4] boxes, float[1,1,6] scores) => (float[K,4] y)
            <int64[1] most = {6}, float[1] overlap = {0.5}, int64[1] column = {2}, int64[2] rows = {-1,4}> {
            kept = NonMaxSuppression(boxes, scores, most, overlap)
            chosen = Gather<axis=1>(kept, column)
            indices = Squeeze(chosen)
            found = Gather<axis=1>(boxes, indices)
            y = Reshape(found, rows) }""",
        data={"boxes": corners, "scores": uniform(0.1, 1)},
    )


# Ops that onnxruntime runs and published models hold


@fault
def image_scaler() -> Case:
    """Models converted from Core ML before opset 10 begin with ImageScaler: one scale, then a bias for each channel."""
    return Case(
        """g (float[1,3,4,4] x) => (float[1,3,4,4] y) <float scale = {0.5}, float[3,1,1] bias = {-1,2,3}> {
            scaled = Mul(x, scale)
            y = Add(scaled, bias) }""",
        opset=7,
        edit=written_as("y = ImageScaler<scale=0.5, bias=[-1.0,2.0,3.0]>(x)"),
    )


@fault
def crop_and_affine() -> Case:
    """The same models hold Crop, whose border is left, top, right, bottom, and Affine."""
    return Case(
        """g (float[1,2,6,7] x) => (float[1,2,4,3] y) <float alpha = {1.5}, float beta = {-2}> {
            cropped = Slice<axes=[2,3], starts=[2,1], ends=[6,4]>(x)
            scaled = Mul(cropped, alpha)
            y = Add(scaled, beta) }""",
        opset=7,
        edit=written_as("cropped = Crop<border=[1,2,3,0]>(x) y = Affine<alpha=1.5, beta=-2.0>(cropped)"),
    )


@fault
def dynamic_quantize_lstm() -> Case:
    """onnxruntime's quantize_dynamic turns every LSTM into this op, whose weights are transposed."""
    return FieldCase(
        """g (float[4,1,3] x) => (float[4,1,1,2] y)
            <int8[1,3,8] w, int8[1,2,8] r, float[1,16] b, float[1] ws = {0.01}, float[1] rs = {0.02},
             int8[1] zero = {0}> {
            y = Constant<value = float[4,1,1,2] {0,0,0,0,0,0,0,0}>() }""",
        data={"w": uniform(-60, 60), "r": uniform(-60, 60), "b": normal(0, 0.3)},
        edit=written_as("""y = com.microsoft.DynamicQuantizeLSTM<hidden_size=2>
            (x, w, r, b, "", "", "", "", ws, zero, rs, zero)"""),
        spec=lambda t: [quantised_lstm(t, 0, reverse=False)],
        tolerance=0.02,
    )


@fault
def grid_sample_before_opset16() -> Case:
    """Before ONNX had GridSample, exporters wrote onnxruntime's op of that name."""
    return Case(
        """g (float[1,2,4,4] x, float[1,3,3,2] grid) => (float[1,2,3,3] y) {
            y = GridSample<padding_mode="border", align_corners=1>(x, grid) }""",
        opset=20,
        data={"grid": uniform(-1.2, 1.2)},
        edit=written_as(
            'y = com.microsoft.GridSample<mode="bilinear", padding_mode="border", align_corners=1>(x, grid)'
        ),
    )


@fault
def scikit_learn_perceptron() -> Case:
    """A scikit-learn network is plain ONNX between a Scaler and an ArrayFeatureExtractor that looks up the label."""
    return Case(
        """g (float[N,3] x) => (int64[N] label, float[N,4] p)
            <float[3] offset = {1,-2,0.5}, float[3] scale = {0.5,2,1.5}, float[3,4] w,
             int32[4] classes = {3,5,8,13}, int64[1] flat = {-1}> {
            centred = Sub(x, offset)
            scaled = Mul(centred, scale)
            logits = MatMul(scaled, w)
            p = Softmax(logits)
            best = ArgMax<axis=1>(p)
            found = Gather(classes, best)
            row = Reshape(found, flat)
            label = Cast<to=7>(row) }""",
        data={"x": normal(0, 4)},
        sets=({"N": 1}, {"N": 5}),
        edit=written_as("""
            scaled = ai.onnx.ml.Scaler<offset=[1.0,-2.0,0.5], scale=[0.5,2.0,1.5]>(x)
            logits = MatMul(scaled, w)
            p = Softmax(logits)
            best = ArgMax<axis=1>(p)
            found = ai.onnx.ml.ArrayFeatureExtractor(classes, best)
            row = Reshape(found, flat)
            label = Cast<to=7>(row)"""),
    )


@fault
def batch_norm_of_five_outputs() -> Case:
    """Before opset 14, five outputs mean that the batch's own statistics are used. Nothing reads the last four."""

    def spec(t: Arrays) -> list[np.ndarray]:
        x = t["x"]
        unit = (x - x.mean((0, 2), keepdims=True)) / np.sqrt(x.var((0, 2), keepdims=True) + 1e-5)
        return [unit * t["scale"][:, None] + t["bias"][:, None]]

    return Case(
        """g (float[2,3,4] x) => (float[2,3,4] y) <float[3] scale, float[3] bias, float[3] mean, float[3] var> {
            y, new_mean, new_var, saved_mean, saved_var = BatchNormalization(x, scale, bias, mean, var) }""",
        opset=12,
        data={"var": uniform(0.5, 2)},
        spec=spec,
    )


if __name__ == "__main__":
    main(fault)
