"""--kv-cache, --function and --chunk-size: packages in the judge give what the source gives for the whole text."""

import json
import re
import warnings

import numpy as np
import onnx
import pytest
import torch
import transformers

from decoders import SIZES, VOCABULARY, App, export, tiny
from harness import onnxruntime_outputs, random_floats, write_onnx

TEXT = np.random.default_rng(0).integers(3, VOCABULARY, (1, 24))
TWO_FUNCTIONS = ["--function", "prefill:length=8", "--function", "decode:length=1"]
CALLS = [("prefill", 8), *[("decode", 1)] * 3, ("prefill", 8), *[("decode", 1)] * 5]  # up to the last position


def logits_of(net):
    with torch.no_grad():
        return net(torch.from_numpy(TEXT)).logits.numpy()


def assert_follows(app, expected, calls=CALLS, **others):
    for function, length in calls:
        part = slice(app.position, app.position + length)
        actual = app.call(function, TEXT[:, part], **others)
        np.testing.assert_allclose(actual, expected[:, part], atol=0.01 * np.abs(expected).max())


def size_of(package):
    return sum(file.stat().st_size for file in package.rglob("*") if file.is_file())


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    net = tiny("llama")
    return export(net, tmp_path_factory.mktemp("llama") / "model.onnx"), logits_of(net)


@pytest.mark.parametrize(
    ("kind", "attention", "has_mask", "ending"),
    [
        ("llama", "eager", True, ".onnx"),
        ("llama", "sdpa", True, ".pt2"),
        ("mistral", "sdpa", True, ".onnx"),
        ("gpt2", "sdpa", False, ".onnx"),
        ("gpt2", "eager", True, ".pt2"),
    ],
)
def test_prefill_and_decode_share_a_cache(graphmill, judge, kind, attention, has_mask, ending):
    net = tiny(kind, attention)
    source = export(net, graphmill.folder / f"model{ending}", has_mask)
    flags = TWO_FUNCTIONS if ending == ".onnx" else [word.replace("length", "ids_dim1") for word in TWO_FUNCTIONS]
    model = judge.load(graphmill.convert(source, "Chat.mlpackage", "--kv-cache", 24, *flags, "--verify"))
    assert list(model.functions) == ["prefill", "decode"]
    for function in map(model.function, model.functions):
        assert len(function.inputs) == 1 + has_mask and len(function.outputs) == 1
        assert all(None not in port.shape for port in (*function.inputs, *function.outputs))
        assert not {"shape", "range_1d", "cond"} & set(function.op_counts)
    assert_follows(App(model), logits_of(net))


@pytest.mark.parametrize("lengths", [[], ["--dim", "length=1,3,8"]])
def test_one_function_takes_several_lengths(graphmill, judge, llama, lengths):
    package = graphmill.convert(llama[0], "Chat.mlpackage", "--kv-cache", 24, *lengths, "--verify")
    assert_follows(App(judge.load(package)), llama[1], [(None, length) for length in (3, 1, 8, 1, 8, 3)])
    graphmill("verify", llama[0], package)


def test_a_padded_prompt_is_overwritten(graphmill, judge, llama):
    app = App(judge.load(graphmill.convert(llama[0], "Chat.mlpackage", "--kv-cache", 24, *TWO_FUNCTIONS)))
    app.call("prefill", np.pad(TEXT[:, :5], ((0, 0), (0, 3))))
    app.position = 5
    assert_follows(app, llama[1], [("decode", 1)] * 5)


@pytest.mark.parametrize("compression", [[], ["--compress", "int4"], ["--compress", "palette4"]])
def test_functions_share_each_weight(graphmill, llama, compression):
    flags = ["--kv-cache", 24, *compression]
    one = graphmill.convert(llama[0], "One.mlpackage", *flags, *TWO_FUNCTIONS[:2])
    two = graphmill.convert(llama[0], "Two.mlpackage", *flags, *TWO_FUNCTIONS)
    weights = [size_of(package / "Data/com.apple.CoreML/weights") for package in (one, two)]
    assert weights[1] < 1.02 * weights[0]
    if not compression:  # the tied embedding, which the exporter stored twice, counts once
        assert weights[1] < 1.05 * 2 * sum(weight.numel() for weight in tiny("llama").parameters())


