import json

import jsonschema
import onnx
import pytest

from harness import EXAMPLES, ROOT, random_floats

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


def quantise(after, **options):
    return {"pass": "linear_quantize_weights", "after": after, "options": options}


TWO_LAYERS = "g (float[1,64] x) => (float[1,64] y) { [first] h = MatMul(x, a) [second] y = MatMul(h, b) }"
INT4_FIRST = quantise("add_fp16_cast", dtype="int4", include="first")


@pytest.mark.parametrize(
    ("insertions", "flags"),
    [([INT4_FIRST, quantise("linear_quantize_weights", dtype="int8")], []), ([INT4_FIRST], ["--compress", "int8"])],
)
def test_one_conversion_has_int4_here_and_int8_there(graphmill, onnx_model, resolved, tmp_path, insertions, flags):
    model = onnx_model(TWO_LAYERS, 21, a=random_floats(64, 64), b=random_floats(64, 64, seed=1))
    jsonschema.validate({"insert": insertions}, SCHEMA)
    printed = resolved({"insert": insertions}, "--to", "onnx", *flags)
    written = graphmill.convert(model, "out.onnx", "--pipeline", "p.json", *flags).read_bytes()
    weights = [weight for weight in onnx.load_from_string(written).graph.initializer if weight.dims == [64, 64]]
    assert [weight.data_type for weight in weights] == [onnx.TensorProto.INT4, onnx.TensorProto.INT8]

    jsonschema.validate(printed, SCHEMA)
    assert resolved(printed, "--to", "onnx") == printed
    assert graphmill.convert(model, "again.onnx", "--pipeline", "p.json").read_bytes() == written


def test_a_steps_options_win_over_the_files_and_yield_to_flags(resolved):
    own = {"pass": "const_elimination", "options": {"skip_const_by_size": 2}}
    file = {"passes": [own, "const_elimination"], "options": {"const_elimination": {"skip_const_by_size": 1}}}
    assert [step["options"]["skip_const_by_size"] for step in resolved(file)["passes"]] == [2, 1]
    flagged = resolved(file, "--pass-option", "const_elimination.skip_const_by_size=3")
    assert flagged["passes"] == ["const_elimination"] * 2
    assert flagged["options"] == {"const_elimination": {"skip_const_by_size": 3}}


def test_a_wrong_option_of_a_step_is_placed(graphmill, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({"insert": [quantise("add_fp16_cast", dtpye="int4")]}))
    error = graphmill("convert", DIGITS, "--pipeline", "p.json", status=2).stderr
    assert "insert[0].options.dtpye" in error and 'did you mean "dtype"' in error


def test_each_step_of_legalise_is_profiled_and_dumped(graphmill, tmp_path):
    done = graphmill("convert", DIGITS, "--profile", "--dump-ir", "steps", "--report", "report.json")
    passes = json.loads((tmp_path / "report.json").read_text())["passes"]
    group = [record["pass"] for record in passes if record["group"] == "legalise"]
    assert {"take_images", "bound_dimensions", "legalise", "check_integers_fit", "guard_indices"} < set(group)
    assert all(name in done.stdout for name in group)
    assert len(list((tmp_path / "steps").glob("*_backend_bound_dimensions.mil"))) == 1
    assert "a part of legalise" in graphmill("convert", DIGITS, "--skip-pass", "guard_indices", status=2).stderr
