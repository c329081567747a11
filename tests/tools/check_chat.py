"""check_chat.py SOURCE PACKAGE PROMPT: whether a chat package, in the judge, chooses the tokens that onnxruntime does.

SOURCE is an ONNX decoder with a cache, PACKAGE has the functions prefill and decode, and PROMPT is an .npy of tokens.
"""

import argparse
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime

import coreml_judge
from decoders import App, greedy

Call = Callable[[np.ndarray], np.ndarray]


def with_growing_cache(source: Path) -> Call:
    session = onnxruntime.InferenceSession(source)
    caches = {
        p.name: np.zeros((1, p.shape[1], 0, p.shape[3]), np.float32) for p in session.get_inputs() if len(p.shape) == 4
    }

    def call(tokens: np.ndarray) -> np.ndarray:
        start = next(iter(caches.values())).shape[2]
        places = np.arange(start + tokens.shape[1])[None]
        feed = {"input_ids": tokens, "attention_mask": np.ones_like(places), "position_ids": places[:, start:]}
        logits, *grown = session.run(None, feed | caches)
        caches.update(zip(caches, grown))
        return logits

    return call


def with_states(package: Path) -> Call:
    """A prompt is filled up to the length of prefill. The calls that follow write over the filling."""
    model = coreml_judge.load(package)
    app, room = App(model), model.function("prefill").inputs[0].shape[1]

    def call(tokens: np.ndarray) -> np.ndarray:
        if app.position > 0:
            return app.call("decode", tokens)
        logits = app.call("prefill", np.pad(tokens, ((0, 0), (0, room - tokens.shape[1]))))
        app.position = tokens.shape[1]
        return logits[:, : app.position]

    return call


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "package", "prompt"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=32)
    args = parser.parse_args()
    calls = with_growing_cache(args.source), with_states(args.package)
    expected, actual = (list(islice(greedy(call, np.load(args.prompt)), args.steps)) for call in calls)
    print(f"onnxruntime: {expected}\npackage:     {actual}")
    return actual == expected


if __name__ == "__main__":
    sys.exit(not main())
