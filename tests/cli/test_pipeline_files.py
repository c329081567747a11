import json

import jsonschema
import pytest

from harness import EXAMPLES, ROOT

DIGITS = EXAMPLES / "digits.onnx"
SCHEMA = json.loads((ROOT / "schemas/pipeline.schema.json").read_text())


@pytest.fixture
def resolved(graphmill, tmp_path):
    def resolve(content, *flags):
        (tmp_path / "p.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return json.loads(graphmill("convert", DIGITS, "--pipeline", "p.json", "--print-pipeline", *flags).stdout)

    return resolve


def all_passes(pipeline):
    return pipeline["frontend"]["passes"] + pipeline["passes"] + pipeline["backend"]["passes"]


def test_a_file_extends_another_beside_it_and_flags_win(resolved, tmp_path):
    (tmp_path / "team").mkdir()
    base = {"skip": ["dead_code_elimination"], "options": {"const_elimination": {"skip_const_by_size": 5}}}
    (tmp_path / "team/base.json").write_text(json.dumps(base))
    (tmp_path / "team/next.json").write_text(json.dumps({"extends": "base.json", "skip": "fuse_conv_batchnorm"}))
    pipeline = resolved({"extends": "team/next.json"}, "--pass-option", "const_elimination.skip_const_by_size=9")
    assert "const_elimination" in pipeline["passes"]
    assert not {"dead_code_elimination", "fuse_conv_batchnorm"} & set(all_passes(pipeline))
    assert pipeline["options"] == {"const_elimination": {"skip_const_by_size": 9}}


def test_stages_can_be_listed_and_legalise_stays(resolved):
    pipeline = resolved(
        {"passes": ["common::const_elimination"], "frontend": ["noop_elimination"], "backend": {"passes": []}}
    )
    assert all_passes(pipeline) == ["noop_elimination", "const_elimination", "legalise"]


@pytest.mark.parametrize("example", sorted((EXAMPLES / "pipelines").glob("*.json")), ids=lambda path: path.stem)
def test_examples_fit_the_schema_and_print_as_an_equal_file(graphmill, resolved, example):
    jsonschema.validate(json.loads(example.read_text()), SCHEMA)
    printed = resolved(example.read_bytes())
    jsonschema.validate(printed, SCHEMA)
    assert resolved(printed) == printed
    first = graphmill.convert(DIGITS, "a.mlpackage", "--pipeline", example)
    second = graphmill.convert(DIGITS, "b.mlpackage", "--pipeline", "p.json")
    inner = "Data/com.apple.CoreML/model.mlmodel"
    assert (first / inner).read_bytes() == (second / inner).read_bytes()


def test_a_file_as_an_editor_saves_it(resolved):
    text = '{\r\n  // why\r\n  "Skip": ["Fuse_Conv_Batchnorm",],\r\n'
    text += '  "options": {"const_elimination": {"skip_const_by_size": "7"}}\r\n}'
    clean = resolved({"skip": ["fuse_conv_batchnorm"], "options": {"const_elimination": {"skip_const_by_size": 7}}})
    assert resolved(text.encode("utf-8-sig")) == resolved(text.encode("utf-16")) == clean
    assert resolved(text.replace('"7"', "7.0").encode()) == clean


@pytest.mark.parametrize(
    ("content", "messages"),
    [
        ({"skipp": []}, ["p.json:2:", 'did you mean "skip"?']),
        ({"skip": ["const_eliminaton"]}, ["p.json:3:", 'did you mean "const_elimination"?']),
        ({"options": {"const_elimination": {"skip_const_by_sise": 1}}}, ["p.json:4:", '"skip_const_by_size"?']),
        ({"options": {"const_elimination": {"skip_const_by_size": 1.5}}}, ["p.json:4:", "must be an integer"]),
        ({"options": {"replace_norm": {"groups": 2}}}, ["p.json:4:", "is in no stage"]),
        ({"insert": [{"pass": "replace_norm"}]}, ["p.json:3:", '"before" or "after"']),
        ({"extends": "defualt"}, ["p.json:2:", 'did you mean "default"?']),
        ({"extends": "p.json"}, ["extends itself"]),
        ({"extends": "default", "passes": []}, ['either "extends" or "passes"']),
        ({"version": 2}, ["newer graphmill"]),
    ],
)
def test_faults_give_the_place_and_the_nearest_name(graphmill, tmp_path, content, messages):
    (tmp_path / "p.json").write_text(json.dumps(content, indent=1))
    error = graphmill("convert", DIGITS, "--pipeline", "p.json", status=2).stderr
    assert all(message in error for message in messages), error


def test_an_option_for_a_skipped_pass_only_warns(graphmill):
    flags = ["--skip-pass", "const_elimination", "--pass-option", "const_elimination.skip_const_by_size=1"]
    assert "const_elimination is skipped" in graphmill("convert", DIGITS, "--to", "mil", *flags).stderr
