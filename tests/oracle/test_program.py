"""Packages are loaded by coremltools and run by the judge, against onnxruntime."""

import json
import re

import numpy as np
import pytest

import sets
from harness import BINARY, EXAMPLES, ROOT, assert_close, onnxruntime_outputs, random_floats
from scoreboard import Scorer

TARGETS = ["iOS15", "iOS16", "iOS17", "iOS18", "iOS26"]


def ints(*values):
    return np.array(values, np.int64)


@pytest.fixture
def check(graphmill, judge):
    """Converts a model, compares it with onnxruntime on each set of inputs, and gives the loaded package."""

    def convert_and_compare(model, feeds, *flags):
        package = judge.load(graphmill.convert(model, "out.mlpackage", "--precision", "float32", *flags))
        for feed in feeds if isinstance(feeds, list) else [feeds]:
            got = package.predict({port.name: np.atleast_1d(x) for port, x in zip(package.inputs, feed.values())})
            assert_close(got, {name: np.atleast_1d(y) for name, y in onnxruntime_outputs(model, feed).items()})
        return package

    return convert_and_compare


def assert_as_pinned(name, cases, *flags):
    """In this process, since coremltools takes seconds to start."""
    results = [Scorer(str(BINARY), "program", "float32", list(flags)).score(case) for case in cases]
    assert sets.surprises("program", name, results) == []


@pytest.mark.parametrize("flags", [["--target", "iOS15"], ["--pipeline", "empty"]], ids=" ".join)
def test_pitfalls(flags):
    assert_as_pinned("pitfalls", sets.cases_of("pitfalls"), *flags)


@pytest.mark.parametrize("target", ["iOS15", "iOS17"])
def test_a_slice_of_conformance(target):
    """test_sets.py has iOS18."""
    cases = sets.sample(sets.cases_of("conformance"), "program", 70, seed=target)
    assert_as_pinned("conformance", cases, "--target", target)


def fields_of(schema):
    """(path, name, number, is repeated) for each field and enumerator."""
    path = []
    for line in (ROOT / "proto" / schema).read_text().splitlines():
        if opened := re.match(r"\s*(message|enum|oneof) (\w+) \{(\})?", line):
            path += [] if opened[3] else [opened.groups()[:2]]
        elif line.strip() == "}":
            path.pop()
        elif field := re.match(r"\s*(.*?)\s*(\w+) = (\d+);", line):
            yield [step for step in path if step[0] != "oneof"], field[1], field[2], int(field[3])


def test_field_numbers_are_those_of_coremltools():
    from coremltools.proto import MIL_pb2, Model_pb2
    from google.protobuf.descriptor import FieldDescriptor

    pool = Model_pb2.DESCRIPTOR.pool
    checked = 0
    for schema, package in (("mil.proto", MIL_pb2.DESCRIPTOR.package), ("model.proto", Model_pb2.DESCRIPTOR.package)):
        for path, declared, name, number in fields_of(schema):
            owner = ".".join([package, *(step[1] for step in path)])
            checked += 1
            if path[-1][0] == "enum":
                assert pool.FindEnumTypeByName(owner).values_by_name[name].number == number
                continue
            field = pool.FindMessageTypeByName(owner).fields_by_name[name]
            assert field.number == number, f"{owner}.{name}"
            if not declared.startswith("map<"):
                kind = declared.split()[-1].split(".")[-1]
                named = field.message_type or field.enum_type
                assert named.name == kind if named else field.type == getattr(FieldDescriptor, f"TYPE_{kind.upper()}")
    assert checked > 120


@pytest.mark.parametrize(("target", "version"), [*zip(TARGETS, range(6, 11)), ("macos13", 7), ("macOS26", 10)])
def test_targets(check, target, version):
    feed = {"image": np.load(EXAMPLES / "digits.npz")["image"]}
    assert check(EXAMPLES / "digits.onnx", feed, "--target", target).specification_version == version


def test_wrong_flags_are_wrong_usage(graphmill):
    assert "iOS18" in graphmill("convert", EXAMPLES / "digits.onnx", "--target", "iOS19", status=2).stderr
    assert "from 1" in graphmill("convert", EXAMPLES / "digits.onnx", "--integer-bound", "0", status=2).stderr


