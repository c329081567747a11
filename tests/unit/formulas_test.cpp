#include "unit/formulas.h"

#include "ops/algebra.h"
#include "ops/formulas/control.h"
#include "ops/formulas/gates.h"
#include "ops/recurrent.h"

// The other formulas are ONNX ops, which the conformance cases test.
namespace graphmill::formulas {

TEST_CASE("gates go from one framework's order to another's") {
  CHECK(gate_permutation(ops::lstm, "bias", core_gates, pytorch_gates) == Ints{0, 2, 3, 1});
  CHECK(gate_permutation(ops::lstm, "peephole", coreml_gates, core_gates) == Ints{0, 2, 1});
  CHECK(gate_permutation(ops::gru, "weight_ih", coreml_gates, core_gates) == Ints{2, 0, 1});
  CHECK(gate_permutation(ops::gru, "weight_ih", core_gates, coreml_gates) == Ints{1, 2, 0});
  CHECK(gate_permutation(ops::rnn, "weight_hh", pytorch_gates, core_gates) == Ints{0});
  const Tensors results = computed({Tensor::vector<int>({1, 2, 3, 4, 5, 6})},
                                   [](const Exprs& x) { return reordered_gates(x[0], {2, 0, 1}); });
  CHECK(results[0] == Tensor::vector<int>({5, 6, 1, 2, 3, 4}));
}

TEST_CASE("a scan walks each sequence along its own axis and direction") {
  const Tensors inputs{Tensor::vector<int>({100}), Tensor::of<int>({1, 3}, {1, 2, 3}),
                       Tensor::vector<int>({10, 20, 30})};
  const Tensors results = computed(inputs, [](const Exprs& x) {
    return scan(x[0], {{x[1], 1}, {x[2], 0, true}},
                [](const Exprs& in) { return Exprs{in[0] + in[1], in[1] * in[2]}; });
  });
  CHECK(results[0] == Tensor::vector<int>({106}));
  CHECK(results[1] == Tensor::of<int>({3, 1}, {30, 40, 30}));
}

TEST_CASE("a switch takes its last case for a key that it does not list") {
  for (const auto& [key, expected] : {std::pair(2, 4), {5, 25}, {7, 49}, {3, 21}}) {
    const Tensors results = computed({Tensor::scalar(key)}, [](const Exprs& x) {
      return switched(x[0], {2, 5, 7}, [&](int64_t chosen) { return x[0] * chosen; });
    });
    CHECK(results[0].item<int>() == expected);
  }
}

}  // namespace graphmill::formulas
