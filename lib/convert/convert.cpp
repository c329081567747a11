#include "convert/convert.h"

#include "convert/overwrite.h"
#include "convert/verify/verify.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "pipeline/pipeline_file.h"
#include "support/staged_output.h"
#include "support/stopwatch.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

Log recording(Log log, Report& report) {
  return Log([log = std::move(log), &report](Log::Level level, const std::string& message) {
    if (level != Log::Level::Detail) (level == Log::Level::Warning ? report.warnings : report.notes).push_back(message);
    log.write(level, message);
  });
}

/// Without a closing slash.
Path last_part(const Path& path) { return path.has_filename() ? path.filename() : path.parent_path().filename(); }

const Backend& backend_for(const Registry& registry, const Request& request, const Log& log) {
  if (!request.to.empty()) return registry.backends.get(request.to, log);
  for (const Backend& backend : registry.backends.items()) {
    if (lower_case(last_part(request.output).extension().string()) == backend.extension) return backend;
  }
  return registry.backends.get("program");
}

Settings flags_for(const Registry& registry, const Backend& backend, const Attributes& given, const Log& log) {
  std::vector<Setting> declared = registry.all_flags();
  for (Setting& flag : declared) {
    if (const Attribute* fallback = find_attribute(backend.flag_defaults, flag.name)) flag.fallback = *fallback;
  }
  Settings flags(declared);
  const std::vector<Setting> heeded = joined(registry.flags, backend.flags);
  for (const auto& [name, value] : given) {
    flags.set(name, value);
    if (std::ranges::find(heeded, name, &Setting::name) == heeded.end())
      log.warn("--{} does not apply to {}", name, backend.name);
  }
  return flags;
}

Recipe::Option parse_pass_option(const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::size_t dot = word.substr(0, equals).find('.');
  if (equals == std::string::npos || dot == std::string::npos)
    fail_usage("--pass-option {}: expected PASS.KEY=VALUE", printable(word));
  return {{word.substr(0, dot), "--pass-option"}, word.substr(dot + 1, equals - dot - 1), word.substr(equals + 1)};
}

Recipe recipe_for(const Registry& registry, const Request& request, const Context& context) {
  Recipe recipe = find_recipe(request.pipeline, registry.pipelines, context.log);
  for (const auto& extend : registry.flag_recipes) extend(context.flags, recipe);
  for (const std::string& name : request.skip_passes) recipe.skips.emplace_back(name, "--skip-pass");
  for (const std::string& word : request.pass_options) recipe.options.push_back(parse_pass_option(word));
  return recipe;
}

/// In a backend's stage, the name of a pipeline stands for its passes.
Recipe::Passes spelled_out(const Recipe::Passes& stage, const Registry& registry) {
  Recipe::Passes passes;
  for (const Mention& mention : stage) {
    const Recipe* pipeline = registry.pipelines.find(mention.name);
    passes = joined(passes, pipeline ? pipeline->passes : Recipe::Passes{mention});
  }
  return passes;
}

Pass legalise_pass(const Backend& backend, const Legality& legality) {
  return {
      "legalise", "", backend.legalise_options, [&](Program& program, const Settings& options, const Context& context) {
        return backend.legalise ? backend.legalise(program, legality, options, context) : legalise(program, legality);
      }};
}

}  // namespace

Conversion::Conversion(const Registry& registry, Request request, Log log)
    : registry_(&registry),
      request_(std::move(request)),
      log_(recording(std::move(log), report_)),
      backend_(&backend_for(registry, request_, log_)),
      flags_(flags_for(registry, *backend_, request_.flags, log_)),
      context_{registry.ops, log_, flags_},
      recipe_(recipe_for(registry, request_, context_)) {
  ask_for_legality();
  if (request_.output.empty()) request_.output = last_part(request_.source.model).stem() += backend_->extension;

  const Source& source = request_.source;
  if (!source.model.empty() || !source.from.empty()) frontend_ = &frontend_for(registry, source, log_);
  const Defaults defaults{frontend_ ? frontend_->passes : Recipe::Passes(), registry.pipelines.get("default").passes,
                          spelled_out(backend_->passes, registry), backend_->skips,
                          legalise_pass(*backend_, legality_)};
  plan_ = resolve(recipe_, defaults, registry.passes, log_);
  find_sources();
}

void Conversion::find_sources() {
  if (frontend_) report_.sources.push_back(request_.source.model);
  if (!registry_->pipelines.find(request_.pipeline)) report_.sources.emplace_back(request_.pipeline);
  // Whatever a flag or an option names may be read: labels, calibration data.
  for (const Attribute& value : joined(map(flags_.given(), std::mem_fn(&NamedAttribute::value)),
                                       map(recipe_.options, std::mem_fn(&Recipe::Option::value)))) {
    std::error_code ignored;
    const auto* text = value.get_if<std::string>();
    if (text && std::filesystem::exists(*text, ignored)) report_.sources.emplace_back(*text);
  }
}

