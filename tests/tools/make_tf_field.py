#!/usr/bin/env python3
"""Write the forms of TensorFlow and TFLite files that published models have and the other sets lack.

    make_tf_field.py OUT

Runs in environment-tensorflow.yml. TensorFlow or the TFLite interpreter gives the expected outputs, where it can.
"""

import logging
import struct
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import make_tf_ops as ops
import make_tf_zoo as zoo
from make_tf_ops import N, P, W, X, boxes, fed, img, old_style, raw
from make_tf_zoo import Tensor, schema, tf, v1

# GraphDefs.


def one_condition_twice() -> list[Tensor]:
    """The second conditional reads the first, and each has two results."""
    x = X(3, 4)
    test = tf.reduce_sum(x) > 0
    a, b = tf.cond(test, lambda: (tf.sin(x), x * 2), lambda: (tf.cos(x), x + 1))
    return [*tf.cond(test, lambda: (a * b, a), lambda: (a - b, tf.cond(a[0, 0] > 0, lambda: b, lambda: -b)))]


def growing_array() -> Tensor:
    x = X(5, 3)
    rows = tf.TensorArray(tf.float32, 1, dynamic_size=True, element_shape=[3])
    count = fed(4, np.int32)
    return tf.while_loop(lambda i, _: i < count, lambda i, r: (i + 1, r.write(i, x[i] * 2)), (0, rows))[1].stack()


def list_written_in_one_branch() -> Tensor:
    x = X(4, 3)

    def step(i: Tensor, rows: Any) -> Any:
        return i + 1, tf.cond(tf.equal(i % 2, 1), lambda: rows.write(i, x[i]), lambda: rows)

    return tf.while_loop(lambda i, _: i < 4, step, (0, tf.TensorArray(tf.float32, 4)))[1].stack()


def list_of_selected_rows() -> Tensor:
    """The shape of the elements depends on the data."""
    kept = tf.boolean_mask(X(9, 2), fed([1, 0, 1, 1, 0, 0, 1, 0, 0], bool))
    return tf.map_fn(lambda scale: kept * scale, X(3))


def resized_list() -> list[Tensor]:
    shape = {"element_shape": [2]}
    rows = raw.TensorListScatterV2(tensor=X(3, 2), indices=[4, 0, 2], num_elements=-1, **shape)
    sized = [raw.TensorListResize(input_handle=rows, size=size) for size in (3, 7)]
    return [raw.TensorListStack(input_handle=each, element_dtype=tf.float32, **shape) for each in sized]


def lstm_weights() -> dict[str, np.ndarray]:
    return {"w": W(7, 16) / 2, "b": W(16)} | {f"wc{gate}": W(4) for gate in "ifo"}


def complex_arithmetic() -> list[Tensor]:
    z = tf.complex(X(3, 4), X(3, 4)) / tf.exp(tf.complex(X(4), X(1)))
    return [tf.math.angle(z[1:] + tf.constant(1 - 2j, tf.complex64, [2, 4])), tf.signal.irfft2d(z)]