def test_the_same_model_gives_the_same_bytes(graphmill):
    packages = [graphmill.convert(EXAMPLES / "digits.onnx", name) for name in ("a.mlpackage", "b.mlpackage")]
    a, b = ({f.relative_to(p): f.read_bytes() for f in p.rglob("*") if f.is_file()} for p in packages)
    assert a == b
    assert len(a) == 3


def test_forced_changes_are_reported(graphmill, judge, onnx_model):
    model = onnx_model('g (int64 "n/0", bool[2] state) => (int64[2] y) { b = Cast<to=7>(state) y = Add(b, "n/0") }')
    report = graphmill("convert", model, "-o", "out.mlpackage").stderr
    assert '"n/0" is named n_0 and is int32 in place of int64 and has the shape [1]' in report
    assert '"state" is named state_workaround and is fp32 in place of bool' in report
    outputs = judge.predict(graphmill.folder / "out.mlpackage", {"n_0": ints(4), "state_workaround": ints(0, 1)})
    assert outputs["y"].tolist() == [4, 5]


SUM = "g (float[n,3] a, float[n,m] b) => (float[n,?] y) { y = Concat<axis=1>(a, b) }"


def test_an_unset_dimension_gets_the_default_range(graphmill, judge, onnx_model):
    report = graphmill("convert", onnx_model(SUM), "-o", "out.mlpackage", "--dim", "m=2..5").stderr
    assert report.count("--dim n=") == 1
    assert judge.load(graphmill.folder / "out.mlpackage").inputs[1].ranges == ((1, 2048), (2, 5))


def test_lists_on_several_inputs_need_ios18(graphmill, check, onnx_model):
    model, lists = onnx_model(SUM), ["--dim", "n=1,4", "--dim", "m=2,3"]
    assert "--target iOS18" in graphmill("convert", model, *lists, status=1).stderr
    feeds = [{"a": random_floats(n, 3), "b": random_floats(n, m)} for n in (1, 4) for m in (2, 3)]
    assert len(check(model, feeds, *lists, "--target", "iOS18").inputs[1].enumerated) == 4


def test_the_default_shape_runs(graphmill, judge, onnx_model):
    model = onnx_model("""g (float[past,2] a, float[seq,2] b, float[total,2] c) => (float[?,4] y) {
        both = Concat<axis=0>(a, b)
        y = Concat<axis=1>(both, c) }""")
    package = judge.load(graphmill.convert(model, "out.mlpackage"))
    assert package.predict({port.name: np.ones(port.default_shape) for port in package.inputs})["y"].size > 0


def test_overflow_is_refused_until_the_bound_rules_it_out(graphmill, check, onnx_model):
    model = onnx_model("g (int64[2] x) => (int64[2] y) { [hash] y = Mul(x, k) }", k=ints(100_003))
    message = graphmill("convert", model, status=1).stderr
    assert "hash" in message
    assert "--integer-bound" in message
    check(model, {"x": ints(-20_000, 20_000)}, "--integer-bound", "20000")
    graphmill("convert", model, "--integer-bound", "22000", status=1)


@pytest.mark.parametrize(("step", "status"), [("Add(total, x)", 0), ("Add(total, total)", 1)])
def test_ranges_follow_loops(graphmill, onnx_model, step, status):
    model = onnx_model(f"""g (int64[1] x) => (int64[1] y) <int64 trips = {{100}}, bool go = {{1}}> {{
        y = Loop(trips, go, x) <body = b (int64 i, bool on, int64[1] total) => (bool again, int64[1] next) {{
            again = Identity(on)
            next = {step} }}> }}""")
    assert graphmill("convert", model, status=status)


@pytest.mark.parametrize(("name", "dtype"), [("int8", np.int8), ("uint8", np.uint8), ("int16", np.int16)])
def test_narrow_integers_wrap(check, onnx_model, name, dtype):
    code = {"int8": 3, "uint8": 2, "int16": 5}[name]
    model = onnx_model(f"""g ({name}[4] x, int32[4] wide) => ({name}[4] a, {name}[4] b, {name}[4] c) {{
        a = Mul(x, x)
        c = Cast<to={code}>(wide)
        b = Sub(c, x) }}""")
    limits = np.iinfo(dtype)
    wide = np.array([-70_000, -1, 300, 40_000], np.int32)
    check(model, {"x": np.array([limits.min, 0, 100, limits.max], dtype), "wide": wide})


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float16"])
def test_remainders_keep_their_sign(check, onnx_model, dtype):
    model = onnx_model(f"""g ({dtype}[4] a, {dtype}[4] b) => ({dtype}[4] y, {dtype}[4] z) {{
        y = Mod<fmod={int(dtype == "float16")}>(a, b)
        z = Mod<fmod=1>(a, b) }}""")
    check(model, {"a": ints(-128, -7, 7, 100).astype(dtype), "b": ints(3, -2, -5, 9).astype(dtype)})


