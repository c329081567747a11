"""Packages that coremltools writes are read as the judge and PyTorch run them; ours have what apps ask for."""

import json
import shutil
from types import SimpleNamespace

import coremltools as ct
import numpy as np
import onnx
import pytest
import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import types
from coremltools.models import compute_device, compute_plan
from torch import nn

import apple_runtime
import nn_judge
from cases import find_cases
from harness import EXAMPLES, assert_close, onnxruntime_outputs, random_floats
from mil_programs import INPUTS, PROGRAMS, lists

MODEL_FILE = "Data/com.apple.CoreML/model.mlmodel"
MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
NORMALISED = ["--image-scale", "1/255", "--image-mean", "0.485,0.456,0.406", "--image-std", "0.229,0.224,0.225"]


def save(model, path, target="iOS17", **options):
    options = {"compute_precision": ct.precision.FLOAT32, "skip_model_load": True} | options
    ct.convert(model, minimum_deployment_target=getattr(ct.target, target), **options).save(str(path))
    return path


def spec_of(package):
    return ct.proto.Model_pb2.Model.FromString((package / MODEL_FILE).read_bytes())


def assert_same_by_name(actual, expected, tolerance=1e-4):
    assert list(actual) == list(expected)
    faults = []
    for name in expected:
        try:
            assert_close({name: np.atleast_1d(actual[name])}, {name: expected[name]}, tolerance)
        except Exception as error:
            faults.append(f"{name}: {error}")
    assert not faults


@pytest.mark.parametrize(("build", "target"), PROGRAMS)
def test_ops_mean_what_the_judge_says(graphmill, judge, tmp_path, build, target):
    specs = [mb.TensorSpec(a.shape, types.numpy_type_to_builtin_type(a.dtype)) for a in INPUTS.values()]
    program = mb.program(specs, opset_version=getattr(ct.target, target))(lambda x, steps, n: [*build(x, steps, n)])
    package = save(program, tmp_path / "m.mlpackage", target, pass_pipeline=ct.PassPipeline.EMPTY)
    expected = judge.predict(package, INPUTS)
    assert_same_by_name(graphmill.run(package, INPUTS), expected)
    if build is lists:
        assert "list_" in graphmill("convert", package, "-o", "back.onnx", status=1).stderr
    else:
        assert_same_by_name(onnxruntime_outputs(graphmill.convert(package, "back.onnx"), INPUTS), expected)


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Hardswish(), nn.MaxPool2d(2))
        self.up = nn.Sequential(nn.ConvTranspose2d(8, 8, 2, 2), nn.GroupNorm(2, 8), nn.Upsample(scale_factor=2))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(11, 5), nn.Softmax(1))

    def forward(self, x):
        return self.head(torch.cat([self.up(self.down(x)), x], 1))


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.norm = nn.Embedding(50, 16), nn.Linear(16, 48), nn.LayerNorm(16)
        self.lstm = nn.LSTM(16, 6, batch_first=True, bidirectional=True)

    def forward(self, x):
        hidden = self.embed(x)
        heads = (part.reshape(1, -1, 2, 8).transpose(1, 2) for part in self.mix(hidden).chunk(3, -1))
        attended = nn.functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        return self.lstm(self.norm(hidden + nn.functional.gelu(attended)))[0][:, 1:]


def traced(kind, example):
    torch.manual_seed(0)
    return torch.jit.trace(kind().eval(), torch.from_numpy(example))


@pytest.mark.parametrize(
    ("kind", "shape", "samples"),
    [
        (Vision, ct.EnumeratedShapes([(1, 3, 8, 8), (1, 3, 16, 16)]), [random_floats(1, 3, n, n) for n in (8, 16)]),
        (Language, (1, ct.RangeDim(2, 20)), [np.arange(3, 3 + n, dtype=np.int32)[None] for n in (4, 9)]),
    ],
)
def test_packages_from_pytorch_run_and_convert(graphmill, tmp_path, kind, shape, samples):
    model = traced(kind, samples[0])
    package = save(model, tmp_path / "m.mlpackage", inputs=[ct.TensorType("x", shape, samples[0].dtype)])
    back = graphmill.convert(package, "back.onnx", "--verify")
    for x in samples:
        expected = {"y": model(torch.from_numpy(x)).detach().numpy()}
        assert_close(graphmill.run(package, {"x": x}), expected)
        assert_close(onnxruntime_outputs(back, {"x": x}), expected)
    graphmill.convert(package, "again.mlpackage", "--verify")


