"""Write small Keras models that try the edges of the file formats and of masks. Runs in environment-tensorflow.yml.

    make_tf_keras.py OUT [-k TEXT]

A model gives OUT/<name>-<form> for each of its forms: keras3, h5_3, keras2 and h5_2, by container and version of Keras.
Those in NETWORKS are also exported, to try the passes on what TensorFlow spells out. Expected outputs are Keras's own.
OUT/files has files for tests/cli/test_keras.py, which are no cases.
"""

import argparse
import logging
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import make_tf_zoo as zoo
from make_tf_zoo import Feed, Tensor, keras, tf, tf_keras

Build = Callable[[Any], Any]  # from a Keras to the outputs of a model
feed: Feed = {}
inputs: list[Tensor] = []


def fed(k: Any, value: np.ndarray, shape: tuple[int | None, ...] | None = None) -> Tensor:
    name = f"input_{len(feed)}"
    feed[name] = value
    inputs.append(k.Input(shape or value.shape[1:], name=name, dtype=value.dtype.name))
    return inputs[-1]


def floats(k: Any, *shape: int) -> Tensor:
    return fed(k, zoo.noise([2, *shape]))


def words(k: Any, width: int = 4) -> Tensor:
    """A masked sequence of open length, with holes at the start, inside and at the end."""
    ids = zoo.tokens([3, 6], 9)
    ids[0, :2] = ids[1, 1 + len(feed)] = ids[2, -2:] = 0
    return k.layers.Embedding(9, width, mask_zero=True)(fed(k, ids, (None,)))


def pooled(k: Any, x: Tensor) -> Tensor:
    """It shows which mask `x` has."""
    return k.layers.GlobalAveragePooling1D()(x)


def block(k: Any) -> Any:
    x = k.Input([4])
    y = k.layers.BatchNormalization()(k.layers.Dense(4)(x))
    return k.Model(x, k.layers.Dense(4)(k.layers.BatchNormalization()(k.layers.Dense(4, "tanh")(y))))


def partly_frozen(k: Any) -> Tensor:
    """An .h5 file lists the weights that are trained first, and these all have the same shapes."""
    inner, frozen = block(k), block(k)
    inner.layers[1].trainable = inner.layers[4].trainable = frozen.trainable = False
    return k.Sequential([k.Input([4]), frozen, inner, k.layers.Dense(4)])(floats(k, 4))


def nested_twice(k: Any) -> list[Tensor]:
    a, b = k.Input([4]), k.Input([4])
    inner = k.Model([a, b], [k.layers.Dense(4)(a), k.layers.Subtract()([a, b])])
    first = inner([floats(k, 4), floats(k, 4)])
    return [*inner([first[1], k.layers.Dense(4)(first[0])]), first[1]]


def shared_between_models(k: Any) -> Tensor:
    shared = k.layers.Dense(4, "tanh")
    towers = [k.Sequential([k.Input([4]), shared, k.layers.Dense(4)]) for _ in range(2)]
    return towers[1](towers[0](floats(k, 4)))


def nested_mask(k: Any) -> list[Tensor]:
    x = k.Input([None, 4])
    y = k.Model(x, k.layers.Dense(3)(x))(words(k))
    return [k.Sequential([k.Input([None, 3]), k.layers.GRU(2)])(y), pooled(k, y)]


def merged_masks(k: Any) -> list[Tensor]:
    a, b, plain = words(k), words(k), fed(k, zoo.noise([3, 6, 4]), (None, 4))
    kinds = k.layers.Add, k.layers.Multiply, k.layers.Maximum, k.layers.Concatenate
    merged = [kind()(pair) for kind in kinds for pair in ([a, b], [a, plain])]
    return [pooled(k, x) for x in [*merged, k.layers.Concatenate(1)([a, b])]]


def attention_with_masks(k: Any) -> list[Tensor]:
    x = words(k)
    y = k.layers.MultiHeadAttention(2, 3, dropout=0.1)(x, x)
    query, value = words(k), words(k)
    luong = k.layers.Attention(score_mode="concat", use_scale=True)([query, value], return_attention_scores=True)
    return [y, pooled(k, k.layers.Add()([x, y])), *luong, pooled(k, luong[0])]


def encoder_decoder(k: Any) -> list[Tensor]:
    _, *states = k.layers.Bidirectional(k.layers.GRU(3, return_state=True))(words(k))
    decoded = k.layers.LSTM(3, return_sequences=True, return_state=True)(words(k), initial_state=states)
    return [*decoded, pooled(k, k.layers.TimeDistributed(k.layers.Dense(2))(decoded[0]))]


