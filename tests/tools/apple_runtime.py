"""Runs graphmill's packages and neural networks in Apple's own runtime. This has not yet been run on a Mac.

    apple_runtime.py write OUT CASES...    anywhere: converts each case to both formats and precisions, with its data
    apple_runtime.py run OUT               on macOS, with coremltools and onnx: predicts and compares
    apple_runtime.py plan OUT              on macOS: writes beside each package where MLComputePlan would run its ops

A case is a folder with model.onnx and test_data_set_*/, as make_zoo.py writes them.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cases import Case, compare, find_cases
from harness import BINARY
from targets import fits_core_ml, fits_neural_network

TOLERANCE = {"float32": 1e-4, "float16": 2e-2}
Predict = Callable[[list[np.ndarray]], list[np.ndarray]]


def write(out: Path, cases: list[Case], target: str) -> None:
    for case in filter(fits_core_ml, cases):
        folder = out / case.name
        shutil.copytree(case.folder, folder, ignore=shutil.ignore_patterns("*.onnx*"), dirs_exist_ok=True)
        formats = {".mlpackage": target} | ({".mlmodel": "iOS14"} if fits_neural_network(case) else {})
        for ending, precision in product(formats, TOLERANCE if case.settings.get("float16") else ["float32"]):
            flags = ["--precision", precision, "--target", formats[ending], *case.shape_flags(), "--quiet"]
            command = [str(BINARY), "convert", str(case.model), "-o", str(folder / f"{precision}{ending}"), *flags]
            if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
                print(f"not converted: {case.name} to {precision}{ending}")


def load_in_core_ml(package: Path, units: str) -> Predict:
    import coremltools as ct

    model = ct.models.MLModel(str(package), compute_units=ct.ComputeUnit[units])
    description = model.get_spec().description

    def fed(port: Any, array: np.ndarray) -> np.ndarray:
        kind = port.type.multiArrayType
        return np.atleast_1d(array).astype(np.int32 if kind.dataType == kind.INT32 else np.float32)

    def predict(inputs: list[np.ndarray]) -> list[np.ndarray]:
        results = model.predict({p.name: fed(p, array) for p, array in zip(description.input, inputs, strict=True)})
        return [results[port.name] for port in description.output]

    return predict


def run(out: Path, load: Callable[[Path], Predict]) -> dict[str, str]:
    """Gives "right", or what went wrong, for each model. A neural network goes by its whole file name."""
    verdicts = {}
    for package in sorted([*out.glob("*/*.mlpackage"), *out.glob("*/float*.mlmodel")]):
        case, name = Case(package.parent), f"{package.parent.name} {package.name.removesuffix('.mlpackage')}"
        try:
            predict = load(package)
            for data in case.data:
                tolerance = max(TOLERANCE[package.stem], case.settings.get("tolerance", 0))
                compare(predict(data.inputs), [np.atleast_1d(array) for array in data.outputs], tolerance)
            verdicts[name] = "right"
        except Exception as error:  # Core ML raises no type of its own
            verdicts[name] = f"FAILED: {error}"
        print(f"{name}: {verdicts[name]}", flush=True)
    return verdicts


def placements(plan: Any, block: Any) -> Iterator[dict[str, Any]]:
    for op in block.operations:
        if usage := plan.get_compute_device_usage_for_mlprogram_operation(op):
            cost = plan.get_estimated_cost_for_mlprogram_operation(op)
            yield {
                "op": op.operator_name,
                "outputs": [output.name for output in op.outputs],
                "preferred": type(usage.preferred_compute_device).__name__,
                "supported": [type(device).__name__ for device in usage.supported_compute_devices],
                "cost": cost.weight if cost else None,
            }
        for inner in op.blocks:
            yield from placements(plan, inner)


def compute_plan(package: Path, units: str) -> Any:
    import coremltools as ct
    from coremltools.models.compute_plan import MLComputePlan

    return MLComputePlan.load_from_path(ct.utils.compile_model(str(package)), ct.ComputeUnit[units])


def record_plans(out: Path, plan_for: Callable[[Path], Any]) -> None:
    for package in sorted(out.glob("*/*.mlpackage")):
        try:
            plan = plan_for(package)
            functions = plan.model_structure.program.functions
            record: Any = {name: list(placements(plan, function.block)) for name, function in functions.items()}
        except Exception as error:  # Core ML raises no type of its own
            record = {"error": str(error)}
        package.with_suffix(".plan.json").write_text(json.dumps(record, indent=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "run", "plan"])
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", type=Path, nargs="*")
    parser.add_argument("--target", default="iOS17", help="of the packages")
    parser.add_argument("--units", default="CPU_ONLY", choices=["CPU_ONLY", "CPU_AND_GPU", "CPU_AND_NE", "ALL"])
    options = parser.parse_args()
    if options.action == "write":
        write(options.out, find_cases(options.cases), options.target)
        return 0
    if sys.platform != "darwin":
        parser.error("Apple's runtime exists only on macOS")
    if options.action == "plan":
        record_plans(options.out, lambda package: compute_plan(package, options.units))
        return 0
    verdicts = run(options.out, lambda package: load_in_core_ml(package, options.units))
    return 0 if set(verdicts.values()) == {"right"} else 1


if __name__ == "__main__":
    sys.exit(main())
