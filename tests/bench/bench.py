"""Times whole processes side by side, and prints a Markdown table for each suite (docs/reference/measurements.md)."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from environments import python_for, tensorflow_python

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "tests/tools"
GRAPHMILL = ROOT / "build/bin/graphmill"
STREAM_ZIP = ROOT / "build/bin/stream_zip"
PEERS = {"onnx2coreml": "onnx2coreml==1.1.0", "onnxslim": "onnxslim==0.1.90"}
PEERS |= {"onnxsim": "onnxsim==0.8.1", "pnnx": "pnnx==20261020"}
PNNX_OUTPUTS = ("pnnxparam", "pnnxbin", "pnnxpy", "pnnxonnx", "ncnnparam", "ncnnbin", "ncnnpy")
TORCH_MODELS = ("resnet18", "mobilenet_v3", "shufflenet_v2", "densenet", "vit", "unet", "yolo", "bert", "qwen3")
LANGUAGE_SIZES = ["--dim=sequence_length=1..512", "--dim=past_sequence_length=0..511"]
LANGUAGE_SIZES += ["--dim=total_sequence_length=1..512"]
CHAT_FLAGS = ["--kv-cache=1024", "--function=prefill:sequence_length=64", "--function=decode:sequence_length=1"]
OPTIMISE_OFFLINE = """
import sys, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = sys.argv[2]
ort.InferenceSession(sys.argv[1], options)
"""
RUN_TWICE = """
import pathlib, sys, onnx, onnxruntime as ort
model = pathlib.Path(sys.argv[1])
session = ort.InferenceSession(model)
for folder in model.parent.glob("test_data_set_*"):
    arrays = (onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob("input_*.pb")))
    feed = {port.name: array for port, array in zip(session.get_inputs(), arrays)}
    session.run(None, feed)
    session.run(None, feed)
"""
CONVERT_TENSORFLOW = """
import sys, coremltools as ct, tensorflow as tf
model, given = sys.argv[1], list(zip(sys.argv[2::2], sys.argv[3::2]))
if model.endswith(".pb"):
    model = tf.compat.v1.GraphDef.FromString(open(model, "rb").read())