def two_directions(k: Any) -> Any:
    backward = k.layers.GRU(3, "relu", go_backwards=True, return_sequences=True)
    layer = k.layers.Bidirectional(k.layers.SimpleRNN(3, "elu", return_sequences=True), None, backward_layer=backward)
    return list(layer(floats(k, 5, 4)))


def frames(k: Any) -> Tensor:
    layers = [k.layers.Conv2D(3, 2), k.layers.BatchNormalization(), k.layers.Flatten()]
    return k.layers.TimeDistributed(k.Sequential([k.Input([4, 4, 2]), *layers]))(floats(k, 3, 4, 4, 2))


def channels_first(k: Any) -> list[Tensor]:
    x, first = floats(k, 3, 4, 5), {"data_format": "channels_first"}
    x = k.layers.Cropping2D(((1, 0), (0, 2)), **first)(k.layers.ZeroPadding2D((1, 2), **first)(x))
    return [k.layers.UpSampling2D((2, 3), interpolation=kind, **first)(x) for kind in ("nearest", "bicubic")]


def preprocessing(k: Any) -> list[Tensor]:
    x, layers = floats(k, 6, 9, 3), k.layers
    steps = [layers.CenterCrop(8, 5), layers.RandomCrop(4, 4), layers.Normalization(axis=None, mean=1, variance=4)]
    steps += [layers.Resizing(7, 7, pad_to_aspect_ratio=True)] if k is keras else []
    return [step(x) for step in steps]


def activations(k: Any) -> list[Tensor]:
    names = "celu glu hard_shrink hard_tanh log_sigmoid soft_shrink sparse_plus sparse_sigmoid squareplus tanh_shrink"
    x = floats(k, 8)
    return [k.layers.Dense(4, k.layers.LeakyReLU(0.1))(x), *(k.layers.Activation(name)(x) for name in names.split())]


def keras_ops(k: Any) -> list[Tensor]:
    x, ids, o = floats(k, 4, 6), fed(k, zoo.tokens([2, 4], 4)), k.ops
    numbers = [ids / 2, ids * 0.5, 7 // ids, ids % 2, 1 - x, x**2, x * np.arange(6, dtype="float32"), o.round(x, 1)]
    numbers += [
        o.clip(x, -0.5, 1),
        o.where(x > 0, x, -1.0),
        o.gelu(x),
        o.leaky_relu(x),
        o.softmax(x, 1),
        o.normalize(x),
    ]
    totals = [o.mean(x, [1, 2]), o.std(x, -1, True), o.any(x > 1, 1), o.argmax(x, 1), o.cumsum(x, 1), *o.top_k(x, 2)]
    products = [x @ o.swapaxes(x, 1, 2), o.einsum("bij,bkj->bik", x, x), o.one_hot(ids - 2, 3), o.cast(x * 3, "int32")]
    moves = [x[:, None, -1, 1::2], o.reshape(x, (-1, 3, 8)), o.transpose(x, (0, 2, 1)), o.stack([x, x], 2), o.tril(x)]
    moves += [*o.split(x, [1, 4], 2), o.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=2.0), o.tile(x, [1, 2, 1])]
    moves += [o.repeat(x, 2, 1), o.roll(x, -2, 2), o.flip(x, 1), o.take(x, [2, 0], 1), o.concatenate([x, x], 1)]
    images = [o.image.resize(o.expand_dims(x, -1), (5, 9)), o.max_pool(x, 2), o.conv(x, zoo.noise([2, 6, 3]))]
    moves += [o.take_along_axis(x, ids[:, :, None], 2), o.slice(x, [0, 1, 2], [2, 2, 3]), o.norm(x, axis=1)]
    pixels = o.reshape(x, (-1, 2, 4, 3))
    images += [o.image.extract_patches(pixels, 2), o.image.rgb_to_grayscale(pixels)]
    images += [o.dot_product_attention(pixels, pixels, pixels, is_causal=True)]
    return [*numbers, *totals, *products, *moves, *images]