@pytest.mark.parametrize(
    ("indices", "target", "guards"), [("Identity", "iOS17", 1), ("Abs", "iOS17", 0), ("Identity", "iOS16", 0)]
)
def test_indices_are_guarded_only_where_needed(check, onnx_model, indices, target, guards):
    model = onnx_model(f"g (float[5] x, int64[2] i) => (float[2] y) {{ j = {indices}(i) y = Gather(x, j) }}")
    package = check(model, {"x": random_floats(5), "i": ints(-2, 3)}, "--target", target)
    assert package.op_counts["select"] == guards


AT_RANK_7 = {
    "transpose": "z = Transpose<perm=[6,4,2,0,5,3,1]>(h)",
    "broadcast": "z = Mul(h, w)",
    "tile": "z = Tile(h, twos)",
    "reduce": "z = ReduceSum<keepdims=0>(h, axes)",
    "slice": "z = Slice(h, ones, threes, axes)",
    "concat": "n = Neg(h) z = Concat<axis=3>(h, n)",
    "split": "u, z = Split<axis=3>(h)",
    "gather": "z = Gather<axis=4>(h, ones)",
    "softmax": "z = Softmax<axis=2>(h)",
    "argmax": "i = ArgMax<axis=2, keepdims=0>(h) z = Cast<to=1>(i)",
    "matmul": "t = Transpose<perm=[0,1,2,3,4,6,5]>(h) z = MatMul(h, t)",
    "pad": "z = Pad(h, pads)",
}


@pytest.mark.parametrize("case", AT_RANK_7)
def test_high_ranks_are_reshaped_away(check, onnx_model, case):
    constants = {"sizes": ints(-1, 2, 3, 2, 3, 2, 2), "flat": ints(-1), "axes": ints(1, 2, 5), "ones": ints(1, 1, 1)}
    constants |= {"threes": ints(3, 3, 3), "twos": np.full(7, 2), "pads": np.arange(14) % 2}
    text = f"g (float[n,144] x) => (float[?] y) {{ h = Reshape(x, sizes) {AT_RANK_7[case]} y = Reshape(z, flat) }}"
    model = onnx_model(text, w=random_floats(2, 1, 2, 1, 2, 1), **constants)
    check(model, [{"x": random_floats(n, 144)} for n in (1, 3)], "--dim", "n=1..3")


FLEXIBLE = {
    "same": ('y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w)', "conv"),
    "same_lower": ('y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)', "conv"),
    "transposed": ("y = ConvTranspose<strides=[2,2], pads=[1,0,1,0], output_padding=[1,1]>(x, w)", "conv_transpose"),
    "ceil_max": ("y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)", "max_pool"),
    "ceil_mean": ("y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)", "avg_pool"),
    "nearest": ('y = Resize<mode="nearest">(x, "", scales)', "upsample_nearest_neighbor"),
    "linear": ('y = Resize<mode="linear">(x, "", scales)', "upsample_bilinear"),
    "sized": ('p = MaxPool<kernel_shape=[2,3]>(x) s = Shape(x) y = Resize<mode="linear">(p, "", "", s)', "max_pool"),
    "reflect": ('y = Pad<mode="reflect">(x, pads)', "pad"),
    "backwards": ("y = Slice(x, from, to, axes, steps)", "slice_by_index"),
    "top": ("s = Shape<start=2, end=3>(x) k = Div(s, two) y, i = TopK<axis=2>(x, k)", "argsort"),
}


