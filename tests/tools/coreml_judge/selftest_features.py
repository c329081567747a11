"""States, functions, images, pipelines and compression against PyTorch: python -m coreml_judge.selftest_features

coremltools writes each package. Each is then corrupted in the ways that a writer of that feature might get wrong.
"""

import contextlib
import io
import logging
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_convert

from . import JudgeError, check_detector, from_pixels, load, to_pixels
from .apple import FeatureTypes_pb2, Model_pb2, ct

_MODEL = "Data/com.apple.CoreML/model.mlmodel"
_ARRAY = FeatureTypes_pb2.ArrayFeatureType
_CONTEXT, _WIDTH, _CLASSES = 16, 32, 3

Verdicts = Iterator[tuple[bool, str]]


def _convert(net: nn.Module, examples: list[Tensor], inputs: list, outputs: list, **options: Any) -> Any:
    options = {"minimum_deployment_target": ct.target.iOS18, "skip_model_load": True} | options
    return ct.convert(
        torch.jit.trace(net.eval(), examples, check_trace=False), inputs=inputs, outputs=outputs, **options
    )


def _saved(model: Any, path: Path) -> Path:
    model.save(str(path))
    return path


def _agrees(what: str, got: np.ndarray, want: Tensor, tolerance: float) -> tuple[bool, str]:
    error = np.abs(got - want.numpy()).max() / want.abs().max().item() if got.shape == want.shape else np.inf
    return error <= tolerance, f"{what}: error {error:.0e}"


def _refused(words: str, action: Callable[[], object]) -> tuple[bool, str]:
    try:
        action()
    except JudgeError as error:
        return words in str(error), f"refused: {str(error)[:140]}"
    return False, f"accepted, instead of: {words}"


def _corrupted(good: Path, words: str, corrupt: Callable[[Model_pb2.Model], object]) -> tuple[bool, str]:
    bad = shutil.copytree(good, good.with_name("bad.mlpackage"), dirs_exist_ok=True)
    spec = Model_pb2.Model.FromString((bad / _MODEL).read_bytes())
    corrupt(spec)
    (bad / _MODEL).write_bytes(spec.SerializeToString())
    return _refused(words, lambda: load(bad))


