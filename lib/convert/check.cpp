#include "convert/check.h"

#include "convert/chunks.h"
#include "convert/output_edits.h"
#include "rewrite/interface.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "verify/sequence_test.h"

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

std::vector<DifferentialTest> tests_of(ModelView source, const Settings& flags, DifferentialTest::Options options) {
  return map(source, [&](const Program& function) {
    options.takes_data = &function == &source.front();
    return DifferentialTest(clone(function), flags, options);
  });
}

/// Each of the converted functions goes to the test at its position. Those with a cache can only be called in turn,
/// and those with the states of `--state` are called in turn as well.
Verification run_tests(std::vector<DifferentialTest>& tests, ModelView converted, const Settings& flags,
                       bool has_states, const DifferentialTest::Replay& replay = {}) {
  require(converted.size() == tests.size(), "it has {}, not {}", counted(converted.size(), "function"), tests.size());
  std::vector<FunctionPair> in_turn;
  Verification all;
  for (std::size_t i = 0; const Program& function : converted) {
    DifferentialTest& test = tests[i++];
    const FunctionPair pair{&test.source(), &function};
    if (holds_kv_cache(pair) || (has_states && !function.ports.states.empty())) in_turn.push_back(pair);
    if (holds_kv_cache(pair)) continue;
    const Verification found = in_function(converted, function, [&] { return test.check(clone(function), replay); });
    if (tests.size() == 1) all = found;
    if (tests.size() > 1) all.include(function.name, found);
  }
  if (in_turn.empty() || !all.passed()) return all;
  const bool takes_data = in_turn[0].converted == &converted.front() && holds_kv_cache(in_turn[0]);
  const Verification found = test_sequence(in_turn, flags, takes_data, tests[0].progress());
  all.include(holds_kv_cache(in_turn[0]) ? "" : "in turn", found);
  return all;
}

/// With the chunks that follow it, if it is the first.
Model read_whole(const Path& path, const Texts& port_order, const std::function<Model(const Path&)>& read) {
  std::vector<Model> chunks;
  do chunks.push_back(read(chunk_path(path, chunks.size())));
  while (chunks.size() < chunk_count(chunks[0]));
  return chunks.size() == 1 ? std::move(chunks[0]) : link_chunks(chunks, port_order);
}

/// Puts the functions of two models in the same order. A model of one function stands for the other's default.
void pair_functions(Model& source, Model& converted, const Log& log) {
  const Texts names = map(converted.functions, std::mem_fn(&Program::name));
  if (names.size() == 1 && source.functions.size() > 1) {
    log.warn("of the source's {} functions, only {} is compared; choose another with --function",
             source.functions.size(), quote(source.functions[0].name));
    source.functions.resize(1);
  }
  if (source.functions.size() == 1 && names.size() > 1) {  // each function that holds its cache was made of it
    const auto holds_cache = [&](const Program& function) {
      return holds_kv_cache({source.functions.data(), &function});
    };
    if (std::ranges::any_of(converted.functions, holds_cache)) {
      std::erase_if(converted.functions, std::not_fn(holds_cache));
      while (source.functions.size() < converted.functions.size())
        source.functions.push_back(clone(source.functions[0]));
      return;
    }
  }
  Model paired;
  for (const Program& function : source.functions) {
    const auto found = std::ranges::find(names, function.name);
    if (found == names.end() && source.functions.size() > 1)
      throw Error(fmt::format("the converted model lacks the {}", function.place()), ExitStatus::ResultsDiffer);
    paired.functions.push_back(std::move(converted.functions[found == names.end() ? 0 : found - names.begin()]));
  }
  converted = std::move(paired);
}

}  // namespace

Verification verify(const Registry& registry, const Source& source, const Path& converted, const Attributes& flags,
                    const Log& log, const OnRead& on_read, const Progress& progress) {
  Settings settings(verification_flags());
  for (const auto& [name, value] : flags) settings.set(name, value);
  for (const std::string& data : on_read ? settings.input_paths() : Texts())
    std::ranges::for_each(sample_files(data), on_read);
  Model original = load_model(registry, with_inputs_of_data(source, settings), log, on_read);
  Model other = read_whole(converted, port_names(original), [&](const Path& path) {
    return load_model(registry, with_inputs_of_data({path}, settings), log, on_read);
  });
  pair_functions(original, other, log);
  const Metadata unedited = original.functions[0].metadata;
  for (std::size_t i = 0; Program& function : original.functions) repeat_output_edits(function, other.functions[i++]);
  auto tests = tests_of(original, settings,
                        {.pairing = Pairing::ByNameIfPossible,
                         .is_cut = !source.outputs.empty(),
                         .progress = progress,
                         .has_edited_outputs = original.functions[0].metadata != unedited});
  Verification result = run_tests(tests, other, settings, !source.states.empty());
  result.subject = printable(converted.string());
  if (!result.passed()) warn_of_cuts(original.functions[0], other.functions[0], log);
  return result;
}

Source with_inputs_of_data(Source source, const Settings& flags) {
  for (const std::string& word : flags.texts("data"))
    source.fed_inputs = joined(source.fed_inputs, input_names_in(need_sample_paths(word)[0]));
  return source;
}

ConversionCheck::ConversionCheck(ModelView source, const Context& context, const DifferentialTest::Options& options)
    : context_(&context) {
  if (context.flags.flag("verify")) tests_ = tests_of(source, context.flags, options);
  for (const Setting& flag : verification_flags()) {
    if (tests_.empty() && context.flags.is_given(flag.name)) fail_usage("--{} needs --verify", flag.name);
  }
}

std::optional<Verification> ConversionCheck::run(const Registry& registry, const Backend& backend, const Plan& plan,
                                                 ModelView model, const Path& written) {
  if (tests_.empty()) return std::nullopt;
  const Log silence;
  const auto replay = [&](Program& source, const PassPipeline::Observer& observe) {
    plan.run_stages(source, context_->with_log(silence), observe);
  };
  const bool has_states = context_->flags.is_given("state");
  const Frontend* reader = registry.frontends.find(backend.name);
  // A frontend of the same name may read another format: PyTorch's archives are not the code that we write.
  if (!reader || (is_directory(written) && !backend.extension.starts_with('.'))) {
    Verification result = run_tests(tests_, model, context_->flags, has_states, replay);
    result.subject = "the program after all passes";
    result.notes.push_back(
        fmt::format("graphmill cannot read {} back, so the files themselves were not run", backend.name));
    return result;
  }
  const Model read_back = at("cannot read back what was written", [&] {
    return read_whole(written, port_names(model), [&](const Path& path) {
      return load_model(*reader, {path}, {context_->ops, context_->log, context_->flags});
    });
  });
  Verification result = run_tests(tests_, read_back, context_->flags, has_states, replay);
  result.subject = "the files as written";
  return result;
}

}  // namespace graphmill
