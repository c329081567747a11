#include "ops/layout.h"

#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/positional.h"
#include "ops/shaping.h"
#include "support/numbers.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// A 0 stands for the size that `x` has on that axis, counted from the right.
Expr any_reshape(const Node& node) {
  const Expr x = node["x"];
  const Expr wanted = node["shape"];
  const Shape sizes = wanted->elements();
  const int64_t rank = std::ssize(sizes);
  if (std::ranges::all_of(sizes, [](const Dim& size) { return surely_differ(size, 0); })) return reshape(x, wanted);
  if (x.type().has_rank() && rank == x.rank()) return reshape({x, wanted}, {{"copy_zeros", true}});
  if (std::ranges::none_of(sizes, [](const Dim& size) { return size == 0 || size.is_unknown(); }))
    return reshape(x, wanted);
  if (node.target() < coreml::Target::IOS17) {
    require(!contains(sizes, 0), "before iOS17, a 0 in the shape {} needs an operand of the same rank", sizes);
    return reshape(x, wanted);
  }
  const Expr inherited = sliced(concatenated({node.builder().ints(Ints(rank, 1)), shape(x)}, 0), 0, -rank, to_the_end);
  const Exprs entries = map(iota(0, rank), [&](int64_t i) {
    const Expr entry = sliced(node.positions("shape"), 0, i, i + 1);
    if (!sizes[i].is_unknown() && sizes[i] != 0) return entry;
    const Expr old = sliced(inherited, 0, i, i + 1);
    return sizes[i] == 0 ? old : ops::select(equal(entry, 0), old, entry);
  });
  return reshape(x, concatenated(entries, 0));
}

Expr reshape_like(const Node& node) {
  const auto entry = [&](std::string_view name, std::size_t i) {
    const Exprs entries = node.tuple(name);
    const std::optional<double> value = i < entries.size() ? entries[i]->scalar() : std::nullopt;
    if (!value) fail("{} needs a constant for each of ref_tensors", name);
    return truncated(*value);
  };
  Exprs sizes;
  for (const Expr& other : node.tuple("ref_tensors")) {
    const std::size_t i = sizes.size();
    sizes.push_back(
        sliced(shape(other), 0, entry("begins", i), entry("end_masks", i) != 0 ? to_the_end : entry("ends", i)));
  }
  return reshape(node["x"], concatenated(sizes, 0));
}

Expr any_concat(const Node& node) {
  const Exprs parts = map(node.tuple("values"), [](const Expr& part) {
    return part.type().has_rank() && part.rank() == 0 ? unsqueezed(part, {0}) : part;
  });
  require(!parts.empty(), "has nothing to join");
  if (!node.flag("interleave")) return concatenated(parts, node.integer("axis"));
  Shape sizes = parts[0].shape();
  const int64_t axis = normal_axis(node.integer("axis"), parts[0].rank());
  sizes[axis] = sizes[axis] * std::ssize(parts);
  return reshaped(stacked(parts, axis + 1), sizes);
}

Exprs any_split(const Node& node) {
  const int64_t axis = node.integer("axis");
  if (node.has("split_sizes")) return split.all({node["x"], node["split_sizes"]}, {{"axis", axis}});
  const int64_t count = node.integer("num_splits");
  require(count > 0 && std::cmp_equal(count, node.result_count()), "num_splits is not the number of outputs");
  return chunks(node["x"], axis, count);
}

/// `pad` is for the last axes.
Expr any_pad(const Node& node) {
  const Expr x = node["x"];
  const Expr given = node.positions("pad");
  const Ints none(std::max<int64_t>(2 * x.rank() - given.dim(0).value(), 0), 0);
  const std::string mode = node.word("mode", "constant");
  return pad({x, none.empty() ? given : concatenated({node.builder().ints(none), given}, 0),
              mode == "constant" ? Operand(node.real("constant_val", 0)) : Operand()},
             {{"mode", mode}});
}

Expr reverse(const Node& node) {
  Expr x = node["x"];
  for (const int64_t axis : node.ints("axes", iota(0, x.rank()))) x = reversed(x, axis);
  return x;
}

/// A negative bound keeps its whole triangle.
Expr band_part(const Node& node) {
  Expr x = node["x"];
  if (const int64_t lower = node.integer("lower", -1); lower >= 0) x = trilu({x, -lower}, {{"upper", true}});
  if (const int64_t upper = node.integer("upper", -1); upper >= 0) x = trilu({x, upper}, {{"upper", false}});
  return x;
}

Expr flatten(const Node& node) {
  const Shape sizes = node["x"].shape();
  const int64_t axis = node.integer("axis", 1);
  return reshaped(node["x"], {product(sublist(sizes, 0, axis)), product(sublist(sizes, axis))});
}

Expr filled(const Node& node, const Expr& sizes) {
  return fill(sizes, node.has("value") ? node["value"] : node.builder().scalar(0, node.declared().dtype()));
}

void add_shuffle(ImporterTable& table, const OpDef& def, std::string_view factor) {
  table[def.name] = [&def, factor](const Node& node) {
    return def({node["x"]}, {{"block_size", node.integer(factor)}});
  };
}

}  // namespace

void add_layout_importers(ImporterTable& table) {
  table["shape"] = [](const Node& node) { return shape(node["x"]); };
  table["fill"] = [](const Node& node) { return filled(node, node["shape"]); };
  table["fill_like"] = [](const Node& node) { return filled(node, shape(node["ref_tensor"])); };
  table["range_1d"] = [](const Node& node) { return range_1d(node["start"], node["end"], node["step"]); };
  table["reshape"] = any_reshape;
  table["reshape_like"] = reshape_like;
  table["flatten2d"] = flatten;
  table["squeeze"] = [](const Node& node) { return squeeze(node["x"], node.optional("axes")); };
  table["expand_dims"] = [](const Node& node) { return expand_dims(node["x"], node["axes"]); };
  table["transpose"] = [](const Node& node) { return transpose({node["x"]}, {{"perm", node.ints("perm")}}); };
  table["tile"] = [](const Node& node) { return tile(node["x"], node["reps"]); };
  table["concat"] = any_concat;
  table["stack"] = [](const Node& node) { return stacked(node.tuple("values"), node.integer("axis")); };
  table["split"] = any_split;
  table["pad"] = any_pad;
  table["reverse"] = reverse;
  table["band_part"] = band_part;
  table["reverse_sequence"] = [](const Node& node) {
    return reverse_sequence({node["x"], node["lengths"]}, {{"batch_axis", node.integer("batch_axis", 0)},
                                                           {"time_axis", node.integer("seq_axis", 0)}});
  };
  add_shuffle(table, depth_to_space, "block_size");
  add_shuffle(table, space_to_depth, "block_size");
  add_shuffle(table, pixel_shuffle, "upscale_factor");
  add_shuffle(table, pixel_unshuffle, "downscale_factor");
}

}  // namespace graphmill::from_coreml