class _Attention(nn.Module):
    """One head that keeps its keys and values. The mask's width says how many there are."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.register_buffer("cache", torch.zeros(2, _CONTEXT, _WIDTH))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        (q, k, v), end = self.project(x).split(_WIDTH, -1), mask.shape[-1]
        self.cache[:, end - x.shape[1] : end] = torch.cat([k, v])
        return (q @ self.cache[0, :end].T / _WIDTH**0.5 + mask).softmax(-1) @ self.cache[1, :end]


def states_and_functions(folder: Path) -> Verdicts:
    net, x, merged = _Attention(), torch.randn(1, 9, _WIDTH), ct.utils.MultiFunctionDescriptor()
    causal = torch.full((9, 9), -1e4).triu(1)
    want = nn.functional.scaled_dot_product_attention(*net.project(x).split(_WIDTH, -1), is_causal=True)
    for name, length in (("prefill", 4), ("decode", 1)):
        shapes = {"x": (1, length, _WIDTH), "mask": (length, ct.RangeDim(length, _CONTEXT))}
        inputs = [ct.TensorType(key, shape, np.float16) for key, shape in shapes.items()]
        states = [ct.StateType(ct.TensorType(shape=net.cache.shape), "cache")]
        model = _convert(net, [x[:, :length], causal[:length, :4]], inputs, [ct.TensorType("y")], states=states)
        merged.add_function(str(_saved(model, folder / f"{name}.mlpackage")), "main", name)
    merged.default_function_name, good = "decode", folder / "functions.mlpackage"
    ct.utils.save_multifunction(merged, str(good))

    decode = load(good)
    prefill, state, results = decode.function("prefill"), decode.make_state(), []
    for begin, end in ((0, 4), (4, 5), (5, 9)):
        feed = {"x": x[:, begin:end].numpy(), "mask": causal[begin:end, :end].numpy()}
        results.append((decode if end - begin == 1 else prefill).predict(feed, state)["y"])
    yield _agrees("two functions, one state, three calls", np.concatenate(results, 1), want, 3e-3)
    yield _agrees("the keys in the state", state["cache"][0, :9], net.project(x)[0, :, _WIDTH : 2 * _WIDTH], 2e-3)
    yield decode.functions == ["decode", "prefill"] and results[0].dtype == np.float16, "default first; float16 out"
    sizes = [(path / _MODEL).with_name("weights").joinpath("weight.bin").stat().st_size for path in folder.iterdir()]
    yield len(set(sizes)) == 1, f"the weights are shared: {sizes} bytes"
    yield _refused("the state holds", lambda: prefill.predict(feed, {"cache": state["cache"][:, :8]}))
    yield _refused("describes no function", lambda: load(good, "main"))
    yield _corrupted(good, "is not described", lambda s: setattr(s.description, "defaultFunctionName", "main"))
    yield _corrupted(good, "described twice", lambda s: s.description.functions.append(s.description.functions[0]))
    yield _corrupted(good, "no top-level", lambda s: s.description.input.extend(s.description.functions[0].input))
    yield _corrupted(good, "has no function", lambda s: s.mlProgram.functions.pop("prefill"))
    alone = folder / "decode.mlpackage"
    yield _corrupted(alone, "function has", lambda s: s.description.input.append(s.description.state.pop()))
    for words, field, value in (("described as fp32", "dataType", _ARRAY.FLOAT32), ("default", "floatDefaultValue", 1)):
        yield _corrupted(
            alone, words, lambda s, f=field, v=value: setattr(s.description.state[0].type.stateType.arrayType, f, v)
        )


class _Filter(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return 128 + 400 * super().forward(x)


def images(folder: Path) -> Verdicts:
    photo, layouts = torch.randint(256, (7, 9, 3), dtype=torch.uint8), ct.colorlayout
    for layout, channels in (
        (layouts.RGB, 3),
        (layouts.BGR, 3),
        (layouts.GRAYSCALE, 1),
        (layouts.GRAYSCALE_FLOAT16, 1),
    ):
        net = _Filter(nn.Conv2d(3, channels, 3))
        size = [ct.RangeDim(5, 12), ct.RangeDim(5, 12)] if layout == layouts.BGR else [7, 9]
        inputs = [ct.ImageType("x", (1, 3, *size), 1 / 255, color_layout=layouts.BGR)]
        model = _convert(net, [torch.rand(1, 3, 7, 9)], inputs, [ct.ImageType("y", color_layout=layout)])
        judged = load(_saved(model, folder / f"{layout.name}.mlpackage"))
        got = to_pixels(judged.outputs[0], judged.predict({"x": from_pixels(judged.inputs[0], photo.numpy())})["y"])
        want = net(photo.flip(2).permute(2, 0, 1) / 255).permute(1, 2, 0).squeeze(2)
        want = want if layout == layouts.GRAYSCALE_FLOAT16 else want.clamp(0, 255)
        yield _agrees(f"{layout.name} output", got, want.flip(2) if layout == layouts.BGR else want, 4e-3)
    fixed, flexible = folder / "RGB.mlpackage", folder / "BGR.mlpackage"
    yield _corrupted(fixed, "function has", lambda s: setattr(s.description.output[0].type.imageType, "width", 9))
    yield _corrupted(fixed, "function has", lambda s: setattr(s.description.output[0].type.imageType, "colorSpace", 10))
    yield _corrupted(
        flexible, "size range", lambda s: s.description.output[0].type.imageType.ClearField("imageSizeRange")
    )


class _Detector(nn.Conv2d):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        rows = (8 * super().forward(x - 0.5)).sigmoid()[0].flatten(1).T
        return rows[:, 4:], rows[:, :4]


def _with_suppression(first: Any, per_class: bool, rows: tuple[int, int]) -> Any:
    """The pipeline that object detectors ship as, put together with coremltools' Pipeline class."""
    head, spec = first.get_spec(), Model_pb2.Model(specificationVersion=5)
    nms = spec.nonMaximumSuppression
    for raw, name, columns in zip(head.description.output, ("confidence", "coordinates"), (_CLASSES, 4)):
        raw.type.multiArrayType.shape[:] = 36, columns
        spec.description.input.append(raw)
        array = spec.description.output.add(name=name).type.multiArrayType
        array.dataType = _ARRAY.FLOAT32
        for low, high in (rows, (columns, columns)):
            array.shapeRange.sizeRanges.add(lowerBound=low, upperBound=high)
        setattr(nms, f"{name}InputFeatureName", raw.name)
        setattr(nms, f"{name}OutputFeatureName", name)
    for name, value in (("iouThreshold", 0.3), ("confidenceThreshold", 0.6)):
        spec.description.input.add(name=name).type.doubleType.SetInParent()
        setattr(nms, f"{name}InputFeatureName", name)
        setattr(nms, name, value)
    nms.pickTop.perClass = per_class
    nms.stringClassLabels.vector.extend("abc")
    pipeline = ct.models.pipeline.Pipeline([("x", ct.models.datatypes.Double())], ["y"])
    pipeline.add_model(head)
    pipeline.add_model(spec)
    description = Model_pb2.ModelDescription(input=[*head.description.input, *spec.description.input[2:]])
    description.output.extend(spec.description.output)
    description.input[1].type.isOptional = description.input[2].type.isOptional = True
    pipeline.spec.description.CopyFrom(description)
    pipeline.spec.specificationVersion = max(head.specificationVersion, 5)
    return ct.models.MLModel(pipeline.spec, weights_dir=first.weights_dir, skip_model_load=True)


