"""What a Keras file needs besides right results, which tests/oracle/test_sets.py checks."""

import json
import zipfile

import numpy as np
import pytest

from harness import case_folder

CASES = case_folder("tf_keras")
FILES = CASES / "files"
EXPECTED = np.load(FILES / "expected.npz")
NESTED = CASES / "nested_twice-keras3/model.keras"


def repacked(path, edit=lambda config: None, without=None, compression=zipfile.ZIP_STORED):
    """A copy of NESTED, whose model's configuration `edit` may change."""
    with zipfile.ZipFile(NESTED) as source, zipfile.ZipFile(path, "w", compression) as copy:
        config = json.loads(source.read("config.json"))
        edit(config["config"])
        for name in set(source.namelist()) - {without}:
            copy.writestr(name, json.dumps(config) if name == "config.json" else source.read(name))
    return path


@pytest.mark.parametrize("name", ["opaque.keras", "opaque.h5"])
def test_a_layer_with_code_is_refused_until_a_rule_replaces_it(graphmill, tmp_path, name):
    assert "keras.Lambda" in graphmill("inspect", FILES / name).stdout
    error = graphmill("convert", FILES / name, "-o", "out.onnx", status=1).stderr
    assert all(words in error for words in ("keras.Lambda", "double", "keras.Scale", "model.export()"))

    rules = [
        {"match": {"op": "keras.Lambda"}, "replace": {"mil": ["%y = mul(%in0, 2.0)", "return %y"]}},
        {"match": {"op": "keras.Scale"}, "replace": {"op": "mul"}},
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"rules": rules}))
    model = graphmill.convert(FILES / name, "out.onnx", "--pipeline", "rules.json")
    np.testing.assert_allclose(graphmill.run(model, {"x": EXPECTED["x"]})["y"], EXPECTED[name], atol=1e-5)


def test_a_stateful_layer_has_its_state_as_an_input_and_an_output(graphmill):
    state = np.zeros([2, 2], np.float32)
    for expected in EXPECTED["stateful.keras"]:
        outputs = graphmill.run(FILES / "stateful.keras", {"x": EXPECTED["x"], "gru_state": state})
        np.testing.assert_allclose(outputs["gru"], expected, atol=1e-5)
        state = outputs["gru_state_next"]


def test_an_archive_may_be_compressed_or_unpacked(graphmill, tmp_path):
    zipfile.ZipFile(NESTED).extractall(tmp_path / "unpacked")
    models = NESTED, repacked(tmp_path / "small.keras", compression=zipfile.ZIP_DEFLATED), tmp_path / "unpacked"
    assert len({graphmill.convert(model, "out.onnx").read_bytes() for model in models}) == 1


def test_open_axes_have_names(graphmill):
    model = CASES / "merged_masks-h5_2/model.h5"
    shown = graphmill("inspect", model, "--dim", "input_1_length=5").stdout
    assert "input_0: int32[batch, input_0_length]" in shown
    assert "input_1: int32[batch, 5]" in shown


def test_int8_weights_stay_int8(graphmill):
    assert graphmill.convert(CASES / "quantised-keras3/model.keras", "out.mil").read_text().count("dequantize(") == 2


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("only.weights.h5", "holds no model"),
        ("subclass.keras", "model.export()"),
        ("latest.h5", "version 3 of the superblock"),
        ("compressed.h5", "chunked or compressed"),
        ("linked.h5", "a link to another place or file"),
    ],
)
def test_what_is_not_a_model_as_keras_writes_it(graphmill, name, words):
    assert words in graphmill("inspect", FILES / name, status=1).stderr


def close_a_cycle(config):
    dense = next(layer for layer in config["layers"] if layer["class_name"] == "Dense")
    dense["inbound_nodes"][0]["args"][0]["config"]["keras_history"] = [dense["name"], 0, 0]


def drop_a_bias(config):
    next(layer for layer in config["layers"] if layer["class_name"] == "Dense")["config"]["use_bias"] = False


def call_in_training(config):
    config["layers"][-1]["inbound_nodes"][0]["kwargs"]["training"] = True


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"without": "model.weights.h5"}, "lacks model.weights.h5"),
        ({"edit": close_a_cycle}, "cycle"),
        ({"edit": call_in_training}, "training=True"),
        ({"edit": drop_a_bias}, "has 2 weights where 1 are expected"),
        ({"edit": lambda config: config["layers"].pop()}, "which it lacks"),
    ],
)
def test_a_damaged_archive(graphmill, tmp_path, damage, words):
    assert words in graphmill("inspect", repacked(tmp_path / "bad.keras", **damage), status=1).stderr


def test_a_damaged_hdf5_file(graphmill, tmp_path):
    whole = (CASES / "nested_twice-h5_2/model.h5").read_bytes()
    node = whole.index(b"TREE")
    own_child = whole[: node + 32] + node.to_bytes(8, "little") + whole[node + 40 :]
    for content, words in (
        (whole[:-99], "cut short"),
        (own_child, "cycle"),
        (whole.replace(b"GCOL", b"COLD"), "damaged"),
    ):
        (tmp_path / "bad.h5").write_bytes(content)
        assert words in graphmill("inspect", "bad.h5", status=1).stderr
