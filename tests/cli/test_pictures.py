import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import BINARY, EXAMPLES, ROOT

WITH_DOT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
SVG = "{http://www.w3.org/2000/svg}"


def picture(graphmill, model):
    graphmill("convert", model, "-o", "out.svg", env=WITH_DOT)
    assert sorted(path.name for path in graphmill.folder.glob("out*")) == ["out.svg"]
    return ElementTree.parse(graphmill.folder / "out.svg")


def texts(tree):
    return [element.text.strip() for element in tree.iter(f"{SVG}text")]


def test_weights_are_inside_their_ops_and_shapes_on_the_edges(graphmill):
    lines = texts(picture(graphmill, EXAMPLES / "digits.onnx"))
    assert {"image", "conv", "fp32[batch, 1, 8, 8]", "fp32[batch, 10]"} <= set(lines)
    assert any(line.startswith("weight fp32[") for line in lines)


def test_blocks_are_clusters(graphmill):
    tree = picture(graphmill, ROOT / "tests/data/released/version_1.mil")
    clusters = [group for group in tree.iter(f"{SVG}g") if group.get("class") == "cluster"]
    assert [texts(cluster) for cluster in clusters] == [["then"], ["else"], ["body"]]


def test_names_stay_text(graphmill, tmp_path):
    name = r'"] x [URL="a"] <b>&amp; \N'
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    (tmp_path / "m.mil").write_text(f'input %x: fp32[1]\n%y = neg(%x) @ Neg "{escaped}"\noutput %y')
    assert name in texts(picture(graphmill, "m.mil"))


def test_a_character_that_xml_forbids_is_spelled_out(graphmill, tmp_path):
    (tmp_path / "m.mil").write_text('input %x: fp32[1]\n%y = neg(%x) @ Neg "a\uffff"\noutput %y')
    assert r"a\xef\xbf\xbf" in texts(picture(graphmill, "m.mil"))


@pytest.mark.parametrize("cause", ["signal", "timeout"])
def test_dot_ends_with_the_conversion(tmp_path, cause):
    (tmp_path / "dot").write_text("#!/bin/sh\necho $$ > starting && mv starting started\nexec sleep 60\n")
    (tmp_path / "dot").chmod(0o755)
    (tmp_path / "jobs.json").write_text(
        f'{{"jobs": [{{"model": "{EXAMPLES}/xor.json", "out": "m.svg", "timeout": 3}}]}}'
    )
    words = ["batch", "jobs.json"] if cause == "timeout" else ["convert", EXAMPLES / "xor.json", "-o", "m.svg"]
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen([BINARY, *words], cwd=tmp_path, env=environment) as process:
        while not (tmp_path / "started").exists():
            assert process.poll() is None
            time.sleep(0.02)
        if cause == "signal":
            process.terminate()
    assert process.returncode == (-signal.SIGTERM if cause == "signal" else 1)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "started").read_text()), 0)
    assert not list(tmp_path.glob(".graphmill*"))


def test_svg_without_graphviz_says_what_to_do(graphmill, tmp_path):
    error = graphmill("convert", EXAMPLES / "digits.onnx", "--to", "svg", env={"PATH": "/nonexistent"}, status=1).stderr
    assert "install graphviz, or use --to dot" in error
    assert not list(tmp_path.iterdir())


def test_a_long_name_is_cut_between_characters(graphmill, tmp_path):
    (tmp_path / "m.mil").write_text(f'input %x: fp32[1]\n%y = neg(%x) @ Neg "{"層" * 30}a"\noutput %y')
    assert f"...{'層' * 15}a" in texts(picture(graphmill, "m.mil"))


def layers(count, second_operand):
    steps = "".join(f"%a{i} = sin(%y{i})\n%y{i + 1} = mul(%a{i}, {second_operand(i)})\n" for i in range(count))
    return f"input %y0: fp32[2]\ninput %gain: fp32[2]\n{steps}output %y{count}"


def test_equal_layers_are_drawn_once(graphmill, tmp_path):
    (tmp_path / "m.mil").write_text(layers(20, lambda _: "%gain"))
    lines = texts(picture(graphmill, "m.mil"))
    assert "the first of 20 equal layers" in lines
    assert lines.count("sin") == 1
    assert graphmill.convert("m.mil", "all.dot", "--all-layers").read_text().count('label="sin') == 20


def test_layers_that_are_wired_differently_are_not_equal(graphmill, tmp_path):
    (tmp_path / "m.mil").write_text(
        layers(20, lambda i: f"%a{i}" if i.bit_count() % 2 else f"%y{i}")
    )  # never thrice alike
    assert texts(picture(graphmill, "m.mil")).count("sin") == 20


def test_a_picture_too_large_for_graphviz_is_refused(graphmill, tmp_path):
    (tmp_path / "m.mil").write_text(layers(1000, lambda _: "%gain"))
    assert "--to dot" in graphmill("convert", "m.mil", "-o", "out.svg", "--all-layers", status=1).stderr
    graphmill.convert("m.mil", "out.dot", "--all-layers")