GRAPHS: dict[str, Callable[[], Any]] = {
    "Switch_twice": partial(old_style, one_condition_twice),
    "TensorArray_grows": partial(old_style, growing_array),
    "TensorArray_open_shape": partial(old_style, list_of_selected_rows),
    "TensorList_grows": growing_array,
    "TensorList_one_branch": list_written_in_one_branch,
    "TensorList_open_shape": list_of_selected_rows,
    "TensorList_resize": resized_list,
    "BlockLSTMV2_short": lambda: (
        raw.BlockLSTMV2(seq_len_max=3, x=X(5, 2, 3), cs_prev=X(2, 4), h_prev=X(2, 4), **lstm_weights()).h
    ),
    "LSTMBlockCell": lambda: raw.LSTMBlockCell(
        x=X(2, 3), cs_prev=X(2, 4), h_prev=X(2, 4), use_peephole=True, **lstm_weights()
    ),
    "complex": complex_arithmetic,
    "TensorStridedSliceUpdate": lambda: raw.TensorStridedSliceUpdate(
        input=X(4, 5, 3), begin=[1, 0], end=[2, 5], strides=[1, 2], value=X(3, 3), shrink_axis_mask=1
    ),
    "Conv2DBackpropInput_open": lambda: tf.nn.conv2d_transpose(
        x := ops.opened(X(1, 4, 5, 3)), W(3, 3, 2, 3), tf.concat([tf.shape(x)[:3] * [1, 2, 2], [2]], 0), 2
    ),
    "SpaceToBatch": lambda: raw.BatchToSpace(
        input=raw.SpaceToBatch(input=X(1, 5, 6, 2), paddings=[[1, 0], [0, 2]], block_size=2) + 1,
        crops=[[0, 1], [1, 0]],
        block_size=2,
    ),
    "ExtractVolumePatches": lambda: tf.extract_volume_patches(X(1, 3, 4, 5, 2), [1, 2, 2, 3, 1], [1] * 5, "SAME"),
    "ResizeArea_corners": ops.resize("ResizeArea", align_corners=True),
    "CropAndResize_one_row": lambda: tf.image.crop_and_resize(X(2, 9, 8, 3), boxes(4), N(0, 2, 4), [1, 3]),
    "NonMaxSuppression": lambda: raw.NonMaxSuppression(boxes=boxes(20), scores=X(20), max_output_size=9),
    "counts": lambda: [
        *tf.unique_with_counts(ids := N(0, 5, 12)),
        raw.Bincount(arr=ids, size=4, weights=np.zeros(0, np.int32)),
    ],
    "SparseSegmentSqrtN": lambda: tf.sparse.segment_sqrt_n(X(6, 3), N(0, 6, 4), [0, 0, 2, 2], num_segments=5),
    "SparseSoftmaxCrossEntropy": lambda: tf.nn.sparse_softmax_cross_entropy_with_logits(N(0, 5, 3), X(3, 5)),
    "matrices": lambda: [tf.linalg.inv(x := P(2, 3, 3) + 9 * tf.eye(3), adjoint=True), tf.linalg.det(x)],
    "QuantizeAndDequantize_by_channel": lambda: tf.quantization.quantize_and_dequantize_v2(
        img(3), [0.0] * 3, [0.0] * 3, num_bits=5, narrow_range=True, axis=3
    ),
    "Dequantize_scaled": lambda: (
        X(3, 4) + tf.quantization.dequantize(tf.constant(ops.ints(-128, 128, 3, 4), tf.qint8), -1.3, 2.1, "SCALED")
    ),
}


def write_text_graph(folder: Path) -> None:
    loaded = zoo.write_graphdef(*ops.build_graph(lambda: [ops.nested_loops(), ops.short_constant()]), folder)
    graph = v1.GraphDef.FromString(loaded.path.read_bytes())
    loaded.path.unlink()
    loaded.path = Path(tf.io.write_graph(graph, str(folder), "model.pbtxt"))
    zoo.write_data(loaded, [ops.feed])


def write_lowered_case(folder: Path) -> None:
    def choose(key: Tensor, x: Tensor) -> Tensor:
        return tf.switch_case(key, [lambda: tf.sin(x), lambda: x * 2, lambda: -x])

    function = tf.function(choose).get_concrete_function(tf.TensorSpec([], tf.int32), tf.TensorSpec([3]))
    frozen = zoo.convert_variables_to_constants_v2(function, lower_control_flow=True)
    loaded = zoo.write_graphdef(frozen.graph.as_graph_def(), [frozen.outputs[0].op.name], folder)
    zoo.write_data(loaded, [{"key": np.array(key, np.int32), "x": W(3)} for key in (0, 1, 7)])


# SavedModels.


def write_trained(folder: Path, as_text: bool) -> None:
    """As TensorFlow 1 leaves it: partitioned variables, and a loop with its gradient and an optimiser."""
    with tf.Graph().as_default(), zoo.v1_control_flow(), v1.Session() as session:
        x, labels = v1.placeholder(tf.float32, [None, 200], "x"), v1.placeholder(tf.float32, [None, 4], "labels")
        table = v1.get_variable("table", [200, 4], partitioner=v1.fixed_size_partitioner(3), use_resource=False)
        step = v1.get_variable("step", [4, 4], use_resource=True)
        y = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h @ step)), (0, x @ table.as_tensor()))[1]
        train = v1.train.AdamOptimizer().minimize(tf.reduce_sum((y - labels) ** 2))
        session.run(v1.global_variables_initializer())
        session.run(train, {x: W(2, 200), labels: W(2, 4)})
        builder = v1.saved_model.Builder(str(folder / "saved_model"))
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save(as_text)
    zoo.write_data(zoo.load_saved_model(folder / "saved_model"), [{"x": W(2, 200)}])


