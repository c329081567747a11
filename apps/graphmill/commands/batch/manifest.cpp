#include "apps/graphmill/commands/batch/manifest.h"

#include <glob.h>

#include <map>

#include "apps/graphmill/commands/convert_arguments.h"
#include "support/fingerprint.h"
#include "support/staged_output.h"

namespace graphmill::batch {
namespace {

constexpr int manifest_version = 1;

/// A flag's name without its dashes, or nothing for those that the manifest expands itself.
std::string key_of(const Command::Argument& argument) {
  if (!argument.names.starts_with("--") || argument.names == "--to") return "";
  std::string key = argument.names.substr(2);
  std::ranges::replace(key, '-', '_');
  return key;
}

Texts known_keys(const Registry& registry) {
  Request unused;
  Texts keys = map(request_arguments(registry, unused), key_of);
  std::erase(keys, "");
  return joined({"model", "to", "out", "report", "timeout"}, keys);
}

/// What a command line would hold: {"batch": 1, "size": [64, 128]} is batch=1 and size=64,128, and [1, 2] is 1,2.
Texts words_of(const JsonNode& value, const Command::Argument& argument, bool repeats) {
  const auto is_number = [](const JsonNode& node) { return node.kind() == JsonNode::Kind::Number; };
  const auto word = [&](const JsonNode& node) {
    const bool is_quantity = contains(Texts{"NUMBER", "NAME=SIZES", "NAME=SHAPE"}, argument.value);
    const bool has_idle_point = is_quantity && is_number(node) && node.text().ends_with(".0");
    return node.text().substr(0, node.text().size() - (has_idle_point ? 2 : 0));
  };
  const auto listed = [&](const JsonNode& node) {
    return fmt::to_string(fmt::join(map(node.one_or_more(), word), ","));
  };
  if (argument.value.empty()) return {value.boolean() ? "true" : "false"};
  if (!repeats) return {word(value)};
  if (value.is_object()) return map(value.members(), [&](const JsonNode& at) { return at.key() + "=" + listed(at); });
  return std::ranges::any_of(value.one_or_more(), is_number) ? Texts{listed(value)} : map(value.one_or_more(), word);
}

/// A command line lets the last of several values win. Here, several for one setting are a mistake.
bool takes_several(const Command::Argument& argument, const Registry& registry) {
  for (const Setting& flag : registry.all_flags()) {
    if ("--" + flag.name == argument.names) return flag.fallback.get_if<Texts>() != nullptr;
  }
  return argument.repeats();
}

std::vector<Path> matching_paths(const JsonNode& node) {
  const std::string& pattern = node.string();
  if (std::error_code ignored; std::filesystem::exists(pattern, ignored)) return {pattern};
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<Path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  if (paths.empty()) node.fail("no file matches {}; paths are relative to the manifest", quote(pattern));
  return paths;
}

std::string filled_in(std::string_view pattern, const Path& model, const Backend& backend) {
  const Path whole = normal_output_path(model);
  try {
    return fmt::format(fmt::runtime(pattern), fmt::arg("name", whole.stem().string()),
                       fmt::arg("folder", whole.parent_path().filename().string()), fmt::arg("to", backend.name),
                       fmt::arg("ext", backend.extension));
  } catch (const fmt::format_error&) {
    fail("{} may have only {{name}}, {{folder}}, {{to}} and {{ext}} in braces", quote(pattern));
  }
}

/// One entry of "jobs", over the defaults.
struct Entry {
  std::optional<JsonNode> find(std::string_view key) const {
    const std::optional<JsonNode> own = node.find(key);
    return own || !defaults ? own : defaults->find(key);
  }

  JsonNode node;
  std::optional<JsonNode> defaults;
};

Job read_job(const Entry& entry, const Path& model, const std::string& to, const Registry& registry) {
  Job job{.request = {.source = {model}, .to = to}};
  Texts settings{model.string(), to};
  for (const Command::Argument& argument : request_arguments(registry, job.request)) {
    const std::string key = key_of(argument);
    const std::optional<JsonNode> value = key.empty() ? std::nullopt : entry.find(key);
    for (const std::string& word : value ? words_of(*value, argument, takes_several(argument, registry)) : Texts()) {
      argument.receive(word);
      if (key != "force") settings.push_back(key + "=" + word);
    }
  }
  if (const auto timeout = entry.find("timeout")) {
    job.timeout = timeout->real();
    if (!(job.timeout > 0)) timeout->fail("a time limit is a number of seconds above 0");
  }
  const auto pattern = [&](std::string_view key, const char* fallback) {
    const std::optional<JsonNode> value = entry.find(key);
    return value ? value->string() : std::string(fallback);
  };
  const std::string out = pattern("out", "converted/{name}{ext}");
  const std::string report = pattern("report", "");
  entry.node.blame([&] {
    const Backend& backend = registry.backends.get(to.empty() ? "program" : to);
    job.request.output = filled_in(out, model, backend);
    job.request.dump_ir = filled_in(job.request.dump_ir.string(), model, backend);
    job.report = filled_in(report, model, backend);
    const InputShapes checked(job.request.source.dims, job.request.source.inputs);
    const Conversion conversion(registry, job.request, {});
    job.request.output = conversion.output();
    job.key = hash_of_text(fmt::format("{} {} {}", settings, job.report.string(), conversion.pipeline_file()));
  });
  return job;
}

/// The paths that jobs write. Letter case is ignored, as on a Mac, so that a manifest means the same everywhere.
class Claims {
 public:
  void claim(const Path& path, const Job& job, const JsonNode& entry) {
    if (path.empty()) return;
    const auto [first, is_new] = owners_.emplace(plain(path), Owner{path, job.request.source.model, entry});
    if (!is_new) refuse(path, first->second, entry);
  }

