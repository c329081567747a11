"""Constraints that Apple's op documentation states but its Python type rules do not enforce.

These run after Apple's rules have passed, so every parameter exists and has the right dtype.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from .errors import require
from .ir import Op, Shape, shapes_agree
from .ops.indexing import checked_indices
from .ops.layout import check_pad_widths
from .ops.recurrent import ACTIVATIONS

_POOLS = ("avg_pool", "max_pool", "l2_pool")
_SCATTERS = ("scatter", "scatter_along_axis", "scatter_nd")

# Rank of a parameter, by name: the documentation has `const i32` for the first, `tensor<[K], i32>` for the second.
_SCALARS = """axis batch_axis batch_dims block_size ceil_mode constant_val downscale_factor dtype epsilon exclusive
    exclude_padding_from_average groups interleave keep_dims lower mode num_splits off_value on_value
    one_hot_vector_size pad_type scale_factor_height scale_factor_width seq_axis step start target_size_height
    target_size_width transpose_x transpose_y upper upscale_factor validate_indices"""
_VECTORS = """axes begin begin_mask dilations end_mask kernel_sizes lengths output_shape pad perm reps shape split_sizes
    squeeze_mask strides"""
_PARAM_RANKS = dict.fromkeys(_SCALARS.split(), 0) | dict.fromkeys(_VECTORS.split(), 1)

_RANK_OF_X = {
    **dict.fromkeys(["conv", "conv_transpose", "batch_norm", "local_response_norm", *_POOLS], (3, 5)),
    "instance_norm": (3, 4),
}

_CHOICES = {
    ("conv_transpose", "pad_type"): ["valid", "same", "custom"],
    ("resample", "sampling_mode"): ["bilinear", "nearest"],
    ("resample", "padding_mode"): ["constant", "border", "reflection", "symmetric"],
    ("resample", "coordinates_mode"): ["unnormalized", "normalized_minus_one_to_one", "normalized_zero_to_one"],
    ("affine", "align_corners"): [True],
    ("random_categorical", "mode"): ["logits", "probs"],
    ("make_list", "dtype"): ["bool", "fp16", "fp32", "int32"],
    **{(name, "mode"): ["update", "add", "sub", "mul", "div", "max", "min"] for name in _SCATTERS},
}


class _Operands:
    """Shapes and constant values of an op's parameters; None for one that is absent or not constant."""

    def __init__(self, op: Op, version: int) -> None:
        self.op, self.version = op, version

    def shape(self, param: str) -> Shape | None:
        return self.op.inputs[param][0].type.shape if param in self.op.inputs else None

    def array(self, param: str) -> Any:
        return self.op.inputs[param][0].data if param in self.op.inputs else None

    def value(self, param: str) -> Any:
        return None if self.array(param) is None else self.array(param).tolist()

    def expect_shape(self, expected: Shape, *params: str) -> None:
        for param in params:
            found = self.shape(param)
            require(found is None or shapes_agree(found, expected), f"'{param}' has shape {found}, not {expected}")


_RULES: dict[str, list[Callable[[_Operands], None]]] = {}


def _rule(*op_types: str) -> Callable:
    def register(check: Callable[[_Operands], None]) -> Callable:
        for op_type in op_types:
            _RULES.setdefault(op_type, []).append(check)
        return check

    return register


def check_documented_rules(op: Op, version: int) -> None:
    o = _Operands(op, version)
    for param in op.inputs:
        rank = _PARAM_RANKS.get(param)
        require(rank in (None, len(o.shape(param))), f"'{param}' must have rank {rank}, not shape {o.shape(param)}")
        if choices := _CHOICES.get((op.type, param)):
            require(o.value(param) in choices, f"'{param}' is {o.value(param)!r}, not one of {choices}")
    if op.type in _RANK_OF_X:
        low, high = _RANK_OF_X[op.type]
        require(low <= len(o.shape("x")) <= high, f"'x' must have rank {low} to {high}, not shape {o.shape('x')}")
    _check_axes(o)
    for check in _RULES.get(op.type, ()):
        check(o)


def _check_axes(o: _Operands) -> None:
    if o.shape("x") is None or o.op.type == "flatten2d":
        return
    rank = o.op.outputs[0].type.rank if o.op.type == "expand_dims" else len(o.shape("x"))
    for param in ("axis", "axes", "perm", "seq_axis", "batch_axis"):
        if o.array(param) is not None:
            axes = o.array(param).ravel().tolist()
            require(all(-rank <= axis < rank for axis in axes), f"'{param}' is {o.value(param)}, outside rank {rank}")
            require(len({axis % rank for axis in axes}) == len(axes), f"'{param}' names an axis twice: {axes}")


@_rule("conv", "conv_transpose", *_POOLS)
def _window_geometry(o: _Operands) -> None:
    spatial = len(o.shape("x")) - 2
    o.expect_shape((spatial,), "strides", "dilations", "kernel_sizes")
    o.expect_shape((2 * spatial,), "pad")
    o.expect_shape((None,) * (spatial + 2), "weight")
    for param in ("strides", "dilations", "kernel_sizes"):
        require(min(o.value(param) or [1]) > 0, f"'{param}' must be positive, not {o.value(param)}")
    require(min(o.value("pad")) >= 0, f"'pad' counts elements to add and cannot be {o.value('pad')}")
    custom = o.value("pad_type").lower() == "custom"
    require(custom or not any(o.value("pad")), f"'pad' is {o.value('pad')}, but applies only with pad_type custom")