def write_signatures(folder: Path) -> None:
    """The checkpoint has several shards, and one signature changes a variable."""
    module = tf.Module()
    module.weight, module.bias = tf.Variable(W(3, 400), name="weight"), tf.Variable(W(400), name="bias")
    functions = {
        "serving_default": lambda x: {"y": x @ module.weight + module.bias},
        "negate": lambda x: {"minus": -x},
        "count": lambda x: {"total": module.bias.assign_add(x[0, 0] + module.bias)},
    }
    spec = tf.TensorSpec([None, 3], name="x")
    signatures = {name: tf.function(f, autograph=False).get_concrete_function(spec) for name, f in functions.items()}
    by_device = tf.train.experimental.ShardByTaskPolicy

    class EachAlone(by_device):
        def __call__(self, shardable_tensors: Any) -> Any:
            return [by_device()([tensor])[0] for tensor in shardable_tensors]

    options = tf.saved_model.SaveOptions(experimental_sharding_callback=EachAlone())
    tf.saved_model.save(module, str(folder / "saved_model"), signatures, options)
    zoo.write_data(zoo.load_saved_model(folder / "saved_model"), [{"x": W(2, 3)}])


# TFLite ops. An operand may be a tensor that is already described.


def state(*shape: int) -> Any:
    return schema.TensorT(shape=list(shape), isVariable=True)


def quantised(values: np.ndarray, kind: str, scales: Any) -> Any:
    scales = np.atleast_1d(np.float32(scales))
    grid = schema.QuantizationParametersT(scale=scales, zeroPoint=[0] * len(scales))
    packed = (values[:, 0::2] & 15 | values[:, 1::2] << 4) if kind == "INT4" else values
    tensor = schema.TensorT(shape=list(values.shape), type=getattr(schema.TensorType, kind), quantization=grid)
    tensor.content = packed.astype(np.int8).tobytes()
    return tensor


def full_lstm(has_input_gate: bool) -> ops.Tflite:
    """With peepholes, a projection, layer norms and clipping."""

    def gates(*shape: int, count: int = 4) -> list[Any]:
        return [W(*shape) if gate or has_input_gate else None for gate in range(count)]

    weights = [*gates(5, 3), *gates(5, 4), *gates(5, count=3), *gates(5), W(4, 5), W(4)]
    options = schema.UnidirectionalSequenceLSTMOptionsT(4, 0.8, 1.5, timeMajor=has_input_gate)
    operands = [X(2, 2, 3), *weights, state(2, 4), state(2, 5), *gates(5)]
    return "UNIDIRECTIONAL_SEQUENCE_LSTM", options, operands, [[2, 2, 4]]


def several_classes() -> ops.Tflite:
    operator, options, operands, _ = ops.detection_post_process()
    options |= {"use_regular_nms": False, "max_classes_per_detection": 2, "max_detections": 3}
    return operator, options, operands, [[1, 6, 4], [1, 6], [1, 6], [1]]


def look_up(kind: str, largest: int) -> ops.Tflite:
    table = quantised(ops.ints(-largest, largest, 7, 6), kind, 0.1)
    return "EMBEDDING_LOOKUP", None, [N(0, 7, 4), table], [[4, 6]]


TFLITE: dict[str, Callable[[], ops.Tflite]] = {
    "LSTM_full": partial(full_lstm, True),
    "LSTM_coupled_gates": partial(full_lstm, False),
    "SEQUENCE_RNN": lambda: (
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        schema.SequenceRNNOptionsT(fusedActivationFunction=4),
        [X(2, 5, 3), W(4, 3), W(4, 4), W(4), state(2, 4)],
        [[2, 5, 4]],
    ),
    "Detection_PostProcess_classes": several_classes,
    "DYNAMIC_UPDATE_SLICE_row": lambda: ("DYNAMIC_UPDATE_SLICE", None, [X(5, 3), X(2, 3), N(4, 5, 2)], [[5, 3]]),
    "DYNAMIC_UPDATE_SLICE_block": lambda: ("DYNAMIC_UPDATE_SLICE", None, [X(5, 4), X(2, 2), N(1, 3, 2)], [[5, 4]]),
    "weights_int4": partial(look_up, "INT4", 7),
    "weights_marked_uint8": partial(look_up, "UINT8", 127),
}


def write_delegated(folder: Path) -> None:
    """The interpreter's default delegate is what implements this op of MediaPipe's."""
    ops.TFLITE[""] = lambda: (
        "Convolution2DTransposeBias",
        struct.pack("<3i", 1, 2, 2),
        [X(1, 4, 6, 3), W(2, 2, 2, 3), W(2)],
        [[1, 8, 12, 2]],
    )
    ops.write_tflite_op("", "tflite_delegated", folder)


# MediaPipe's other ops have no kernel here, so each comes with a formula in numpy.


