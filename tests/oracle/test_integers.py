"""Integers, sizes and the edges of ops in packages, against onnxruntime."""

import numpy as np
import pytest

from cases import DataSet
from harness import assert_close, onnxruntime_outputs, random_floats
from targets import load_pytorch


def ints(*values):
    return np.array(values, np.int64)


@pytest.fixture
def convert(graphmill, judge):
    """Gives the loaded package and what the conversion printed, after comparing it with onnxruntime on `feeds`."""

    def convert_and_compare(model, feeds, *flags):
        report = graphmill("convert", model, "-o", "out.mlpackage", "--precision", "float32", *flags).stderr
        package = judge.load(graphmill.folder / "out.mlpackage")
        for feed in feeds:
            got = package.predict({port.name: np.atleast_1d(feed[port.name]) for port in package.inputs})
            assert_close(got, {name: np.atleast_1d(y) for name, y in onnxruntime_outputs(model, feed).items()})
        return package, report

    return convert_and_compare


def assumptions(package):
    from coremltools.proto import Model_pb2

    message = Model_pb2.Model.FromString((package / "Data/com.apple.CoreML/model.mlmodel").read_bytes())
    entries = message.description.metadata.userDefined.items()
    return {key.removeprefix("graphmill.assumes."): value for key, value in entries if ".assumes." in key}


LARGE = {"x": ints(-200_000, 0, 3, 65_536)}
SQUARES = "g (int64[4] x) => ({}[?] y) {{ square = Mul(x, x) {} }}"
CONSTANTS = {"zero": ints(0), "nine": ints(9), "wide": ints(2**32 - 1)}


@pytest.mark.parametrize(
    ("dtype", "use"),
    [
        ("int32", "more = Add(square, x) y = Cast<to=6>(more)"),
        ("int8", "y = Cast<to=3>(square)"),
        ("float", "y = Cast<to=1>(square)"),
        ("bool", "y = Cast<to=9>(square)"),
        ("bool", "y = Greater(square, nine)"),
    ],
)
def test_large_products_convert_where_32_bits_give_the_result(convert, onnx_model, dtype, use):
    convert(onnx_model(SQUARES.format(dtype, use), **CONSTANTS), [LARGE])


@pytest.mark.parametrize(
    "use",
    [
        "y = Min(square, nine)",
        "y = Div(square, nine)",
        "y = BitwiseXor(square, x)",
        "y = BitwiseAnd(x, wide)",
        "end = ReduceSum(square) y = Slice(x, zero, end)",
    ],
)
def test_other_uses_of_high_bits_are_refused(graphmill, onnx_model, use):
    model = onnx_model(SQUARES.format("int64", use), opset=18, **CONSTANTS)
    assert "32 bits" in graphmill("convert", model, status=1).stderr


def test_a_mask_times_its_transpose(convert, onnx_model):
    model = onnx_model("""g (int64[1,3] mask) => (float[3,3] y) {
        column = Transpose(mask) pairs = MatMul(column, mask) y = Cast<to=1>(pairs) }""")
    convert(model, [{"mask": ints(1, 0, 250_000)[None]}])


def test_the_package_states_the_bounds_that_it_relies_on(graphmill, convert, onnx_model):
    model = onnx_model("g (int64[4] x, int64[4] k) => (int64[4] y) { square = Mul(x, x) y = Add(square, k) }")
    assert "--range" in graphmill("convert", model, status=1).stderr
    convert(model, [{"x": ints(-9, 0, 1, 1000), "k": ints(1, 2, 3, 4)}], "--range", "x=-9..1000")
    assert assumptions(graphmill.folder / "out.mlpackage") == {"range.x": "-9..1000", "integer_bound": "262144"}
    assert assumptions(graphmill.convert("out.mlpackage", "again.mlpackage")) == {}


@pytest.mark.parametrize(("trips", "status"), [(1, 0), (12, 0), (13, 1)])
def test_a_short_loop_is_followed_trip_by_trip(graphmill, onnx_model, trips, status):
    """2^18, doubled 13 times, is the first to pass int32."""
    model = onnx_model(f"""g (int64[1] x) => (int64[1] y) <int64 trips = {{{trips}}}, bool go = {{1}}> {{
        y = Loop(trips, go, x) <body = b (int64 i, bool on, int64[1] total) => (bool again, int64[1] next) {{
            again = Identity(on)
            next = Add(total, total) }}> }}""")
    assert graphmill("convert", model, status=status)