shapes = dict(word.split("=") for flag, word in given if flag == "--input")
inputs = [ct.TensorType(name, shape=[*map(int, shape.split(","))]) for name, shape in shapes.items()]
outputs = [word for flag, word in given if flag == "--output"]
ct.convert(model, source="tensorflow", inputs=inputs or None, outputs=outputs or None).save("out.mlpackage")
"""

DIFFERS = 3  # the exit status of a failed verification

Command = Sequence[object]
Row = Sequence[str]


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


@dataclass
class Bench:
    home: Path
    runs: int

    @property
    def scratch(self) -> Path:
        return self.home / "scratch"

    def model(self, suite: str, name: str) -> Path:
        folder = self.home / suite / name
        if not folder.exists():
            flags = ["--no-reference"] if suite == "large" else []
            script = TOOLS / f"make_{suite}.py"
            subprocess.run([python_for(suite), script, folder.parent, name, *flags], check=True, stdout=sys.stderr)
        return folder / "model.onnx"

    def trained(self, name: str) -> Path:
        """Downloads the models on first use."""
        folder, venv = self.home / "trained", self.home / "scikit-image"
        if not (folder / "smollm/held_out").exists():
            subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", venv], check=True)
            subprocess.run([venv / "bin/pip", "install", "--quiet", "scikit-image"], check=True)
            for script in ("make_trained.py", "make_held_out.py"):
                subprocess.run([venv / "bin/python", TOOLS / script, folder], check=True, stdout=sys.stderr)
        return folder / name / "model.onnx"

    def archive(self, megabytes: int) -> Path:
        """A zip with one stored entry of float32."""
        path = self.home / "archives" / f"stored-{megabytes}.zip"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            megabyte = array("f", (i / 1000 for i in range(250_000))).tobytes()
            partial = path.with_suffix(".partial")
            with zipfile.ZipFile(partial, "w") as archive, archive.open("weight", "w", force_zip64=True) as entry:
                for _ in range(megabytes):
                    entry.write(megabyte)
            partial.rename(path)
        return path

    def peer(self, name: str) -> Path:
        """Each has a venv to itself: coremltools starts three times slower where it finds PyTorch."""
        venv, is_native = self.home / name, name == "pnnx"  # whose program needs none of the Python that wraps it
        if not (venv / "bin" / name).exists():
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            subprocess.run(
                [venv / "bin/pip", "install", "--quiet", PEERS[name], *["--no-deps"] * is_native], check=True
            )
        return next(venv.glob("lib/*/site-packages/pnnx/pnnx")) if is_native else venv / "bin" / name

    def coremltools_with_tensorflow(self) -> Path:
        venv = self.home / "coremltools-tensorflow"
        if not any(venv.glob("lib/*/site-packages/coremltools")):
            subprocess.run([tensorflow_python(), "-m", "venv", "--system-site-packages", venv], check=True)
            subprocess.run([venv / "bin/pip", "install", "--quiet", "coremltools==9.0", "numpy==2.3.*"], check=True)
        return venv / "bin/python"

    def once(self, command: Command) -> Cost:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        start = time.perf_counter()
        words = [str(word) for word in command]
        process = subprocess.Popen(words, cwd=self.scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, DIFFERS):
            raise subprocess.CalledProcessError(process.returncode, words)
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)

    def again(self, command: Command) -> Cost:
        """A virtual machine hands idle memory back, and then the first to write a large file pays for it."""
        self.once(command)
        return self.once(command)

    def compare(self, *commands: Command, writes_much: bool = False) -> list[Cost]:
        """The commands take turns, so that drift hits them alike. A first run of each warms the caches."""
        for command in () if writes_much else commands:
            self.once(command)
        measure = self.again if writes_much else self.once
        rounds = [[measure(command) for command in commands] for _ in range(self.runs)]
        return [
            Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
            for costs in zip(*rounds, strict=True)
        ]


def convert(model: Path, to: str, *flags: str) -> Command:
    return [GRAPHMILL, "convert", model, "--to", to, "-o", "out", *flags]


def weights(bench: Bench, sizes: Sequence[str]) -> Iterator[Row]:
    yield "model", "to", "graphmill", "cp", "time against cp"
    for name in sizes or ("inline-1000", "heavy-2500", "heavy-5000"):
        model = bench.model("large", name)
        jobs = {to: convert(model, to) for to in ("program", "onnx", "pytorch")}
        jobs |= {
            f"program, {c}": convert(model, "program", "--compress", c, "--target", "iOS18") for c in ("int8", "int4")
        }
        cp = ["cp", "--reflink=never", *model.parent.glob("model.*"), "."]
        copy, *costs = bench.compare(cp, *jobs.values(), writes_much=True)
        for job, cost in zip(jobs, costs, strict=True):
            yield name, job, str(cost), f"{copy.seconds:.3f} s", f"{cost.seconds / copy.seconds:.2f}"


def networks(bench: Bench, sizes: Sequence[str]) -> Iterator[Row]:
    """To and from Core ML's NeuralNetwork format, which cannot hold the larger models of `weights`."""
    yield "model", "from", "to", "graphmill", "cp", "time against cp"
    for name in sizes or ("inline-1000",):
        model = bench.model("large", name)
        network = bench.home / "networks" / f"{name}.mlmodel"
        network.parent.mkdir(exist_ok=True)
        subprocess.run([GRAPHMILL, "convert", model, "-o", network], check=True, capture_output=True)
        jobs = [(model, "neuralnetwork"), *((network, to) for to in ("program", "onnx", "neuralnetwork"))]
        cp = ["cp", "--reflink=never", network, "."]
        copy, *costs = bench.compare(cp, *(convert(*job) for job in jobs), writes_much=True)
        for (source, to), cost in zip(jobs, costs, strict=True):
            yield name, source.suffix, to, str(cost), f"{copy.seconds:.3f} s", f"{cost.seconds / copy.seconds:.2f}"


