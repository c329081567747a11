import json

import numpy as np
import pytest

TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]


@pytest.fixture
def echo(graphmill):
    """Passes arrays through a model that changes nothing."""

    def run(save, arrays, status=0):
        inputs = [{"name": name, "dtype": x.dtype.name if status == 0 else "fp32"} for name, x in arrays.items()]
        graph = {"graphmill": 1, "inputs": inputs, "outputs": list(arrays)}
        (graphmill.folder / "echo.json").write_text(json.dumps(graph))
        save(graphmill.folder / "données 1.npz", **arrays)
        done = graphmill("run", "echo.json", "--inputs", "données 1.npz", "-o", "out.npz", status=status)
        return done.stderr if status else dict(np.load(graphmill.folder / "out.npz"))

    return run


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_read_as_numpy_saves_them(echo, save):
    rng = np.random.default_rng(0)
    arrays = {"scalar": np.array(1.5), "empty": np.zeros((0, 3)), "größer": rng.random(300_000)}
    for name in TYPES:
        x = rng.uniform(-1, 100, (2, 3, 5)).clip(0).astype(name)
        swapped = x.astype(x.dtype.newbyteorder(">"))
        arrays |= {name: x, f"{name}/fortran": np.asfortranarray(x), f"{name}/big": np.asfortranarray(swapped)}
    outputs = echo(save, arrays)
    assert list(outputs) == list(arrays)
    for name, x in arrays.items():
        np.testing.assert_array_equal(outputs[name], x.astype(x.dtype.name), strict=True)


@pytest.mark.parametrize("array", [np.array(["a"]), np.array([{}]), np.zeros(1, "f4,i4"), np.zeros(1, "c8")])
def test_an_array_of_anything_but_numbers_is_refused(echo, array):
    assert 'array "x": its dtype' in echo(np.savez, {"x": array}, status=1)
