import json

import numpy as np
import pytest

X = np.float32([[-2, -0.5, 0.5, 2]])
CHAIN = """g (float[1,4] x) => (float[1,4] y) {
    ["stem/act"] a = LeakyRelu<alpha=0.5>(x)
    ["stem/flip"] b = Neg(a)
    ["head/act"] y = LeakyRelu<alpha=0.25>(b) }"""


def leaky(x, alpha):
    return np.where(x < 0, alpha * x, x)


@pytest.fixture
def edited(graphmill, onnx_model, tmp_path):
    """Converts with the rules, and gives the log and the result for X."""

    def edit(*rules, graph=CHAIN, status=0, flags=(), **weights):
        (tmp_path / "rules.json").write_text(json.dumps({"rules": rules}))
        model = onnx_model(graph, **weights)
        done = graphmill("convert", model, "-o", "out.mil", "--pipeline", "rules.json", *flags, status=status)
        return done.stderr + done.stdout, None if status else graphmill.run("out.mil", {"x": X})["y"]

    return edit


@pytest.mark.parametrize(
    ("match", "stem", "head"),
    [
        ({"op": ["relu", "leaky_relu"]}, True, True),
        ({"op": "leaky_relu", "first": True}, True, False),
        ({"source_op": "LeakyRelu", "name": "head/.*"}, False, True),
        ({"op": "leaky_relu", "attributes": {"alpha": 0.25}}, False, True),
        ({"op": "leaky_relu", "next": {"op": "neg"}}, True, False),
        ({"pattern": "leaky_relu(neg(_))"}, False, True),
        ({"name": "act"}, False, False),
    ],
)
def test_what_a_rule_matches(edited, match, stem, head):
    log, y = edited({"name": "swap", "match": match, "replace": {"op": "tanh"}})
    b = -(np.tanh(X) if stem else leaky(X, 0.5))
    np.testing.assert_allclose(y, np.tanh(b) if head else leaky(b, 0.25), rtol=1e-6)
    assert ('rule "swap": applied to LeakyRelu "stem/act"' in log) == stem
    assert ('warning: rule "swap" matches nothing' in log) == (not stem and not head)


@pytest.mark.parametrize(
    ("action", "stem"),
    [
        ({"remove": True}, X),
        ({"set": {"alpha": 2}}, leaky(X, 2)),
        ({"insert_after": {"op": "square"}}, leaky(X, 0.5) ** 2),
        ({"insert_after": {"op": "clip", "attributes": {"beta": 1}}}, np.minimum(leaky(X, 0.5), 1)),
        ({"insert_after": {"op": "histogram_summary"}}, leaky(X, 0.5)),
        ({"replace": {"mil": ["%a = mul(%x, ${alpha})", "%b = add(%a, 1.0)", "return %b"]}}, X * 0.5 + 1),
    ],
)
def test_what_a_rule_does(edited, action, stem):
    _, y = edited({"match": {"name": "stem/act"}, **action})
    np.testing.assert_allclose(y, leaky(-stem, 0.25), rtol=1e-6)


def test_a_rule_defines_a_custom_op(edited):
    graph = """g (float[1,4] x) => (float[1,4] y) {
        a = com.example.ScaledSum<gain=3.0>(x, w)
        b = Softmax(a)
        y = Add(b, x) }"""
    body = "%sum = add(%in0, %in1)  %y = mul(%sum, ${gain})  return %y"
    w = np.float32([1, 2, 0, -1])
    _, y = edited({"match": {"source_op": "ScaledSum"}, "replace": {"mil": body}}, graph=graph, w=w)
    powers = np.exp((X + w) * 3)
    np.testing.assert_allclose(y, powers / powers.sum() + X, rtol=1e-5)


def test_a_node_that_became_several_ops_is_replaced_whole(edited):
    graph = "g (float[1,4] x) => (float[1,4] y) { y = Mean(x, w, w) }"
    rule = {"match": {"source_op": "Mean"}, "replace": {"op": "sub"}}
    _, y = edited(rule, graph=graph, w=np.float32([1, 2, 3, 4]))
    np.testing.assert_allclose(y, X - [1, 2, 3, 4])


def test_rules_see_the_model_before_fusion_and_verify_takes_their_result(edited):
    graph = "g (float[1,4] x) => (float[1,4] y) { s = Sigmoid(x) y = Mul(x, s) }"
    log, y = edited({"match": {"op": "sigmoid"}, "replace": {"op": "exp"}}, graph=graph, flags=["--verify"])
    np.testing.assert_allclose(y, X * np.exp(X), rtol=1e-6)
    assert "the source as the rules edited it" in log


@pytest.mark.parametrize(
    ("rule", "status", "message"),
    [
        ({"match": {"op": "neg"}, "replace": {"op": "is_nan"}}, 1, 'rule "r": Neg "stem/flip": the rule gives bool'),
        ({"match": {"op": "neg"}, "replace": {"mil": "%y = sin(%z) return %y"}}, 1, "%z is not defined"),
        ({"match": {"name": "("}, "remove": True}, 2, "not a regular expression"),
        ({"match": {"opp": "neg"}, "remove": True}, 2, 'did you mean "op"?'),
        ({"match": {"op": "neg"}}, 2, "give one of"),
        ({"match": {"op": "leaky_rleu"}, "remove": True}, 0, 'did you mean "leaky_relu"?'),
    ],
)
def test_faults_name_the_rule(edited, rule, status, message):
    assert message in edited({"name": "r", **rule}, status=status)[0]


def test_a_rule_that_breaks_a_later_shape_is_named(edited):
    graph = "g (float[1,4] x) => (float[1,4] y) { a = Neg(x) y = Add(a, x) }"
    rule = {"name": "r", "match": {"op": "neg"}, "replace": {"mil": "%y = tile(%x, [1, 2]) return %y"}}
    log, _ = edited(rule, graph=graph, status=1)
    assert 'rule "r"' in log
    assert "do not broadcast" in log
