"""Samples as people hold them, written as the .npz files that the program reads."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import UsageError
from ._reports import Port

Arrays = dict[str, Any]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def are_paths(data: object) -> bool:
    return is_path(data) or (isinstance(data, list | tuple) and bool(data) and all(map(is_path, data)))


def as_array(value: Any) -> Any:
    if hasattr(value, "detach"):  # PyTorch's, whose bfloat16 NumPy lacks
        value = value.detach().cpu()
        return (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    return np.asarray(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    elif value is not None:
        yield value


def samples_in(data: Any) -> Iterable[Any]:
    """An array, a tuple of a model's inputs or a dictionary of them is one sample. Anything else holds several."""
    return [data] if hasattr(data, "shape") or isinstance(data, tuple | Mapping) else data


def named(value: Any, ports: Sequence[Port], what: str = "input") -> Arrays:
    """By the keys of a dictionary if they are the ports' names, and else in order."""
    names, arrays = [port.name for port in ports], [as_array(leaf) for leaf in leaves(value)]
    if isinstance(value, Mapping) and set(names) <= set(value):
        return {name: as_array(value[name]) for name in names}
    if len(arrays) != len(names):
        raise UsageError(f"a sample has {len(arrays)} arrays, and the model has the {what}s {', '.join(names)}")
    numbered = [f"output_{i}" for i in range(len(names))]  # which a SavedModel sorts as text
    return dict(zip(numbered if set(numbered) == set(names) else names, arrays))


def made_up(port: Port, size_of: Callable[[Any], int], generator: Any) -> Any:
    """Integers are 0 or 1, which any table has a row for. A mask hides nothing."""
    shape = [size if isinstance(size, int) else size_of(size) for size in port.shape or []]
    dtype = np.dtype((port.dtype or "fp32").replace("fp", "float").replace("bf16", "float32"))
    if "mask" in port.name.lower():
        return np.ones(shape, dtype)
    return (generator.standard_normal(shape) if dtype.kind == "f" else generator.integers(0, 2, shape)).astype(dtype)


def write_samples(folder: Path, samples: Iterable[Arrays]) -> Path:
    folder.mkdir()
    for index, arrays in enumerate(samples):
        np.savez(folder / f"sample_{index:05}.npz", **arrays)
    if not any(folder.iterdir()):
        raise UsageError("the data has no samples")
    return folder
