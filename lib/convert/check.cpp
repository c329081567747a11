#include "convert/check.h"

#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

/// A model that was cut with `--output` can be compared only with a source that is cut likewise.
void warn_of_cuts(const Program& source, const Program& converted, const Log& log) {
  const auto key = [](const std::string& name) { return to_identifier(name, "var_"); };
  std::map<std::string, std::string> inner;
  for (const Op& op : source.body()) {
    for (const Value* result : op.results()) inner.emplace(key(result->name), result->name);
  }
  for (const Program::Output& output : source.outputs()) inner.erase(key(output.name));
  for (const Program::Output& output : converted.outputs()) {
    if (const auto found = inner.find(key(output.name)); found != inner.end())
      log.warn("if the source was cut at {0}, give --output {0} here too", quote(found->second));
  }
}

void replay(const Plan& plan, const Context& original, Program& program, const DifferentialTest::Watcher& watch) {
  const Log silence;
  const Context context{original.ops, silence, original.flags, original.objection};
  for (const PassPipeline& stage : plan.stages) {
    for (const auto& [pass, options] : stage.steps) {
      if (!pass.run(program, options, context)) continue;
      program.collect_garbage();
      if (!watch(pass.name, program)) return;
    }
  }
}

}  // namespace

Verification verify(const Registry& registry, const Source& source, const Path& converted, const Attributes& flags,
                    const Log& log) {
  Settings settings(registry.all_flags());
  for (const auto& [name, value] : updated(flags, {{"verify", true}})) settings.set(name, value);
  const auto read = [&](const Source& model) {
    return load(frontend_for(registry, model, log), model, {registry.ops, log, settings});
  };
  const Program original = read(source);
  const Program other = read({converted});
  DifferentialTest verifier(clone(original), settings, {Pairing::ByNameIfPossible, !source.outputs.empty()});
  Verification result = verifier.check(clone(other));
  result.subject = printable(converted.string());
  if (!result.passed()) warn_of_cuts(original, other, log);
  return result;
}

ConversionCheck::ConversionCheck(const Program& source, const Context& context,
                                 const DifferentialTest::Options& options)
    : context_(&context) {
  if (context.flags.flag("verify")) test_.emplace(clone(source), context.flags, options);
  for (const Setting& flag : verification_flags()) {
    if (!test_ && context.flags.is_given(flag.name)) fail_usage("--{} needs --verify", flag.name);
  }
}

std::optional<Verification> ConversionCheck::run(const Registry& registry, const Backend& backend, const Plan& plan,
                                                 const Program& program, const Path& written) {
  if (!test_) return std::nullopt;
  const Frontend* reader = registry.frontends.find(backend.name);
  const auto read_back = [&] { return load(*reader, {written}, *context_); };
  Verification result = test_->check(
      reader ? at("cannot read back what was written", read_back) : clone(program),
      [&](Program& source, const DifferentialTest::Watcher& watch) { replay(plan, *context_, source, watch); });
  result.subject = reader ? "the files as written" : "the program after all passes";
  if (!reader) {
    result.notes.push_back(
        fmt::format("graphmill cannot read {} back, so the files themselves were not run", backend.name));
  }
  return result;
}

}  // namespace graphmill
