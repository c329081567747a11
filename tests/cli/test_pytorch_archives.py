"""Damaged and hostile PyTorch archives, written by hand."""

import json
import pickle
import zipfile

import pytest

CLASS = "class Net(Module):\n  def forward(self: __torch__.Net,\n    x: Tensor) -> Tensor:\n"
EMPTY_MODULE = b"\x80\x02c__torch__\nNet\n)\x81}b."


def text(word):
    return b"X" + len(word).to_bytes(4, "little") + word.encode()


def module_with_weight(size, stride):
    storage = b"(" + text("storage") + b"ctorch\nFloatStorage\n" + text("0") + text("cpu") + b"K\x04tQ"
    view = b"K\x00J%b\x85J%b\x85" % (size.to_bytes(4, "little"), stride.to_bytes(4, "little"))
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"tR"
    return b"\x80\x02c__torch__\nNet\n)\x81}" + text("w") + tensor + b"sb."


@pytest.fixture
def script(tmp_path):
    def write(body="    return torch.relu(x)\n", data=EMPTY_MODULE):
        entries = {"data.pkl": data, "constants.pkl": b"\x80\x02).", "code/__torch__.py": CLASS + body}
        with zipfile.ZipFile(tmp_path / "model.pt", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (entries | {"data/0": bytes(16), "version": "10"}).items():
                archive.writestr(f"model/{name}", content)
        return tmp_path / "model.pt"

    return write


def refusal(graphmill, path):
    message = graphmill("convert", path, "--input", "x=4", "-o", "out.onnx", status=1, timeout=60).stderr
    assert not (graphmill.folder / "out.onnx").exists()
    return message


def test_an_archive_that_another_tool_packed_is_read(graphmill, script):
    path = script("    return torch.add(x, self.w)\n", module_with_weight(4, 1))
    assert "add" in graphmill("inspect", path, "--input", "x=4").stdout


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.99])
def test_an_archive_that_is_cut_short(graphmill, script, kept):
    path = script()
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert "cut short" in refusal(graphmill, path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (module_with_weight(4, 2), "does not lie within"),
        (module_with_weight(2**30, 1), "too few"),
        (EMPTY_MODULE[:-2], "cut short"),
        (b"\x80\x02h\x07.", "has not defined"),
        (b"\x80\x02\x86.", "more from its stack"),
        (b"\x80\x02I1\n.", "opcode"),
    ],
)
def test_a_damaged_pickle(graphmill, script, data, words):
    assert words in refusal(graphmill, script(data=data))


def test_a_pickle_with_a_cycle(graphmill, script):
    data = b"\x80\x02c__torch__\nNet\n)\x81}" + text("w") + b"]q\x00h\x00asb."
    assert "nested more than" in refusal(graphmill, script("    return self.w\n", data))


def test_a_very_deep_pickle(graphmill, script):
    data = b"\x80\x02c__torch__\nNet\n)\x81}" + text("w") + b"N" + b"\x85" * 500_000 + b"sb."
    assert "more than" in refusal(graphmill, script("    return self.w\n", data))


class Touches:
    def __reduce__(self):
        return open, ("touched", "w")


@pytest.mark.parametrize("protocol", [2, 4])
def test_nothing_in_a_pickle_is_called(graphmill, script, protocol):
    assert "no method forward" in refusal(graphmill, script(data=pickle.dumps(Touches(), protocol)))
    assert not (graphmill.folder / "touched").exists()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("    return " + "torch.neg(" * 5000 + "x" + ")" * 5000 + "\n", "nested more than 200"),
        ("    return x" + ".a" * 5000 + "\n", "nested more than 200"),
        ("    return (self).forward(x, )\n", "nested more than 400"),
        ("    while True:\n      pass\n    return x\n", "may never end"),
        ("    return x + 1\n", "line 4: expected"),
        ("    return os.system(x)\n", "lacks the code"),
        ("    return torch.lgamma(x)\n", 'aten.lgamma "lgamma": is not supported'),
        ('    ops.prim.RaiseException("no", None)\n    return x\n', 'raises "no"'),
    ],
    ids=range(8),
)
def test_source_that_cannot_be_read(graphmill, script, body, words):
    assert words in refusal(graphmill, script(body))


def test_a_result_that_is_not_as_recorded(graphmill, tmp_path):
    def tensor(name):
        return {"as_tensor": {"name": name}}

    def record(size):
        return {"dtype": 7, "sizes": [{"as_int": size}], "strides": [{"as_int": 1}]}

    node = {"target": "torch.ops.aten.relu.default", "inputs": [{"name": "self", "arg": tensor("x")}]}
    graph = {"inputs": [tensor("x")], "outputs": [tensor("y")], "nodes": [node | {"outputs": [tensor("y")]}]}
    signature = {"input_specs": [{"user_input": {"arg": tensor("x")}}], "output_specs": [{"user_output": {}}]}
    module = {"graph": graph | {"tensor_values": {"x": record(4), "y": record(5)}}, "signature": signature}
    program = {"graph_module": module, "range_constraints": {}, "schema_version": {"major": 8, "minor": 2}}
    with zipfile.ZipFile(tmp_path / "model.pt2", "w") as archive:
        archive.writestr("serialized_exported_program.json", json.dumps(program))
    assert 'aten.relu "y": graphmill makes its result fp32[4], but PyTorch recorded fp32[5]' in refusal(
        graphmill, "model.pt2"
    )