@pytest.mark.parametrize("target", ["iOS15", "iOS18"])
@pytest.mark.parametrize("case", FLEXIBLE)
def test_flexible_images(check, onnx_model, case, target):
    body, native = FLEXIBLE[case]
    constants = {"scales": np.array([1, 1, 2, 3], np.float32), "pads": ints(0, 0, 1, 2, 0, 0, 2, 0), "two": ints(2)}
    constants |= {"from": ints(-2, 1), "to": ints(-(2**63), 99), "axes": ints(2, 3), "steps": ints(-2, 3)}
    text = f"g (float[1,2,h,w] x) => (float[1,2,?,?] y) {{ {body} }}"
    model = onnx_model(text, opset=19, w=random_floats(2, 2, 3, 3), **constants)
    feeds = [{"x": random_floats(1, 2, *sizes)} for sizes in ((5, 8), (6, 7))]
    assert native in check(model, feeds, "--dim", "h=4..9", "--dim", "w=4..9", "--target", target).op_counts


MAYBE_EMPTY = {
    "one_element": "s = Slice(x, one, two, zero) y = Concat<axis=0>(x, s)",
    "of_one_element": "e = Sub(k, one) s = Slice(x, zero, e, one) t = ReduceSum(s, one) y = Add(x, t)",
    "border": "p = Concat<axis=0>(back, zero, k, zero) i = Cast<to=6>(x) w = Pad(i, p, seven) y = Cast<to=1>(w)",
    "crop": "p = Concat<axis=0>(back, zero, k, k) y = Pad(x, p)",
}


