#include <set>

#include "backends/coreml/app/adapt.h"
#include "convert/output_edits.h"
#include "formats/json/writer.h"
#include "formats/text/labels.h"
#include "ops/algebra.h"
#include "rewrite/interface.h"
#include "rewrite/ranges.h"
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

/// Xcode's preview takes the labels from the metadata.
void mark_as_segmenter(Program& program, const Program::Output& output, const Texts& labels) {
  const Type& type = output.value->type();
  if (!type.is_tensor() || !type.has_rank() ||
      (is_float(type.dtype()) && !contains(type.shape(), std::ssize(labels)))) {
    fail_usage("--segmenter: there are {}, but the output {} is {}; it needs a score for each, or the number of one",
               counted(labels.size(), "label"), quote(output.name), type);
  }
  program.metadata["com.apple.coreml.model.preview.type"] = "imageSegmenter";
  program.metadata["com.apple.coreml.model.preview.params"] = Json::object().set("labels", labels).one_line();
}

/// Whether this function has the output that `--labels` is for.
bool is_labelled(const Program& program, const Context& context) {
  const Settings& flags = context.flags;
  for (const char* flag : {"labels-for", "softmax", "segmenter"}) {
    if (!flags.is_given(flag)) continue;
    if (!flags.is_given("labels")) fail_usage("--{} needs --labels", flag);
    if (flags.is_given("detector")) fail_usage("--{} does not go with --detector", flag);
  }
  return flags.is_given("labels") && !flags.is_given("detector") &&
         !is_elsewhere(flags.text("labels-for"), output_names(program), context);
}

}  // namespace

bool soften_scores(Program& program, const Context& context) {
  if (!is_labelled(program, context) || !context.flags.flag("softmax")) return false;
  if (context.flags.flag("segmenter")) fail_usage("--softmax is for a classifier, and does not go with --segmenter");
  const std::size_t position = scored_output(program.outputs(), context.flags.text("labels-for"));
  if (Ranges(program).of(*program.outputs()[position].value).is_within({0, 1}))
    fail_usage("--softmax: the scores already run from 0 to 1, and a second softmax would flatten them; leave it out");
  add_softmax(program, static_cast<int64_t>(position));
  return true;
}

bool classify_output(Program& program, const Context& context) {
  const Settings& flags = context.flags;
  if (!is_labelled(program, context)) return false;
  std::vector<Program::Output> outputs = program.outputs();
  const Texts labels = read_labels(flags.text("labels"));
  Program::Output& output = outputs[scored_output(outputs, flags.text("labels-for"))];
  if (flags.flag("segmenter")) {
    mark_as_segmenter(program, output, labels);
    return true;
  }
  warn_of_twins(labels, context.log);

  auto& [name, scores] = output;
  const bool has_scores = scores->type().is_tensor() && scores->type().has_rank() && is_float(scores->dtype());
  if (has_scores && scores->rank() > 1) settle_size(program, *scores, 0, 1);
  const Dim count = std::ssize(labels);
  if (!has_scores || product(scores->shape()) != count || !contains(scores->shape(), count)) {
    fail_usage("{} has {}, but the output {} is {}; a classifier needs one score for each, and a batch of one",
               printable(flags.text("labels")), counted(labels.size(), "label"), quote(name), scores->type());
  }
  if (may_be_logits(program, *scores))
    context.log.warn("classLabel_probs will hold logits, since {} comes from no softmax; add one with --softmax",
                     quote(name));
  Builder builder(program);
  scores = cast_to(builder.use(scores), DType::Float32).get();
  program.set_outputs(outputs);
  program.ports.classifiers = {{name, Classifier{.classes = labels}}};
  return true;
}

}  // namespace graphmill::to_coreml
