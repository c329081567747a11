#include "convert/convert.h"

#include "convert/calibrate.h"
#include "convert/check.h"
#include "convert/chunks.h"
#include "convert/destination.h"
#include "convert/fit.h"
#include "convert/functions.h"
#include "convert/side_by_side.h"
#include "convert/states.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "pipeline/pipeline_file.h"
#include "rewrite/interface.h"
#include "rewrite/kv_cache.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

Log recording(Log log, Report& report) {
  return Log([log = std::move(log), &report](Log::Level level, const std::string& message) {
    Texts& kept = level == Log::Level::Warning ? report.warnings : report.notes;
    if (level != Log::Level::Detail) {
      if (contains(kept, message)) return;  // each function may have the same to say
      kept.push_back(message);
    }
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
  report_.sources = sources_for(request_, flags_, recipe_, plan_);
  report_.model = request_.source.model;
  report_.output = request_.output;
  report_.from = frontend_ ? frontend_->name : "";
  report_.to = backend_->name;
}

void Conversion::ask_for_legality() {
  legality_ = legality_for(*backend_, context_);
  if (legality_.objection) context_.objection = legality_.objection;
}

std::string Conversion::pipeline_file() const { return to_pipeline_file(plan_, recipe_); }

Report Conversion::run() {
  if (!frontend_) fail_usage("no model is given");
  return deliver([&] { load_and_convert(); });
}

Report Conversion::run(Model model) {
  return deliver([&] { convert(std::move(model)); });
}

Report Conversion::deliver(const std::function<void()>& work) {
  stopwatch_ = {};
  Destination destination(request_, *backend_, report_.sources);
  destination_ = &destination;
  try {
    work();
  } catch (const Error& error) {
    report_.error = error.what();
    report_.seconds = stopwatch_.seconds();
    if (error.status() != ExitStatus::BadUsage) destination.report_failure(report_);
    throw;
  }
  return report_;
}

void Conversion::load_and_convert() {
  const auto note_side_file = [&](const Path& file) {
    destination_->ledger().will_read(file);
    report_.sources.push_back(file);
  };
  Source source = with_inputs_of_data(request_.source, flags_);
  source.from = frontend_->name;
  for (const Report blank = report_;;) {
    try {
      show_progress(0, "reading");
      return convert(load_model(*registry_, source, {registry_->ops, log_, flags_, note_side_file}));
    } catch (const Retry& retry) {
      if (!adopt(retry.flags)) throw;
      report_ = blank;
      log_.info("{}", retry.note);
    }
  }
}

bool Conversion::adopt(const Attributes& flags) {
  const Attributes before = flags_.given();
  for (const auto& [name, value] : flags) flags_.set(name, value);
  return flags_.given() != before;
}

void Conversion::convert(Model model) {
  prepare(model);
  report_.ops_before = ModelView(model).op_count();
  report_.weight_bytes_before = weight_bytes(model);

  const PassPipeline::Observer observe = std::bind_front(&Conversion::record, this);
  in_model(request_.source.model, [&] { examine(model, "imported"); });
  for_each_function(model, [&](Program& function) { plan_.rules.run(function, context_, observe); });
  const bool is_edited = std::ranges::any_of(report_.passes, &PassRecord::changed);
  bool has_edited_outputs = false;
  for_each_function(model, [&](Program& function) {
    for (const Pass& edit : backend_->edits) has_edited_outputs |= edit.run(function, {}, context_);
  });
  context_.progress = {on_progress};
  ConversionCheck check(model, context_,
                        {.is_cut = !request_.source.outputs.empty(),
                         .is_edited = is_edited,
                         .progress = context_.progress,
                         .has_edited_outputs = has_edited_outputs});
  if (flags_.is_given("kv-cache")) in_model(request_.source.model, [&] { prepare_kv_caches(model, log_); });
  calibration_ = calibration_for(model, flags_, recipe_);
  context_.calibration = calibration_.get();
  if (function_count_ == 1) context_.written_size = std::bind_front(&Conversion::written_size, this);
  run_stages(model, observe);
  if (calibration_) report_.choices = calibration_->choices;
  if (calibration_ && !calibration_->is_used())
    log_.warn("--calibrate did nothing: it serves ops that compute in float16, and compression");
  fit_ports(model, *backend_, log_);
  report_.ops_after = ModelView(model).op_count();
  write(model, check);
}

void Conversion::prepare(Model& model) {
  require(!model.functions.empty(), "the model has no function");
  // One function that is picked out is a model like any other.
  const bool are_requested = defines_functions(request_.source.functions);
  if (are_requested && model.functions.size() > 1 && flags_.is_given("calibrate")) {
    fail_usage(
        "--calibrate would round the weights of each function differently; first convert with it to a .mil file, and "
        "then convert that with --function");
  }
  if (request_.source.functions.size() == 1 && !are_requested) model.functions[0].name = main_function;
  for (Program& function : model.functions) {
    if (flags_.is_given("kv-cache") && find_kv_cache(function))
      function.metadata[kv_cache_key] = std::to_string(flags_.integer("kv-cache"));
    for (const auto& [name, value] : backend_->model_defaults ? backend_->model_defaults(function) : Attributes()) {
      if (!find_attribute(request_.flags, name)) flags_.set(name, value);
    }
  }
  if (backend_->model_defaults) ask_for_legality();
  fit_functions(model, *backend_, context_, are_requested);
  context_.model_ports = port_names(model);
  function_count_ = model.functions.size();
}

void Conversion::for_each_function(Model& model, const std::function<void(Program&)>& work) const {
  for (Program& function : model.functions)
    in_model(request_.source.model, [&] { in_function(model, function, [&] { work(function); }); });
}

void Conversion::run_stages(Model& model, const PassPipeline::Observer& observe) const {
  const bool has_names = ModelView(model).has_named_functions();
  const FunctionWork work = [&](Program& function, const Context& context, const PassPipeline::Observer& observer) {
    const auto run = [&] {
      plan_.run_stages(function, context, observer);
      check_legal(function, legality_);
    };
    in_model(request_.source.model, [&] { has_names ? at(function.place(), run) : run(); });
  };
  // Calibration learns in order, and checks and dumps have to see each step.
  const bool takes_turns = calibration_ || request_.check_passes || !request_.dump_ir.empty();
  if (!takes_turns) return work_side_by_side(model, context_, observe, work);
  for (Program& function : model.functions) work(function, context_, observe);
}

void Conversion::write_files(const Model& model, const Path& path, const Context& context) const {
  if (ModelView(model).has_named_functions() || !backend_->write) return backend_->write_model(model, path, context);
  backend_->write(model.functions[0], path, context);
}

std::uint64_t Conversion::written_size(const Program& function) const {
  const Log silence;
  Model model(clone(function));
  fit_ports(model, *backend_, silence);
  const StagedOutput trial(request_.output);
  write_files(model, trial.path(), context_.with_log(silence));
  return size_on_disk(trial.folder());
}

Written Conversion::write_described(const Model& model, const Path& path) const {
  std::optional<Written> written;
  Context writing = context_;
  writing.note_written = [&](const Written& truth) { written = truth; };
  write_files(model, path, writing);
  return written ? *written : Written{map(model.functions, ports_of), weight_bytes(model)};
}

/// The report has the inputs of the first chunk, and the outputs of the last.
void Conversion::write_chunks(const Model& model, const Path& first) {
  const int64_t most_bytes = parse_bytes(flags_.text("chunk-size"));
  const std::vector<Model> chunks = at("--chunk-size", [&] { return cut_into_chunks(model, most_bytes); });
  Written whole{};
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const Written part = write_described(chunks[i], chunk_path(first, i));
    const std::uint64_t bytes = size_on_disk(chunk_path(first, i));
    require(std::cmp_less_equal(bytes, most_bytes), "chunk {} has {} bytes; give a smaller --chunk-size", i + 1, bytes);
    log_.info("chunk {} of {} is {} ({})", i + 1, chunks.size(),
              printable(report_.chunks.emplace_back(chunk_path(request_.output, i)).string()), human_bytes(bytes));
    if (i == 0) whole.functions = part.functions;
    for (std::size_t f = 0; f < part.functions.size(); ++f) whole.functions[f].outputs = part.functions[f].outputs;
    whole.weight_bytes += part.weight_bytes;
  }
  report_.describe(whole);
}

void Conversion::write(const Model& model, ConversionCheck& check) {
  show_progress(report_.passes.size() + 1, "writing");
  StagedOutput output(request_.output);
  in_model(request_.source.model, [&] {
    check_ports(model);
    if (flags_.is_given("chunk-size")) {
      write_chunks(model, output.path());
    } else {
      report_.describe(write_described(model, output.path()));
    }
    report_.output_bytes = size_on_disk(output.folder());
    if (flags_.is_given("max-size") && std::cmp_greater(report_.output_bytes, parse_bytes(flags_.text("max-size"))))
      fail(
          "the output has {} bytes, which is more than --max-size; leave the choice of schemes to fit_to_size, and run "
          "it last",
          report_.output_bytes);
    report_.verification = check.run(*registry_, *backend_, plan_, model, output.path());
  });
  if (report_.verification) report_.verification->require_passed();
  if (!request_.saved_pipeline.empty())
    save_pipeline(destination_->stage_pipeline(), plan_, recipe_, calibration_.get());
  report_.seconds = stopwatch_.seconds();
  destination_->commit(output, report_);
  show_progress(SIZE_MAX, "");
}

void Conversion::record(const PassRecord& pass, const Program& result) {
  report_.passes.push_back(pass);
  show_progress(report_.passes.size() + 1, "rewriting");
  if (pass.changed) examine(result, pass.stage + " " + pass.pass);
}

void Conversion::show_progress(std::size_t done, std::string_view activity) const {
  if (on_progress) on_progress(done, 2 + function_count_ * plan_.step_count(), activity);
}

void Conversion::examine(ModelView model, const std::string& step) const {
  if (!request_.dump_ir.empty())
    destination_->dump(fmt::format("{:03}_{}.mil", report_.passes.size(), to_identifier(step, "")), print_model(model));
  if (request_.check_passes) at("after " + step, [&] { std::ranges::for_each(model, check_program); });
}

}  // namespace graphmill
