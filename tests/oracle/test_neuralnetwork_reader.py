"""Reading .mlmodel files. Models are built from Apple's own schema, and nn_judge says what they compute."""

import base64
import json

import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

import nn_judge
from coreml_judge.apple import Model_pb2
from harness import assert_close, onnxruntime_outputs, random_floats

f = random_floats


def whole(*values):
    return np.array(values, np.float32)


def w(*shape, seed=1):
    return {"floatValue": (f(*shape, seed=seed) / 2).ravel().tolist()}


def coded(count, bits, **method):
    raw = np.random.default_rng(bits).bytes((count * bits + 7) // 8)
    return {"rawValue": base64.b64encode(raw).decode(), "quantization": {"numberOfBits": bits, **method}}


def borders(*pairs):
    return {"borderAmounts": [{"startEdgeSize": start, "endEdgeSize": end} for start, end in pairs]}


def layer(kind, inputs, outputs, **parameters):
    return {"name": outputs or kind, "input": inputs.split(), "output": outputs.split(), kind: parameters}


def array(name, shape=()):
    return {"name": name, "type": {"multiArrayType": {"dataType": "FLOAT32", "shape": list(shape)}}}


def model_of(layers, inputs, outputs="y"):
    description = {"input": [array(n, x.shape) for n, x in inputs.items()], "output": list(map(array, outputs.split()))}
    network = {"layers": layers, "arrayInputShapeMapping": "EXACT_ARRAY_MAPPING"}
    return {"specificationVersion": 5, "description": description, "neuralNetwork": network}


@pytest.fixture
def save(tmp_path):
    def write(model):
        (tmp_path / "model.mlmodel").write_bytes(ParseDict(model, Model_pb2.Model()).SerializeToString())
        return tmp_path / "model.mlmodel"

    return write


def case(kind, *inputs, outputs=1, **parameters):
    return pytest.param(kind, inputs, outputs, parameters, id=kind)


def gates(stems, suffixes, size=4, width=3):
    shapes = {"WeightMatrix": (size, width), "RecursionMatrix": (size, size)}
    names = [(stem, suffix) for stem in stems for suffix in suffixes]
    return {a + b: w(*shapes.get(b, (size,)), seed=i) for i, (a, b) in enumerate(names)}


def lstm(activations=("sigmoid", "tanh", "tanh"), **options):
    stems = ["inputGate", "forgetGate", "outputGate"]
    weights = gates([*stems, "blockInput"], ["WeightMatrix", "RecursionMatrix", "BiasVector"])
    weights |= gates(stems, ["PeepholeVector"]) if options.get("hasPeepholeVectors") else {}
    functions = [{name: {}} for name in activations]
    return SIZES | {"activations": functions, "params": {"hasBiasVectors": True, **options}, "weightParams": weights}


def both_ways(one):
    activations = {f"activations{way}LSTM": one["activations"] for way in ("Forward", "Backward")}
    return SIZES | activations | {"params": one["params"], "weightParams": [one["weightParams"]] * 2}


def convolution(**parameters):
    return {"outputChannels": 6, "kernelChannels": 4, "kernelSize": [2, 3], "weights": w(6, 4, 2, 3)} | parameters


def along_three(stem, *values):
    return dict(zip((stem + axis for axis in ("Depth", "Height", "Width")), values))


IMAGE, ROWS, CUBE, SEQUENCE, STATE = f(2, 4, 6, 8), f(3, 4), f(2, 3, 4), f(5, 2, 3, 1, 1), f(1, 2, 4, 1, 1)
VOLUME, POSITIVE, FLAGS = f(1, 2, 4, 5, 6), abs(ROWS) + 1, whole([0, 1, 2, 0], [1, 1, 0, 0], [0, 0, -1, 1])
SIZES = {"inputVectorSize": 3, "outputVectorSize": 4}
WINDOW_3D = along_three("kernel", 2, 3, 2) | along_three("stride", 1, 2, 2)
CONVOLUTION_3D = WINDOW_3D | along_three("dilation", 1, 1, 2) | {"nGroups": 1, "inputChannels": 2, "outputChannels": 3}
DENSE = {"inputChannels": 64, "outputChannels": 40}
SLICE = {"endIds": [0, -1, 0], "endMasks": [True, False, True], "beginMasks": [False] * 3, "strides": [1, 1, -2]}
ALPHA_BETA = {"alpha": 0.7, "beta": 0.3}
ACTIVATIONS = {name: {} for name in ("ReLU", "tanh", "sigmoid", "softsign", "softplus")}
ACTIVATIONS |= {name: {"alpha": 0.3} for name in ("leakyReLU", "thresholdedReLU", "ELU")}
ACTIVATIONS |= dict.fromkeys(("linear", "scaledTanh", "sigmoidHard"), ALPHA_BETA)
ACTIVATIONS |= {"PReLU": {"alpha": w(4)}, "parametricSoftplus": {"alpha": w(4), "beta": w(1)}}
REDUCTIONS = ("Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
COMPARISONS = ("equal", "notEqual", "lessThan", "lessEqual", "greaterThan", "greaterEqual")
ARITHMETIC = ("add", "subtract", "multiply", "divide", "floorDiv", "mod", "pow", "max", "min")
SAMPLING = ("STRICT_ALIGN_ENDPOINTS_MODE", "ALIGN_ENDPOINTS_MODE", "UPSAMPLE_MODE", "ROI_ALIGN_MODE")
# A distribution without any spread has values that can be compared.
CERTAIN = {"fill": {"value": 3}, "randomNormal": {"mean": 2}, "randomBernoulli": {"prob": 1}}
CERTAIN |= {"randomUniform": {"minVal": 2, "maxVal": 2}}

# fmt: off
LAYERS = [
    *(case(kind, ROWS / 4) for kind in ("copy", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")),
    *(case(kind, ROWS / 4) for kind in ("asinh", "atanh", "erf", "exp2", "sign", "getShape")),
    *(case(kind, POSITIVE) for kind in ("acosh", "floor", "ceil", "round")),
    *(case("activation", IMAGE, **{name: parameters}) for name, parameters in ACTIVATIONS.items()),
    *(case("unary", POSITIVE, type=kind, alpha=3, epsilon=0.1, shift=0.5, scale=2) for kind in range(8)),
    *(case("gelu", ROWS, mode=mode) for mode in range(3)),
    case("clampedReLU", ROWS, **ALPHA_BETA), case("clip", ROWS, minVal=-0.5, maxVal=0.2),
    *(case(kind, FLAGS, alpha=1) for kind in (*COMPARISONS, "add", "multiply")),
    *(case(kind, FLAGS, FLAGS[0]) for kind in (*COMPARISONS, "logicalAnd", "logicalOr", "logicalXor")),
    *(case(kind + "Broadcastable", POSITIVE * 3, POSITIVE[1]) for kind in ARITHMETIC),
    *(case(kind, IMAGE, f(2, 4, 1, 1), f(2, 1, 6, 8)) for kind in ("add", "multiply", "average", "max", "min")),
    case("logicalNot", FLAGS), case("whereNonZero", FLAGS), case("whereBroadcastable", FLAGS, ROWS, f(4)),
    case("bias", IMAGE, shape=[1, 6, 8], bias=w(6, 8)),
    case("scale", IMAGE, shapeScale=[4], scale=w(4), hasBias=True, shapeBias=[1], bias=w(1)),

    *(case("reduce" + kind, POSITIVE, axes=[-1]) for kind in REDUCTIONS),
    *(case("reduceSum", CUBE, reduceAll=True, keepDims=keeps) for keeps in (False, True)),
    *(case("reduce", abs(IMAGE) / 4 + 0.8, mode=mode, axis=mode % 5) for mode in range(10)),
    case("argMax", CUBE, axis=1, removeDim=True), case("argMin", CUBE, axis=-1),
    case("argSort", CUBE, axis=1, descending=True),
    case("topK", CUBE, outputs=2, axis=-1, K=2), case("topK", CUBE, whole(1), outputs=2, useBottomK=True),
    case("cumSum", CUBE, axis=1, excludeFinalSum=True, reverse=True), case("cumSum", CUBE, whole(2)),

    *(case(f"{kind}Like", ROWS, **p) for kind, p in CERTAIN.items()),
    *(case(f"{kind}Dynamic", whole(2, 3), **p) for kind, p in CERTAIN.items()),
    *(case(f"{k}Static", **p, **{"targetShape" if k == "fill" else "outputShape": [2]}) for k, p in CERTAIN.items()),
    case("categoricalDistribution", whole([0, 90, 0], [0, 0, 90]), numSamples=3, isLogits=True, temperature=1),
    case("rangeStatic", startValue=1, endValue=4, stepSizeValue=0.5),
    case("rangeDynamic", whole(-3), whole(4), stepSizeValue=-2),
    case("loadConstant", shape=[2, 3, 4], data=w(24)), case("loadConstantND", shape=[2, 3], data=w(6)),

    *(case("innerProduct", x, inputChannels=12, outputChannels=2, weights=w(24), hasBias=True, bias=w(2))
      for x in (f(12), f(2, 3, 12), f(2, 3, 2, 2), f(2, 2, 3, 2, 2))),
    *(case("innerProduct", f(2, 64), **DENSE, weights=weights) for bits in (1, 4, 5, 8) for weights in (
        coded(2560, bits, lookupTableQuantization=w(2**bits)),
        coded(2560, bits, linearQuantization={"scale": [0.25] * 40, "bias": [-0.25, 0] * 20}),
        coded(2560, bits, linearQuantization={"scale": f(40).tolist(), "bias": f(40, seed=1).tolist()}))),
    case("innerProduct", f(2, 64), **DENSE, int8DynamicQuantize=True, weights={
        "int8RawValue": coded(2560, 8)["rawValue"],
        "quantization": {"numberOfBits": 8, "linearQuantization": {"scale": [0.1]}}}),
    case("batchedMatmul", IMAGE, weightMatrixFirstDimension=8, weightMatrixSecondDimension=3, weights=w(24)),
    case("batchedMatmul", CUBE, ROWS, transposeB=True), case("batchedMatmul", f(3), ROWS),
    *(case("dot", f(2, 4, 1, 1), f(2, 4, 1, 1, seed=1), cosineSimilarity=flag) for flag in (False, True)),
    case("embedding", whole([[[2]]], [[[0]]]), inputDim=3, outputChannels=2, weights=w(6), hasBias=True, bias=w(2)),
    case("embeddingND", whole([2], [1]), vocabSize=3, embeddingSize=2, weights=w(6)),

    case("batchnorm", VOLUME, channels=4, gamma=w(4), beta=w(4, seed=2), mean=w(4, seed=3),
         variance={"floatValue": [1, 2, 3, 4]}),
    *(case("batchnorm", IMAGE, channels=4, gamma=w(4), beta=w(4, seed=2), computeMeanVar=True,
           instanceNormalization=flag) for flag in (False, True)),
    case("mvn", IMAGE, normalizeVariance=True), case("mvn", IMAGE, acrossChannels=True),
    case("layerNormalization", CUBE, normalizedShape=[3, 4], eps=0.01, gamma=w(12), beta=w(12, seed=2)),
    case("lrn", CUBE, localSize=3, **ALPHA_BETA), case("l2normalize", IMAGE),
    case("softmax", IMAGE), case("softmaxND", CUBE, axis=-2),

    case("convolution", VOLUME, **convolution(valid={"paddingAmounts": borders((1, 0), (2, 1))}, stride=[2, 1])),
    case("convolution", IMAGE, **convolution(same={"asymmetryMode": 1}, dilationFactor=[1, 2])),
    case("convolution", IMAGE, f(6, 4, 2, 3), outputChannels=6, kernelChannels=4, kernelSize=[2, 3], valid={}),
    *(case("convolution", IMAGE, **convolution(isDeconvolution=True, stride=[3, 2], same={"asymmetryMode": side}))
      for side in (0, 1)),
    case("convolution", IMAGE, **convolution(isDeconvolution=True, stride=[2, 2], nGroups=2, weights=w(72),
                                             valid={"paddingAmounts": borders((1, 1), (0, 1))}, outputShape=[11, 16])),
    case("convolution3d", VOLUME, **CONVOLUTION_3D, weights=w(72), paddingType="SAME"),
    case("convolution3d", VOLUME, **CONVOLUTION_3D, weights=w(72), isDeconvolution=True, customPaddingTop=1),
    *(case("pooling", IMAGE, type=kind, stride=[2, 2], avgPoolExcludePadding=True, **padding) for kind in range(3)
      for padding in ({"same": {}}, {"includeLastPixel": {"paddingAmounts": [1, 0]}})),
    *(case("pooling", IMAGE, type=kind, valid={}, globalPooling=True) for kind in range(3)),
    case("pooling", IMAGE, type="AVERAGE", valid={"paddingAmounts": borders((1, 0), (2, 1))}),
    *(case("pooling3d", VOLUME, type=kind, **WINDOW_3D, customPaddingLeft=1) for kind in range(2)),
    *(case("globalPooling3d", VOLUME, type=kind) for kind in range(2)),
    *(case("padding", IMAGE, paddingAmounts=borders((1, 0), (2, 3)), **mode)
      for mode in ({"constant": {"value": 2}}, {"reflection": {}}, {"replication": {}})),
    case("crop", IMAGE, cropAmounts=borders((1, 0), (2, 3))), case("crop", IMAGE, f(1, 1, 2, 3), offset=[1, 2]),
    case("upsample", IMAGE, scalingFactor=[2, 3]),
    *(case("upsample", CUBE, scalingFactor=[2, 3], mode="BILINEAR", linearUpsampleMode=grid) for grid in range(3)),
    case("upsample", IMAGE, fractionalScalingFactor=[1.7, 0.6], mode="BILINEAR", linearUpsampleMode=2),
    *(case("resizeBilinear", IMAGE, targetSize=[9, 1], mode={"samplingMethod": mode}) for mode in SAMPLING),
    *(case("cropResize", IMAGE[None], whole(1, 0.5, 1, 4, 5).reshape(1, 1, 5, 1, 1), targetSize=[3, 2], spatialScale=1,
           mode={"samplingMethod": mode}) for mode in SAMPLING),
    *(case("reorganizeData", IMAGE, mode=mode, blockSize=2) for mode in range(3)),
    case("NonMaximumSuppression", abs(f(1, 9, 4)) + 1, abs(f(1, 9, 2)), outputs=4, iouThreshold=0.3, maxBoxes=6,
         scoreThreshold=0.4),

    case("reshapeStatic", CUBE, targetShape=[-1, 3]), case("reshapeDynamic", CUBE, whole(4, 6)),
    case("reshapeLike", CUBE, f(12, 2)), case("flattenTo2D", IMAGE, axis=-1),
    case("rankPreservingReshape", CUBE, targetShape=[0, -1, 2]),
    case("broadcastToStatic", f(4), targetShape=[3, 4]), case("broadcastToLike", f(4), CUBE),
    case("broadcastToDynamic", f(4), whole(2, 4)), case("expandDims", ROWS, axes=[0, -1]),
    case("squeeze", f(1, 3, 1), axes=[-1]), case("squeeze", f(1, 1), squeezeAll=True),
    *(case("flatten", IMAGE, mode=mode) for mode in range(2)),
    *(case("reshape", f(2, 3, 2, 3, 4), targetShape=shape, mode=mode) for mode in range(2)
      for shape in ([4, 2, 3], [4, 3, 2, 2])),
    case("transpose", CUBE, axes=[2, 0, 1]), case("permute", f(2, 3, 4, 5, 6), axis=[2, 0, 3, 1]),
    *(case("concatND", ROWS, POSITIVE, axis=-1, interleave=flag) for flag in (False, True)),
    *(case("concat", VOLUME, -VOLUME, sequenceConcat=flag) for flag in (False, True)),
    case("stack", ROWS, POSITIVE, axis=-1), case("split", IMAGE, outputs=2, nOutputs=2),
    case("splitND", IMAGE, outputs=3, axis=3, numSplits=3), case("splitND", ROWS, outputs=2, splitSizes=[1, 2]),
    case("tile", CUBE, reps=[2, 3]), case("tile", ROWS, whole(2, 1)), case("sequenceRepeat", SEQUENCE, nRepetitions=2),
    case("reverse", CUBE, reverseDim=[True, False, True]), case("reverseSeq", ROWS, whole(2, 4, 1), sequenceAxis=1),
    case("constantPad", ROWS, value=2, padAmounts=[1, 0, 2, 3]), case("constantPad", ROWS, whole(1, 0, 2, 3)),
    case("constantPad", ROWS, padAmounts=[5, 0, 0, 2], padToGivenOutputSizeMode=True),

    case("slice", IMAGE, axis="WIDTH_AXIS", startIndex=1, endIndex=-1, stride=2),
    case("sliceStatic", CUBE, beginIds=[1, 0, -1], squeezeMasks=[True, False, False], **SLICE),
    case("sliceDynamic", CUBE, whole(1, 0, 2), **SLICE),
    case("sliceDynamic", CUBE, whole(0, 1, 3), whole(0, 3, 0), **SLICE),
    case("sliceBySize", CUBE, whole(1), axis=2, size=2), case("slidingWindows", IMAGE, axis=2, windowSize=3, step=2),
    case("gather", CUBE, whole([0, -1]), axis=1), case("gatherND", ROWS, whole(1, 2)),
    case("gatherAlongAxis", ROWS, FLAGS, axis=1),
    *(case("scatter", ROWS, whole(3, 0), f(3, 2), axis=1, mode=mode) for mode in range(7)),
    case("scatterND", ROWS, whole(1, 2), f(1)), case("scatterND", CUBE, whole([1], [1]), CUBE, mode=1),
    case("scatterAlongAxis", ROWS, FLAGS, POSITIVE, axis=1, mode=1),
    case("oneHot", FLAGS, oneHotVectorSize=3, axis=1, onValue=2, offValue=-1),
    case("matrixBandPart", IMAGE, numLower=1, numUpper=2),
    case("lowerTriangular", IMAGE, k=-1), case("upperTriangular", IMAGE, k=2),

    case("simpleRecurrent", SEQUENCE * 99, STATE, outputs=2, **SIZES, activation={"ReLU": {}}, weightMatrix=w(12),
         recursionMatrix=w(16), reverseInput=True, sequenceOutput=True),
    case("gru", SEQUENCE, outputs=2, **SIZES, activations=[{"sigmoidHard": {}}, {"tanh": {}}], hasBiasVectors=True,
         **gates(["updateGate", "resetGate", "outputGate"], ["WeightMatrix", "RecursionMatrix", "BiasVector"])),
    *(case("uniDirectionalLSTM", SEQUENCE, *states, outputs=3, **parameters) for states in ([], [STATE, STATE * 99])
      for parameters in (lstm(forgetBias=True, sequenceOutput=True), lstm(coupledInputAndForgetGate=True),
                         lstm(hasPeepholeVectors=True), lstm(cellClipThreshold=0.3) | {"reverseInput": True},
                         lstm(("sigmoidHard", "linear", "scaledTanh")))),
    *(case("biDirectionalLSTM", SEQUENCE, outputs=5, **both_ways(lstm(sequenceOutput=flag))) for flag in (False, True)),
]
# fmt: on


@pytest.mark.parametrize(("kind", "operands", "count", "parameters"), LAYERS)
def test_a_layer_computes_what_the_judge_does(graphmill, save, kind, operands, count, parameters):
    inputs = {f"x{i}": x for i, x in enumerate(operands)}
    outputs = " ".join(f"y{i}" for i in range(count))
    only = layer(kind, " ".join(inputs), outputs, **parameters)
    if kind == "rankPreservingReshape":
        only |= {"inputTensor": [{"rank": 3}], "outputTensor": [{"rank": 3}]}
    inputs = inputs or {"unread": whole(0)}
    model = save(model_of([only], inputs, outputs))
    assert_close(graphmill.run(model, inputs), nn_judge.predict(model, inputs))


def test_no_kind_of_layer_is_left_out():
    layers = Model_pb2.Model().neuralNetwork.layers.add().DESCRIPTOR.oneofs_by_name["layer"].fields
    tested_below = {"branch", "loop", "loopBreak", "loopContinue", "custom"}
    assert {field.name for field in layers} == {row.values[0] for row in LAYERS} | tested_below


def block(*layers):
    return {"layers": list(layers)}


def counted_up(blob, step=1):
    return [layer("add", blob, f"{blob}_next", alpha=step), layer("copy", f"{blob}_next", blob)]


def when_above(blob, limit, *layers):
    flag = f"{blob}_above_{limit}"
    return [layer("greaterThan", blob, flag, alpha=limit), layer("branch", flag, "", ifBranch=block(*layers))]


START = [layer("copy", "x", "i"), layer("copy", "x", "y")]
CONDITION = {"conditionVar": "more", "conditionNetwork": block(layer("lessThan", "i", "more", alpha=7))}
JUMPS = [*when_above("i", 5, layer("loopBreak", "", "")), *when_above("i", 3, layer("loopContinue", "", ""))]
INNER_LOOP = layer(
    "loop",
    "",
    "",
    maxLoopIterations=9,
    bodyNetwork=block(*counted_up("y"), *when_above("y", 8, layer("loopBreak", "", ""))),
)
CONTROL = {
    "one_sided_branch": [*START, *when_above("i", 1, *counted_up("y", 10))],
    "count_is_an_input": [*START, layer("loop", "x", "", bodyNetwork=block(*counted_up("y", 10)))],
    "condition_and_limit": [
        *START,
        layer(
            "loop", "", "", maxLoopIterations=4, **CONDITION, bodyNetwork=block(*counted_up("i"), *counted_up("y", 10))
        ),
    ],
    "break_and_continue": [
        *START,
        layer("loop", "", "", **CONDITION, bodyNetwork=block(*counted_up("i"), *JUMPS, *counted_up("y", 10))),
    ],
    "break_of_an_inner_loop": [
        *START,
        layer("loop", "", "", **CONDITION, bodyNetwork=block(INNER_LOOP, *counted_up("i"))),
    ],
    "blob_outlives_its_loop": [
        START[0],
        layer("loop", "", "", maxLoopIterations=3, bodyNetwork=block(*counted_up("i"), layer("exp2", "i", "y"))),
    ],
}


@pytest.mark.parametrize("name", CONTROL)
def test_branches_and_loops_are_read_and_written_again(graphmill, save, name):
    model = save(model_of(CONTROL[name], {"x": whole(0)}))
    said = graphmill("convert", model, "-o", "again.mlmodel").stderr
    assert ("a loop inside another" in said) == ("inner_loop" in name)
    again = nn_judge.load(graphmill.folder / "again.mlmodel")
    for start in (0, 2, 5, 9):
        inputs = {"x": whole(start)}
        expected = nn_judge.predict(model, inputs)
        assert_close(graphmill.run(model, inputs), expected)
        assert_close(again.predict(inputs), expected)


def test_loops_that_would_be_read_without_end_are_refused(graphmill, save):
    nest = []
    for depth in range(28):  # a condition is read before the loop, and again inside it
        test = block(*nest, layer("lessThan", "y", f"more{depth}"))
        nest = [layer("loop", "", "", conditionVar=f"more{depth}", conditionNetwork=test, bodyNetwork=block(START[1]))]
    nest.insert(0, START[1])
    assert "nested too deep" in graphmill("inspect", save(model_of(nest, {"x": whole(0)})), status=1).stderr


def image(name, colours="BGR"):
    return {"name": name, "type": {"imageType": {"width": 3, "height": 2, "colorSpace": colours}}}


def old_classifier():
    """Its scores' blob has the name of the dictionary, and it also gives an image."""
    best = {"name": "best", "type": {"int64Type": {}}}
    dictionary = {"name": "prob", "type": {"dictionaryType": {"int64KeyType": {}}}}
    description = {"input": [image("photo")], "output": [best, dictionary, image("bright", "RGB")]}
    description |= {"predictedFeatureName": "best", "predictedProbabilitiesName": "prob", "metadata": {"author": "Ada"}}
    layers = [
        layer("add", "photo", "bright", alpha=5),
        layer("innerProduct", "photo", "logits", inputChannels=18, outputChannels=3, weights=w(54)),
        layer("softmax", "logits", "prob"),
    ]
    scaler = {"featureName": "photo", "scaler": {"channelScale": 0.01, "redBias": 1, "blueBias": -1}}
    network = {"layers": layers, "preprocessing": [scaler], "int64ClassLabels": {"vector": [7, 8, 9]}}
    return {"specificationVersion": 1, "description": description, "neuralNetworkClassifier": network}


@pytest.mark.parametrize("output", ["new.mlpackage", "new.mlmodel"])
def test_an_upgrade_keeps_the_interface(graphmill, judge, save, output):
    def interface(model):
        return [(port.name, port.kind, port.colour_space) for port in (*model.inputs, *model.outputs)]

    old = nn_judge.load(path := save(old_classifier()))
    converted = graphmill.convert(path, output, "--verify", "--precision", "float32")
    new = (judge if output.endswith("package") else nn_judge).load(converted)
    assert interface(new) == interface(old)
    photo = {"photo": np.arange(18, dtype=np.float32).reshape(1, 3, 2, 3) * 9}
    got, expected = new.predict(photo), old.predict(photo)
    assert got["best"] == expected["best"]
    assert got["prob"] == pytest.approx(expected["prob"], abs=1e-5)
    assert_close({"bright": got["bright"]}, {"bright": expected["bright"]})
    assert "author: Ada" in graphmill("inspect", converted).stdout


def test_a_regressor_gives_its_number(graphmill, save):
    model = model_of([layer("reduceMean", "x", "y", reduceAll=True)], {"x": ROWS})
    model["description"] |= {"predictedFeatureName": "y", "output": [{"name": "y", "type": {"doubleType": {}}}]}
    model["neuralNetworkRegressor"] = model.pop("neuralNetwork")
    assert_close(graphmill.run(save(model), {"x": ROWS}), {"y": whole(ROWS.mean())})


def pipeline_of(*models):
    description = {"input": models[0]["description"]["input"], "output": models[-1]["description"]["output"]}
    return {"specificationVersion": 5, "description": description, "pipeline": {"models": list(models)}}


def test_a_pipeline_becomes_one_model(graphmill, save):
    first = model_of([layer("sin", "x", "inner"), layer("exp2", "inner", "middle")], {"x": ROWS}, "middle")
    second = model_of([layer("cos", "x", "inner"), layer("add", "middle inner", "y")], {"middle": ROWS, "x": ROWS})
    recovered = graphmill.convert(save(pipeline_of(pipeline_of(first), second)), "model.onnx")
    assert_close(onnxruntime_outputs(recovered, {"x": ROWS}), {"y": np.exp2(np.sin(ROWS)) + np.cos(ROWS)})


def test_a_pipeline_can_be_cut_before_another_kind_of_model(graphmill, save):
    first = model_of([layer("sin", "x", "middle")], {"x": ROWS}, "middle")
    second = model_of([], {"middle": ROWS}) | {"normalizer": {}}
    del second["neuralNetwork"]
    model = save(pipeline_of(first, second))
    assert "mlmodel.normalizer" in graphmill("convert", model, status=1).stderr
    assert_close(graphmill.run(model, {"x": ROWS}, "--output", "middle"), {"middle": np.sin(ROWS)})


def test_a_rule_can_replace_a_custom_layer(graphmill, save, tmp_path):
    custom = layer("custom", "x", "bent", className="Swish", parameters={"beta": {"doubleValue": 1}})
    model = save(model_of([custom, layer("softmaxND", "bent", "y", axis=1)], {"x": ROWS}))
    assert "custom.Swish x1, at bent: no definition" in graphmill("convert", model, status=1).stderr
    rule = {"match": {"op": "custom.Swish"}, "replace": {"op": "silu"}}
    (tmp_path / "rules.json").write_text(json.dumps({"extends": "default", "rules": [rule]}))
    recovered = graphmill.convert(model, "model.onnx", "--pipeline", "rules.json")
    powers = np.exp(ROWS / (1 + np.exp(-ROWS)))
    assert_close(onnxruntime_outputs(recovered, {"x": ROWS}), {"y": powers / powers.sum(1, keepdims=True)})


def test_an_input_can_be_given_the_type_that_it_had(graphmill, save):
    model = save(model_of([layer("gather", "x ids", "y")], {"x": ROWS, "ids": whole(0, 0)}))
    recovered = graphmill.convert(model, "model.onnx", "--input", "ids=2:int64")
    assert_close(onnxruntime_outputs(recovered, {"x": ROWS, "ids": np.array([2, 0])}), {"y": ROWS[[2, 0]]})


@pytest.mark.parametrize(
    ("only", "message"),
    [
        (layer("sin", "z", "y"), 'sin "y": nothing before it writes "z"'),
        (layer("sin", "x", "z"), 'output "y": nothing before it writes'),
        (layer("gather", "x", "y"), "has 1 input, which is too few"),
        (layer("loopBreak", "", ""), "is not inside the body of a loop"),
        (layer("activation", "x", "y"), "does not say of which kind"),
        (layer("innerProduct", "x", "y", **DENSE, weights=w(5)), "weights: it has 5 values, but its shape is [40, 64]"),
        (layer("innerProduct", "x", "y", **DENSE, weights=coded(9, 3)), "4 bytes cannot hold"),
        (layer("innerProduct", "x", "y", inputChannels=2**40), "inputChannels cannot be"),
    ],
)
def test_a_faulty_layer_is_named(graphmill, save, only, message):
    assert message in graphmill("inspect", save(model_of([only], {"x": ROWS})), status=1).stderr


def test_a_file_that_is_cut_short_or_of_another_kind_is_explained(graphmill, save):
    model = save(old_classifier())
    whole_file = model.read_bytes()
    for length in range(3, len(whole_file), 41):
        model.write_bytes(whole_file[:length])
        assert "cut short" in graphmill("inspect", model, status=1).stderr
    model.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in graphmill("inspect", model, status=1).stderr
    assert "it is a treeEnsembleRegressor" in graphmill("inspect", save({"treeEnsembleRegressor": {}}), status=1).stderr
