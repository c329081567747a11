"""Tests that hold for the code packages of every framework. test_pytorch.py and test_paddle.py run them."""

import importlib.util
import keyword
import runpy
import subprocess
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import sets
from cases import compare
from harness import EXAMPLES, onnxruntime_outputs, random_floats

HOSTILE_NAMES = [
    *keyword.kwlist,
    *["", "0", "a b", 'a"b', "a\nb", "a\\", "{x}", "\x01\x30\x01", "größe", "重み", "__init__", "__x", "_", "l"],
    *["self", "torch", "paddle", "nn", "F", "Model", "load", "range", "int", "device", "functions", "x" * 300],
    *['"""\nraise SystemExit\n"""', "a..b", ".", "a.0.b", "a.b.c", "a.1", "a.01", "a", "A", "a_b", "a-b"],
]

# For each op of two operands: what numpy makes of it, and the kinds of element that it takes.
BINARY_OPS = {
    "add": (np.add, "iuf"),
    "sub": (np.subtract, "iuf"),
    "mul": (np.multiply, "iuf"),
    "real_div": (np.divide, "f"),
    "floor_div": (np.floor_divide, "iuf"),
    "mod": (np.mod, "iuf"),
    "trunc_div": (lambda x, y: np.trunc(x / y).astype(x.dtype), "iuf"),
    "trunc_mod": (np.fmod, "iuf"),
    "maximum": (np.maximum, "iuf"),
    "minimum": (np.minimum, "iuf"),
    "equal": (np.equal, "iuf"),
    "less": (np.less, "iuf"),
    "bitwise_and": (np.bitwise_and, "iu"),
    "bitwise_xor": (np.bitwise_xor, "iu"),
}
# The same for ops of one matrix.
MATRIX_OPS = {
    "abs(%x)": (np.abs, "iuf"),
    "neg(%x)": (np.negative, "if"),
    "sign(%x)": (np.sign, "iuf"),
    "relu(%x)": (lambda x: np.maximum(x, 0), "iuf"),
    "pow(%x, 2)": (np.square, "iuf"),
    "clip(%x, 1, 4)": (lambda x: x.clip(1, 4), "iuf"),
    "matmul(%x, %x, transpose_y=true)": (lambda x: x @ x.T, "iuf"),
    "reduce_sum(%x, axes=[1])": (lambda x: x.sum(1, x.dtype), "iuf"),
    "reduce_prod(%x, axes=[0])": (lambda x: x.prod(0, x.dtype), "iuf"),
    "reduce_max(%x, axes=[1])": (lambda x: x.max(1), "biuf"),
    "reduce_min(%x)": (np.min, "biuf"),
    "reduce_argmax(%x, axis=1)": (lambda x: x.argmax(1), "iuf"),
    "cumsum(%x, 1)": (lambda x: x.cumsum(1, x.dtype), "iuf"),
    "transpose(%x, perm=[1, 0])": (np.transpose, "biuf"),
    "tile(%x, [2, 1])": (lambda x: np.tile(x, (2, 1)), "biuf"),
    "broadcast_to(%x, [2, 1, 1])": (lambda x: np.stack([x, x]), "biuf"),
    "expand_dims(%x, [0, 2])": (lambda x: x[None, :, None], "biuf"),
    "slice_by_index(%x, [-1], [-9], [1], [-2])": (lambda x: x[:, ::-2], "biuf"),
    "slice_by_index(%x, [-1], [-9], [1], [-1])": (lambda x: x[:, ::-1], "biuf"),
    "pad(%x, [1, 0, 0, 2])": (lambda x: np.pad(x, [(1, 0), (0, 2)]), "biuf"),
    'pad(%x, [0, 0, 1, 2], mode="reflect")': (lambda x: np.pad(x, [(0, 0), (1, 2)], "reflect"), "biuf"),
    "gather(%x, [-1, 0], axis=1)": (lambda x: x[:, [-1, 0]], "biuf"),
    "gather(%x, -1, axis=1)": (lambda x: x[:, -1], "biuf"),
    "trilu(%x)": (np.triu, "biuf"),
    "non_zero(%x)": (np.argwhere, "biuf"),
}