def crop_matrix(landmarks: np.ndarray) -> list[np.ndarray]:
    points = landmarks[0, :, 0] + 1j * landmarks[0, :, 1]
    turn = np.exp(1j * (0.3 - np.angle(points[4] - points[1])))
    some = points[[0, 2, 3, 5]] * turn
    low, high = (complex(extreme(some.real), extreme(some.imag)) for extreme in (np.min, np.max))
    right, down = 1.5 * (high - low).real / 4 / turn, 1.2j * (high - low).imag / 6 / turn
    columns = np.array([right, down, 0, (low + high) / 2 / turn - 2 * right - 3 * down])
    return [np.float32([[columns.real, columns.imag, [0, 0, 1, 0], [0, 0, 0, 1]]])]


def crop(image: np.ndarray, matrix: np.ndarray) -> list[np.ndarray]:
    result = np.zeros([1, 3, 4, 2], np.float32)
    for row, column in np.ndindex(3, 4):
        x, y = (matrix[0] @ [column + 0.5, row + 0.5, 0, 1])[:2] - 0.5
        if 0 <= x <= 5 and 0 <= y <= 4:
            across, down = (np.maximum(1 - abs(np.arange(size) - place), 0) for size, place in ((6, x), (5, y)))
            result[0, row, column] = np.einsum("h,w,hwc->c", down, across, image[0])
    return [result]


def moved_landmarks(points: np.ndarray, matrix: np.ndarray) -> list[np.ndarray]:
    return [np.concatenate([points[..., :2] @ matrix[0, :2, :2].T + matrix[0, :2, 3], points[..., 2:]], -1)]


def pooled(x: np.ndarray) -> list[np.ndarray]:
    taps = np.stack([x[:, row::2, column::2] for row, column in np.ndindex(2, 2)])
    return [taps.max(0), np.float32(taps.argmax(0) + 0.1)]


def unpooled(x: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    result = np.zeros([1, 4, 6, 2], np.float32)
    for tap, (row, column) in enumerate(np.ndindex(2, 2)):
        result[:, row::2, column::2] = x * (places.astype(int) == tap)
    return [result]


WINDOW = struct.pack("<6i", 1, 2, 2, 2, 2, 0)
CROP = {"output_height": 6, "output_width": 4, "scale_x": 1.5, "scale_y": 1.2, "subset_idxs": [0, 2, 3, 5]}
CROP |= {"left_rotation_idx": 1, "right_rotation_idx": 4, "target_rotation_radians": 0.3}
MEDIAPIPE: dict[str, tuple[Any, Callable[[], list[Any]], Callable[..., list[np.ndarray]]]] = {
    "Landmarks2TransformMatrix": (CROP, lambda: [X(1, 6, 3)], crop_matrix),
    "TransformTensorBilinear": (
        {"output_height": 3, "output_width": 4},
        lambda: [X(1, 5, 6, 2), P(1, 4, 4, high=1.2)],
        crop,
    ),
    "TransformLandmarks": (None, lambda: [X(1, 5, 3), X(1, 4, 4)], moved_landmarks),
    "MaxPoolingWithArgmax2D": (WINDOW, lambda: [X(1, 4, 6, 2)], pooled),
    "MaxUnpooling2D": (WINDOW, lambda: [X(1, 2, 3, 2), P(1, 2, 3, 2, high=4)], unpooled),
}


def write_mediapipe(name: str, folder: Path) -> None:
    options, draw, formula = MEDIAPIPE[name]
    ops.make_input.append(lambda name, _: name)
    operands = draw()
    results = formula(*ops.feed.values())
    path = folder / "model.tflite"
    path.write_bytes(ops.single_op(name, options or {}, operands, [list(result.shape) for result in results]))
    inputs = {name: value.shape for name, value in ops.feed.items()}
    zoo.write_data(
        zoo.Loaded(path, inputs, [f"output_{i}" for i in range(len(results))], lambda _: results), [ops.feed]
    )


def main(out: Path) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    ops.OPS.update(GRAPHS)
    ops.TFLITE.update(TFLITE)
    writers: dict[str, Callable[[Path], None]] = {
        **{f"{name}-graphdef": partial(ops.write_op, name, "graphdef") for name in GRAPHS},
        **{f"{name}-tflite": partial(ops.write_tflite_op, name, "tflite") for name in TFLITE},
        "text-graphdef": write_text_graph,
        "Case-graphdef_lowered": write_lowered_case,
        "trained_tf1-saved_model": partial(write_trained, as_text=False),
        "text-saved_model": partial(write_trained, as_text=True),
        "signatures-saved_model": write_signatures,
        "Convolution2DTransposeBias-tflite": write_delegated,
        **{f"{name}-tflite": partial(write_mediapipe, name) for name in MEDIAPIPE},
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, write in writers.items():
        zoo.reseed(name)
        ops.feed.clear()
        if not (out / name).exists():
            with zoo.hushed(), zoo.new_case(out / name) as folder:
                write(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