  /// Nothing may be written at or around a model, or around another output.
  void check_untouched(const Path& path, bool is_claimed, const JsonNode& entry) const {
    Path step = plain(path);
    for (step = is_claimed ? step.parent_path() : step; step.has_relative_path(); step = step.parent_path()) {
      if (const auto found = owners_.find(step); found != owners_.end()) refuse(path, found->second, entry);
    }
  }

 private:
  struct Owner {
    Path path;
    Path model;
    JsonNode entry;
  };

  static Path plain(const Path& path) { return lower_case(normal_output_path(path).string()); }

  [[noreturn]] static void refuse(const Path& path, const Owner& owner, const JsonNode& entry) {
    entry.fail(
        "{} clashes with {}, the output for {} of {}; set \"out\" apart with {{folder}}, {{to}} or another folder",
        quote(path.string()), quote(owner.path.string()), quote(owner.model.string()), owner.entry.place());
  }

  std::map<Path, Owner> owners_;
};

void check_clashes(const std::vector<Job>& jobs, const std::vector<JsonNode>& entries) {
  Claims claims;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    claims.claim(jobs[i].request.output, jobs[i], entries[i]);
    claims.claim(jobs[i].report, jobs[i], entries[i]);
  }
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    claims.check_untouched(jobs[i].request.source.model, false, entries[i]);
    claims.check_untouched(jobs[i].request.output, true, entries[i]);
    if (!jobs[i].report.empty()) claims.check_untouched(jobs[i].report, true, entries[i]);
  }
}

/// With its weights, where they have one of the usual names.
std::uint64_t size_of(const Path& model) {
  std::uint64_t size = 1;
  for (const char* suffix : {"", ".data", "_data", ".safetensors"}) {
    if (const Path path = Path(model) += suffix; exists(path)) size += size_on_disk(path);
  }
  return size;
}

}  // namespace

std::vector<Job> read_jobs(const JsonNode& manifest, const Registry& registry) {
  if (const auto version = manifest.find("version"); version && version->integer() != manifest_version) {
    version->fail("this version of manifests needs a newer graphmill");
  }
  manifest.check_keys({"version", "defaults", "jobs"});
  const Texts keys = known_keys(registry);
  const std::optional<JsonNode> defaults = manifest.find("defaults");
  if (defaults) defaults->check_keys(keys);

  std::vector<Job> jobs;
  std::vector<JsonNode> origins;
  for (const JsonNode& node : manifest["jobs"].items()) {
    node.check_keys(keys);
    const Entry entry{node, defaults};
    const std::optional<JsonNode> models = entry.find("model");
    if (!models) node.fail("the key \"model\" is missing");
    const std::optional<JsonNode> to = entry.find("to");
    const Texts targets = to ? map(to->one_or_more(), std::mem_fn(&JsonNode::string)) : Texts{""};
    for (const JsonNode& pattern : models->one_or_more()) {
      for (const Path& model : matching_paths(pattern)) {
        for (const std::string& target : targets) jobs.push_back(read_job(entry, model, target, registry));
      }
    }
    if (origins.size() == jobs.size()) node.fail("this job has no model or no target");
    origins.resize(jobs.size(), node);
  }
  check_clashes(jobs, origins);
  return jobs;
}

std::vector<Job> shard_of(const std::vector<Job>& jobs, std::string_view shard) {
  const auto parts = map(split_text(shard, '/'), [](std::string_view part) { return parse_integer(part).value_or(0); });
  if (parts.size() != 2 || parts[0] < 1 || parts[0] > parts[1]) {
    fail_usage("--shard {}: expected I/N, with I from 1 to N", printable(shard));
  }
  const auto sizes = map(jobs, [](const Job& job) { return size_of(job.request.source.model); });
  Ints order = iota(0, std::ssize(jobs));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t job) { return sizes[job]; });
  std::vector<std::uint64_t> loads(std::min(parts[1], std::ssize(jobs)));
  std::vector<Job> ours;
  for (const int64_t job : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += sizes[job];
    if (lightest - loads.begin() == parts[0] - 1) ours.push_back(jobs[job]);
  }
  return ours;
}

}  // namespace graphmill::batch
