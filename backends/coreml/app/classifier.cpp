#include <set>

#include "backends/coreml/app/adapt.h"
#include "formats/text/labels.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

std::size_t scored_output(const std::vector<Program::Output>& outputs, const std::string& asked) {
  const Texts names = map(outputs, [](const Program::Output& output) { return output.name; });
  if (asked.empty() && names.size() != 1)
    fail_usage("the model has {}; say which holds the scores with --labels-for", counted(names.size(), "output"));
  if (!asked.empty() && !contains(names, asked)) fail_usage("--labels-for: {}", unknown_name("output", asked, names));
  return asked.empty() ? 0 : std::ranges::find(names, asked) - names.begin();
}

void warn_of_twins(const Texts& labels, const Log& log) {
  std::set<std::string> seen;
  const auto twin = std::ranges::find_if(labels, [&](const std::string& label) { return !seen.insert(label).second; });
  if (twin != labels.end())
    log.warn("the label {} appears twice, and the dictionary of scores will hold only one of the two", quote(*twin));
}

}  // namespace

bool classify_output(Program& program, const Context& context) {
  const Settings& flags = context.flags;
  if (!flags.is_given("labels") && flags.is_given("labels-for")) fail_usage("--labels-for needs --labels");
  if (!flags.is_given("labels")) return false;
  std::vector<Program::Output> outputs = program.outputs();
  if (is_elsewhere(flags.text("labels-for"), map(outputs, std::mem_fn(&Program::Output::name)), context)) return false;
  const Texts labels = read_labels(flags.text("labels"));
  warn_of_twins(labels, context.log);

  auto& [name, scores] = outputs[scored_output(outputs, flags.text("labels-for"))];
  const bool has_scores = scores->type().is_tensor() && scores->type().has_rank() && is_float(scores->dtype());
  if (has_scores && scores->rank() > 1) settle_size(program, *scores, 0, 1);
  const Dim count = std::ssize(labels);
  if (!has_scores || product(scores->shape()) != count || !contains(scores->shape(), count)) {
    fail_usage("{} has {}, but the output {} is {}; a classifier needs one score for each, and a batch of one",
               printable(flags.text("labels")), counted(labels.size(), "label"), quote(name), scores->type());
  }
  Builder builder(program);
  scores = cast_to(builder.use(scores), DType::Float32).get();
  program.set_outputs(outputs);
  program.ports.classifiers = {{name, Classifier{.classes = labels}}};
  return true;
}

}  // namespace graphmill::to_coreml
