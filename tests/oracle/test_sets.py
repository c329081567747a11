"""A seeded part of every set of cases, on every backend that something runs. `./dev score` takes them whole."""

from functools import cache

import pytest

import sets
from sets import TF_MODELS, TF_SAMPLE
from targets import TARGETS

ZOO_MODELS = 8
MLMODELS = ["control_flow", "old_keras_cnn", "old_layout", "old_lstm_step", "old_sequences"]
TORCH_MODELS = """
    lstm_gru_tagger_scripted resnet10t_frozen transformer_encoder_traced vision_ops_traced quantised_static
    quantised_dynamic quantised_in_graph recurrence branches newton view_or_copy slice_assignment_traced type_promotion
    data_dependent_sizes size_arithmetic strided_weights keyword_inputs cond while_loop grad_and_autocast
    buffer_mutation_traced infinite_constants_traced
""".split()  # noqa: SIM905
TORCH_OPS = ["--sample", "10"]
# The sets that take too long to write whole, and the words that ask their generators for a part.
PARTS = {"zoo": ["--sample", str(ZOO_MODELS)], "mlmodels": MLMODELS}
PARTS |= {"tf_zoo": TF_MODELS, "tf_ops": TF_SAMPLE}
PARTS |= {"torch_zoo": TORCH_MODELS, "torch_ops": TORCH_OPS}
# How many of ONNX's tests a backend gets, where that is not USUAL_COUNT. The other sets are small enough to take whole.
USUAL_COUNT = 80
COUNTS = {("run", "conformance"): 2000, ("onnx", "conformance"): 330}
COUNTS |= {("neuralnetwork", name): 20 for name in ("pitfalls", "conformance", "published", "random")}
COUNTS |= {("neuralnetwork", "zoo"): 2, ("neuralnetwork", "broken"): 5}
COUNTS |= {(to, name): count for to in TARGETS if to != "run" for name, count in (("tf_zoo", 3), ("tf_ops", 10))}
COUNTS |= {(to, name): 4 for to in TARGETS if to != "run" for name in ("tf_field", "tf_keras")}


@cache
def candidates(name):
    cases = sets.cases_of(name, *PARTS.get(name, []))
    if name != "published":
        return cases
    twins = {case.digest for case in candidates("conformance")}
    return [case for case in cases if case.digest not in twins]


def part_of(name, to):
    if name in ("conformance", "published") or (to, name) in COUNTS:
        return sets.sample(candidates(name), to, COUNTS.get((to, name), USUAL_COUNT))
    return candidates(name)


@cache
def results_for(to):
    return sets.score(to, {name: part_of(name, to) for name in sets.SETS}, jobs=1)


@pytest.mark.parametrize("name", sets.SETS)
@pytest.mark.parametrize("to", TARGETS)
def test_each_case_is_right_or_as_pinned(to, name):
    results = results_for(to)[name]
    assert sets.surprises(to, name, results) == []
    assert "beyond" not in {result.verdict for result in results}


def test_no_set_has_shrunk():
    least = {"zoo": ZOO_MODELS, "pitfalls": 49, "conformance": 1640, "published": USUAL_COUNT, "broken": 48}
    least |= {"rewrites": 15, "field": 15, "random": 100, "mlmodels": len(MLMODELS)}
    least |= {"tf_zoo": 16, "tf_ops": 100, "tf_field": 42, "tf_keras": 52}
    least |= {"torch_zoo": 28, "torch_ops": 20}
    assert [name for name in sets.SETS if len(candidates(name)) < least[name]] == []


@pytest.mark.parametrize("name", [name for name in sets.SETS if name not in PARTS])
def test_every_pin_names_a_case(name):
    assert {case for to in TARGETS for case in sets.pinned(to, name)} <= {case.name for case in sets.cases_of(name)}