def detectors(folder: Path) -> Verdicts:
    net, x = _Detector(3, 4 + _CLASSES, 4, 4), torch.randint(256, (1, 3, 24, 24)).float()
    scores, boxes = net(x / 255)
    for name, per_class, rows in (("any.mlpackage", True, (0, -1)), ("few.mlpackage", False, (5, 5))):
        outputs = [ct.TensorType("scores"), ct.TensorType("boxes")]
        first = _convert(
            net, [x], [ct.ImageType("image", x.shape, 1 / 255)], outputs, compute_precision=ct.precision.FLOAT32
        )
        model = load(_saved(_with_suppression(first, per_class, rows), folder / name))
        check_detector(model)
        for given in ({}, {"iouThreshold": 0.05, "confidenceThreshold": 0.9}):
            best, labels = scores.max(1)
            order = batched_nms(
                box_convert(boxes, "cxcywh", "xyxy"), best, labels * per_class, given.get("iouThreshold", 0.3)
            )
            want = torch.cat([scores, boxes], 1)[order[best[order] >= given.get("confidenceThreshold", 0.6)]]
            want = nn.functional.pad(want, (0, 0, 0, rows[0] - len(want))) if rows[0] else want
            got = np.concatenate([*model.predict({"image": x.numpy()} | given).values()], 1)
            yield _agrees(f"{name}, {len(want)} of 36 boxes", got, want, 1e-5)

    def nms(spec: Model_pb2.Model) -> Model_pb2.Model:
        return spec.pipeline.models[1]

    def array(feature: Model_pb2.FeatureDescription) -> _ARRAY:
        return feature.type.multiArrayType

    for words, corrupt in (
        ("its source", lambda s: array(s.pipeline.models[0].description.output[0]).ClearField("shape")),
        ("its source", lambda s: setattr(array(nms(s).description.input[0]), "dataType", _ARRAY.DOUBLE)),
        ("comes from neither", lambda s: s.description.input.pop()),
        ("only a pipeline's", lambda s: setattr(nms(s).description.input[2].type, "isOptional", True)),
        ("not both", lambda s: array(nms(s).description.output[0]).shape.extend([1, _CLASSES])),
        ("4 labels", lambda s: nms(s).nonMaximumSuppression.stringClassLabels.vector.append("d")),
        ("not all one of", lambda s: setattr(nms(s), "specificationVersion", 3)),
        ("above the pipeline's", lambda s: setattr(s, "specificationVersion", 5)),
        ("name of its own", lambda s: s.pipeline.names.append("only")),
    ):
        yield _corrupted(folder / "any.mlpackage", words, corrupt)


def _dense() -> nn.Sequential:
    return nn.Sequential(nn.Linear(64, 96), nn.Tanh(), nn.Linear(96, 64), nn.Tanh(), nn.Linear(64, 96))


