#include "convert/convert.h"

#include "convert/check.h"
#include "convert/overwrite.h"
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

}  // namespace

Conversion::Conversion(const Registry& registry, Request request, Log log)
    : registry_(&registry),
      request_(std::move(request)),
      log_(recording(std::move(log), report_)),
      backend_(&backend_for(registry, request_, log_)),
      flags_(flags_for(registry, request_, *backend_, log_)),
      context_{registry.ops, log_, flags_},
      recipe_(recipe_for(registry, request_, context_)) {
  ask_for_legality();
  request_.output = output_for(request_, *backend_);
  const Source& source = request_.source;
  if (!source.model.empty() || !source.from.empty()) frontend_ = &frontend_for(registry, source, log_);
  plan_ = plan_for(registry, recipe_, frontend_, *backend_, legality_, log_);
  report_.sources = sources_for(registry, request_, flags_, recipe_);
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
    report_ = {.sources = sources_for(*registry_, request_, flags_, recipe_)};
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

  take_model_defaults(program);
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
  write(program, check);

  report_.inputs = input_ports(program);
  report_.outputs = output_ports(program);
  report_.ops_after = program.body().op_count();
  report_.weight_bytes_after = weight_bytes(program);
  report_.seconds = stopwatch.seconds();
  return report_;
}

void Conversion::take_model_defaults(const Program& program) {
  if (!backend_->model_defaults) return;
  for (const auto& [name, value] : backend_->model_defaults(program)) {
    if (!find_attribute(request_.flags, name)) flags_.set(name, value);
  }
  ask_for_legality();
}

void Conversion::write(const Program& program, ConversionCheck& check) {
  show_progress(report_.passes.size() + 1, "writing");
  StagedOutput output(request_.output);
  in_model(request_.source.model, [&] {
    backend_->write(program, output.path(), context_);
    report_.output_bytes = size_on_disk(output.folder());
    report_.verification = check.run(*registry_, *backend_, plan_, program, output.path());
  });
  if (report_.verification) report_.verification->require_passed();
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