def test_a_float16_image_classifier_keeps_its_interface(graphmill, judge, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 3, 8, 8)).astype(np.float32)
    model = traced(Vision, pixels)
    package = save(
        model,
        tmp_path / "m.mlpackage",
        inputs=[ct.ImageType("x", pixels.shape, scale=1 / 255, color_layout=ct.colorlayout.BGR)],
        classifier_config=ct.ClassifierConfig([10, 20, 30, 40, 50], "kind"),
        compute_precision=ct.precision.FLOAT16,
    )
    assert_close(graphmill.run(package, {"x": pixels}), {"y": model(torch.tensor(pixels / 255)).detach().numpy()}, 2e-2)
    again = graphmill.convert(package, "again.mlpackage", "--verify")
    before, after = (spec_of(each).description for each in (package, again))
    assert after.input[0].type == before.input[0].type
    assert [(port.name, port.type) for port in after.output] == [(port.name, port.type) for port in before.output]
    assert judge.predict(again, {"x": pixels})["kind"] == judge.predict(package, {"x": pixels})["kind"]


def test_a_state_becomes_an_input_and_an_output(graphmill, tmp_path):
    specs = [mb.TensorSpec((2,), types.fp16), mb.StateTensorSpec((2,), types.fp16)]

    @mb.program(specs, opset_version=ct.target.iOS18)
    def program(x, total):
        updated = mb.coreml_update_state(state=total, value=mb.add(x=mb.read_state(input=total), y=x))
        return mb.square(x=updated, name="y")

    results = graphmill.run(save(program, tmp_path / "m.mlpackage", "iOS18"), {"x": [1.0, 2.0], "total": [3.0, 4.0]})
    assert {name: array.tolist() for name, array in results.items()} == {"y": [16, 36], "total_next": [4, 6]}


def operations(spec):
    function = spec.mlProgram.functions["main"]
    return function.block_specializations[function.opset].operations


def first(spec, kind):
    return next(op for op in operations(spec) if op.type == kind)


def blob(spec):
    values = (op.attributes["val"] for op in operations(spec) if op.type == "const")
    return next(value.blobFileValue for value in values if value.HasField("blobFileValue"))


def edit(package, change):
    spec = spec_of(package)
    change(spec)
    (package / MODEL_FILE).write_bytes(spec.SerializeToString())


@pytest.fixture
def digits(graphmill):
    return graphmill.convert(EXAMPLES / "digits.onnx", "digits.mlpackage", "--precision", "float32", "--dim", "batch=1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda spec: setattr(blob(spec), "fileName", "@model_path/../../../outside.bin"), "outside.bin"),
        (lambda spec: setattr(blob(spec), "fileName", "weight.bin"), "is not in the package"),
        (lambda spec: setattr(blob(spec), "offset", 1 << 40), "weight.bin"),
        (lambda spec: setattr(spec.mlProgram.functions["main"], "opset", "CoreML99"), "CoreML99"),
        (lambda spec: spec.neuralNetwork.SetInParent(), "its network has no layers"),
        (lambda spec: first(spec, "conv").inputs.pop("weight"), "weight is missing"),
        (lambda spec: setattr(first(spec, "conv").inputs["x"].arguments[0], "name", "lost"), '"lost" is not defined'),
        (lambda spec: first(spec, "conv").outputs[0].type.tensorType.dimensions[1].constant.Clear(), "is declared"),
    ],
)
def test_a_bad_package_is_refused_with_the_cause(graphmill, digits, change, message):
    edit(digits, change)
    assert message in graphmill("inspect", digits, status=1).stderr