def saved_models(bench: Bench, sizes: Sequence[str]) -> Iterator[Row]:
    yield "SavedModel", "to", "graphmill", "cp", "time against cp"
    for size in sizes or ("2000",):
        model = bench.model("tf_large", f"saved_model-{size}").with_name("saved_model")
        jobs = {to: convert(model, to) for to in ("program", "onnx")}
        copy, *costs = bench.compare(["cp", "-r", "--reflink=never", model, "."], *jobs.values(), writes_much=True)
        for to, cost in zip(jobs, costs, strict=True):
            yield f"{size} MB", to, str(cost), f"{copy.seconds:.3f} s", f"{cost.seconds / copy.seconds:.2f}"


def tensorflow(bench: Bench, words: Sequence[str]) -> Iterator[Row]:
    """The cases of TensorFlow's zoo, at their least sizes. coremltools has no reader for TFLite."""
    yield "model", "to program", "coremltools", "speed-up"
    python = bench.coremltools_with_tensorflow()
    zoo = bench.home / "tf_zoo"
    subprocess.run([tensorflow_python(), TOOLS / "make_tf_zoo.py", zoo], check=True, stdout=sys.stderr)
    for case in sorted(zoo.iterdir()):
        settings = json.loads((case / "case.json").read_text())
        model, flags = case / settings["model"], [re.sub(r"\.\.\d+", "", flag) for flag in settings["flags"]]
        if model.suffix == ".tflite" or (words and not any(word in case.name for word in words)):
            continue
        try:
            ours, theirs = bench.compare(
                convert(model, "program", *flags), [python, "-c", CONVERT_TENSORFLOW, model, *flags]
            )
        except subprocess.CalledProcessError as error:
            if error.cmd[0] == str(GRAPHMILL):
                raise
            yield case.name, "", "refuses", ""
        else:
            yield case.name, f"{ours.seconds:.3f} s", f"{theirs.seconds:.2f} s", f"{theirs.seconds / ours.seconds:.0f}"


def pytorch(bench: Bench, sizes: Sequence[str]) -> Iterator[Row]:
    yield "exported program", "to float16", "cp", "time against cp"
    for name in sizes or ("heavy-2500",):
        model = bench.model("torch_large", name).with_suffix(".pt2")
        cost, copy = bench.compare(convert(model, "program"), ["cp", "--reflink=never", model, "."], writes_much=True)
        yield name, str(cost), f"{copy.seconds:.3f} s", f"{cost.seconds / copy.seconds:.2f}"


def pytorch_peer(bench: Bench, names: Sequence[str]) -> Iterator[Row]:
    """coremltools needs PyTorch beside it to read these, so it runs in the tests' own environment."""
    yield "model", "graphmill", "coremltools", "speed-up"
    for name in names or (f"{model}_{form}" for model in TORCH_MODELS for form in ("pt2", "traced")):
        folder = bench.model("torch_zoo", name).parent
        model = next(folder.glob("model.pt*"))
        flags = json.loads((folder / "case.json").read_text()).get("flags", [])
        ours = convert(model, "program", "--target", "iOS18", *flags)
        try:
            cost, theirs = bench.compare(ours, [sys.executable, TOOLS / "convert_with_coremltools.py", model])
        except subprocess.CalledProcessError as error:
            if error.cmd[0] == str(GRAPHMILL):
                raise
            yield name, "", "refuses", ""
        else:
            yield name, f"{cost.seconds:.3f} s", f"{theirs.seconds:.2f} s", f"{theirs.seconds / cost.seconds:.0f}"


def archives(bench: Bench, sizes: Sequence[str]) -> Iterator[Row]:
    subprocess.run([ROOT / "dev", "build", "stream_zip"], check=True, stdout=sys.stderr)
    yield "stored zip entry", "to float16", "cp", "time against cp"
    for size in sizes or ("2000",):
        archive = bench.archive(int(size))
        commands = [STREAM_ZIP, archive, "out"], ["cp", "--reflink=never", archive, "."]
        cost, copy = bench.compare(*commands, writes_much=True)
        yield f"{size} MB", str(cost), f"{copy.seconds:.3f} s", f"{cost.seconds / copy.seconds:.2f}"


