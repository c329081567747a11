"""Uses of the ops of onnxruntime's own domain."""

from itertools import product

import numpy as np

from single_node import SingleNode, f32, fed, floats, integers

TOKENS = fed("n s 8")


def node(op, *operands, **attributes):
    return SingleNode(f"com.microsoft.{op}", *operands, **attributes)


def fused():
    conv = fed("n 2 h w"), floats("3 2 3 3"), floats("3")
    yield node("FusedConv", *conv, fed("n 3 h w"), activation="Relu", pads=[1, 1, 1, 1])
    yield node("FusedConv", *conv, activation="Clip", activation_params=[-0.5, 2.0], strides=[2, 1])
    yield node("FusedConv", *conv, activation="HardSigmoid", activation_params=[0.1, 0.4])
    yield node("FusedMatMul", TOKENS, fed("n t 8"), transB=1, alpha=0.3)
    yield node("FusedMatMul", fed("3 n 2 s"), fed("3 n 2 t"), transA=1, transBatchA=1, transBatchB=1)
    yield node(
        "FusedGemm", fed("n 3"), floats("3 4"), floats("4"), beta=2.0, activation="LeakyRelu", activation_alpha=0.2
    )
    yield node("Gelu", TOKENS)
    yield node("BiasGelu", TOKENS, floats("8"))
    yield node("FastGelu", TOKENS, floats("8"))
    yield node("QuickGelu", TOKENS, alpha=1.5)
    gamma, beta, bias = (floats("8", seed=seed) for seed in range(3))
    yield SingleNode("SimplifiedLayerNormalization", TOKENS, gamma, epsilon=0.01)
    yield node("SkipLayerNormalization", TOKENS, fed("n s 8", seed=1), gamma, beta, bias, outputs="y--z")
    yield node("SkipSimplifiedLayerNormalization", TOKENS, fed("1 s 8"), gamma, bias, outputs="y--z", epsilon=0.1)
    ids = [fed("n s", integers("n s", np.int32, 0, count)) for count in (9, 2)]
    tables = floats("9 8"), floats("16 8"), floats("2 8")
    mask = fed("n s", [[1, 1, 1, 1], [1, 1, 0, 0]], np.int32)
    yield node("EmbedLayerNormalization", *ids, *tables, gamma, beta, mask, outputs="ymz")


