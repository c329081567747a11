"""PyTorch's archives, against the eager models. test_sets.py has the architectures and the single ops."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.backends.xnnpack
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch._higher_order_ops import map as map_op
from torch._higher_order_ops import scan
from torch.ao import quantization
from torch.utils import _pytree as pytree
from torch.utils.mobile_optimizer import optimize_for_mobile

import write_schemas
from cases import compare
from harness import onnxruntime_outputs, random_floats
from make_torch_zoo import Function
from targets import load_code

pytestmark = pytest.mark.filterwarnings("ignore")
X = torch.from_numpy(random_floats(4, 6))


def arrays(result):
    return [leaf.detach().numpy().copy() for leaf in pytree.tree_leaves(result) if isinstance(leaf, Tensor)]


@pytest.fixture
def save(tmp_path):
    """save(net, form, x) writes an archive. It leaves the model as it was."""

    def write(net, form, *inputs, **options):
        before = [buffer.clone() for buffer in net.buffers()]
        path = tmp_path / ("model.pt2" if form in ("exported", "decomposed") else "model.pt")
        if path.suffix == ".pt2":
            program = torch.export.export(net, inputs, **options)
            torch.export.save(program.run_decompositions() if form == "decomposed" else program, path)
            return path
        module = torch.jit.script(net) if form == "scripted" else torch.jit.trace(net, inputs, check_trace=False)
        for buffer, values in zip(net.buffers(), before):
            buffer.copy_(values)
        module.save(path)
        return path

    return write


def check(graphmill, path, net, x, *flags, tolerance=1e-5):
    compare(list(graphmill.run(path, {"x": x.numpy()}, *flags).values()), arrays(net(x.clone())), tolerance)


def test_the_signatures_are_those_of_pytorch():
    assert write_schemas.PATH.read_text() == "".join(write_schemas.lines())


# Views and in-place ops.

VIEWS = [
    lambda x: x.transpose(0, -1),
    lambda x: x[1:],
    lambda x: x[..., ::2],
    lambda x: x.unsqueeze(1),
    lambda x: x[-1] if x.dim() > 1 else x,
    lambda x: x.reshape(-1),
    lambda x: x.flatten(),
    lambda x: x.contiguous(),
    lambda x: x.chunk(2, -1)[-1],
    lambda x: x.diagonal() if x.dim() > 1 else x,
    lambda x: x.to(torch.float32),
    lambda x: x.clone(),
    lambda x: x * 2,
]
WRITES = [Tensor.neg_, Tensor.relu_, lambda x: x.add_(3), lambda x: x.copy_(x.flip(0)), lambda x: x.fill_(0.5)]


def aliasing_program(seed):
    def run(x):
        rng, tensors = random.Random(seed), [x + 1]
        for _ in range(14):
            tensor = rng.choice(tensors)
            if rng.random() < 0.3:
                rng.choice(WRITES)(tensor)
            elif (view := rng.choice(VIEWS)(tensor)).numel():
                tensors.append(view)
        return tuple(tensor + 0 for tensor in tensors)

    return Function(run)


@pytest.mark.parametrize("seed", range(6))
def test_an_export_sees_each_write_through_each_view(graphmill, save, seed):
    check(graphmill, save(aliasing_program(seed), "exported", X), aliasing_program(seed), X)


def test_a_trace_sees_each_write_or_says_that_it_cannot_tell(graphmill, save):
    refused = 0
    for seed in range(40):
        path = save(aliasing_program(seed), "traced", X)
        try:
            graphmill("inspect", path)
        except AssertionError:
            assert "clone() the tensor" in graphmill("inspect", path, status=1).stderr
            refused += 1
        else:
            check(graphmill, path, aliasing_program(seed), X)
    assert refused <= 8


class WritesInControlFlow(nn.Module):
    def forward(self, x: Tensor):
        y = x.clone()
        row, total, parts = y[0], 0.0, [x[0]]
        for i in range(1, x.size(0)):
            if bool(x[i].sum() > 0):
                y[i] += row
                row.mul_(0.5)
                total += 1.5
                parts.append(x[i])
            elif i > 2:
                break
        return y, row * total, torch.stack(parts)


@pytest.mark.parametrize("rows", [1, 4, 9])
def test_branches_and_loops_carry_what_they_change(graphmill, save, rows):
    net = WritesInControlFlow()
    check(graphmill, save(net, "scripted"), net, torch.from_numpy(random_floats(rows, 6)), "--input", "x=1..9,6")


class WritesToEither(nn.Module):
    def forward(self, x: Tensor):
        a, b = x + 1, x + 2
        (a if bool(x.sum() > 0) else b).zero_()
        return a


def test_a_write_to_one_of_two_tensors_is_refused(graphmill, save):
    done = graphmill("convert", save(WritesToEither(), "scripted"), "--input", "x=4,6", status=1)
    assert "may or may not have changed" in done.stderr


def test_a_write_to_an_input_is_reported(graphmill, save):
    done = graphmill("inspect", save(Function(lambda x: x.relu_() + 1), "traced", X.clone()))
    assert 'writes to its input "x"' in done.stderr


# States.


class Running(nn.Module):
    def __init__(self, start):
        super().__init__()
        self.register_buffer("total", torch.full((2, 6), start))

    def forward(self, x: Tensor):
        before = self.total * 1
        self.total[1].add_(x.mean(0))
        self.total.mul_(0.5)
        return x[:2] + before


class Reassigning(Running):
    def forward(self, x: Tensor):
        self.total = self.total * 0.5 + x[:2]
        return self.total + 1


def calls_of(graphmill, judge, path, to):
    """A function that runs the converted model once more."""
    if to == "program":
        model = judge.load(graphmill.convert(path, "out.mlpackage", "--input", "x=4,6"))
        state = model.make_state()
        return lambda x: model.predict({"x": x}, state=state)["output"]
    if to == "pytorch":
        model = load_code(graphmill.convert(path, "code", "--to", "pytorch", "--input", "x=4,6"))
        return lambda x: model(torch.from_numpy(x)).numpy()
    assert (
        'the state "total" becomes an input' in graphmill("convert", path, "-o", "out.onnx", "--input", "x=4,6").stderr
    )
    states = {"total": np.zeros((2, 6), np.float32)}
    if "has_started" in graphmill("inspect", "out.onnx").stdout:
        states["has_started"] = np.zeros(1, np.float16)

    def call(x):
        outputs = onnxruntime_outputs(graphmill.folder / "out.onnx", {"x": x, **states})
        states.update({name: outputs[f"{name}_next"] for name in states})
        return outputs["output"]

    return call


@pytest.mark.parametrize("to", ["program", "onnx", "pytorch"])
@pytest.mark.parametrize(
    ("kind", "start", "form"),
    [
        (Running, 0.0, "exported"),
        (Running, 2.0, "decomposed"),
        (Running, 2.0, "traced"),
        (Reassigning, 1.0, "scripted"),
    ],
)
def test_a_written_buffer_is_a_state(graphmill, judge, save, kind, start, form, to):
    net = kind(start)
    call = calls_of(graphmill, judge, save(net, form, X), to)
    for seed in range(4):
        x = random_floats(4, 6, seed=seed)
        compare([call(x)], arrays(net(torch.from_numpy(x))), 2e-3 if to == "program" else 1e-6)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x: Tensor):
        self.calls += 1
        return x * self.calls


def test_a_python_counter_is_refused(graphmill, save):
    done = graphmill("convert", save(Counting(), "scripted"), "--input", "x=4,6", status=1)
    assert 'changes the attribute "calls"' in done.stderr


# Forms and ops that the sets lack.


@pytest.mark.parametrize(
    "function",
    [
        lambda x: map_op(lambda row, bias: row.sin() + bias, x, x[0] * 2),
        lambda x: scan(lambda total, row: (total + row, total * row), x[0] * 1, x),
    ],
    ids=["map", "scan"],
)
def test_higher_order_ops(graphmill, save, function):
    check(graphmill, save(Function(function), "exported", X), Function(function), X)


class Deformable(nn.Module):
    def __init__(self):
        super().__init__()
        self.offsets, self.conv = nn.Conv2d(4, 27, 3, 2, 1), torchvision.ops.DeformConv2d(4, 6, 3, 2, 1, groups=2)

    def forward(self, x):
        found = self.offsets(x)
        return self.conv(x, found[:, :18], found[:, 18:].sigmoid())


@pytest.mark.parametrize("form", ["exported", "traced"])
def test_deformable_convolution(graphmill, save, form):
    net, x = Deformable(), torch.from_numpy(random_floats(1, 4, 7, 9))
    check(graphmill, save(net, form, x), net, x)


def small_cnn():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU6(), nn.Flatten(), nn.Linear(64, 5)).eval()


def test_a_module_for_mobile(graphmill, tmp_path):
    net, x = small_cnn(), torch.from_numpy(random_floats(1, 3, 6, 6))
    module = torch.jit.script(net)
    if torch.backends.xnnpack.enabled:
        module = optimize_for_mobile(module)
    module._save_for_lite_interpreter(str(tmp_path / "model.ptl"))
    check(graphmill, "model.ptl", net, x, "--input", "input=1,3,6,6")


def test_a_quantised_lstm(graphmill, save):
    net, x = quantization.quantize_dynamic(nn.Sequential(nn.LSTM(6, 8, 2, bidirectional=True))), X[:, None]
    check(graphmill, save(net, "traced", x), net, x, tolerance=5e-2)


def test_a_model_in_training_mode_is_refused(graphmill, save):
    path = save(small_cnn().train(), "exported", torch.ones(2, 3, 6, 6))
    assert "model.eval()" in graphmill("convert", path, status=1).stderr


def test_an_unknown_op_loads_and_is_named(graphmill, save):
    path = save(Function(lambda x: torch.lgamma(x) + torch.digamma(x)), "exported", X)
    assert "aten.lgamma" in graphmill("inspect", path).stdout
    assert "aten.digamma" in graphmill("convert", path, status=1).stderr


# Interfaces and names.


def test_the_flags_give_a_script_its_shapes_and_types(graphmill, save):
    path = save(nn.Embedding(9, 2), "scripted")
    assert "--input input=" in graphmill("inspect", path, status=1).stderr
    assert "input: int64[1, input_dim1]" in graphmill("inspect", path, "--input", "input=1,8..64:int64").stdout
    assert "not an element type" in graphmill("inspect", path, "--input", "input=1:long", status=2).stderr


def test_an_export_keeps_its_ranges_and_the_keys_of_its_result(graphmill, save):
    shapes = [{0: torch.export.Dim("batch", max=8)}]
    path = save(Function(lambda x: {"sum": x.sum(0), "both": (x + 1, -x)}), "exported", X, dynamic_shapes=shapes)
    assert list(graphmill.run(path, {"x": X[:1].numpy()})) == ["sum", "both_0", "both_1"]
    assert "limits the dimension" in graphmill("inspect", path, "--dim", "x_dim0=9", status=2).stderr


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(300, 16), nn.Linear(16, 300, bias=False)
        self.position = nn.Parameter(torch.randn(1, 5, 16))
        self.blocks = nn.Sequential(*(nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 16), nn.GELU()) for _ in range(2)))
        self.head.weight = self.embed.weight
        for parameter in self.parameters():
            nn.init.normal_(parameter)

    def forward(self, ids):
        return self.head(self.blocks(self.embed(ids) + self.position.expand(2, -1, -1)))


@pytest.mark.parametrize("form", ["exported", "traced", "dynamo"])
def test_code_has_the_modules_and_parameters_of_the_original(graphmill, save, form):
    net, ids = Tied().eval(), torch.arange(10).view(2, 5)
    path = graphmill.folder / "model.onnx" if form == "dynamo" else save(net, form, ids)
    if form == "dynamo":
        torch.onnx.export(net, (ids,), path, verbose=False)
    code = graphmill.convert(path, "code", "--to", "pytorch")
    model = load_code(code)
    compare(arrays(model(ids)), arrays(net(ids)), 1e-5)
    assert len(list(model.parameters())) == len(list(net.parameters()))
    keys = set(load_file(code / "model.safetensors"))
    assert {key for key in net.state_dict() if key.startswith("blocks")} <= keys
    assert form == "dynamo" or keys <= net.state_dict().keys()
    assert (
        "self.blocks[" in Path(code, "model.py").read_text() or "in self.blocks" in Path(code, "model.py").read_text()
    )


def test_a_module_path_names_its_ops(graphmill, save):
    path = save(Tied().eval(), "exported", torch.arange(10).view(2, 5))
    graphmill(
        "convert",
        path,
        "-o",
        "out.mil",
        "--precision",
        "float16",
        "--pass-option",
        r"add_fp16_cast.skip_ops_by_name=blocks\.1\.2",
    )
    gelus = [line for line in (graphmill.folder / "out.mil").read_text().splitlines() if "= gelu(" in line]
    assert ["fp32" in line for line in gelus] == [False, True]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_range_of_integers_between_fractions(graphmill, save, dtype):
    net = Function(lambda x: (-x, torch.arange(-0.9, 2.1, 2.0, dtype=dtype), torch.arange(0.7, 9, 1.5, dtype=dtype)))
    check(graphmill, save(net, "traced", X), net, X, "--input", "x=4,6")


def test_an_integer_zero_to_a_negative_power(graphmill, save):
    net, x = Function(lambda x: x[0] ** x[1]), torch.tensor([[0, 0, 0, -1, 3], [-2, 0, 2, -3, 2]], dtype=torch.int32)
    written = graphmill.convert(save(net, "exported", x), "out.onnx")
    compare(list(onnxruntime_outputs(written, {"x": x.numpy()}).values()), arrays(net(x)), 0)