def test_missing_and_short_files_are_named(graphmill, digits):
    model = (digits / MODEL_FILE).read_bytes()
    (digits / MODEL_FILE).write_bytes(model[: len(model) // 2])
    assert "cut short" in graphmill("inspect", digits, status=1).stderr
    (digits / MODEL_FILE).write_bytes(model)
    shutil.rmtree(digits / "Data/com.apple.CoreML/weights")
    assert "weight.bin" in graphmill("inspect", digits, status=1).stderr


def test_an_unknown_op_is_opaque(graphmill, digits):
    edit(digits, lambda spec: setattr(first(spec, "relu"), "type", "future_op"))
    assert "mil.future_op" in graphmill("inspect", digits).stdout
    assert "no definition" in graphmill("convert", digits, "-o", "back.onnx", status=1).stderr


def test_verify_finds_the_op_that_a_package_gets_wrong(graphmill, digits):
    edit(digits, lambda spec: setattr(first(spec, "relu"), "type", "abs"))
    relu = next(node for node in onnx.load(EXAMPLES / "digits.onnx").graph.node if node.op_type == "Relu")
    assert f'Relu "{relu.name}"' in graphmill("verify", EXAMPLES / "digits.onnx", digits, status=3).stderr


@pytest.mark.parametrize(
    ("shape", "flags", "colours"),
    [
        ("n,3,h,w", ["--image", "x", "--dim", "h=2..9", "--dim", "w=3..7"], "RGB"),
        ("1,h,w,3", ["--image", "x=bgr", "--image-layout", "NHWC", "--dim", "h=4,8", "--dim", "w=5"], "BGR"),
        ("3,4,5", ["--image", "x=RGB"], "RGB"),
    ],
)
def test_an_image_input_takes_pixels(graphmill, judge, onnx_model, shape, flags, colours):
    model = onnx_model(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Tanh(x) }}")
    package = graphmill.convert(model, "m.mlpackage", *flags, *NORMALISED, "--precision", "float32", "--verify")
    image = spec_of(package).description.input[0].type.imageType
    assert image.ColorSpace.Name(image.colorSpace) == colours
    pixels = np.random.default_rng(0).integers(0, 256, (1, 3, 4, 5)).astype(np.float32)
    y = np.tanh((pixels / 255 - MEAN[:, None, None]) / STD[:, None, None])
    y = y.transpose(0, 2, 3, 1) if "NHWC" in flags else y[0] if shape == "3,4,5" else y
    assert_close(judge.predict(package, {"x": pixels}), {"y": y})
    graphmill("verify", model, package)


def test_a_classifier_names_the_digit_in_a_grey_image(graphmill, judge):
    flags = ["--image", "image", "--image-scale", "1/255", "--labels", EXAMPLES / "digits.labels.txt"]
    renamings = ["--rename", "image=drawing", "--rename", "classLabel=digit"]
    data = ["--verify", "--report", "report.json"]
    package = graphmill.convert(EXAMPLES / "digits.onnx", "m.mlpackage", *flags, *renamings, *data)
    description = spec_of(package).description
    assert description.input[0].type.imageType.colorSpace == ct.proto.FeatureTypes_pb2.ImageFeatureType.GRAYSCALE
    assert (description.predictedFeatureName, description.predictedProbabilitiesName) == ("digit", "classLabel_probs")
    model, labels = judge.load(package), (EXAMPLES / "digits.labels.txt").read_text().split()
    images = np.load(EXAMPLES / "digits.npz")["image"]
    assert [model.predict({"drawing": image[None] * 255})["digit"] for image in images] == labels
    assert json.loads((graphmill.folder / "report.json").read_text())["verification"]["passed"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.txt", 'thé\r\n "a, ""b""" \r\nc\r\n\r\n'.encode("utf-16")),
        ("l.json", '["thé", "a, \\"b\\"", "c"]'.encode("utf-8-sig")),
        ("l.json", '{"id2label": {"2": "c", "0": "thé", "1": "a, \\"b\\""}}'.encode()),
    ],
)
def test_labels_are_read_as_people_save_them(graphmill, judge, onnx_model, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    model = onnx_model("g (float[n,3] x) => (float[n,3] other, float[n,3] y) { other = Abs(x) y = Neg(x) }")
    package = graphmill.convert(model, "m.mlpackage", "--labels", name, "--labels-for", "y", "--verify")
    results = judge.predict(package, {"x": np.array([[1, -2, 3]])})
    assert list(results) == ["other", "classLabel", "classLabel_probs"]
    assert results["classLabel_probs"] == {"thé": -1, 'a, "b"': 2, "c": -3}


def test_metadata_comes_from_the_model_and_from_flags(graphmill, judge, onnx_model):
    path = onnx_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model = onnx.load(path)
    model.doc_string, model.model_version = "Negates.\nTwice over.", 7
    onnx.helper.set_model_props(model, {"author": "A lab", "license": "MIT", "task": "demo"})
    onnx.save(model, path)
    package = graphmill.convert(path, "m.mlpackage", "--author", "Équipe", "--metadata", "a=b=c", "--rename", "y=out")
    metadata = spec_of(package).description.metadata
    assert (metadata.author, metadata.license, metadata.versionString) == ("Équipe", "MIT", "7")
    assert metadata.shortDescription == "Negates.\nTwice over."
    assert dict(metadata.userDefined).items() >= {"task": "demo", "a": "b=c"}.items()
    assert judge.predict(package, {"x": np.array([1, 2])})["out"].tolist() == [-1, -2]


def test_the_script_for_macos_works_with_the_judge_in_apples_place(judge, onnx_model, tmp_path):
    model, x = onnx_model("g (float[n] x) => (float[n] y) { y = Neg(x) }"), random_floats(3)
    for name, y in {"good": -x, "bad": x}.items():
        (data := tmp_path / "cases" / name / "test_data_set_0").mkdir(parents=True)
        shutil.copy(model, data.parent)
        onnx.save_tensor(onnx.numpy_helper.from_array(x), data / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(y), data / "output_0.pb")
    apple_runtime.write(tmp_path / "out", find_cases([tmp_path / "cases"]), "iOS17")

    def load(path):
        return lambda xs: [(nn_judge if path.suffix == ".mlmodel" else judge).predict(path, {"x": xs[0]})["y"]]

    verdicts = apple_runtime.run(tmp_path / "out", load)
    for name in ("float32", "float32.mlmodel"):
        assert verdicts[f"good {name}"] == "right"
        assert verdicts[f"bad {name}"].startswith("FAILED")


def test_the_script_for_macos_records_a_compute_plan(tmp_path):
    """The plan is made up, of coremltools' own classes."""
    result = compute_plan.MLModelStructureProgramNamedValueType("y", None)
    relu = compute_plan.MLModelStructureProgramOperation({}, "relu", [result], [], None)
    block = compute_plan.MLModelStructureProgramBlock([], [relu], ["y"])
    program = compute_plan.MLModelStructureProgram({"main": compute_plan.MLModelStructureProgramFunction([], block)})
    cpu = object.__new__(compute_device.MLCPUComputeDevice)  # only a Mac can initialise one
    plan = SimpleNamespace(
        model_structure=compute_plan.MLModelStructure(None, program, None),
        get_compute_device_usage_for_mlprogram_operation=lambda _: compute_plan.MLComputePlanDeviceUsage(cpu, [cpu]),
        get_estimated_cost_for_mlprogram_operation=lambda _: compute_plan.MLComputePlanCost(0.5),
    )
    (tmp_path / "case/float16.mlpackage").mkdir(parents=True)
    apple_runtime.record_plans(tmp_path, lambda _: plan)
    [found] = json.loads((tmp_path / "case/float16.plan.json").read_text())["main"]
    assert (found["op"], found["outputs"], found["preferred"], found["cost"]) == (
        "relu",
        ["y"],
        "MLCPUComputeDevice",
        0.5,
    )
