#include "backends/coreml/app/adapt.h"

#include <set>

#include "backends/coreml/interface.h"
#include "formats/coreml/port_notes.h"
#include "rewrite/interface.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

using Renamings = std::map<std::string, std::string>;

/// The old name may hold any character, so the last `=` divides.
Renamings parse_renamings(const Texts& known, const Context& context) {
  Renamings renamings;
  for (const std::string& word : context.flags.texts("rename")) {
    const std::size_t equals = word.rfind('=');
    if (equals == std::string::npos) fail_usage("--rename {}: expected OLD=NEW", printable(word));
    const std::string old = word.substr(0, equals);
    const std::string fresh = word.substr(equals + 1);
    if (is_elsewhere(old, known, context)) continue;
    if (!contains(known, old)) fail_usage("--rename: {}", unknown_name("input or output", old, known));
    if (legal_name(fresh) != fresh)
      fail_usage("--rename: Core ML does not allow the name {}; try {}", quote(fresh), legal_name(fresh));
    if (!renamings.emplace(old, fresh).second) fail_usage("--rename: {} is renamed twice", quote(old));
  }
  std::multiset<std::string> names;
  for (const std::string& name : std::set(known.begin(), known.end()))
    names.insert(renamings.contains(name) ? renamings.at(name) : name);
  for (const auto& [old, fresh] : renamings) {
    if (names.count(fresh) > 1) fail_usage("--rename: two inputs or outputs would be named {}", quote(fresh));
  }
  return renamings;
}

}  // namespace

bool rename_ports(Program& program, const Context& context) {
  if (!context.flags.is_given("rename")) return false;
  std::vector<Program::Output> outputs = program.outputs();
  const Renamings renamings = parse_renamings(port_names(program), context);
  const auto renamed = [&](const std::string& name) { return renamings.contains(name) ? renamings.at(name) : name; };

  for (Value* input : program.inputs()) input->name = renamed(input->name);
  for (Program::Output& output : outputs) output.name = renamed(output.name);
  program.set_outputs(outputs);
  for (const auto& [name, range] : std::exchange(program.input_ranges, {})) program.input_ranges[renamed(name)] = range;
  program.metadata = coreml::with_ports_renamed(program.metadata, renamed);
  const Ports old = std::exchange(program.ports, {});
  for (const auto& [name, image] : old.images) program.ports.images[renamed(name)] = image;
  for (const auto& [name, classifier] : old.classifiers) {
    program.ports.classifiers[renamed(name)] = {renamed(classifier.label_name), renamed(classifier.dictionary_name),
                                                classifier.classes, classifier.has_numeric_classes};
  }
  for (const auto& [input, output] : old.states) program.ports.states.push_back({renamed(input), renamed(output)});
  return !renamings.empty();
}

bool set_metadata(Program& program, const Context& context) {
  const Settings& flags = context.flags;
  const auto before = program.metadata;
  for (const auto& [flag, key] : {std::pair("author", "author"),
                                  {"license", "license"},
                                  {"description", "description"},
                                  {"model-version", "version"}}) {
    if (flags.is_given(flag)) program.metadata[key] = flags.text(flag);
  }
  for (const std::string& word : flags.texts("metadata")) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0) fail_usage("--metadata {}: expected KEY=VALUE", printable(word));
    program.metadata[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return program.metadata != before;
}

std::vector<Setting> app_flags() {
  return {
      {"image", Texts(), "Make an input take an image: NAME, or NAME=RGB|BGR|grey for the order of its channels"},
      {"image-scale", Texts(), "[NAME=]1/255: the model sees (pixel * scale - mean) / std, with pixels from 0 to 255"},
      {"image-mean", Texts(), "[NAME=]0.485,0.456,0.406: one for each channel, or one for all"},
      {"image-std", Texts(), "[NAME=]0.229,0.224,0.225: one for each channel, or one for all"},
      {"image-layout", Texts(),
       "[NAME=]NCHW|NHWC: where the model has an image's channels; by default where its first convolution has them"},
      {"image-output", Texts(), "Make an output an image: NAME, or NAME=RGB|BGR|grey for the order of its channels"},
      {"image-output-scale", "1", "An output's pixels are value * scale + bias, kept within 0 to 255"},
      {"image-output-bias", "0", "For values from -1 to 1, both this and the scale are 127.5"},
      {"labels", "", "Make a classifier, with the labels in this file: one on each line, or JSON", {}, {}, true},
      {"labels-for", "", "The output that holds the scores, if there are several"},
      {"softmax", false, "Turn a classifier's logits into probabilities"},
      {"segmenter", false, "The labels are those of a segmentation, for Xcode's preview; the outputs stay arrays"},
      {"describe", Texts(), "NAME=TEXT: what Xcode says of an input or an output"},
      {"rename", Texts(), "OLD=NEW: the name of an input or an output in the package"},
      {"author", "", "In place of the model's own"},
      {"license", "", "In place of the model's own"},
      {"description", "", "In place of the model's own"},
      {"model-version", "", "In place of the model's own"},
      {"metadata", Texts(), "KEY=VALUE: an entry of the package's user-defined metadata"},
  };
}

std::pair<std::string, std::string> port_and_value(const std::string& word, const Context& context) {
  const std::string name = contains(context.model_ports, word) ? word : word.substr(0, word.rfind('='));
  return {name, word.substr(std::min(name.size() + 1, word.size()))};
}

}  // namespace graphmill::to_coreml