def peers(bench: Bench, names: Sequence[str]) -> Iterator[Row]:
    yield "model", "to", "peer", "graphmill", "the peer", "speed-up"
    for name in names or json.loads((TOOLS / "peers.json").read_text()):
        model = bench.model("zoo", name)
        # pnnx writes PyTorch code among other things, and by default puts it all beside the model.
        pnnx_outputs = [f"{key}={key}.out" for key in PNNX_OUTPUTS]
        for to, peer, words in (
            ("onnx", "onnxslim", [model, "out.onnx"]),
            ("onnx", "onnxsim", [model, "out.onnx"]),
            ("pytorch", "pnnx", [model, *pnnx_outputs]),
            ("program", "onnx2coreml", ["convert", model, "-o", "out.mlpackage"]),
        ):
            try:
                ours, theirs = bench.compare(convert(model, to), [bench.peer(peer), *words])
            except subprocess.CalledProcessError as error:
                if error.cmd[0] == str(GRAPHMILL):
                    raise
                yield name, to, peer, "", "refuses", ""
            else:
                speed_up = theirs.seconds / ours.seconds
                yield name, to, peer, f"{ours.seconds:.3f} s", f"{theirs.seconds:.2f} s", f"{speed_up:.0f}"


def graphs(bench: Bench, backends: Sequence[str]) -> Iterator[Row]:
    yield "graph", "to", "10,000 nodes", "100,000 nodes", "growth in time", "growth in memory"
    for kind in ("deep", "wide"):
        models = [bench.model("large", f"{kind}-{size}") for size in (10_000, 100_000)]
        for to in backends or ("program", "neuralnetwork", "onnx", "pytorch", "paddle", "json", "mil", "dot"):
            small, large = bench.compare(*(convert(model, to) for model in models))
            growth = f"{large.seconds / small.seconds:.1f}", f"{large.megabytes / small.megabytes:.1f}"
            yield kind, to, str(small), str(large), *growth


def others(bench: Bench, _: Sequence[str]) -> Iterator[Row]:
    yield "work", "graphmill", "against", "which takes"
    deep, heavy = bench.model("large", "deep-100000"), bench.model("large", "heavy-5000")
    ours, theirs = bench.compare(convert(deep, "onnx"), [sys.executable, "-c", OPTIMISE_OFFLINE, deep, "out.onnx"])
    yield "deep-100000 to onnx", str(ours), "onnxruntime's basic optimiser", str(theirs)
    ours, theirs = bench.compare(*([GRAPHMILL, "inspect", model] for model in (heavy, ROOT / "examples/digits.onnx")))
    yield "inspect heavy-5000", str(ours), "inspect on the example", str(theirs)


def growth(bench: Bench, kinds: Sequence[str]) -> Iterator[Row]:
    """Small models that could cost out of all proportion, at the size that is given and at ten times that."""
    sizes = {"doubling": 3, "ranges": 150, "sines": 150, "dft": 20_000, "unique": 20_000, "inputs": 2000, "rnn": 30}
    commands = {"dft": ["run"], "unique": ["verify"], "rnn": ["svg"]}
    commands["inputs"] = ["inspect", "run", "program", "onnx", "pytorch", "paddle", "json", "mil", "dot"]
    yield "model", "work", "size", "at that size", "at ten times"
    for kind in kinds or sizes:
        models = [bench.model("growth", f"{kind}-{sizes[kind] * times}") for times in (1, 10)]
        for work in commands.get(kind, ["onnx", "program"]):
            yield kind, work, str(sizes[kind]), *map(str, bench.compare(*(work_on(model, work) for model in models)))


def verified(model: Path, data: Path, *flags: str) -> Command:
    return convert(model, "program", "--target", "iOS18", "--verify", "--data", str(data), *flags)