def test_chunks_run_in_order(graphmill, judge, llama):
    flags = ["--kv-cache", 24, *TWO_FUNCTIONS, "--chunk-size", "350kB", "--verify", "--report", "report.json"]
    for _ in range(2):  # the second replaces them all
        graphmill.convert(llama[0], "Chat.mlpackage", *flags)
    chunks = [graphmill.folder / name for name in json.loads((graphmill.folder / "report.json").read_text())["chunks"]]
    assert [chunk.name for chunk in chunks[:2]] == ["Chat.mlpackage", "Chat_2.mlpackage"]
    assert max(map(size_of, chunks)) <= 350_000
    models = [judge.load(chunk) for chunk in chunks]
    assert sum(len(model.states) for model in models) == 8
    assert_follows(App(*models), llama[1])
    graphmill("verify", llama[0], chunks[0])
    assert "cannot be cut down to 20.0 kB" in graphmill("convert", llama[0], "--chunk-size", "20kB", status=2).stderr


def test_a_cut_lies_at_the_narrowest_place(graphmill, judge, onnx_model):
    widths = [64, 256, 256, 4, 256, 256, 64]
    weights = {f"w{i}": random_floats(widths[i], widths[i + 1], seed=i) / 16 for i in range(6)}
    layers = " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Tanh(p{i})" for i in range(6))
    source = onnx_model(f"g (float[1,64] x0) => (float[1,64] x6) {{ {layers} }}", **weights)
    first = judge.load(graphmill.convert(source, "Net.mlpackage", "--chunk-size", "320kB", "--verify"))
    assert [port.shape for port in first.outputs] == [(1, 4)]
    assert not (graphmill.folder / "Net_3.mlpackage").exists()


def test_weights_are_calibrated_on_the_way_through_a_mil_file(graphmill, judge, llama):
    caches = {f"a{i}": np.zeros((1, 2, 0, 16), np.float32) for i in range(8)}
    np.savez(graphmill.folder / "text.npz", input_ids=TEXT, attention_mask=np.ones_like(TEXT), **caches)
    calibration = ["--compress", "int8", "--calibrate", "text.npz"]
    assert "to a .mil file" in graphmill("convert", llama[0], "--kv-cache", 24, *calibration, status=2).stderr
    small = graphmill.convert(llama[0], "small.mil", *calibration, "--precision", "float16")
    package = graphmill.convert(small, "Chat.mlpackage", "--kv-cache", 24, *TWO_FUNCTIONS)
    assert size_of(package / "Data/com.apple.CoreML/weights") < 1.25 * sum(
        w.numel() for w in tiny("llama").parameters()
    )
    graphmill("verify", llama[0], package, "--data", "text.npz", "--gate", "cosine=0.99")


def test_verification_finds_a_cache_that_is_not_kept(graphmill, llama):
    text = graphmill.convert(llama[0], "chat.mil", "--kv-cache", 24, *TWO_FUNCTIONS).read_text()
    graphmill("verify", llama[0], "chat.mil")
    (graphmill.folder / "chat.mil").write_text(re.sub(r"output b3 = .*", "output b3 = %a3", text))
    assert "decode/logits" in graphmill("verify", llama[0], "chat.mil", status=3).stderr