POSITIONS = {
    "sliced": "table = Slice(rows, zero, count) y = Add(x, table)",
    "gathered": "n = Squeeze(count) at = Range(first, n, step) table = Gather(rows, at) y = Add(x, table)",
}


@pytest.mark.parametrize("flags", [[], ["--dim", "n=1..64"]], ids=["default", "given"])
@pytest.mark.parametrize("case", POSITIONS)
def test_a_range_ends_with_the_table_of_positions(convert, onnx_model, case, flags):
    text = f"g (float[n,2] x) => (float[n,2] y) {{ count = Shape<end=1>(x) {POSITIONS[case]} }}"
    model = onnx_model(text, rows=random_floats(12, 2), zero=ints(0), first=np.int64(0), step=np.int64(1))
    package, report = convert(model, [{"x": random_floats(n, 2, seed=1)} for n in (1, 12)], *flags)
    assert package.inputs[0].ranges[0] == (1, 12)
    assert "to 1..12" in report


def test_a_range_starts_where_the_window_fits(convert, onnx_model):
    model = onnx_model("g (float[1,1,n] x) => (float[1,1,?] y) { y = Conv(x, w) }", w=random_floats(1, 1, 5))
    package, _ = convert(model, [{"x": random_floats(1, 1, 5)}], "--dim", "n=1..9")
    assert package.inputs[0].ranges[2] == (5, 9)


STEP = """g (float[past,2] cache, float[new,2] x, float[total,2] mask) => (float[?,2] y) {
    both = Concat<axis=0>(cache, x) y = Mul(both, mask) }"""


def step_inputs(past, new):
    return {"cache": random_floats(past, 2), "x": random_floats(new, 2, seed=1), "mask": random_floats(past + new, 2)}


def test_lists_give_the_combinations_that_run_with_the_default_first(convert, onnx_model):
    lists = ["--dim", "past=2,4@4", "--dim", "new=1,2", "--dim", "total=3,4,5,9", "--target", "iOS18"]
    package, _ = convert(onnx_model(STEP), [step_inputs(2, 1), step_inputs(4, 1)], *lists)
    sizes = [tuple(shape[0] for shape in shapes) for shapes in zip(*(port.enumerated for port in package.inputs))]
    assert sizes == [(4, 1, 5), (2, 1, 3), (2, 2, 4)]
    assert [port.default_shape[0] for port in package.inputs] == [4, 1, 5]


def test_the_default_size_is_the_smallest_unless_it_is_chosen(graphmill, judge, convert, onnx_model):
    model = onnx_model("g (float[n] x) => (float[n] y) { y = Sin(x) }")
    package, report = convert(model, [], "--dim", "n=2..9")
    assert (tuple(package.inputs[0].default_shape), "@" in report) == ((2,), True)
    package, report = convert(model, [], "--dim", "n=2..9@7")
    assert (tuple(package.inputs[0].default_shape), "@" in report) == ((7,), False)
    assert tuple(judge.load(graphmill.convert("out.mlpackage", "again.mlpackage")).inputs[0].default_shape) == (7,)


def test_a_first_step_takes_no_cache(convert, onnx_model):
    package, report = convert(onnx_model(STEP), [step_inputs(0, 3)], "--dim", "past=0")
    assert [port.name for port in package.inputs] == ["x", "mask"]
    assert '"cache" is empty' in report


def test_tensors_that_may_be_empty_get_a_warning(graphmill, onnx_model):
    assert "empty tensors" in graphmill("convert", onnx_model(STEP), "--dim", "past=0..8").stderr
    assert "empty tensors" not in graphmill("convert", onnx_model(STEP), "--dim", "past=1..8").stderr
    detector = onnx_model("g (float[4] x) => (int64[1,?] y) { y = NonZero(x) }")
    assert "empty tensor" in graphmill("convert", detector).stderr


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_by_computed_amounts_become_gathers(convert, onnx_model, mode):
    text = f'g (float[3,4] x, int64[4] amounts) => (float[?,?] y) {{ y = Pad<mode="{mode}">(x, amounts) }}'
    feeds = [{"x": random_floats(3, 4), "amounts": amounts} for amounts in (ints(0, 2, 1, 0), ints(-1, 1, 0, -1))]
    package, _ = convert(onnx_model(text, opset=19), feeds)
    assert package.op_counts["gather"] >= 2