def chunks(folder: Path) -> Verdicts:
    net, x = _dense(), torch.randn(2, 64)
    halves = [
        _convert(part, [given], [ct.TensorType(source, given.shape)], [ct.TensorType(name)])
        for part, given, source, name in ((net[:2], x, "x", "h"), (net[2:], net[:2](x), "h", "y"))
    ]
    model = load(_saved(ct.utils.make_pipeline(*halves), folder / "chunks.mlpackage"))
    yield _agrees("a pipeline of two programs, float16 between", model.predict({"x": x.numpy()})["y"], net(x), 3e-3)


def joint_compression(folder: Path) -> Verdicts:
    """The reference is the torch model with the weights that coremltools itself decompresses."""
    opt, net, x = ct.optimize.coreml, _dense(), torch.randn(2, 64)
    grouped = {"granularity": "per_grouped_channel", "group_size": 16, "enable_per_channel_scale": True}
    steps = {
        "prune": (opt.prune_weights, opt.OpMagnitudePrunerConfig(0.6)),
        "table": (opt.palettize_weights, opt.OpPalettizerConfig("uniform", 4)),
        "tables": (opt.palettize_weights, opt.OpPalettizerConfig("uniform", 3, **grouped)),
        "int8": (
            opt.linear_quantize_weights,
            opt.OpLinearQuantizerConfig(granularity="per_tensor", weight_threshold=0),
        ),
        "int4": (opt.linear_quantize_weights, opt.OpLinearQuantizerConfig("linear", "int4", "per_block", 16)),
    }
    plain = _convert(
        net, [x], [ct.TensorType("x", x.shape)], [ct.TensorType("y")], compute_precision=ct.precision.FLOAT32
    )
    for recipe in ("table int8", "tables", "prune int4", "prune table", "prune table int8"):
        model = plain
        for index, (compress, config) in enumerate(steps[word] for word in recipe.split()):
            only_weights = opt.OptimizationConfig(op_type_configs={"linear": config})
            model = compress(
                model, only_weights if index == 0 else opt.OptimizationConfig(config), joint_compression=index > 0
            )
        judged = load(_saved(model, folder / f"{recipe.replace(' ', '_')}.mlpackage"))
        linears = opt.decompress_weights(model)._mil_program.functions["main"].find_ops(op_type="linear")
        for layer, op in zip(net[::2], linears, strict=True):
            layer.load_state_dict({"weight": torch.tensor(op.weight.val), "bias": torch.tensor(op.bias.val)})
        chain = " + ".join(name.removeprefix("constexpr_") for name in judged.op_counts if "constexpr" in name)
        yield _agrees(f"{recipe} ({chain})", judged.predict({"x": x.numpy()})["y"], net(x), 1e-5 if "+" in chain else 0)


class _Rounded(nn.Conv2d):
    """Activations pass through torch's own quantised tensors: per tensor before, per channel after."""

    def forward(self, x: Tensor) -> Tensor:
        y = super().forward(torch.quantize_per_tensor(x, 0.017, 120, torch.quint8).dequantize())
        scales, zeros = torch.tensor([0.005, 0.01, 0.02, 0.04]), torch.tensor([0, -3, 5, 20])
        return torch.quantize_per_channel(y, scales, zeros, 1, torch.qint8).dequantize()


def quantised_activations(folder: Path) -> Verdicts:
    net, x = _Rounded(3, 4, 3), torch.randn(1, 3, 8, 8)
    model = _convert(
        net, [x], [ct.TensorType("x", x.shape)], [ct.TensorType("y")], compute_precision=ct.precision.FLOAT32
    )
    judged = load(_saved(model, folder / "activations.mlpackage"))
    yield _agrees(f"{judged.op_counts['quantize']} quantize ops", judged.predict({"x": x.numpy()})["y"], net(x), 1e-6)


CHECKS = (states_and_functions, images, detectors, chunks, joint_compression, quantised_activations)


@torch.no_grad()
def main() -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    passed = []
    for check in CHECKS:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
            for right, text in check(Path(folder)):
                print(f"{'ok    ' if right else 'FAILED'}  {text}", flush=True)
                passed.append(bool(right))
    print(f"{sum(passed)} of {len(passed)} checks passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
