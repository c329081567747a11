#include "passes/compress/store.h"

#include "formats/json/attributes.h"
#include "passes/compress/compensation.h"
#include "support/parallel.h"
#include "support/text.h"

namespace graphmill::compression {
namespace {

/// After the weight that they stand for.
void name_parts(const Op& op, const std::string& name) {
  for (std::size_t i = 0; !name.empty() && i < op.operand_count(); ++i) {
    Value* part = op.operand(i);
    const std::string own = i == 0 ? name : fmt::format("{}_{}", name, op.def().spec_at(i).name);
    if (part && part->producer()) name_parts(*part->producer(), own);
    if (part && part->constant()) part->weight_name = own;
  }
}

int64_t stored_bytes(const Value* value) {
  if (!value || value->constant()) return value ? value->constant()->packed_size() : 0;
  const Ints of_parts = map(value->producer()->operands(), stored_bytes);
  return std::accumulate(of_parts.begin(), of_parts.end(), int64_t{0});
}

const std::string& stored_name(const Value& value) {
  return value.constant() ? value.weight_name : stored_name(*value.producer()->operand(0));
}

/// Unless a user then cannot be written.
bool replace(Value& old, Value& now, const Context& context) {
  std::vector<Op*> legal_users = old.users();
  const auto is_illegal = [&](const Op* op) {
    return !catch_objection([&] { return context.objection(*op); }).empty();
  };
  std::erase_if(legal_users, is_illegal);
  old.replace_uses_with(now);
  if (std::ranges::none_of(legal_users, is_illegal)) return true;
  now.replace_uses_with(old);
  return false;
}

std::vector<Constant> codes_for(const Program& program, const Context& context, const std::string& subject,
                                const std::vector<Assignment>& assignments) {
  std::vector<Constant> codes =
      map(assignments, [](const Assignment& a) { return a.encoding.encode(a.weight.values); });
  Ints places = iota(0, std::ssize(assignments));
  std::erase_if(places, [&](int64_t i) { return !can_compensate(assignments[i]); });
  if (!context.calibration || places.empty()) return codes;
  const Types types = map(places, [&](int64_t i) { return Type(codes[i].dtype(), to_shape(codes[i].shape())); });
  const Calibration::Lesson better = context.calibration->learn(program, subject, types, [&](const auto& samples) {
    return compensated_codes(program, assignments, samples, context.progress);
  });
  for (std::size_t i = 0; i < places.size(); ++i) codes[places[i]] = better[i];
  return codes;
}

std::optional<Encoding> first_writable(const Weight& weight, const std::vector<Encoding>& encodings,
                                       const Context& context) {
  for (const Encoding& encoding : encodings) {
    const Objection objection = Decoded(encoding, encoding.encode(weight.values)).objection(context);
    if (objection.empty()) return encoding;
    // Where a newer target would hold it, asking for that is better than a weight at full size.
    if (&encoding == &encodings.back() && !objection.target_needed.empty()) throw ObjectionError(objection);
  }
  return encodings.empty() ? std::nullopt : std::optional(encodings.back());
}

}  // namespace

bool store(Program& program, const Context& context, const std::string& pass, const std::string& subject,
           const std::vector<Assignment>& assignments) {
  const std::vector<Constant> all_codes = codes_for(program, context, pass + subject, assignments);
  int64_t compressed = 0;
  int64_t expanded = 0;
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
  for (std::size_t i = 0; const auto& [weight, encoding] : assignments) {
    const Constant& codes = all_codes[i++];
    Value& old = *weight.value;
    if (const Decoded decoded(encoding, codes); !decoded.objection(context).empty()) {
      Value& dense = program.add_constant(decoded.values());
      dense.weight_name = stored_name(old);
      old.replace_uses_with(dense);
      ++expanded;
    } else {
      Builder builder(program, outermost(*weight.first_user));
      builder.set_origin(weight.first_user->shared_origin());
      Value& now = *encoding.decode(builder, codes);
      name_parts(*now.producer(), stored_name(old));
      if (replace(old, now, context)) {
        ++compressed;
        bytes_before += stored_bytes(&old);
        bytes_after += stored_bytes(&now);
      }
      program.erase_if_dead(*now.producer());
    }
    if (old.producer()) program.erase_if_dead(*old.producer());
  }
  if (compressed > 0) {
    context.log.info("{}: {} of {} went from {} to {}", pass, compressed, counted(assignments.size(), "weight"),
                     human_bytes(bytes_before), human_bytes(bytes_after));
  }
  if (expanded > 0) {
    context.log.warn("{}: this format cannot hold the compressed form, so {} got the compressed values at full size",
                     pass, counted(expanded, "weight"));
  }
  return compressed + expanded > 0;
}

Pass compression_pass(std::string name, std::string description, const std::vector<Setting>& options,
                      Compressor (*make)(const Settings&, const Log&)) {
  const auto run = [name, make](Program& program, const Settings& settings, const Context& context) {
    const Compressor compressor = at(name, [&] { return make(settings, context.log); });
    const bool is_joint = settings.is_given("joint_compression") && settings.flag("joint_compression");
    const std::vector<Weight> weights = find_weights(program, name, settings, context.log, is_joint);
    const auto place = [&](int64_t i) { return fmt::format("{}: {}", name, weights[i].first_user->place()); };
    std::vector<std::vector<Encoding>> offers(weights.size());
    parallel_rounds(std::ssize(weights), context.progress, "compressing",
                    [&](int64_t i) { offers[i] = at(place(i), [&] { return compressor(weights[i]); }); });
    std::vector<Assignment> assignments;
    for (const int64_t i : iota(0, std::ssize(weights))) {
      if (const auto encoding = at(place(i), [&] { return first_writable(weights[i], offers[i], context); }))
        assignments.push_back({weights[i], *encoding});
    }
    Attributes given = settings.given();
    std::ranges::sort(given, {}, [](const auto& option) { return option.name; });
    if (store(program, context, name, to_json(given).one_line(), assignments)) return true;
    context.log.warn("{} compressed nothing: its filters let {} through", name, counted(weights.size(), "weight"));
    return false;
  };
  return {std::move(name), std::move(description), joined(options, weight_filters()), run};
}

}  // namespace graphmill::compression