@pytest.mark.parametrize("step", [-1, -2])
def test_backward_slices_start_inside_the_data(graphmill, convert, onnx_model, step):
    text = "g (float[n] x, int64[1] start) => (float[?] y) { y = Slice(x, start, end, axis, step) }"
    model = onnx_model(text, end=ints(-(2**63)), axis=ints(0), step=ints(step))
    feeds = [{"x": random_floats(4), "start": ints(start)} for start in (-9, -4, -2, 0, 2, 9)]
    convert(model, feeds, "--dim", "n=1..4")
    for feed in feeds:
        assert_close(
            graphmill.run("out.mlpackage", feed | {"start": feed["start"].astype(np.int32)}),
            onnxruntime_outputs(model, feed),
        )


@pytest.mark.parametrize("bounds", [(-1, 2**62, 1), (0, -(2**62), -1), (-2, -3, -1), (1, 3, 2)], ids=str)
def test_a_slice_of_one_element_or_none(convert, onnx_model, bounds):
    model = onnx_model(
        """g (float[3] x, bool[3] wanted) => (float[?] y) {
            kept = Compress(x, wanted) part = Slice(kept, begin, end, axis, step) y = Concat<axis=0>(x, part) }""",
        axis=ints(0),
        **dict(zip(("begin", "end", "step"), map(ints, bounds))),
    )
    convert(model, [{"x": random_floats(3), "wanted": np.arange(3) < count} for count in range(4)])


def test_a_list_of_many_insertions(convert, onnx_model):
    steps = " ".join(f"v{i + 1} = Sin(v{i}) s{i + 1} = SequenceInsert(s{i}, v{i})" for i in range(40))
    text = f"""g (float[2] v0) => (float[?] y, float[2] third) {{ s0 = SequenceEmpty() {steps}
        front = SequenceInsert(s40, v40, zero) y = ConcatFromSequence<axis=0>(front) third = SequenceAt(s9, two) }}"""
    package, _ = convert(onnx_model(text, zero=np.int64(0), two=np.int64(2)), [{"v0": random_floats(2)}])
    assert "make_list" not in package.op_counts


RESIZED = """g (float[1,1,4,4] x, bool p) => (float[1,?,?] last, float[?,1,?,?] y, float[?,1] z) {{
    either = If(p) <then_branch = t () => (float[1,1,?,?] a) {{ a = Identity(x) }},
                    else_branch = e () => (float[1,1,?,?] b) {{ b = Concat<axis=2>(x, x) }}>
    large = Resize<mode="{}">(either, "", scales)
    start = ReduceMax<axes=[0], keepdims=0>(large)
    last, y, z = Scan<num_scan_inputs=1, body = s (float[1,?,?] state, float[1,?,?] item)
        => (float[1,?,?] next, float[1,?,?] out, float[1] mean) {{
        next = Sub(item, state) out = Neg(item) mean = ReduceMean<axes=[1,2], keepdims=0>(item) }}>(start, large) }}"""


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_scan_over_a_resized_branch(convert, onnx_model, mode):
    model = onnx_model(RESIZED.format(mode), scales=np.array([1, 1, 0.5, 2], np.float32))
    convert(model, [{"x": random_floats(1, 1, 4, 4), "p": np.array(p)} for p in (True, False)])


@pytest.mark.parametrize(("size", "scales"), [("3", 1), ("n", 1), ("n", 3)])
def test_quantising_with_a_vector_of_scales(convert, onnx_model, size, scales):
    text = f"""g (float[2,{size}] x) => (float[2,{size}] y) {{
        q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero) }}"""
    model = onnx_model(text, scale=np.arange(1, scales + 1, dtype=np.float32) / 16, zero=np.full(scales, 3, np.int8))
    convert(model, [{"x": random_floats(2, 3)}])


def test_the_sign_of_nan_in_pytorch(graphmill, onnx_model):
    model = onnx_model("g (float[4] x) => (float[4] y) { y = Sign(x) }")
    code = load_pytorch(graphmill.convert(model, "code", "--to", "pytorch"), None)
    data = DataSet(graphmill.folder, [np.array([-2, 0, 3, np.nan], np.float32)], [])
    np.testing.assert_array_equal(code.predict(data)[0], [-1, 0, 1, np.nan])
