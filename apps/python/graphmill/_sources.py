"""Saves a live model as a file that the program reads. A framework is used only if the caller has imported it."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._errors import ModelError, UsageError
from ._samples import as_array, is_path, leaves

FlexibleAxes = Mapping[str, Mapping[int, str]]
"""For each input by name, its flexible axes and what they are called: {"x": {0: "batch"}}."""


@dataclass
class Source:
    path: Path
    call: Callable[[Any], Any] | None = None  # runs the live model on one sample
    example: Any = None
    shapes: dict[str, str] = field(default_factory=dict)  # for --input, where the file has none
    order: list[str] = field(default_factory=list)  # of the live model's inputs, where the file has another


@dataclass
class Example:
    """What the caller says of a live model's inputs."""

    inputs: Any = None
    flexible_axes: FlexibleAxes = field(default_factory=dict)
    dynamic_shapes: Any = None
    sizes: Mapping[str, str] = field(default_factory=dict)  # of the flexible axes, as for --dim


def _is_a(value: object, module: str, *names: str) -> bool:
    kind: Any = sys.modules.get(module)
    for name in names:
        kind = getattr(kind, name, None)
    return kind is not None and isinstance(value, kind)


def _arguments(sample: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(sample, Mapping):
        return (), dict(sample)
    return (tuple(sample) if isinstance(sample, list | tuple) else (sample,)), {}


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Leaves a model that is being trained as it was."""
    modes = {part: part.training for part in module.modules() if hasattr(part, "training")}
    try:
        for part in modes:
            part.training = False
        with sys.modules["torch"].no_grad():
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def _torch_arguments(module: Any, sample: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    torch = sys.modules["torch"]
    device = next((weight.device for weight in module.parameters()), None)
    args, kwargs = torch.utils._pytree.tree_map(
        lambda leaf: torch.as_tensor(leaf, device=device) if hasattr(leaf, "shape") else leaf, _arguments(sample)
    )
    return args, kwargs


def _torch_call(module: Any) -> Callable[[Any], Any]:
    def call(sample: Any) -> Any:
        args, kwargs = _torch_arguments(module, sample)
        with _evaluating(module):
            return module(*args, **kwargs)

    return call


def _check_axes(example: Example, names: list[str]) -> None:
    for name in example.flexible_axes.keys() - set(names):
        raise UsageError(f"flexible_axes: the model has no input {name!r}; it has {', '.join(names)}")


def _export(module: Any, example: Example) -> Any:
    torch = sys.modules["torch"]
    if example.inputs is None:
        raise UsageError("an nn.Module is Python code, which has to run to be converted; give example_inputs=(x,)")
    args, kwargs = _torch_arguments(module, example.inputs)
    bound = inspect.signature(module.forward).bind(*args, **kwargs)
    _check_axes(example, list(bound.arguments))
    shapes = torch.export.ShapesCollection()
    for name, axes in example.flexible_axes.items():
        tensor = bound.arguments[name]
        for axis in axes:  # the exporter takes a size of 1 to be fixed
            tensor = torch.cat([tensor] * 2, axis) if tensor.shape[axis] == 1 else tensor
        bound.arguments[name] = tensor
        shapes[tensor] = {axis % tensor.ndim: torch.export.Dim.DYNAMIC for axis in axes}
    kwargs = {name: bound.arguments.get(name, value) for name, value in kwargs.items()}
    try:
        with _evaluating(module):
            dynamic_shapes = shapes if example.flexible_axes else example.dynamic_shapes
            return torch.export.export(module, bound.args[: len(args)], kwargs, dynamic_shapes=dynamic_shapes)
    except Exception as error:
        raise ModelError(
            f"torch.export cannot follow the model; pass torch.jit.trace of it instead: {error}"
        ) from error


def _save_script(module: Any, example: Example, path: Path) -> Source:
    with _evaluating(module):
        module.save(str(path))
    source = Source(path, _torch_call(module), example.inputs)
    if example.inputs is None:
        return source
    args, kwargs = _arguments(example.inputs)
    names = [argument.name for argument in module.forward.schema.arguments[1:]]
    _check_axes(example, names)
    for name, tensor in (dict(zip(names, args)) | kwargs).items():
        if hasattr(tensor, "shape"):
            axes = {axis % tensor.ndim: label for axis, label in example.flexible_axes.get(name, {}).items()}
            sizes = [example.sizes.get(axes[i], "1..2048") if i in axes else str(n) for i, n in enumerate(tensor.shape)]
            dtype = str(tensor.dtype).removeprefix("torch.")
            source.shapes[name] = f"{','.join(size.replace(',', '|') for size in sizes)}:{dtype}"
    return source


def _save_function(function: Any, example: Example, path: Path) -> Source:
    tf, concrete = sys.modules["tensorflow"], function
    if hasattr(function, "get_concrete_function"):
        if example.inputs is None and function.input_signature is None:
            raise UsageError("the tf.function has no input_signature; give example_inputs=(x,)")
        args, kwargs = _arguments(() if example.inputs is None else example.inputs)
        given = inspect.signature(function.python_function).bind_partial(*args, **kwargs).arguments
        _check_axes(example, list(given))
        specs = {}
        for name, array in ((name, as_array(value)) for name, value in given.items()):
            axes = {axis % array.ndim for axis in example.flexible_axes.get(name, {})}
            specs[name] = tf.TensorSpec(
                [None if i in axes else n for i, n in enumerate(array.shape)], array.dtype, name
            )
        concrete = function.get_concrete_function(**({} if function.input_signature else specs))
    root = tf.Module()
    root.weights = list(concrete.variables)
    tf.saved_model.save(root, str(path), signatures=concrete)
    names = [spec.name or f"input_{i}" for i, spec in enumerate(leaves(concrete.structured_input_signature))]

    def by_name(sample: Any) -> Any:
        return sample if isinstance(sample, Mapping) else dict(zip(names, leaves(sample)))

    def call(sample: Any) -> Any:
        return concrete(*(tf.constant(as_array(by_name(sample)[name])) for name in names))

    return Source(path, call, example.inputs, order=names)


def _save_keras(model: Any, example: Example, folder: Path) -> Source:
    def call(sample: Any) -> Any:
        inputs = sample if isinstance(sample, Mapping) else [as_array(leaf) for leaf in leaves(sample)]
        return model(inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs, training=False)

    kinds = [type(layer) for layer in model._flatten_layers()]
    if all(kind.__module__.split(".")[0] in ("keras", "tf_keras") and kind.__name__ != "Lambda" for kind in kinds):
        model.save(folder / "model.keras")
        return Source(folder / "model.keras", call, example.inputs)
    model.export(str(folder / "model"))  # it has code of its own, which only a trace can follow
    return Source(folder / "model", call, example.inputs)


def save(model: Any, example: Example, folder: Path) -> Source:
    if is_path(model):
        return Source(Path(model), example=example.inputs)
    if _is_a(model, "keras", "Model") or _is_a(model, "tf_keras", "Model"):
        return _save_keras(model, example, folder)
    if _is_a(model, "torch", "jit", "ScriptModule"):
        return _save_script(model, example, folder / "model.pt")
    if _is_a(model, "torch", "nn", "Module"):
        sys.modules["torch"].export.save(_export(model, example), folder / "model.pt2")
        return Source(folder / "model.pt2", _torch_call(model), example.inputs)
    if _is_a(model, "torch", "export", "ExportedProgram"):
        sys.modules["torch"].export.save(model, folder / "model.pt2")
        args, kwargs = model.example_inputs or ((), {})
        own: Any = (args or kwargs) if bool(args) != bool(kwargs) else None
        return Source(
            folder / "model.pt2", _torch_call(model.module()), own if example.inputs is None else example.inputs
        )
    if _is_a(model, "tensorflow", "types", "experimental", "Callable"):
        return _save_function(model, example, folder / "model")
    if _is_a(model, "onnx", "ModelProto"):
        copy = type(model)()
        copy.CopyFrom(model)  # saving moves the weights out of the message
        sys.modules["onnx"].save(copy, folder / "model.onnx", save_as_external_data=True, location="weights")
        return Source(folder / "model.onnx", example=example.inputs)
    raise TypeError(
        f"cannot convert a {type(model).__name__}; give a path, an nn.Module, an ExportedProgram, a ScriptModule, "
        "a Keras model, a tf.function or an ONNX ModelProto"
    )
