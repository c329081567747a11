"""The steps that need PyTorch and Apple's packages. They run in a process of their own, like the program's.

sizes FOLDER                writes the flexible sizes at which FOLDER/code is traced
export FOLDER MODEL         the same, and then writes MODEL
run MODEL INPUTS OUTPUTS    for each .npz in one folder, writes one of the same name in the other
"""

import asyncio
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np


def traced_inputs(folder: Path) -> tuple[Any, list[Any], dict[str, Any]]:
    code = runpy.run_path(str(folder / "code/model.py"))
    function, inputs = json.loads((folder / "function.json").read_text()), code["sample_inputs"]()
    pairs = (pair for port, tensor in zip(function["inputs"], inputs) for pair in zip(port["shape"], tensor.shape))
    (folder / "sizes.json").write_text(json.dumps({name: size for name, size in pairs if isinstance(name, str)}))
    return code["load"], inputs, function


def decompositions() -> dict[Any, Any]:
    """Apple's table, and the forms of amax and amin that its converter refuses."""
    import coreai_torch
    import torch

    aten = torch.ops.aten

    def extreme(of_numbers: Any, of_booleans: Any) -> Any:
        def decompose(x: Any, dim: Any = (), keepdim: bool = False) -> Any:
            reduce = of_booleans if x.dtype == torch.bool else of_numbers
            return NotImplemented if dim and reduce is of_numbers else reduce(x, dim or [*range(x.ndim)], keepdim)

        return decompose

    return dict(coreai_torch.get_decomp_table()) | {
        aten.amax.default: extreme(aten.amax, aten.any),
        aten.amin.default: extreme(aten.amin, aten.all),
    }


def export(folder: Path, model: Path) -> None:
    import coreai_torch
    import torch
    from torch.fx.experimental import _config as config

    load, inputs, function = traced_inputs(folder)
    flexible = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(port["shape"]) if isinstance(size, str)}
        for port in function["inputs"]
    ]
    # Otherwise an inner axis that has one element in the trace is taken to have one at every size.
    with torch.no_grad(), config.patch(backed_size_oblivious=True):
        program = torch.export.export(load(), tuple(inputs), dynamic_shapes=flexible)
        program = program.run_decompositions(decompositions())
    names = {f"{side}_names": [port["name"] for port in function[f"{side}s"]] for side in ("input", "output")}
    coreai_torch.TorchConverter().add_exported_program(program, **names).to_coreai().save_asset(model)


async def run(model: Path, inputs: Path, outputs: Path) -> None:
    from coreai.authoring import AIModelAsset
    from coreai.runtime import NDArray

    async with AIModelAsset.load(model).executable() as loaded:
        function = loaded.load_function("main")
        for file in sorted(inputs.glob("*.npz")):
            arrays = {name: x.astype(function.desc.input_descriptor(name).dtype) for name, x in np.load(file).items()}
            results = await function({name: NDArray(array) for name, array in arrays.items()})
            np.savez(outputs / file.name, **{name: results[name].numpy() for name in function.desc.output_names})


def main(step: str, *paths: Path) -> None:
    if step == "run":
        asyncio.run(run(*paths))
    elif step == "export":
        export(*paths)
    else:
        traced_inputs(*paths)


if __name__ == "__main__":
    try:
        main(sys.argv[1], *map(Path, sys.argv[2:]))
    except Exception as error:
        sys.exit(f"\nerror: {type(error).__name__}: {error}")
    os._exit(0)  # a thread of Apple's runtime that is still in Python as that shuts down aborts the process