@_rule("conv", "conv_transpose")
def _channel_groups(o: _Operands) -> None:
    require(
        o.shape("weight")[0] is None or o.shape("weight")[0] % o.value("groups") == 0,
        "groups must divide weight.shape[0]",
    )
    if o.op.type == "conv_transpose":
        require(o.shape("x")[1] in (None, o.shape("weight")[0]), "weight must be [C_in, C_out / groups, ...]")


@_rule("batch_norm", "instance_norm")
def _per_channel(o: _Operands) -> None:
    o.expect_shape(o.shape("x")[1:2], "mean", "variance", "gamma", "beta")


@_rule("layer_norm")
def _normalized_shape(o: _Operands) -> None:
    shape = o.shape("x")
    o.expect_shape(tuple(shape[i] for i in sorted(axis % len(shape) for axis in o.value("axes"))), "gamma", "beta")


@_rule("rnn", "gru", "lstm")
def _recurrent_shapes(o: _Operands) -> None:
    (_, batch, features), hidden = o.shape("x"), o.shape("weight_hh")[1]
    rows = hidden * {"rnn": 1, "gru": 3, "lstm": 4}[o.op.type]
    o.expect_shape((batch, hidden * (2 if o.value("direction") == "bidirectional" else 1)), "initial_h", "initial_c")
    o.expect_shape((rows, features), "weight_ih", "weight_ih_back")
    o.expect_shape((rows, hidden), "weight_hh", "weight_hh_back")
    o.expect_shape((rows,), "bias", "bias_back", "input_bias")
    o.expect_shape((3 * hidden,), "peephole", "peephole_back")
    for name in filter(None, (o.value("activation"), o.value("recurrent_activation"))):
        require(name.lower() in ACTIVATIONS, f"activation '{name}' is not one of {list(ACTIVATIONS)}")


@_rule("depth_to_space", "pixel_shuffle", "space_to_depth", "pixel_unshuffle")
def _blocks_divide(o: _Operands) -> None:
    block = o.value("block_size") or o.value("upscale_factor") or o.value("downscale_factor")
    require(o.value("block_size") is None or block > 1, "block_size must be greater than 1")
    to_space = o.op.type in ("depth_to_space", "pixel_shuffle")
    sizes, divisor = (o.shape("x")[1:2], block**2) if to_space else (o.shape("x")[2:], block)
    require(all(size is None or size % divisor == 0 for size in sizes), f"{divisor} does not divide {sizes}")


@_rule("split")
def _split_sizes(o: _Operands) -> None:
    sizes, length = o.value("split_sizes"), o.shape("x")[o.value("axis")]
    require(sizes is None or length in (None, sum(sizes)), f"split_sizes {sizes} do not add up to {length}")
    require(sizes is None or o.value("num_splits") in (None, len(sizes)), "num_splits is not the length of split_sizes")


@_rule("slice_by_index", "slice_update")
def _one_entry_per_axis(o: _Operands) -> None:
    o.expect_shape((len(o.shape("x")),), "begin", "end", "stride", "begin_mask", "end_mask", "squeeze_mask")


@_rule("concat")
def _no_empty_operand(o: _Operands) -> None:
    for value in o.op.inputs["values"]:  # Apple's PyTorch importer drops these because Core ML does not allow them
        require(0 not in value.type.shape, f"'{value.name}' is {value.type}; empty operands must be left out")


@_rule("select")
def _condition_adds_no_size(o: _Operands) -> None:
    cond, a, b = (o.shape(param)[::-1] for param in ("cond", "a", "b"))
    widens = len(cond) > max(len(a), len(b)) or any(
        c not in (1, None) and m == n == 1 for c, m, n in zip_longest(cond, a, b, fillvalue=1)
    )
    require(not widens, "Apple's type rule takes the result's shape from a and b alone, so cond must not be larger")


@_rule("tile")
def _one_rep_per_axis(o: _Operands) -> None:
    o.expect_shape((len(o.shape("x")),), "reps")


@_rule("pad")
def _pad_widths(o: _Operands) -> None:
    if o.array("pad") is not None:
        check_pad_widths(o.shape("x"), o.array("pad"), o.value("mode"))


@_rule("fill")
def _fill_shape(o: _Operands) -> None:
    o.expect_shape((), "value")
    require(min(o.value("shape") or [1]) > 0, f"every size must be positive, but shape is {o.value('shape')}")


@_rule("clip", "threshold", "range_1d")
def _scalar_bounds(o: _Operands) -> None:
    o.expect_shape((), "alpha", "beta", "end")


@_rule("scatter")
def _vector_of_indices(o: _Operands) -> None:
    o.expect_shape((None,), "indices")


@_rule("gather", "gather_along_axis", "gather_nd", *_SCATTERS)
def _constant_indices(o: _Operands) -> None:
    indices, shape = o.array("indices"), o.shape("x") or o.shape("data")
    if indices is not None:
        first = (o.value("batch_dims") or 0) if o.value("axis") is None else o.value("axis") % len(shape)
        sizes = shape[first : first + (indices.shape[-1] if o.value("axis") is None else 1)]
        checked_indices(indices, tuple(2**31 if size is None else size for size in sizes), o.version)
