"""The files that `--data` and `--calibrate` take."""

import json

import numpy as np
import pytest
from PIL import Image

from harness import random_floats, write_onnx

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
NORMALISATION = ["--image-scale", "1/255", "--image-mean", "0.485,0.456,0.406", "--image-std", "0.229,0.224,0.225"]
VECTOR = "g (float[1,6] x) => (float[1,6] y) { y = Tanh(x) }"
PICTURE = "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Tanh(x) }"


def trials(graphmill, model, *flags):
    graphmill("convert", model, "--verify", "--report", "report.json", *flags)
    return json.loads((graphmill.folder / "report.json").read_text())["verification"]["inputs"]


def pixels(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def normalised(picture):
    return ((picture / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)[None]


def test_a_folder_or_a_pattern_stands_for_its_samples(graphmill, onnx_model, tmp_path):
    (tmp_path / "data/more").mkdir(parents=True)
    np.savez(tmp_path / "data/b.npz", x=random_floats(1, 6))
    np.save(tmp_path / "data/more/c.npy", random_floats(1, 6))
    (tmp_path / "data/README.txt").write_text("not a sample")
    (tmp_path / "data/._b.npz").write_bytes(b"what macOS leaves on a memory stick")
    model = onnx_model(VECTOR)
    assert trials(graphmill, model, "--data", "data") == ["data/b.npz", "data/more/c.npy"]
    assert trials(graphmill, model, "--data", "data/**/*.npy") == ["data/more/c.npy"]
    assert "has no .npz" in graphmill("convert", model, "--verify", "--data", "data/*.jpg", status=2).stderr


@pytest.mark.parametrize("shape", [(3, 6), (3, 1, 6)])
def test_a_batch_is_taken_one_sample_at_a_time(graphmill, onnx_model, tmp_path, shape):
    x = random_floats(*shape)
    y = np.tanh(x)
    np.savez(tmp_path / "right.npz", x=x, y=y)
    y[2] += 1
    np.savez(tmp_path / "wrong.npz", x=x, y=y)
    model = onnx_model(VECTOR)
    assert trials(graphmill, model, "--data", "right.npz") == ["right.npz[0]", "right.npz[1]", "right.npz[2]"]
    assert "wrong.npz[2]" in graphmill("convert", model, "--verify", "--data", "wrong.npz", status=3).stderr


@pytest.mark.parametrize(
    ("name", "mode", "width", "error"),
    [
        ("a.png", "RGB", 8, 1e-5),
        ("a.PNG", "RGBA", 8, 1e-5),
        ("a.png", "P", 8, 1e-5),
        ("a.png", "RGB", 16, 1e-5),
        ("a.jpg", "RGB", 8, 0.04),
        ("a.jpeg", "L", 8, 0.04),
    ],
)
def test_a_picture_gives_the_model_what_pillow_would(graphmill, onnx_model, tmp_path, name, mode, width, error):
    """The source ignores its input and gives Pillow's pixels, so it agrees with a package that returns its own."""
    Image.fromarray(pixels(8, width)).convert(mode).save(tmp_path / name)
    centre = np.asarray(Image.open(tmp_path / name).convert("RGB"))[:, width // 2 - 4 : width // 2 + 4]
    source = write_onnx(tmp_path / "source.onnx", PICTURE.replace("Tanh(x)", "Identity(seen)"), seen=normalised(centre))
    echo = onnx_model(PICTURE.replace("Tanh", "Identity"))
    package = graphmill.convert(echo, "echo.mlpackage", "--precision", "float32", "--image", "x", *NORMALISATION)
    graphmill("verify", source, package, "--data", name, "--rtol", "0", "--atol", error)


def test_a_large_picture_is_scaled_as_pillow_does(graphmill, onnx_model, tmp_path):
    picture = Image.fromarray(pixels(30, 30))
    picture.save(tmp_path / "a.png")
    seen = np.float32(picture.resize((8, 8), Image.Resampling.BILINEAR)).transpose(2, 0, 1)[None, ::-1]
    source = write_onnx(tmp_path / "source.onnx", PICTURE.replace("Tanh(x)", "Identity(seen)"), seen=seen.copy())
    package = graphmill.convert(onnx_model(PICTURE.replace("Tanh", "Identity")), "echo.mlpackage", "--image", "x=BGR")
    graphmill("verify", source, package, "--data", "a.png", "--rtol", "0", "--atol", "1")


@pytest.mark.parametrize("flag", ["--data", "--calibrate"])
def test_data_that_no_pixels_give_is_an_error(graphmill, onnx_model, tmp_path, flag):
    np.save(tmp_path / "normalised.npy", normalised(pixels(8, 8)))
    np.save(tmp_path / "scaled.npy", pixels(8, 8).transpose(2, 0, 1) / 255)
    words = "convert", onnx_model(PICTURE), "--image", "x", "--verify", flag
    for data in ("normalised.npy", "scaled.npy"):
        assert "--image-scale" in graphmill(*words, data, status=2).stderr
    graphmill(*words, "normalised.npy", *NORMALISATION)
    graphmill(*words, "scaled.npy", "--image-scale", "1/255")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_picture_that_cannot_be_used_is_named(graphmill, onnx_model, tmp_path, name):
    Image.fromarray(pixels(64, 64)).save(tmp_path / name)
    words = "convert", onnx_model(PICTURE), "--verify", "--data", name
    assert "--image" in graphmill(*words, status=2).stderr
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    assert f"{name}: cannot read" in graphmill(*words, "--image", "x", status=1).stderr