def attention():
    weights = floats("8 24", 0.4), floats("24")
    lengths, raw = fed("n", [4, 2], np.int32), fed("n s", [[1, 0, 1, 1], [1, 1, 0, 0]], np.int32)
    yield node("Attention", TOKENS, *weights, lengths, num_heads=2)
    yield node("Attention", fed("2 s 8"), *weights, fed("4", [4, 3, 1, 0], np.int32), num_heads=4)
    yield node("Attention", TOKENS, *weights, raw, None, fed("1 2 s s"), num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    yield node("Attention", TOKENS, *weights, None, fed("2 n 2 p 4"), outputs="yp", num_heads=2, unidirectional=1)
    fresh = [fed("n s 8", seed=seed) for seed in (1, 2)]
    cache = [fed("n 2 p 4", seed=seed) for seed in (1, 2)]
    heads = {"num_heads": 2}
    yield node("MultiHeadAttention", TOKENS, *fresh, floats("24"), raw, fed("n 2 s s"), scale=0.3, **heads)
    yield node("MultiHeadAttention", TOKENS, fed("n t 8"), fed("n t 6"), None, lengths, **heads)
    yield node("MultiHeadAttention", TOKENS, *cache, floats("24"), **heads)
    yield node("MultiHeadAttention", TOKENS, *fresh, None, None, None, *cache, outputs="ykv", unidirectional=1, **heads)
    tables = floats("16 2"), floats("16 2", seed=1)
    yield node("RotaryEmbedding", TOKENS, fed("1", [3]), *tables)
    places = fed("n s", integers("n s", np.int64, 0, 16))
    yield node("RotaryEmbedding", fed("n 3 s 6"), places, *tables, interleaved=1, rotary_embedding_dim=4, num_heads=3)


def grouped(batch, new, past, ends, total, *more, packed=False, **attributes):
    """`ends` has each sequence's number of tokens, old and new."""
    fresh = [fed(f"{batch} {new} {size}", seed=seed) for seed, size in enumerate((64, 32, 32))]
    fresh = [fed(f"{batch} {new} 128"), None, None] if packed else fresh
    cache = [fed(f"{batch} 2 {past} 16", seed=seed) if past else None for seed in (1, 2)]
    lengths = fed(batch, np.int32(ends) - 1), fed("1", [total], np.int32)
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return node("GroupQueryAttention", *fresh, *cache, *lengths, *more, outputs="ykv", **heads, **attributes)


def grouped_attention():
    tables = floats("16 8"), floats("16 8", seed=1)
    yield grouped("n", "s", None, [4, 4], 4)
    yield grouped("1", "s", "p", [7], 7, *tables, do_rotary=1, packed=True)
    yield grouped("n", "1", "t", [5, 3], 5, *tables, do_rotary=1, rotary_interleaved=1, scale=0.2)
    yield grouped("1", "s", "p", [7], 7, local_window_size=2, softcap=1.5)
    yield grouped("1", "s", "p", [7], 7, None, None, None, fed("1 4 s t"), floats("4"))


def quantised(dims, scale=0.0213, seed=0):
    return fed(dims, integers(dims, np.uint8, 0, 256, seed)), f32(scale), np.uint8(120 + seed)


def quantised_ops():
    x, other, result = quantised("n 3 h w"), quantised("n 3 h w", 0.0171, 1), (f32(0.0379), np.uint8(110))
    yield node("QuantizeLinear", TOKENS, f32(0.0213), np.int8(3))
    yield node("DequantizeLinear", *x)
    yield node("QLinearAdd", *x, *other, *result)
    yield node("QLinearMul", *x, *other, *result)
    yield node("QLinearSigmoid", *x, *result)
    yield node("QLinearLeakyRelu", *x, *result, alpha=0.2)
    yield node("QLinearGlobalAveragePool", *x, *result, channels_last=1)
    yield node("QLinearAveragePool", *x, *result, kernel_shape=[2, 3], pads=[1, 1, 0, 1])
    yield node("QLinearSoftmax", *x, f32(1 / 256), np.uint8(0), axis=2, opset=11)
    yield node("QLinearConcat", *result, *x, *other, axis=1)
    yield node("QLinearWhere", fed("h w", floats("h w") > 0), *x, *other, *result)
    weight, scales, zeros = integers("8 3", np.int8, -60, 60), f32([0.0117, 0.0231, 0.0173]), np.int8([0, 2, -1])
    rows = quantised("n 8")
    yield node("QGemm", *rows, weight.T, scales, zeros, np.int32([500, -90, 7]), *result, transB=1, alpha=0.7)
    yield node("DynamicQuantizeMatMul", TOKENS, weight, scales, zeros, floats("3"))
    yield node("MatMulIntegerToFloat", rows[0], weight, rows[1], scales, rows[2], zeros, floats("3"))


def blockwise():
    for bits, zero_points in product([4, 8], [None, "packed"]):
        packed = integers(f"5 3 {2 * bits}", np.uint8, 0, 256)
        zeros = zero_points and integers(f"{5 * -(-3 * bits // 8)}", np.uint8, 0, 256)
        sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
        yield node("MatMulNBits", fed("n s 40"), packed, floats("15", 0.1), zeros, None, floats("5"), **sizes)
    packed = integers("5 2 8", np.uint8, 0, 256)
    yield node("MatMulNBits", fed("n 32"), packed, floats("10", 0.1), floats("10") + 8, K=32, N=5, block_size=16)
    ids = fed("n s", integers("n s", np.int64, 0, 5))
    yield node("GatherBlockQuantized", packed.reshape(5, 16), ids, floats("5 2"), block_size=16)


CASES = [*fused(), *attention(), *grouped_attention(), *quantised_ops(), *blockwise()]
