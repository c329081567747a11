#include "ops/indexing.h"

#include "frontends/coreml/neuralnetwork/layer.h"
#include "ops/algebra.h"
#include "ops/positional.h"
#include "ops/shaping.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// Further inputs take the place of its lists, in this order. Apple's builder writes five entries whatever the rank.
Exprs slice(const Layer& layer) {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  const int64_t rank = layer.input().rank();
  Layer::Arguments arguments{{"x", layer.input()}};
  for (const auto& [field, name] : Names{{"beginIds", "begin"},
                                         {"endIds", "end"},
                                         {"strides", "stride"},
                                         {"beginMasks", "begin_mask"},
                                         {"endMasks", "end_mask"},
                                         {"squeezeMasks", "squeeze_mask"}}) {
    const int64_t position = std::ssize(arguments);
    const Expr list =
        position < layer.input_count() ? layer.vector(position) : layer.builder().ints(layer->ints(field));
    if (list.dim(0) == 0 && position == 6) break;
    require(surely_at_most(rank, list.dim(0)), "{} needs an entry for each axis of {}", field, layer.input().type());
    arguments.emplace_back(name, sliced(list, 0, 0, rank));
  }
  return layer.as_op("slice_by_index", arguments);
}

Expr old_slice(const Layer& layer) {
  const std::string_view axis = layer->word("axis");
  require(layer->size("stride") > 0, "stride must be positive");
  return sliced(layer.input(),
                axis == "CHANNEL_AXIS"  ? -3
                : axis == "HEIGHT_AXIS" ? -2
                                        : -1,
                layer->integer("startIndex"), layer->integer("endIndex"), layer->size("stride"));
}

Exprs scatter(const Layer& layer, const std::string& type, const Layer::Arguments& more = {}) {
  constexpr std::string_view prefix = "SCATTER_";
  const Expr indices = layer.indices(1);
  const bool is_one_element = type == "scatter_nd" && indices.rank() == 1 && indices.dim(0) == layer.input().rank();
  return layer.as_op(type, joined({{"data", layer[0]},
                                   {"indices", indices},
                                   {"updates", is_one_element ? reshaped(layer[2], {}) : layer[2]},
                                   {"mode", layer->word("mode").substr(prefix.size())}},
                                  more));
}

Exprs one_hot_vectors(const Layer& layer) {
  const Expr size =
      layer.input_count() > 1 ? layer.number(1) : size_value(layer.builder(), layer->size("oneHotVectorSize"));
  return layer.as_op("one_hot", {{"indices", layer.indices(0)},
                                 {"one_hot_vector_size", size},
                                 {"axis", layer->integer("axis")},
                                 {"on_value", layer->real("onValue")},
                                 {"off_value", layer->real("offValue")}});
}

}  // namespace

void add_indexing_layers(LayerTable& table) {
  table["sliceStatic"] = slice;
  table["sliceDynamic"] = [](const Layer& layer) {
    require(layer.input_count() > 1, "needs an input that says where to begin");
    return slice(layer);
  };
  table["slice"] = old_slice;
  table["sliceBySize"] = [](const Layer& layer) {
    const Expr steps = positions(layer.builder(), layer->size("size"));
    return gathered(layer.input(), steps + layer.number(1), layer->integer("axis"));
  };
  table["slidingWindows"] = [](const Layer& layer) {
    return layer.as_op("sliding_windows", {{"x", layer.input()},
                                           {"axis", layer->integer("axis")},
                                           {"size", layer->size("windowSize")},
                                           {"stride", layer->size("step")}});
  };

  table["gather"] = [](const Layer& layer) {
    return gathered(layer.input(), layer.indices(1), layer->integer("axis"));
  };
  table["gatherND"] = [](const Layer& layer) { return gather_nd(layer.input(), layer.indices(1)); };
  table["gatherAlongAxis"] = [](const Layer& layer) {
    return gather_along_axis({layer.input(), layer.indices(1)}, {{"axis", layer->integer("axis")}});
  };
  table["scatter"] = [](const Layer& layer) { return scatter(layer, "scatter", {{"axis", layer->integer("axis")}}); };
  table["scatterND"] = [](const Layer& layer) { return scatter(layer, "scatter_nd"); };
  table["scatterAlongAxis"] = [](const Layer& layer) {
    return scatter(layer, "scatter_along_axis", {{"axis", layer->integer("axis")}});
  };

  table["whereNonZero"] = [](const Layer& layer) { return non_zero(layer.input()); };
  table["oneHot"] = one_hot_vectors;
  table["matrixBandPart"] = [](const Layer& layer) {
    return layer.as_op("band_part",
                       {{"x", layer[0]}, {"lower", layer->integer("numLower")}, {"upper", layer->integer("numUpper")}});
  };
  table["lowerTriangular"] = [](const Layer& layer) {
    return trilu({layer[0], layer->integer("k")}, {{"upper", false}});
  };
  table["upperTriangular"] = [](const Layer& layer) {
    return trilu({layer[0], layer->integer("k")}, {{"upper", true}});
  };
}

}  // namespace graphmill::from_coreml
