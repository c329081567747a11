#include "passes/compress/weights.h"

#include "ops/coreml.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/window.h"
#include "passes/compress/mask.h"
#include "passes/name_filter.h"
#include "passes/precision/op_kinds.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill::compression {
namespace {

struct Axes {
  int64_t output;
  int64_t input;
};

/// Of a value that `user` reads as a weight.
std::optional<Axes> axes_of(const Value& value, const Op& user) {
  const int64_t last = value.rank() - 1;
  if (user.is(ops::gather)) return user.axis() == 0 ? std::optional(Axes{0, 1}) : std::nullopt;
  if (user.is(ops::transpose) && last == 1) return Axes{0, 1};  // a tied table
  if (!precision::is_layer(user) || (user.def().has_operand("bias") && &value == user.operand("bias")))
    return std::nullopt;
  if (user.is(ops::matmul)) {
    const bool sums_last = &value == user.operand(0) ? !user.flag("transpose_x") : user.flag("transpose_y");
    return sums_last ? Axes{last - 1, last} : Axes{last, last - 1};
  }
  if (user.is(ops::conv_transpose)) return Axes{1, 0};
  return user.is(ops::conv) ? Axes{0, 1} : Axes{last - 1, last};
}

bool is_pruned(const Value& value) {
  return value.producer() && value.producer()->is(ops::coreml::sparse_to_dense) && is_stored(value);
}

bool is_weight(const Value& value, int64_t threshold) {
  const bool is_plain_float = value.dtype() == DType::Float16 || value.dtype() == DType::Float32;
  return is_plain_float && value.rank() >= 2 && element_count(fixed(value.shape())) > threshold &&
         !value.is_block_output() &&
         std::ranges::all_of(value.users(), [&](const Op* user) { return axes_of(value, *user).has_value(); });
}

/// Its own, and those of the ops that read it.
Texts names_of(const Value& value) {
  Texts names{(value.constant() ? value : *value.producer()->operand(0)).weight_name, value.name};
  for (const Op* user : value.users()) names.push_back(user->label());
  std::erase(names, "");
  return names;
}

Weight weight_of(Value& value, Op& first_user, std::string name) {
  const auto [output, input] = *axes_of(value, first_user);
  if (value.constant()) return {&value, &first_user, std::move(name), *value.constant(), output, input};
  const Constant& mask = value.producer()->constant("mask");
  return {&value, &first_user, std::move(name), scattered(value.producer()->constant(), mask), output, input, mask};
}

}  // namespace

std::vector<Setting> weight_filters() {
  return {
      {"weight_threshold", 2048, "Compress only weights of more elements than this"},
      {"include", ".*", "Compress only weights whose name, or whose op's, matches this regular expression"},
      {"exclude", "", "Leave the weights whose name, or whose op's, matches this regular expression"},
  };
}

std::vector<Weight> find_weights(const Program& program, const std::string& pass, const Settings& options,
                                 const Log& log, bool takes_pruned) {
  const int64_t threshold = options.integer("weight_threshold");
  if (threshold < 0) fail_usage("{}: weight_threshold cannot be negative", pass);
  const auto includes = at(pass, [&] { return name_filter(options, "include"); });
  const auto excludes = at(pass, [&] { return name_filter(options, "exclude"); });
  bool has_included = false;
  bool has_excluded = false;
  std::vector<Weight> weights;
  HashSet<const Value*> seen;
  UniqueNames unique;
  program.body().walk([&](Op& op) {
    for (Value* value : op.operands()) {
      const bool is_new =
          value && (value->constant() || (takes_pruned && is_pruned(*value))) && seen.insert(value).second;
      if (!is_new || !is_weight(*value, threshold)) continue;
      const Texts names = names_of(*value);
      const bool is_included = std::ranges::any_of(names, includes) || includes("");
      const bool is_excluded = std::ranges::any_of(names, excludes);
      has_included |= is_included;
      has_excluded |= is_excluded;
      const std::string name = unique.claim(names.empty() ? "weight" : printable(names[0]));
      if (is_included && !is_excluded) weights.push_back(weight_of(*value, op, name));
    }
  });
  for (const auto& [option, has_matched] : {std::pair("include", has_included), std::pair("exclude", has_excluded)}) {
    if (has_matched || !options.is_given(option) || options.text(option).empty()) continue;
    log.warn("{}.{}: {} matches the whole name of no weight that could be compressed", pass, option,
             quote(options.text(option)));
  }
  return weights;
}

Op& outermost(Op& op) {
  Op* outer = &op;
  while (outer->parent()->owner()) outer = outer->parent()->owner();
  return *outer;
}

}  // namespace graphmill::compression