@pytest.mark.parametrize("case", MAYBE_EMPTY)
def test_parts_that_may_be_empty(check, onnx_model, case):
    text = f"g (float[n,1] x, int64[1] k) => (float[?,?] y) {{ back = Sub(one, k) {MAYBE_EMPTY[case]} }}"
    model = onnx_model(text, zero=ints(0), one=ints(1), two=ints(2), seven=np.int32(7))
    check(model, [{"x": random_floats(n, 1) * 9, "k": ints(k)} for n, k in ((1, 1), (3, 2), (2, 0))], "--dim", "n=1..3")


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("layer", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_are_native(check, onnx_model, layer, gates, direction):
    ways = 2 if direction == "bidirectional" else 1
    text = f"""g (float[t,2,3] x, float[{ways},2,4] h0) => (float[t,{ways},2,4] y, float[{ways},2,4] h) {{
        y, h = {layer}<hidden_size=4, direction="{direction}">(x, w, r, b, "", h0) }}"""
    sizes = {"w": (ways, 4 * gates, 3), "r": (ways, 4 * gates, 4), "b": (ways, 8 * gates)}
    model = onnx_model(text, **{name: random_floats(*shape) / 2 for name, shape in sizes.items()})
    assert layer.lower() in check(model, {"x": random_floats(5, 2, 3), "h0": random_floats(ways, 2, 4)}).op_counts


@pytest.mark.parametrize("flags", [[], ["--native-attention"]])
@pytest.mark.parametrize("target", ["iOS17", "iOS18"])
def test_attention_is_native_on_request_from_ios18(check, onnx_model, target, flags):
    text = """g (float[1,4,3,8] q, float[1,2,3,8] k, float[1,2,3,8] v) => (float[1,4,3,8] y) {
        y = Attention<is_causal=1, scale=0.2>(q, k, v) }"""
    feed = {"q": random_floats(1, 4, 3, 8), "k": random_floats(1, 2, 3, 8), "v": random_floats(1, 2, 3, 8, seed=1)}
    package = check(onnx_model(text, opset=23), feed, "--target", target, *flags)
    assert package.op_counts["scaled_dot_product_attention"] == (target == "iOS18" and bool(flags))


@pytest.mark.parametrize(
    ("target", "block", "stored"),
    [
        ("iOS15", 0, []),
        ("iOS16", 0, ["constexpr_affine_dequantize"]),
        ("iOS17", 16, []),
        ("iOS18", 16, ["constexpr_blockwise_shift_scale"]),
    ],
)
def test_weights_stay_quantised_where_the_target_allows(check, onnx_model, target, block, stored):
    text = f"""g (float[2,64] x) => (float[2,48] y) {{
        w = DequantizeLinear<axis=1, block_size={block}>(q, scale, zero)
        y = Gemm<transB=1>(x, w) }}"""
    shape = (48, 4) if block else (64,)
    q, zero = ((random_floats(*sizes) * 30).astype(np.int8) for sizes in ((48, 64), shape))
    model = onnx_model(text, opset=21, q=q, scale=abs(random_floats(*shape)), zero=zero)
    package = check(model, {"x": random_floats(2, 64)}, "--target", target)
    assert [name for name in package.op_counts if name.startswith("constexpr")] == stored


def test_loops_with_lists_and_growing_variables(check, onnx_model):
    text = """g (float[3] x, int64 trips) => (float[?] grown, float[?] sums, float[?] all, float[3] last)
        <bool go = {1}, int64 back = {-1}> {
        none = SequenceEmpty()
        grown, seen, sums = Loop(trips, go, nothing, none) <body = b (int64 i, bool on, float[?] g, seq(float[3]) s)
                => (bool again, float[?] longer, seq(float[3]) more, float total) {
            again = Identity(on)
            longer = Concat<axis=0>(g, x)
            total = ReduceSum<keepdims=0>(longer)
            scaled = Mul(x, total)
            more = SequenceInsert(s, scaled) }>
        all = ConcatFromSequence<axis=0>(seen)
        last = SequenceAt(seen, back) }"""
    model = onnx_model(text, nothing=np.zeros(0, np.float32))
    check(model, [{"x": random_floats(3), "trips": np.array(trips)} for trips in (1, 4)])


def test_branches_of_different_shapes(check, onnx_model):
    model = onnx_model("""g (float[3] x, bool p) => (float[?] y) {
        y = If(p) <then_branch = t () => (float[3] a) { a = Identity(x) },
                   else_branch = e () => (float[6] b) { b = Concat<axis=0>(x, x) }> }""")
    check(model, [{"x": random_floats(3), "p": np.array(p)} for p in (True, False)])


def test_debug_ops_are_removed_or_become_outputs(graphmill, judge, onnx_model):
    model = onnx_model("g (float[2] x) => (float[2] y) { t = Tanh(x) y = Neg(t) }")
    rule = {"name": "watch", "match": {"op": "tanh"}, "insert_after": {"op": "histogram_summary"}}
    (graphmill.folder / "watch.json").write_text(json.dumps({"extends": "default", "rules": [rule]}))
    flags = ["--pipeline", "watch.json", "--precision", "float32"]
    assert "removed 1 debug op" in graphmill("convert", model, *flags).stderr
    package = graphmill.convert(model, "out.mlpackage", *flags, "--pass-option", "legalise.debug_outputs=true")
    x = random_floats(2)
    assert_close(judge.predict(package, {"x": x}), {"y": -np.tanh(x), "t": np.tanh(x)})


def test_slices_that_share_an_end_load_in_coremltools(graphmill, judge, onnx_model):
    model = onnx_model(
        "g (float[2,9] x) => (float[2,7] y) { a = Slice(x, zero, last, one) b = Neg(a) y = Slice(b, zero, last, one) }",
        zero=np.array([0]),
        last=np.array([-1]),
        one=np.array([1]),
    )
    inputs = {"x": random_floats(2, 9)}
    package = graphmill.convert(model, "out.mlpackage", "--precision", "float32")
    assert_close(judge.predict(package, inputs), onnxruntime_outputs(model, inputs))


def test_scales_along_an_axis_whose_size_coremltools_loses(graphmill, onnx_model, judge):
    model = onnx_model(
        """g (float[2,n] x) => (float[2,m] y)
        <float zero = {0}, int64[1] start = {0}, int64[1] end = {-9223372036854775807}, int64[1] axis = {1},
         int64[1] step = {-2}> {
        sum = ReduceSum<keepdims=0>(x)  positive = Greater(sum, zero)
        r = If(positive) <then_branch = a () => (float[2,?] p) { p = Slice(x, start, end, axis, step) },
                          else_branch = b () => (float[2,?] n) { n = Neg(x) }>
        q = QuantizeLinear<axis=0>(r, scale, point)  y = DequantizeLinear<axis=0>(q, scale, point) }""",
        scale=np.float32([0.1, 0.02]),
        point=np.uint8([100, 128]),
    )
    inputs = {"x": random_floats(2, 5)}
    package = graphmill.convert(model, "out.mlpackage", "--precision", "float32")
    assert_close(judge.predict(package, inputs), onnxruntime_outputs(model, inputs))
