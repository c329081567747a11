#pragma once

#include <memory>
#include <optional>

#include "formats/json/node.h"
#include "pipeline/pass.h"

namespace re2 {
class RE2;
}

namespace graphmill {

/// The `match` of a rule: conditions on an op, all of which must hold.
class RuleMatch {
 public:
  explicit RuleMatch(const JsonNode& node);

  /// The graph that must stand at the op; any op, unless the rule gives a `pattern`.
  const Pattern& pattern() const { return pattern_; }
  bool holds(const Op& op) const;
  bool takes_first_only() const { return takes_first_only_; }
  /// Without an `op` or a `pattern` it picks source nodes, each of which may have become several ops.
  bool picks_nodes() const { return picks_nodes_; }

  /// Why nothing matched, if an op type is to blame: text to add to a warning.
  std::string hint(const Program& program) const;

 private:
  Pattern pattern_ = "_";
  Texts ops_;
  Texts source_ops_;
  std::shared_ptr<const re2::RE2> name_;
  Attributes attributes_;
  std::shared_ptr<const RuleMatch> next_;
  bool takes_first_only_ = false;
  bool picks_nodes_;
};

}  // namespace graphmill
