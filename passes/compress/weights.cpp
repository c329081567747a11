#include "passes/compress/weights.h"

#include <unordered_set>

#include "eval/interpreter.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/window.h"
#include "passes/name_filter.h"
#include "passes/precision/op_kinds.h"
#include "support/text.h"

namespace graphmill::compression {
namespace {

/// The constant as `user` sees it, if that is as a weight.
std::optional<Weight> as_weight(const Value& value, const Op& user) {
  const Constant& values = *value.constant();
  const int64_t last = values.rank() - 1;
  if (user.is(ops::gather)) return user.axis() == 0 ? std::optional(Weight{values, 0, 1}) : std::nullopt;
  if (user.is(ops::transpose) && last == 1) return Weight{values, 0, 1};  // a tied table
  if (!precision::is_layer(user) || (user.def().has_operand("bias") && &value == user.operand("bias")))
    return std::nullopt;
  if (user.is(ops::matmul)) {
    const bool sums_last = &value == user.operand(0) ? !user.flag("transpose_x") : user.flag("transpose_y");
    return sums_last ? Weight{values, last - 1, last} : Weight{values, last, last - 1};
  }
  if (user.is(ops::conv_transpose)) return Weight{values, 1, 0};
  return user.is(ops::conv) ? Weight{values, 0, 1} : Weight{values, last - 1, last};
}

Op& outermost(Op& op) {
  Op* outer = &op;
  while (outer->parent()->owner()) outer = outer->parent()->owner();
  return *outer;
}

class Compression {
 public:
  Compression(Program& program, const Settings& options, const Context& context, Compressor compressor)
      : program_(&program),
        context_(&context),
        options_(&options),
        compressor_(std::move(compressor)),
        threshold_(options.integer("weight_threshold")),
        includes_(name_filter(options, "include")),
        excludes_(name_filter(options, "exclude")) {}

  bool run(const std::string& pass) {
    std::unordered_set<const Value*> seen;
    program_->body().walk([&](Op& op) {
      for (Value* value : op.operands()) {
        if (value && value->constant() && seen.insert(value).second && is_wanted(*value))
          at([&] { return fmt::format("{}: {}", pass, op.place()); }, [&] { compress(*value, op); });
      }
    });
    const Log& log = context_->log;
    for (const auto& [option, has_matched] :
         {std::pair("include", has_included_), std::pair("exclude", has_excluded_)}) {
      if (!has_matched && options_->is_given(option) && !options_->text(option).empty()) {
        log.warn("{}.{}: {} matches the whole name of no weight that could be compressed", pass, option,
                 quote(options_->text(option)));
      }
    }
    if (compressed_ > 0) {
      log.info("{}: {} of {} went from {} to {}", pass, compressed_, counted(candidates_, "weight"),
               human_bytes(bytes_before_), human_bytes(bytes_after_));
    }
    if (expanded_ > 0) {
      log.warn("{}: this format cannot hold the compressed form, so {} got the compressed values at full size", pass,
               counted(expanded_, "weight"));
    }
    if (compressed_ + expanded_ == 0)
      log.warn("{} compressed nothing: its filters let {} through", pass, counted(candidates_, "weight"));
    return compressed_ + expanded_ > 0;
  }

 private:
  bool is_wanted(const Value& value) {
    const Constant& values = *value.constant();
    const bool is_plain_float = values.dtype() == DType::Float16 || values.dtype() == DType::Float32;
    if (!is_plain_float || values.rank() < 2 || values.size() <= threshold_ || value.is_block_output()) return false;
    Texts names{value.name, value.weight_name};
    for (const Op* user : value.users()) {
      if (!as_weight(value, *user)) return false;
      names.push_back(user->origin().name);
    }
    std::erase(names, "");
    const bool is_included = std::ranges::any_of(names, includes_) || includes_("");
    const bool is_excluded = std::ranges::any_of(names, excludes_);
    has_included_ |= is_included;
    has_excluded_ |= is_excluded;
    return is_included && !is_excluded;
  }

  void compress(Value& value, Op& first_user) {
    ++candidates_;
    const std::vector<WeightEncoding> encodings = compressor_(*as_weight(value, first_user));
    Builder builder(*program_, outermost(first_user));
    builder.set_origin(first_user.shared_origin());
    for (const WeightEncoding& encoding : encodings) {
      Op& op =
          builder.add_op(encoding.def, Operands(encoding.parts.begin(), encoding.parts.end()), encoding.attributes);
      const Objection objection = objection_to(op);
      if (objection.empty()) {
        put_in_place(value, op);
        return program_->erase_if_dead(op);
      }
      if (&encoding == &encodings.back()) {
        // Where a newer target would hold it, asking for that is better than a weight at full size.
        if (!objection.target_needed.empty()) throw ObjectionError(objection);
        expand_in_place(value, op, encoding);
      }
      program_->erase(op);
    }
  }

  /// Unless a user then cannot be written.
  void put_in_place(Value& value, const Op& op) {
    std::vector<Op*> legal_users = value.users();
    const auto is_illegal = [&](const Op* user) { return !objection_to(*user).empty(); };
    std::erase_if(legal_users, is_illegal);
    value.replace_uses_with(op.result());
    if (std::ranges::any_of(legal_users, is_illegal)) return op.result().replace_uses_with(value);
    ++compressed_;
    bytes_before_ += value.constant()->packed_size();
    for (std::size_t i = 0; i < op.operand_count() && op.operand(i); ++i) {
      bytes_after_ += op.operand(i)->constant()->packed_size();
      if (!value.weight_name.empty())
        op.operand(i)->weight_name = value.weight_name + (i == 0 ? "" : fmt::format("_{}", op.def().spec_at(i).name));
    }
  }

  void expand_in_place(Value& value, const Op& op, const WeightEncoding& encoding) {
    Value& dense =
        program_->add_constant(std::get<Constant>(evaluate(op, {encoding.parts.begin(), encoding.parts.end()})[0]));
    dense.weight_name = value.weight_name;
    value.replace_uses_with(dense);
    ++expanded_;
  }

  Objection objection_to(const Op& op) const {
    return catch_objection([&] { return context_->objection(op); });
  }

  Program* program_;
  const Context* context_;
  const Settings* options_;
  Compressor compressor_;
  int64_t threshold_;
  std::function<bool(std::string_view)> includes_;
  std::function<bool(std::string_view)> excludes_;
  bool has_included_ = false;
  bool has_excluded_ = false;
  int64_t candidates_ = 0;
  int64_t compressed_ = 0;
  int64_t expanded_ = 0;
  int64_t bytes_before_ = 0;
  int64_t bytes_after_ = 0;
};

}  // namespace

Pass compression_pass(std::string name, std::string description, const std::vector<Setting>& options,
                      Compressor (*make)(const Settings&, const Log&)) {
  const std::vector<Setting> filters{
      {"weight_threshold", 2048, "Compress only weights of more elements than this"},
      {"include", ".*", "Compress only weights whose name, or whose op's, matches this regular expression"},
      {"exclude", "", "Leave the weights whose name, or whose op's, matches this regular expression"},
  };
  const auto run = [name, make](Program& program, const Settings& settings, const Context& context) {
    return at(name,
              [&] {
                if (settings.integer("weight_threshold") < 0) fail_usage("weight_threshold cannot be negative");
                return Compression(program, settings, context, make(settings, context.log));
              })
        .run(name);
  };
  return {std::move(name), std::move(description), joined(options, filters), run};
}

}  // namespace graphmill::compression
