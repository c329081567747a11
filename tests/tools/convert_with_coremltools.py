"""Converts a case of make_torch_zoo.py as a user of coremltools would, for the benchmark: MODEL, to out.mlpackage."""

import sys
from pathlib import Path

import coremltools
import torch

from cases import Case


def main() -> None:
    path = Path(sys.argv[1])
    if path.suffix == ".pt2":
        model, inputs = torch.export.load(path).run_decompositions({}), None
    else:
        arrays = Case(path.parent).data[0].inputs
        model = torch.jit.load(path)
        inputs = [coremltools.TensorType(shape=array.shape, dtype=array.dtype.type) for array in arrays]
    target = coremltools.target.iOS18
    coremltools.convert(model, inputs=inputs, minimum_deployment_target=target, skip_model_load=True).save(
        "out.mlpackage"
    )


if __name__ == "__main__":
    main()
