"""Pipelines: models that run in order and pass features by name (after PipelineValidator.cpp)."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

from .description import read_description
from .errors import JudgeError, NotJudged, context, require
from .interface import Feature
from .model import Model, accept
from .package import Package
from .suppression import Suppression

PIPELINES = ("pipeline", "pipelineClassifier", "pipelineRegressor")


class Stage(Protocol):
    """What every kind of checked model offers."""

    specification_version: int
    inputs: list[Feature]
    outputs: list[Feature]
    states: list[Feature]
    op_counts: Counter[str]

    def predict(self, inputs: Mapping[str, Any]) -> dict[str, Any]: ...


def open_model(package: Package) -> Stage:
    """Check a model of any kind that a judge knows."""
    kind = package.spec.WhichOneof("Type")
    if kind == "mlProgram":
        return Model(package)
    if kind in PIPELINES:
        return Pipeline(package)
    if kind == "nonMaximumSuppression":
        return Suppression(package.spec)
    if kind is None:
        raise JudgeError("the model has no type")
    raise NotJudged(f"models of type {kind}")


class Pipeline:
    """A checked pipeline. `stages` are its models, each of which can predict by itself."""

    def __init__(self, package: Package) -> None:
        spec, kind = package.spec, package.spec.WhichOneof("Type")
        proto = spec.pipeline if kind == "pipeline" else getattr(spec, kind).pipeline
        self.specification_version: int = spec.specificationVersion
        self.inputs, self.outputs = read_description(spec)
        self.states: list[Feature] = []
        require(proto.models, "a pipeline needs at least one model")
        named = len(set(proto.names)) == len(proto.names) == len(proto.models)
        require(named or not proto.names, "a pipeline names none of its models, or gives each a name of its own")
        defaults = [f.type.multiArrayType.WhichOneof("defaultOptionalValue") for f in spec.description.input]
        require(not any(defaults), "the inputs of a pipeline cannot have default values")
        self._names = list(proto.names) or [f"model{index}" for index in range(len(proto.models))]
        self.stages: list[Stage] = []
        known = {feature.name: feature for feature in self.inputs}
        for name, model in zip(self._names, proto.models):
            with context(name):
                newer = model.specificationVersion > self.specification_version
                require(not newer, f"has specificationVersion {model.specificationVersion}, above the pipeline's")
                require(not model.description.functions, "a model in a pipeline cannot have several functions")
                if model.description.state:
                    raise NotJudged("states inside a pipeline")
                inputs, outputs = read_description(model)
                _check_links("input", inputs, known)
                known |= {feature.name: feature for feature in outputs}
                self.stages.append(open_model(replace(package, spec=model)))
        _check_links("output", self.outputs, known)
        self.op_counts: Counter[str] = sum((stage.op_counts for stage in self.stages), Counter())

    def predict(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        names = [feature.name for feature in self.inputs]
        require(set(inputs) <= set(names), f"the model takes the inputs {names}, not {list(inputs)}")
        values = dict(inputs)
        for feature in self.inputs:
            with context(f"input '{feature.name}'"):
                require(feature.name in inputs or feature.fill is not None, "is required, but was not given")
                if feature.name in inputs and feature.kind in ("array", "image"):
                    values[feature.name] = accept(feature, inputs[feature.name])
        for name, stage in zip(self._names, self.stages):
            with context(name):
                values |= stage.predict({f.name: values[f.name] for f in stage.inputs if f.name in values})
        return {feature.name: values[feature.name] for feature in self.outputs}


def _check_links(role: str, features: list[Feature], known: dict[str, Feature]) -> None:
    for feature in features:
        source = known.get(feature.name)
        require(source, f"{role} '{feature.name}' comes from neither the pipeline's inputs nor an earlier model")
        found, wanted = (f"{f.colour_space or f.kind} {f.dtype} {f.allowed}" for f in (source, feature))
        require(
            _equivalent(feature, source), f"{role} '{feature.name}' is described as {wanted}, its source as {found}"
        )


def _equivalent(a: Feature, b: Feature) -> bool:
    """Comparison.cpp: being optional does not count, and beside a flexible array only the rank does."""
    if (a.kind, a.dtype, a.colour_space, len(a.shape)) != (b.kind, b.dtype, b.colour_space, len(b.shape)):
        return False
    flexible = a.kind == "array" and any(f.ranges or f.enumerated for f in (a, b))
    return flexible or a.default_shape == b.default_shape