WATCHED = r"""mil 1
input %x: fp32[1, 3, 2, 2]
%total = reduce_sum(%x)
%is_fine = less(%total, 100)
assert(%is_fine, %x, message="too \"large\"", summarize=2)
print(%total, message="total {x}")
scalar_summary(%total, name="total")
image_summary(%x, name="image")
tensor_summary(%x, name="tensor")
histogram_summary(%x, name="spread")
%changed = insert_gradient_of(%x, function="triple")
%seen = hook_backward(%changed, function="look")
%squares = mul(%seen, %seen)
%y = add(%squares, %x)
output %y
"""


def import_package(folder):
    spec = importlib.util.spec_from_file_location("model", folder / "model.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def assert_clean(*paths):
    command = ["ruff", "check", "--isolated", "--no-cache", "--line-length", "120", "--select", "E,F,W,I,UP,B"]
    command += ["--ignore", "UP005"]  # it takes a layer named `assert_` for unittest's method
    done = subprocess.run([*command, *paths], capture_output=True, text=True, cwd=paths[0].parent)
    assert done.returncode == 0, done.stdout + done.stderr


class CodePackageTests:
    """A subclass gives the `target`, its `module` class, and `tensor(array, trains=False)`."""

    @pytest.fixture
    def package(self, graphmill):
        """Converts a model, or one in the text form, and imports the result."""
        count = iter(range(1000))

        def convert(model, *flags):
            if isinstance(model, str):
                (graphmill.folder / "model.mil").write_text(model)
                model = "model.mil"
            return import_package(graphmill.convert(model, f"out{next(count)}", "--to", self.target, *flags))

        return convert

    def call(self, model, *arrays):
        results = model(*(self.tensor(np.array(array)) for array in arrays))
        return [result.detach().numpy() for result in (results if isinstance(results, tuple) else [results])]

    def assert_gives(self, model, inputs, expected, tolerance=1e-4):
        outputs, expected = self.call(model, *inputs), [np.asarray(array) for array in expected]
        compare(outputs, expected, tolerance)
        assert [array.dtype for array in outputs] == [array.dtype for array in expected]

    def assert_like_onnxruntime(self, model, path, **inputs):
        self.assert_gives(model, inputs.values(), onnxruntime_outputs(path, inputs).values())

    def assert_right_and_clean(self, cases, package, tmp_path):
        for case in cases:
            model = package(case.model).load()
            for data in case.data:
                try:
                    self.assert_gives(model, data.inputs, data.outputs, max(case.settings.get("tolerance", 0), 1e-4))
                except Exception as error:
                    error.add_note(f"in the case {case.name}")
                    raise
        assert_clean(*tmp_path.glob("out*/model.py"))

    def test_pitfalls(self, package, tmp_path):
        self.assert_right_and_clean(sets.cases_of("pitfalls"), package, tmp_path)

    def test_a_slice_of_conformance(self, package, tmp_path):
        cases = sets.sample(sets.cases_of("conformance"), self.target, 100, seed="clean code")
        self.assert_right_and_clean(cases, package, tmp_path)

    @pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float64"])
    def test_ops_keep_every_element_type(self, package, dtype):
        x = np.array([[-7, 2, 0], [5, -1, 3]])
        x = (x if np.dtype(dtype).kind in "if" else abs(x)).astype(dtype)
        three, s = np.array(3, dtype), x[0, 0]
        calls = {call: function(x) for call, (function, kinds) in MATRIX_OPS.items() if x.dtype.kind in kinds}
        for op, (function, kinds) in BINARY_OPS.items():
            if x.dtype.kind in kinds:
                calls |= {f"{op}(%x, %s)": function(x, s), f"{op}(%x, 3)": function(x, three)}
                calls |= {f"{op}(%s, 3)": function(s, three), f"{op}(3, %s)": function(three, s)}
        name = dtype.replace("float", "fp")
        lines = ["mil 1", f"input %x: {name}[2, 3]", f"input %s: {name}[]"]
        lines += [f"%y{i} = {call}" for i, call in enumerate(calls)] + [f"output %y{i}" for i in range(len(calls))]
        outputs = self.call(package("\n".join(lines), "--pipeline", "empty").load(), x, s)
        for (call, expected), output in zip(calls.items(), outputs, strict=True):
            assert (output.dtype, output.shape) == (expected.dtype, expected.shape), call
            np.testing.assert_allclose(output.astype(float), expected.astype(float), rtol=1e-3, err_msg=call)

    def test_a_vector_is_normalised(self, package, onnx_model):
        path = onnx_model("g (float[5] x) => (float[5] y) { y = LayerNormalization(x, gain) }", gain=random_floats(5))
        self.assert_like_onnxruntime(package(path).load(), path, x=random_floats(5, seed=1))

    def test_any_name_is_safe(self, package, tmp_path):
        """Each name serves for an input, a size, a node, a value, a weight and a module."""
        names = list(dict.fromkeys(HOSTILE_NAMES + dir(self.module())))
        nodes, weights, inputs, outputs = [], {}, [], []
        for i, name in enumerate(names):
            own = {key: random_floats(2, 2, seed=i + len(key)) for key in (f"{name}.weight", f"m.{name}", f"{name}!")}
            weights |= own
            matrix, shift, scale = own
            nodes += [
                helper.make_node("Gemm", [f"{name}?", matrix], [f"p{i}"], name, transB=1),
                helper.make_node("Add", [f"p{i}", shift], [f"q{i}"], f"/{name}/{name}/Add"),
                helper.make_node("Mul", [f"q{i}", scale], [name or "y"]),
            ]
            inputs.append(helper.make_tensor_value_info(f"{name}?", onnx.TensorProto.FLOAT, [name or None, 2]))
            outputs.append(helper.make_tensor_value_info(name or "y", onnx.TensorProto.FLOAT, [None, 2]))
        initialisers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
        graph = helper.make_graph(nodes, "g", inputs, outputs, initialisers)
        path = tmp_path / "names.onnx"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)

        model = package(path).load()
        arrays = {port.name: random_floats(2, 2, seed=i) for i, port in enumerate(inputs)}
        self.assert_like_onnxruntime(model, path, **arrays)
        assert len(model.state_dict()) == len(weights)
        assert_clean(tmp_path / "out0/model.py")

    def test_modules_and_keys_are_the_sources(self, package, onnx_model, tmp_path):
        keys = [
            f"blocks.{i}.{layer}.{slot}" for i in range(2) for layer in ("fc", "norm") for slot in ("weight", "bias")
        ]
        keys += ["blocks.0.fc.gain", "head.kernel"]
        weights = {
            key: random_floats(*[4] * (2 if key.endswith(("fc.weight", "kernel")) else 1), seed=i)
            for i, key in enumerate(keys)
        }
        path = onnx_model(
            """g (float[n, 4] x) => (float[n, 4] y) {
                a = Gemm<transB=1>(x, "blocks.0.fc.weight", "blocks.0.fc.bias")
                b = Mul(a, "blocks.0.fc.gain")
                c = LayerNormalization(b, "blocks.0.norm.weight", "blocks.0.norm.bias")
                d = Gemm<transB=1>(c, "blocks.1.fc.weight", "blocks.1.fc.bias")
                e = LayerNormalization(d, "blocks.1.norm.weight", "blocks.1.norm.bias")
                y = MatMul(e, "head.kernel")
            }""",
            **weights,
        )
        model = package(path).load()
        assert sorted(dict(model.named_parameters())) == sorted(keys)
        assert type(model.blocks[1].fc).__name__ == "Linear"
        assert type(model.blocks[1].norm).__name__ == "LayerNorm"
        self.assert_like_onnxruntime(model, path, x=random_floats(3, 4))

    def test_loops_swap_stop_and_stack(self, package, onnx_model):
        path = onnx_model("""g (int64 n, bool go, float[2] a, float[2] b) => (float[2] p, float[2] q, float[?, 2] all) {
            p, q, all = Loop(n, go, a, b) <body = step (int64 i, bool c, float[2] u, float[2] v)
                                                  => (bool more, float[2] u2, float[2] v2, float[2] seen) {
                three = Constant<value = int64 {3}>()
                more = Less(i, three)
                u2 = Identity(v)
                v2 = Identity(u)
                seen = Sub(u, a)
            }>
        }""")
        model = package(path).load()
        for trips, goes in [(0, True), (1, True), (3, True), (9, True), (9, False)]:
            start = {"n": np.array(trips), "go": np.array(goes), "a": random_floats(2), "b": random_floats(2, seed=1)}
            self.assert_like_onnxruntime(model, path, **start)

    def test_an_extreme_of_nothing_along_axes_given_at_run_time(self, package):
        ports = "input %x: fp32[2, 0, 3]\ninput %axes: int64[1]"
        ops = "%high = reduce_max(%x, axes=%axes)\n%low = reduce_min(%x, axes=%axes, keep_dims=true)"
        model, x = package(f"mil 1\n{ports}\n{ops}\noutput %high\noutput %low").load(), np.zeros((2, 0, 3), "f")
        for axis in (1, 2):
            expected = [x.max(axis, initial=-np.inf), x.min(axis, initial=np.inf, keepdims=True)]
            self.assert_gives(model, [x, [axis]], expected)

    def test_a_long_graph_is_written_and_runs(self, package):
        steps = [f"%v{i + 1} = {'add' if i % 2 else 'sub'}(%v{i}, %v{i // 2})" for i in range(2000)]
        module = package("\n".join(["mil 1", "input %v0: int32[1]", *steps, "output %v2000"]))
        values = [np.array([1], np.int32)]
        for i in range(2000):
            values.append(values[i] + values[i // 2] if i % 2 else values[i] - values[i // 2])
        self.assert_gives(module.load(), values[:1], values[-1:])

    def test_it_runs_as_a_script(self, package, tmp_path, capsys):
        package(EXAMPLES / "digits.onnx")
        runpy.run_path(str(tmp_path / "out0/model.py"), run_name="__main__")
        assert "probabilities" in capsys.readouterr().out
        assert "image: fp32[batch, 1, 8, 8]" in (tmp_path / "out0/README.md").read_text()

    def test_prints_and_assertions(self, package, tmp_path, capsys):
        model = package(WATCHED).load()
        self.call(model, np.full((1, 3, 2, 2), 0.5, np.float32))
        printed = capsys.readouterr().out
        assert printed.startswith("total {x} ") and "6." in printed
        with pytest.raises(AssertionError, match=r'(?s)too "large".*\[50\.0?, 50\.0?\]'):
            self.call(model, np.full((1, 3, 2, 2), 50, np.float32))
        assert_clean(tmp_path / "out0/model.py")

    def test_summaries_go_to_the_writer(self, package):
        writer = Mock()
        model = package(WATCHED).load(writer=writer)
        model.step = 7
        self.call(model, np.ones((1, 3, 2, 2), np.float32))
        assert [(call.args[0], call.args[2]) for call in writer.method_calls] == [
            (name, 7) for name in ("total", "image", "tensor", "spread")
        ]
        writer.add_scalar.assert_called_once_with("total", 12.0, 7)

    def test_hooks_change_and_see_their_own_gradient(self, package):
        seen = []

        def look(gradient):
            seen.append(gradient.numpy())
            return gradient * 0

        array = random_floats(1, 3, 2, 2)
        x = self.tensor(array, trains=True)
        package(WATCHED).load(functions={"triple": lambda gradient: gradient * 3, "look": look})(x).sum().backward()
        np.testing.assert_allclose(seen, [2 * array], rtol=1e-6)
        np.testing.assert_allclose(x.grad.numpy(), 6 * array + 1, rtol=1e-5)

    def test_custom_ops_are_supplied_by_the_caller(self, package, graphmill, onnx_model):
        path = onnx_model("""g (float[2] x) => (float[2] y) {
            a, b = com.example.Both<factor = 2.0, lambda = [1, 2]>(x)
            y = Sub(a, b)
        }""")
        assert "com.example" in graphmill("convert", path, "--to", self.target, status=1).stderr
        module = package(path, "--keep-custom-ops")
        with pytest.raises(ValueError, match="com.example.Both"):
            module.load()
        model = module.load(
            functions={"com.example.Both": lambda x, factor, **rest: (x * factor, x * sum(rest["lambda"]))}
        )
        self.assert_gives(model, [np.float32([1, 2])], [np.float32([-1, -2])])

    def test_a_type_that_the_framework_lacks_is_refused(self, graphmill, tmp_path):
        (tmp_path / "m.mil").write_text('mil 1\ninput %x: fp32[2]\n%y = cast(%x, dtype="int4")\noutput %y\n')
        assert "has no int4 tensors" in graphmill("convert", "m.mil", "--to", self.target, status=1).stderr