void Conversion::ask_for_legality() {
  if (backend_->legality) legality_ = backend_->legality(context_);
  legality_.target = backend_->name;
  legality_.keeps_opaque_ops = flags_.flag("keep-custom-ops");
  if (legality_.objection) context_.objection = legality_.objection;
}

std::string Conversion::pipeline_file() const { return to_pipeline_file(plan_, recipe_); }

Report Conversion::run() {
  if (!frontend_) fail_usage("no model is given");
  const Stopwatch stopwatch;
  const auto convert = [&] {
    show_progress(0, "reading");
    run(load(*frontend_, request_.source, context_, &report_.sources));
  };
  try {
    convert();
  } catch (const OutOfRange&) {  // weights are read once, so one that is too large shows only as it is written
    if (flags_.text("precision") != "float16" || flags_.flag("scan-weights")) throw;
    report_ = {};
    log_.info("a weight does not fit float16, so the conversion starts again with --scan-weights");
    flags_.set("scan-weights", true);
    convert();
  }
  report_.seconds = stopwatch.seconds();
  return report_;
}

Report Conversion::run(Program program) {
  const Stopwatch stopwatch;
  check_replaceable(request_.output, report_.sources, request_.force);
  report_.model = request_.source.model;
  report_.output = request_.output;
  report_.from = frontend_ ? frontend_->name : "";
  report_.to = backend_->name;
  report_.ops_before = program.body().op_count();
  report_.weight_bytes_before = weight_bytes(program);
  for (const auto& [name, value] : backend_->model_defaults ? backend_->model_defaults(program) : Attributes()) {
    if (find_attribute(request_.flags, name)) continue;
    flags_.set(name, value);
    ask_for_legality();
  }

  in_model(request_.source.model, [&] {
    examine(program, "imported");
    transform(program, plan_.rules);
  });
  const bool is_edited = std::ranges::any_of(report_.passes, &PassRecord::changed);
  ConversionCheck check(program, context_, {.is_cut = !request_.source.outputs.empty(), .is_edited = is_edited});
  in_model(request_.source.model, [&] {
    for (const PassPipeline& stage : plan_.stages) transform(program, stage);
    check_legal(program, legality_);
  });
  show_progress(report_.passes.size() + 1, "writing");
  StagedOutput output(request_.output);
  in_model(request_.source.model, [&] { backend_->write(program, output.path(), context_); });
  report_.output_bytes = size_on_disk(output.folder());
  report_.verification =
      in_model(request_.source.model, [&] { return check.run(*registry_, *backend_, plan_, program, output.path()); });
  if (report_.verification) report_.verification->require_passed();
  commit(output);

  report_.inputs = input_ports(program);
  report_.outputs = output_ports(program);
  report_.ops_after = program.body().op_count();
  report_.weight_bytes_after = weight_bytes(program);
  report_.seconds = stopwatch.seconds();
  return report_;
}

void Conversion::commit(StagedOutput& output) {
  for (const auto& staged : std::filesystem::directory_iterator(output.folder())) {
    report_.written.push_back(normal_output_path(request_.output).replace_filename(staged.path().filename()));
    if (staged.path() != output.path()) check_replaceable(report_.written.back(), report_.sources, request_.force);
  }
  seal(output.path());
  output.commit();
  show_progress(SIZE_MAX, "");
}

void Conversion::show_progress(std::size_t done, std::string_view activity) const {
  std::size_t total = 2 + plan_.rules.steps.size();
  for (const PassPipeline& stage : plan_.stages) total += stage.steps.size();
  if (on_progress) on_progress(done, total, activity);
}

void Conversion::transform(Program& program, const PassPipeline& pipeline) {
  pipeline.run(program, context_, [&](const PassRecord& record, const Program& result) {
    report_.passes.push_back(record);
    show_progress(report_.passes.size() + 1, "rewriting");
    if (record.changed) examine(result, record.stage + " " + record.pass);
  });
}

void Conversion::examine(const Program& program, const std::string& step) const {
  if (!request_.dump_ir.empty()) {
    create_directories(request_.dump_ir);
    write_file(request_.dump_ir / fmt::format("{:03}_{}.mil", report_.passes.size(), to_identifier(step, "")),
               print_program(program));
  }
  if (request_.check_passes) at("after " + step, [&] { check_program(program); });
}

}  // namespace graphmill
