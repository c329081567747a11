"""The commands' flags as keywords. `graphmill COMMAND --help` explains each, and a test holds the two equal."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, TypedDict

File = str | os.PathLike[str]
Word = File | int | float
Words = Word | Sequence[Word] | Mapping[str, Any]
"""One value, several, or the NAME=VALUE pairs of a dictionary. A sequence of numbers is one value, such as a shape."""
Data = File | Mapping[str, Any] | Iterable[Any]
"""Paths, one sample, or an iterable of samples."""


class LogFlags(TypedDict, total=False):
    quiet: bool
    verbose: bool


class SourceFlags(LogFlags, total=False):
    from_: str
    dim: Words
    input: Words
    range: Words
    outputs: Words  # --output, since `output` is the path to write
    function: Words
    state: Words
    signature: str


class InspectFlags(SourceFlags, total=False):
    swift: bool


class VerifyFlags(SourceFlags, total=False):
    data: Data
    gate: Words
    rtol: float
    atol: float
    seed: int
    report: File


class ConvertFlags(VerifyFlags, total=False):
    to: str
    force: bool
    verify: bool
    # Passes
    pipeline: File
    print_pipeline: bool
    save_pipeline: File
    skip_pass: Words
    pass_option: Words
    check_passes: bool
    dump_ir: File
    profile: bool
    # Precision and size
    precision: str
    calibrate: Data
    scan_weights: bool
    compress: str
    block_size: int
    max_size: str | int
    quantize_activations: bool
    chunk_size: str | int
    kv_cache: int
    # Core ML
    target: str
    integer_bound: int
    native_attention: bool
    int32_ports: bool
    float16_ports: bool
    image: Words
    image_scale: Words
    image_mean: Words
    image_std: Words
    image_layout: Words
    image_output: Words
    image_output_scale: Word
    image_output_bias: Word
    labels: File | Sequence[str]
    labels_for: str
    softmax: bool
    segmenter: bool
    detector: str
    box_unit: str
    iou_threshold: float
    confidence_threshold: float
    describe: Words
    rename: Words
    author: str
    license: str
    description: str
    model_version: str
    metadata: Words
    # ONNX, Python code and pictures
    all_layers: bool
    opset: int
    external_data: bool
    keep_custom_ops: bool
    keep_parameters: bool


class BatchFlags(LogFlags, total=False):
    j: int
    shard: str
    fail_fast: bool
    dry_run: bool
    report: File
    junit: File
    markdown: File


def flag_for(keyword: str) -> str:
    return {"j": "-j", "o": "-o", "outputs": "--output"}.get(keyword) or "--" + keyword.rstrip("_").replace("_", "-")


def check_keywords(given: Iterable[str], known: Any) -> None:
    for keyword in given:
        if keyword not in known.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {keyword!r}; see graphmill --help for the flags")


def words_for(flags: Mapping[str, Any]) -> Iterator[str]:
    for keyword, value in flags.items():
        if keyword == "function" and isinstance(value, Mapping):
            value = [name + _function(made_of) for name, made_of in value.items()]
        flag = flag_for(keyword)
        for word in _words(value):
            yield from [f"{flag}={word}"] if flag.startswith("--") and word else [flag, word]


def _function(made_of: Any) -> str:
    """Sizes, or another file."""
    if isinstance(made_of, Mapping):
        return "".join(f":{pair}" for pair in _words(made_of))
    return f"={word_for(made_of)}"


def _words(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, Mapping):
        return [f"{name}={word_for(item)}" for name, item in value.items()]
    is_several = isinstance(value, list | tuple) and not any(isinstance(item, Number) for item in value)
    return [word_for(item) for item in value] if is_several else [word_for(value)]


def word_for(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, range) and value.step == 1:
        return f"{value.start}..{value.stop - 1}"
    if isinstance(value, list | tuple | range):
        return ",".join(map(word_for, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
