#!/usr/bin/env python3
"""Write a SavedModel with many large weights, for the benchmarks. Runs in environment-tensorflow.yml.

    make_tf_large.py OUT saved_model-MEGABYTES

It is a stack of residual feed-forward blocks, as in a transformer, with float32 variables in a checkpoint.
"""

import sys
from pathlib import Path

import make_tf_zoo as zoo
from make_tf_zoo import Tensor, tf

WIDTH, HIDDEN = 2048, 8192


def main(out: Path, name: str) -> None:
    blocks = round(int(name.rpartition("-")[2]) * 1e6 / (2 * WIDTH * HIDDEN * 4))
    weights = zoo.Weights()

    def serve(x: Tensor) -> dict[str, Tensor]:
        for block in range(blocks):
            x += weights.dense(f"block{block}/down", tf.nn.relu(weights.dense(f"block{block}/up", x, HIDDEN)), WIDTH)
        return {"y": x}

    zoo.reseed(name)
    serve(tf.zeros([1, WIDTH]))
    signature = tf.function(serve, autograph=False).get_concrete_function(tf.TensorSpec([1, WIDTH], name="x"))
    out.mkdir(parents=True, exist_ok=True)
    with zoo.new_case(out / name) as folder:
        tf.saved_model.save(weights, str(folder / "saved_model"), signature)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
