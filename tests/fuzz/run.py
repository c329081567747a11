"""Runs the fuzzers, from seeds made of our own cases. Findings and the growing corpus stay in build-sanitize/fuzz."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx

from harness import BINARY, EXAMPLES, ROOT, case_folder
from sets import TF_MODELS

FUZZERS = ROOT / "build-sanitize/bin"
WORK = ROOT / "build-sanitize/fuzz"
FILE_SEPARATOR = b"\n--- next file ---\n"  # as in fuzzing.h
LONGEST_INPUT = 16_000
PACKAGE_FILES = ("Data/com.apple.CoreML/model.mlmodel", "Data/com.apple.CoreML/weights/weight.bin", "Manifest.json")
CHECKPOINT_FILES = ("variables.index", "variables.data-00000-of-00001")
KERAS_FILES = ("config.json", "metadata.json", "model.weights.h5")


def joined(*files):
    return FILE_SEPARATOR.join(file.read_bytes() for file in files if file.exists())


def small_models():
    """At most three for each set of ops."""
    counts = Counter()
    for suite in ("pitfalls", "conformance"):
        for path in sorted(case_folder(suite).glob("*/model.onnx")):
            ops = frozenset(node.op_type for node in onnx.load(path).graph.node)
            counts[ops] += 1
            if counts[ops] <= 3 and path.stat().st_size < LONGEST_INPUT:
                yield path


def conversions(name, *flags):
    """Each small model that converts, as the path of the result."""
    for model in [*small_models(), ROOT / "tests/data/functions.mil"]:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / name
            if subprocess.run([BINARY, "convert", model, "-o", output, *flags], capture_output=True).returncode == 0:
                yield output


def onnx_seeds():
    for index, path in enumerate(small_models()):
        yield path.read_bytes()
        if index % 20 == 0:
            model = onnx.load(path)
            for form in ("json", "textproto", "onnxtxt"):
                yield onnx.serialization.registry.get(form).serialize_proto(model)
    for model in conversions("model.onnx", "--external-data"):
        yield joined(model, model.with_suffix(".onnx.data"))


def text_seeds(extension):
    for model in conversions(f"model.{extension}", "--pipeline", "empty"):
        yield joined(model, Path(f"{model}.safetensors"))


def package_seeds():
    for flags in (["--target", "iOS15"], ["--target", "iOS18", "--precision", "float32"]):
        for package in conversions("model.mlpackage", *flags):
            yield joined(*(package / name for name in PACKAGE_FILES))


def neuralnetwork_seeds():
    yield from (model.read_bytes() for model in conversions("model.mlmodel"))
    yield from (model.read_bytes() for model in case_folder("mlmodels").glob("*/model.mlmodel"))


def tensorflow_seeds(*patterns):
    for suite in ("tf_ops", "tf_field"):
        yield from (file.read_bytes() for pattern in patterns for file in case_folder(suite).glob(f"*/{pattern}"))


def keras_files(name):
    return [file for suite in ("tf_ops", "tf_keras") for file in case_folder(suite).glob(f"*/{name}")]


def keras_seeds():
    for archive in map(zipfile.ZipFile, keras_files("model.keras")):
        yield FILE_SEPARATOR.join(map(archive.read, KERAS_FILES))


def saved_model_seeds():
    for model in (
        *case_folder("tf_field").glob("*/saved_model"),
        *case_folder("tf_zoo", *TF_MODELS).glob("*/saved_model"),
    ):
        yield joined(model / "saved_model.pb", *(model / "variables" / name for name in CHECKPOINT_FILES))


def zip_seeds():
    yield from npz_seeds()
    yield from (path.read_bytes() for path in case_folder("torch_zoo").glob("*/model.pt*"))


def pytorch_seeds():
    """The entries that matter, each after its name."""
    for suite in ("torch_zoo", "torch_ops"):
        for path in case_folder(suite).glob("*/model.pt*"):
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if not re.search("debug_pkl|sample_inputs|_id$", name)]
                entries = FILE_SEPARATOR.join(name.encode() + b"\n" + archive.read(name) for name in names)
            yield re.sub(rb'"metadata": \{(?:"(?:[^"\\]|\\.)*"|[^"}])*\}', b'"metadata": {}', entries)


def npz_seeds():
    for save in (np.savez, np.savez_compressed):
        for dtype in ("<f4", ">f8", "<f2", "<i8", ">u2", "?"):
            array, file = np.arange(6).reshape(2, 3).astype(dtype), BytesIO()
            save(file, rows=array, columns=np.asfortranarray(array), single=array[0, 0])
            yield file.getvalue()


def safetensors_seeds():
    yield (ROOT / "tests/data/released/version_1.safetensors").read_bytes()
    yield from (seed.partition(FILE_SEPARATOR)[2] for seed in text_seeds("json"))


def pipeline_seeds():
    yield b'{"extends": "base.json", "skip": ["fuse_silu"]}' + FILE_SEPARATOR + b'{"passes": ["noop_elimination"]}'
    yield from (file.read_bytes() for file in (EXAMPLES / "pipelines").glob("*.json"))
    for page in (ROOT / "docs").rglob("*.md"):
        for block in re.findall(rb"```json\n(.*?)```", page.read_bytes(), re.DOTALL):
            yield from (block, b'{"rules": [%s]}' % block)


SEEDS = {
    "onnx": onnx_seeds,
    "json": lambda: text_seeds("json"),
    "mil": lambda: text_seeds("mil"),
    "package": package_seeds,
    "neuralnetwork": neuralnetwork_seeds,
    "graph_def": lambda: tensorflow_seeds("model.pb", "model.pbtxt"),
    "saved_model": saved_model_seeds,
    "tflite": lambda: tensorflow_seeds("model.tflite"),
    "keras": keras_seeds,
    "h5": lambda: map(Path.read_bytes, keras_files("model.h5")),
    "pytorch": pytorch_seeds,
    "zip": zip_seeds,
    "npz": npz_seeds,
    "safetensors": safetensors_seeds,
    "pipeline": pipeline_seeds,
}


def fuzz(reader, seconds):
    folder = WORK / reader
    corpus = folder / "corpus"
    longest = LONGEST_INPUT * (8 if reader in ("saved_model", "keras", "h5") else 1)  # these have a saver or an index
    if not corpus.exists():
        seeds = sorted({seed for seed in SEEDS[reader]() if len(seed) <= longest})
        corpus.mkdir(parents=True)
        for index, seed in enumerate(seeds):
            (corpus / f"seed{index}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=60", "-rss_limit_mb=4096"]
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    with (folder / "log").open("w") as log:
        done = subprocess.run(
            [FUZZERS / f"fuzz_{reader}", corpus, "-print_funcs=0", *limits], cwd=folder, stdout=log, stderr=log
        )
    last_line = (folder / "log").read_text(errors="replace").splitlines()[-1]
    print(f"{reader}: {last_line if done.returncode == 0 else f'a finding; see {folder}/log'}", flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", choices=SEEDS, help="by default all")
    parser.add_argument("--seconds", type=int, default=600, help="for each reader")
    args = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(lambda reader: fuzz(reader, args.seconds), args.readers or SEEDS))))


if __name__ == "__main__":
    main()