class Speech(torch.nn.Module):
    """Whisper's decoder: its first call, or a later one that takes the caches of both kinds of attention."""

    def __init__(self, net):
        super().__init__()
        self.decoder, self.head = net.model.decoder, net.proj_out

    def forward(self, ids, hidden, *past):
        own, cross = transformers.DynamicCache(), transformers.DynamicCache()
        for layer in range(len(past) // 4):
            own.update(*past[4 * layer : 4 * layer + 2], layer)
            cross.update(*past[4 * layer + 2 : 4 * layer + 4], layer)
        cache = transformers.EncoderDecoderCache(own, cross)
        states = self.decoder(input_ids=ids, encoder_hidden_states=hidden, past_key_values=cache)[0]
        pairs = zip(own.layers, cross.layers)
        return self.head(states), *(t for a, b in pairs for t in (a.keys, a.values, b.keys, b.values))


def merged(first, later):
    """One model with an If, as optimum makes it."""
    branches = {}
    for key, model in (("then_branch", later), ("else_branch", first)):
        ports = {port.name for port in model.graph.input}
        graph = onnx.compose.add_prefix_graph(model.graph, f"{key}/", rename_inputs=False)
        for node in graph.node:
            node.input[:] = [bare if (bare := name.removeprefix(f"{key}/")) in ports else name for name in node.input]
        branches[key] = onnx.helper.make_graph(graph.node, key, [], graph.output, graph.initializer)
    outputs = [onnx.ValueInfoProto(name=port.name) for port in later.graph.output]
    flag = onnx.helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    inputs = {port.name: port for port in (*first.graph.input, *later.graph.input, flag)}
    node = onnx.helper.make_node("If", [flag.name], [port.name for port in outputs], **branches)
    graph = onnx.helper.make_graph([node], "merged", inputs.values(), outputs)
    return onnx.helper.make_model(graph, opset_imports=later.opset_import, ir_version=later.ir_version)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"d_model": 64, "num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 32, "init_std": 0.1}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 96}
    config = transformers.WhisperConfig(**sizes, **SIZES, decoder_start_token_id=1)
    net, folder = transformers.WhisperForConditionalGeneration(config).eval(), tmp_path_factory.mktemp("whisper")
    sound, names = torch.from_numpy(random_floats(1, 8, 20)), [f"past{i}" for i in range(8)]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        hidden, ids = net.model.encoder(sound)[0], torch.ones(1, 3, dtype=torch.long)
        _, *past = Speech(net)(ids, hidden)
        axes = {"input_ids": {1: "length"}} | {name: {2: "past"} for i, name in enumerate(names) if i % 4 < 2}
        options = {"dynamo": False, "dynamic_axes": axes, "output_names": ["logits", *(f"next{i}" for i in range(8))]}
        for name, more in (("first", []), ("later", past)):
            inputs = ["input_ids", "hidden", *names[: len(more)]]
            torch.onnx.export(Speech(net), (ids, hidden, *more), folder / f"{name}.onnx", input_names=inputs, **options)
        ports = {"input_names": ["sound"], "output_names": ["hidden"]}
        torch.onnx.export(net.model.encoder, (sound,), folder / "encoder.onnx", dynamo=False, **ports)
        expected = net(sound, decoder_input_ids=torch.from_numpy(TEXT)).logits.numpy()
    onnx.save(merged(onnx.load(folder / "first.onnx"), onnx.load(folder / "later.onnx")), folder / "merged.onnx")
    return folder, sound.numpy(), {name: tensor.numpy() for name, tensor in zip(names, past)}, expected


def test_an_encoder_and_a_merged_decoder_are_one_package(graphmill, judge, whisper):
    folder, sound, _, expected = whisper
    flags = ["--kv-cache", 24, *TWO_FUNCTIONS, "--function", f"encode={folder / 'encoder.onnx'}", "--verify"]
    model = judge.load(graphmill.convert(folder / "merged.onnx", "Speech.mlpackage", *flags))
    assert [port.name for port in model.function("decode").inputs] == ["input_ids"]
    assert not any("cond" in model.function(name).op_counts for name in model.functions)
    assert_follows(App(model), expected, **model.function("encode").predict({"sound": sound}))


@pytest.mark.parametrize("source", ["merged", "later"])
def test_one_function_decodes_speech(graphmill, judge, whisper, source):
    folder, sound, caches, expected = whisper
    flags = ["--kv-cache", 24, "--dim", "length=1", "--verify"]
    model = judge.load(graphmill.convert(folder / f"{source}.onnx", "Speech.mlpackage", *flags))
    assert [port.name for port in model.outputs] == ["logits"]
    hidden = onnxruntime_outputs(folder / "encoder.onnx", {"sound": sound})
    assert_follows(App(model), expected, [(None, 1)] * 6, **hidden, **caches)


def grown(folder, body, **weights):
    """A model whose output y is some function of all the rows so far, which are `all`."""
    ports = "(float[1,n,4] x, float[1,past,4] kept) => (float[] y, float[1,total,4] all)"
    constants = {"zero": [0], "one": [1], "two": [2], "last": [-1], "back": [-2], "far": [99], "axis": 1}
    weights |= {name: np.array(value) for name, value in constants.items()}
    return write_onnx(folder / "model.onnx", f"g {ports} {{ all = Concat<axis=1>(kept, x) {body} }}", **weights)


@pytest.mark.parametrize(
    "body",
    [
        "e = Exp(all) y = ReduceSum(e, one)",
        "e = Cos(all) y = ReduceMean<axes=[1]>(e)",
        "e = Exp(all) y = ReduceMin<axes=[1]>(e)",
        "a = Abs(all) e = Neg(a) y = ReduceMax<axes=[1]>(e)",
        "y = Gather<axis=1>(all, last)",
        "y = Slice(all, back, far, one)",
        "e = Exp(all) c = CumSum<reverse=1>(e, axis) y = Slice(c, zero, one, one)",
        "k = LpNormalization(all) t = Transpose<perm=[0,2,1]>(k) y = MatMul(t, k)",
        "s = LogSoftmax<axis=1>(all) y = Gather<axis=1>(s, zero)",
        "c = Concat<axis=1>(x, all, x) e = Exp(c) y = ReduceSum(e, one)",
        "r = Tile(all, reps) e = Exp(r) y = ReduceSum(e, one)",
        "s = Shape(all) n = Gather(s, axis) o = Gather(zero, first) i = Range(o, n, axis) u = Unsqueeze(i, one)"
        " rows = Squeeze(all, zero) e = Exp(rows) w = ScatterND(rows, u, e) y = ReduceSum(w, zero)",
    ],
)
def test_no_op_sees_the_positions_that_are_not_filled(graphmill, judge, body):
    source = grown(graphmill.folder, body, reps=np.array([1, 1, 2]), first=np.array(0))
    flags = ["--kv-cache", 6, "--dim", "n=2", "--precision", "float32"]
    model = judge.load(graphmill.convert(source, "Sum.mlpackage", *flags))
    state, rows = model.make_state(), random_floats(1, 6, 4).astype(np.float16).astype(np.float32)
    for start in (0, 2, 4):
        x = rows[:, start : start + 2]
        expected = onnxruntime_outputs(source, {"x": x, "kept": rows[:, :start]})["y"]
        np.testing.assert_allclose(model.predict({"x": x}, state)["y"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Exp(all)", 'the output "y" grows with the cache'),
        ("y, i = TopK<axis=1>(all, one)", "TopK"),
        ("t = Transpose<perm=[0,2,1]>(all) f = Reshape(t, last) y = Gather(f, two)", "merges the cached positions"),
    ],
)
def test_what_would_see_them_is_refused(graphmill, body, words):
    error = graphmill("convert", grown(graphmill.folder, body), "--kv-cache", 6, "--dim", "n=2", status=1).stderr
    assert words in error and "without --kv-cache" in error


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--kv-cache", 24, "--target", "iOS17"], "convert with --target iOS18"),
        ([*TWO_FUNCTIONS, "--target", "iOS17"], "convert with --target iOS18"),
        (["--kv-cache", 4, *TWO_FUNCTIONS], "a call adds 8 positions"),
        (["--kv-cache", 24, "--dim", "past=3"], "leave their length flexible"),
        (["--state", "a0=b0"], "use --kv-cache"),
        (["--function", "decode:lenght=1"], "length"),
        (["--function", "decode:length=1", "--function", "decode:length=2"], "given twice"),
    ],
)
def test_flags_that_do_not_fit_name_the_way_out(graphmill, llama, flags, words):
    assert words in graphmill("convert", llama[0], *flags, status=2).stderr


@pytest.mark.parametrize(("window", "status"), [(3, 1), (8, 0)])
def test_a_sliding_window_must_cover_the_cache(graphmill, onnx_model, window, status):
    graph = """g (float[1,n,4] x, float[1,past,4] kept) => (float[] y, float[1,total,4] recent) {
        all = Concat<axis=1>(kept, x) recent = Slice(all, back, far, one) e = Exp(all) y = ReduceSum(e, one)
    }"""
    source = onnx_model(graph, one=np.array([1]), back=np.array([-window]), far=np.array([2**63 - 1]))
    done = graphmill("convert", source, "--kv-cache", 6, "--dim", "n=2", "--verify", status=status)
    assert ('Slice "recent"' in done.stderr) == (status == 1)