def verification(bench: Bench, names: Sequence[str]) -> Iterator[Row]:
    """Four bits ruin each of these models, and eight do not."""
    yield "model", "convert --verify", "on inputs alone", "onnxruntime, twice", "int8, passing", "int4, failing"
    for name in names or ("resnet18", "whisper_encoder"):
        model, inputs = bench.trained(name), bench.home / "inputs" / name
        for data in model.parent.glob("test_data_set_*"):
            shutil.copytree(data, inputs / data.name, ignore=shutil.ignore_patterns("output_*"), dirs_exist_ok=True)
        costs = bench.compare(
            *(verified(model, data) for data in (model.parent, inputs)),
            [sys.executable, "-c", RUN_TWICE, model],
            *(verified(model, model.parent, "--compress", method) for method in ("int8", "int4")),
        )
        yield name, *map(str, costs)


def budgets(bench: Bench, names: Sequence[str]) -> Iterator[Row]:
    yield "model", "size", "convert --max-size", "on held-out data"
    jobs = {"resnet18": ("8MB", "logits:top1=0", []), "smollm": ("100MB", "logits:perplexity=99", LANGUAGE_SIZES)}
    for name in names or jobs:
        (size, gate, sizes), model = jobs[name], bench.trained(name)
        flags = "--target", "iOS18", "--max-size", size, "--calibrate", str(model.with_name("calibration")), *sizes
        cost = bench.once(convert(model, "program", *flags))
        check = "verify", model, "out", "--data", model.with_name("held_out"), "--gate", gate, "--report", "report.json"
        subprocess.run([GRAPHMILL, *check], cwd=bench.scratch, stdout=sys.stderr)
        [found] = json.loads((bench.scratch / "report.json").read_text())["outputs"][0]["gates"]
        yield name, size, str(cost), f"{found['measure']} {found['value']:.3f}"


def chat(bench: Bench, _: Sequence[str]) -> Iterator[Row]:
    """SmolLM2, with its trained weights."""
    yield "flags", "graphmill", "cp", "time against cp", "bytes"
    model, newest = bench.trained("smollm"), ["--target=iOS18", *LANGUAGE_SIZES]
    jobs = {"float16": newest} | {method: [*newest, "--compress", method] for method in ("int8", "int4")}
    jobs |= {"--kv-cache, one function": CHAT_FLAGS[:2], "--kv-cache, two functions": CHAT_FLAGS}
    commands = [convert(model, "program", *flags) for flags in jobs.values()]
    copy, *costs = bench.compare(["cp", "--reflink=never", model, "."], *commands, writes_much=True)
    for job, command, cost in zip(jobs, commands, costs, strict=True):
        bench.once(command)
        size = sum(file.stat().st_size for file in bench.scratch.rglob("*") if file.is_file())
        yield job, str(cost), f"{copy.seconds:.3f} s", f"{cost.seconds / copy.seconds:.2f}", f"{size / 1e6:.1f} MB"


def work_on(model: Path, work: str) -> Command:
    if work == "inspect":
        return [GRAPHMILL, work, model]
    if work == "run":
        return [GRAPHMILL, work, model, "--inputs", model.with_name("inputs.npz"), "-o", "out.npz"]
    return convert(model, "program", "--verify", "--precision", "float32") if work == "verify" else convert(model, work)


SUITES: dict[str, Callable[[Bench, Sequence[str]], Iterator[Row]]] = {
    suite.__name__: suite
    for suite in (
        weights,
        networks,
        pytorch,
        pytorch_peer,
        saved_models,
        archives,
        peers,
        tensorflow,
        graphs,
        growth,
        verification,
        budgets,
        chat,
        others,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="by default all")
    parser.add_argument(
        "names", nargs="*", help="the suite's models; for graphs its backends, and for archives megabytes"
    )
    parser.add_argument("--runs", type=int, default=5, help="of which the median is taken")
    args = parser.parse_args()
    bench = Bench(Path(os.environ["GRAPHMILL_HOME"]) / "bench", args.runs)
    for suite in [args.suite] if args.suite else SUITES:
        for index, row in enumerate(SUITES[suite](bench, args.names)):
            print(f"| {' | '.join(row)} |" + ("\n" + "|---" * len(row) + "|" if index == 0 else ""), flush=True)
        print()
    shutil.rmtree(bench.scratch)


if __name__ == "__main__":
    main()