def tensorflow_functions(k: Any) -> list[Tensor]:
    x, ids = floats(k, 4, 6), fed(k, zoo.tokens([2, 4], 4))
    numbers = [7 // ids, 1 - x, x**2, x * np.arange(6.0), tf.clip_by_value(x, -0.5, 1), tf.where(x > 0, x, -1.0)]
    numbers += [tf.nn.gelu(x), tf.nn.leaky_relu(x, 0.1), tf.nn.softmax(x, 1), tf.nn.l2_normalize(x, 2), tf.nn.silu(x)]
    totals = [tf.reduce_mean(x, [1, 2]), tf.argmax(x, 1), tf.cumsum(x, 1, reverse=True), *tf.nn.moments(x, [1])]
    products = [tf.matmul(x, x, transpose_b=True), tf.one_hot(ids, 3), tf.cast(x * 3, tf.int32), tf.add_n([x, x])]
    moves = [x[:, None, -1, 1::2], tf.reshape(x, [tf.shape(x)[0], 3, -1]), tf.transpose(x, [0, 2, 1]), tf.stack([x], 2)]
    moves += [*tf.split(x, [1, -1, 2], 2), tf.pad(x, [[0, 0], [1, 2], [0, 1]], "REFLECT"), tf.tile(x, [1, 2, 1])]
    moves += [tf.squeeze(x[:, :1], 1), tf.gather(x, ids, batch_dims=1), tf.reverse(x, [1]), *tf.unstack(x, axis=1)]
    return [*numbers, *totals, *products, *moves, tf.nn.depth_to_space(tf.tile(x[:, :, :, None], [1, 1, 1, 4]), 2)]


def spectrograms(k: Any) -> list[Tensor]:
    x, stft, mel = floats(k, 100, 2), k.layers.STFTSpectrogram, k.layers.MelSpectrogram
    layers = [stft(mode, 12, 5, 16, None, expand_dims=mode == "psd", padding="same") for mode in ("log", "psd", "stft")]
    return [layer(x) for layer in layers] + [mel(32, 10, size, num_mel_bins=6)(x[:, :, 0]) for size in (None, 27)]


def quantised(k: Any) -> Tensor:
    return k.layers.Dense(3)(k.layers.Embedding(9, 8)(fed(k, zoo.tokens([2, 5], 9))))


def mixed(k: Any) -> Tensor:
    x = k.layers.Dense(4, dtype="float64", name="größe")(floats(k, 3))
    return k.layers.SpectralNormalization(k.layers.Dense(2))(x)


ALL = "keras3 h5_3 keras2 h5_2"
MODELS: dict[str, tuple[Build, str]] = {
    "partly_frozen": (partly_frozen, ALL),
    "nested_twice": (nested_twice, ALL),
    "shared_between_models": (shared_between_models, ALL),
    "nested_mask": (nested_mask, "keras3 h5_2"),
    "merged_masks": (merged_masks, "keras3 h5_2"),
    "attention_with_masks": (attention_with_masks, ALL),
    "encoder_decoder": (encoder_decoder, ALL),
    "two_directions": (two_directions, "keras3 h5_2"),
    "frames": (frames, ALL),
    "channels_first": (channels_first, "keras3 h5_2"),
    "preprocessing": (preprocessing, "keras3 h5_2"),
    "activations": (activations, "keras3"),
    "keras_ops": (keras_ops, "keras3"),
    "tensorflow_functions": (tensorflow_functions, "keras2 h5_2"),
    "spectrograms": (spectrograms, "keras3"),
    "quantised": (quantised, "keras3"),
    "mixed": (mixed, "keras3 h5_3"),
}


# Convolutional networks with the layers that a transpose is most likely to stop at.


def classifier(k: Any, x: Tensor) -> Tensor:
    layers = k.layers
    x = layers.Conv2D(8, 3, activation="relu")(x)
    gate = layers.Dense(8, "sigmoid")(layers.GlobalAveragePooling2D()(x))
    x = layers.Concatenate()([layers.Multiply()([x, layers.Reshape([1, 1, 8])(gate)]), x])
    x = layers.PReLU(shared_axes=[1, 2])(layers.BatchNormalization()(x))
    x = layers.Dense(4, "gelu")(layers.LayerNormalization()(layers.Conv2D(6, 3, dilation_rate=2, padding="same")(x)))
    return layers.Dense(5)(layers.Flatten()(layers.MaxPooling2D()(x)))


def decoder(k: Any, x: Tensor) -> Tensor:
    layers = k.layers
    y = layers.GroupNormalization(2)(layers.Conv2D(6, 3, 2, "same")(x))
    y = layers.Concatenate()([layers.UpSampling2D()(layers.Activation("swish")(y)), x])
    return layers.Conv2D(3, 3)(layers.ZeroPadding2D()(y)) + x


def temporal(k: Any, x: Tensor) -> Tensor:
    x = k.layers.Conv1D(6, 3, padding="same")(x)
    for rate in 1, 2:
        y = k.layers.BatchNormalization()(k.layers.Conv1D(6, 3, padding="causal", dilation_rate=rate)(x))
        x = k.layers.MaxPooling1D()(x + k.layers.ReLU()(y))
    return k.layers.Dense(5)(k.layers.GlobalMaxPooling1D()(k.layers.SeparableConv1D(4, 2)(x)))


SIGNAL = {"signal": (zoo.image, "batch", 21, 2)}
NETWORKS = {
    "classifier": zoo.Model(keras, classifier, zoo.pixels(11, 11, 3), "keras graphdef tflite_int8"),
    "decoder": zoo.Model(keras, decoder, zoo.pixels(8, 10, 3), "keras graphdef tflite"),
    "temporal": zoo.Model(keras, temporal, SIGNAL, "keras graphdef tflite"),
    "temporal_keras2": zoo.Model(tf_keras, temporal, SIGNAL, "graphdef"),
}


def write_model(name: str, form: str, folder: Path) -> None:
    k = keras if form.endswith("3") else tf_keras
    feed.clear()
    inputs.clear()
    outputs = MODELS[name][0](k)
    net = k.Model(inputs if inputs[1:] else inputs[0], outputs)
    zoo.randomise(net, feed)
    if name == "quantised":
        with zoo.hushed():
            net.quantize("int8")
    path = folder / ("model.h5" if form.startswith("h5") else "model.keras")
    net.save(str(path))

    def run(values: Feed) -> list[np.ndarray]:
        return [np.asarray(y) for y in tf.nest.flatten(zoo.call_keras(net, [tf.constant(x) for x in values.values()]))]

    shapes = {port: [size or -1 for size in x.shape] for port, x in zip(feed, inputs, strict=True)}
    zoo.write_data(zoo.Loaded(path, dict(shapes), [f"output_{i}" for i in range(len(net.outputs))], run), [feed])


def write_files(folder: Path) -> None:
    """Models that need more than converting, with Keras's outputs for the same `x`, and HDF5 files that are none."""
    x = zoo.noise([2, 3, 4])
    expected = {"x": x}
    for k, extension in (keras, "keras"), (tf_keras, "h5"):
        scale = type("Scale", (k.layers.Layer,), {})
        scale.build = lambda self, _: setattr(self, "gain", self.add_weight(name="gain", shape=[4]))
        scale.call = lambda self, values: values * self.gain
        inner = k.Sequential([k.Input([3, 4]), scale(), k.layers.BatchNormalization()])
        layers = [k.layers.Lambda(lambda values: 2 * values, name="double"), k.layers.LayerNormalization(), inner]
        net = k.Sequential([k.Input([3, 4], name="x"), *layers, k.layers.Conv1D(2, 2, name="y")])
        net.save(str(folder / f"opaque.{extension}"))
        expected[f"opaque.{extension}"] = np.asarray(net(x))
    net = keras.Sequential([keras.Input([3, 4], 2, name="x"), keras.layers.GRU(2, stateful=True, name="gru")])
    net.save(str(folder / "stateful.keras"))
    expected["stateful.keras"] = np.stack([net(x), net(x)])
    np.savez(folder / "expected.npz", allow_pickle=False, **expected)
    net.save_weights(str(folder / "only.weights.h5"))
    type("Subclass", (keras.Model,), {})().save(str(folder / "subclass.keras"))
    h5py.File(folder / "latest.h5", "w", libver="latest").close()
    for name in "compressed", "linked":
        tf_keras.Sequential([tf_keras.Input([4]), tf_keras.layers.Dense(2, name="dense")]).save(folder / f"{name}.h5")
        with h5py.File(folder / f"{name}.h5", "r+") as file:
            group = file["model_weights/dense/dense"]
            kernel = group.pop("kernel:0")[()]
            if name == "linked":
                group["kernel:0"] = h5py.ExternalLink("compressed.h5", "/model_weights/dense/dense/kernel:0")
            else:
                group.create_dataset("kernel:0", data=kernel, compression="gzip")


def main() -> int:
    parser = argparse.ArgumentParser(description="Write small Keras models as test cases.")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with this in their name")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    args.out.mkdir(parents=True, exist_ok=True)
    for name, (_, forms) in MODELS.items():
        for form in forms.split():
            if args.k in f"{name}-{form}" and not (args.out / f"{name}-{form}").exists():
                zoo.reseed(name)
                with zoo.new_case(args.out / f"{name}-{form}") as folder:
                    write_model(name, form, folder)
    if args.k in "files" and not (args.out / "files").exists():
        with zoo.new_case(args.out / "files") as folder:
            write_files(folder)
    names = [name for name in NETWORKS if args.k in name]
    sys.argv[1:] = [str(args.out), *names]
    return zoo.main(NETWORKS) if names else 0


if __name__ == "__main__":
    sys.exit(main())
