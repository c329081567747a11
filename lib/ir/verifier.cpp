#include "ir/verifier.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/infer.h"
#include "support/text.h"

namespace graphmill {
namespace {

class Verifier {
 public:
  void check(const Block& block) {
    Values defined;
    const auto define = [&](const Values& values) {
      for (Value* value : values) {
        in_scope_.insert(value);
        reads_.try_emplace(value);
        defined.push_back(value);
      }
    };
    define(block.inputs());
    for (const Op& op : block) {
      at([&] { return op.place(); }, [&] { check(op, block); });
      define(op.results());
    }
    read(block.outputs());
    for (const Value* value : defined) in_scope_.erase(value);
  }

  void check_use_lists() const {
    for (const auto& [value, reads] : reads_) {
      std::size_t uses = 0;
      for (const Use* use = value->first_use(); use; use = use->next()) ++uses;
      require(uses == reads, "{} is read {} times, but lists {} uses", quote(value->name), reads, uses);
    }
  }

 private:
  void read(const Values& values) {
    for (const Value* value : values) {
      if (!value) continue;
      if (!value->constant() && !in_scope_.contains(value))
        fail("{} is read where it is not defined", quote(value->name));
      ++reads_[value];
    }
  }

  void check(const Op& op, const Block& parent) {
    require(op.parent() == &parent, "is linked into the wrong block");
    read(op.operands());
    for (const auto& block : op.blocks()) check(*block);
    const Types inferred = infer_types(op);
    const Types declared = types_of(op.results());
    const auto agree = [](const Type& a, const Type& b) { return may_equal(a, b); };
    require(std::ranges::equal(inferred, declared, agree), "has results {}, but its operands imply {}", declared,
            inferred);
  }

  std::unordered_set<const Value*> in_scope_;
  std::unordered_map<const Value*, std::size_t> reads_;
};

}  // namespace

void check_program(const Program& program) {
  Verifier verifier;
  verifier.check(program.body());
  verifier.check_use_lists();
}

}  // namespace graphmill
