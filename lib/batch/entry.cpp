#include "batch/entry.h"

#include "batch/patterns.h"
#include "convert/convert.h"
#include "convert/functions.h"
#include "support/fingerprint.h"

namespace graphmill::batch {
namespace {

/// Those that an entry passes on as they are. It expands the model, the backend and the output itself.
Arguments plain_options(const Registry& registry, Request& request) {
  Arguments options = request_arguments(registry, request);
  std::erase_if(options, [](const Argument& option) { return contains(Texts{"model", "to", "out"}, key_of(option)); });
  return options;
}

bool is_number(const JsonNode& node) { return node.kind() == JsonNode::Kind::Number; }

/// Scripts often write a size as 4.0. The option takes it as 4.
std::string word_of(const JsonNode& node, const Argument& option) {
  const bool takes_numbers = contains(Texts{"NUMBER", "NAME=SIZES", "NAME=SHAPE"}, option.value);
  const bool has_zero_fraction = takes_numbers && is_number(node) && node.text().ends_with(".0");
  return node.text().substr(0, node.text().size() - (has_zero_fraction ? 2 : 0));
}

/// What a command line would hold: {"batch": 1, "size": [64, 128]} is batch=1 and size=64,128, and [1, 2] is 1,2.
Texts words_of(const JsonNode& value, const Argument& option) {
  const auto word = [&](const JsonNode& node) { return word_of(node, option); };
  const auto listed = [&](const JsonNode& node) {
    return fmt::to_string(fmt::join(map(node.one_or_more(), word), ","));
  };
  if (option.value.empty()) return {value.boolean() ? "true" : "false"};
  if (!option.repeats()) return {word(value)};
  if (value.is_object()) return map(value.members(), [&](const JsonNode& at) { return at.key() + "=" + listed(at); });
  return std::ranges::any_of(value.one_or_more(), is_number) ? Texts{listed(value)} : map(value.one_or_more(), word);
}

/// What all the entry's jobs have in common.
Job common_settings(const Entry& entry, const Registry& registry) {
  Job job;
  for (const Argument& option : plain_options(registry, job.request)) {
    const std::optional<JsonNode> value = entry.find(key_of(option));
    if (!value) continue;
    const bool is_default_dim = key_of(option) == "dim" && !entry.node.find("dim");
    for (const std::string& word : words_of(*value, option))
      job.set(registry, is_default_dim ? "default_dim" : key_of(option), word);
  }
  if (const auto timeout = entry.find("timeout")) {
    if (!(timeout->real() > 0)) timeout->fail("a time limit is a number of seconds above 0");
    job.set(registry, "timeout", fmt::to_string(timeout->real()));
  }
  return job;
}

/// The request, with the files that checking it opens as this process finds them.
Request seen_from_outside(Request request, const Path& folder, const Registry& registry) {
  request.source.model = folder / request.source.model;
  for (std::string& word : request.source.functions) {
    if (const FunctionRequest function = FunctionRequest::parse(word); !function.file.empty())
      word = fmt::format("{}={}", function.name, (folder / function.file).string());
  }
  const bool is_file = request.pipeline.find_first_of("./") != std::string::npos || exists(folder / request.pipeline);
  if (is_file && !registry.pipelines.find(request.pipeline)) request.pipeline = folder / request.pipeline;
  for (const Setting& flag : registry.all_flags()) {
    const Attribute* given = flag.names_inputs ? find_attribute(request.flags, flag.name) : nullptr;
    if (!given) continue;
    const auto found = [&](const std::string& path) { return (folder / path).string(); };
    const Attribute paths =
        given->get_if<Texts>() ? Attribute(map(given->get<Texts>(), found)) : found(given->get<std::string>());
    request.flags = updated(request.flags, {{flag.name, paths}});
  }
  return request;
}

std::string fingerprint_of(const Job& job, const Conversion& conversion) {
  Texts settings = job.settings;
  std::erase_if(settings, [](const std::string& at) { return at.starts_with("force=") || at.starts_with("timeout="); });
  return hash_of_text(fmt::format("{} {} {}", settings, job.reads.size(), conversion.pipeline_file()));
}

/// Gives a job that has a model and a backend the paths to write, and checks it.
void complete(Job& job, const Entry& entry, const Path& folder, const Registry& registry) {
  const auto pattern = [&](std::string_view key, const char* fallback) {
    const std::optional<JsonNode> value = entry.find(key);
    return value ? value->string() : std::string(fallback);
  };
  const std::string out = pattern("out", "converted/{name}{ext}");
  const std::string report = pattern("report", "");
  entry.node.blame([&] {
    const Request& request = job.request;
    const Backend& backend = registry.backends.get(request.to.empty() ? "program" : request.to);
    const Path model = folder / request.source.model;
    job.set(registry, "out", filled_in(out, model, backend));
    job.set(registry, "dump_ir", filled_in(request.dump_ir.string(), model, backend));
    job.set(registry, "save_pipeline", filled_in(request.saved_pipeline.string(), model, backend));
    job.set(registry, "report", filled_in(report, model, backend));
    const InputShapes checked(joined(request.source.dims, request.source.default_dims), request.source.inputs);
    const Conversion conversion(registry, seen_from_outside(request, folder, registry), {});
    if (request.output.empty()) job.set(registry, "out", conversion.output().string());
    job.reads = conversion.report().sources;
    job.fingerprint = fingerprint_of(job, conversion);
  });
}

}  // namespace

std::optional<JsonNode> Entry::find(std::string_view key) const {
  const std::optional<JsonNode> own = node.find(key);
  return own || !defaults ? own : defaults->find(key);
}

Texts entry_keys(const Registry& registry) {
  Request unused;
  return joined({"model", "to", "out", "timeout"}, map(plain_options(registry, unused), key_of));
}

std::vector<Job> read_entry(const Entry& entry, const Path& folder, const Registry& registry) {
  const std::optional<JsonNode> patterns = entry.find("model");
  if (!patterns) entry.node.fail("the key \"model\" is missing");
  const std::optional<JsonNode> to = entry.find("to");
  const Texts backends = to ? map(to->one_or_more(), std::mem_fn(&JsonNode::string)) : Texts{""};
  const Job common = common_settings(entry, registry);

  std::vector<Job> jobs;
  for (const JsonNode& pattern : patterns->one_or_more()) {
    const std::vector<Path> models = matching_paths(pattern.string(), folder);
    if (models.empty()) pattern.fail("no file matches {}; paths are relative to the manifest", quote(pattern.string()));
    for (const Path& model : models) {
      for (const std::string& backend : backends) {
        Job& job = jobs.emplace_back(common);
        job.set(registry, "model", model.string());
        job.set(registry, "to", backend);
        complete(job, entry, folder, registry);
      }
    }
  }
  if (jobs.empty()) entry.node.fail("this job has no model or no target");
  return jobs;
}

}  // namespace graphmill::batch
