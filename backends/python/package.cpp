#include "backends/python/package.h"

#include <ranges>
#include <set>

#include "backends/python/classes.h"
#include "backends/python/helpers.h"
#include "convert/overwrite.h"
#include "convert/report.h"
#include "eval/sizes.h"
#include "support/text.h"
#include "support/version.h"

namespace graphmill::python {
namespace {

/// What the generated code needs to be able to say, besides its imports and helpers.
constexpr std::string_view spoken_names =
    "self super Model load bool float int len list max min range print getattr next";

UniqueNames reserved_names(const std::vector<Definition>& definitions) {
  UniqueNames names;
  for (const std::string_view name : split_text(spoken_names, ' ')) names.claim(std::string(name));
  for (const Definition& definition : definitions) names.claim(std::string(definition.name));
  return names;
}

Code sample(const Framework& framework, const Type& type, const Sizes& sizes) {
  if (type.is_unknown()) return "None";
  if (type.is_list()) return "[" + sample(framework, type.element(), sizes) + "]";
  const Ints shape = map(type.has_rank() ? type.shape() : Shape{1}, [&](const Dim& dim) {
    const Dim size = evaluated(dim, sizes);
    return size.is_constant() ? size.value() : 1;
  });
  const Code tensor =
      framework.say("{lib}.{}({})", {is_float(type.dtype()) ? "rand" : "ones", attribute_literal(shape)});
  return type.holds(DType::Float32) ? tensor : framework.use("cast", {tensor, framework.dtype(type.dtype())});
}

Code input_spec(const Framework& framework, const Type& type) {
  if (!type.is_tensor() || !type.has_rank()) return "None";
  const Codes sizes =
      map(type.shape(), [](const Dim& size) { return size.is_constant() ? std::to_string(size.value()) : "None"; });
  return framework.use("input_spec", {"[" + listed(sizes) + "]", framework.dtype(type.dtype())});
}

Sizes sample_sizes(const Program& program) {
  Sizes wanted;
  for (const Value* input : program.inputs()) {
    for (int64_t axis = 0; input->type().has_rank() && axis < input->rank(); ++axis) {
      if (const Symbol* symbol = input->shape()[axis].symbol())
        wanted.try_emplace(symbol->name, nearest_allowed(*symbol, axis == 0 ? 2 : 32));
    }
  }
  return runnable_sizes(program, program.symbols(), wanted).value_or(wanted);
}

Code load_function(const Framework& framework, const Emitter& emitter) {
  Code text = fmt::format("\n\ndef load(functions=None{}):\n", emitter.writes_summaries ? ", writer=None" : "");
  text += "    \"\"\"The model with its weights, ready for inference. Call `.train()` on it to fine-tune.\"\"\"\n";
  if (!emitter.custom_ops.empty()) {
    text += laid_out(fmt::format("needed = {{{}}}", listed(map(emitter.custom_ops, string_literal))), 1);
    text +=
        "    if missing := needed.difference(functions or ()):\n"
        "        raise ValueError(f\"load(functions=...) must supply {sorted(missing)}\")\n";
  }
  text += "    model = Model()\n";
  if (!emitter.custom_ops.empty() || !emitter.hooks.empty()) text += "    model.functions.update(functions or {})\n";
  if (emitter.writes_summaries) text += "    model.writer = writer\n";
  return text + Code(framework.words.at("load_weights")) + "    model.eval()\n    return model\n";
}

Code main_block(const Program& program, const Framework& framework) {
  const Sizes sizes = sample_sizes(program);
  const Codes samples =
      map(parameters_of(program), [&](const Value* input) { return sample(framework, input->type(), sizes); });
  const Codes names =
      map(results_of(program), [](const Program::Output& output) { return string_literal(to_name(output.name)); });
  Code text = "\n\ndef sample_inputs():\n" + laid_out("return [" + listed(samples) + "]", 1);
  if (framework.words.contains("input_spec")) {
    const Codes specs =
        map(parameters_of(program), [&](const Value* input) { return input_spec(framework, input->type()); });
    text += "\n\ndef input_specs():\n" + laid_out("return [" + listed(specs) + "]", 1);
  }
  text += "\n\nif __name__ == \"__main__\":\n" + laid_out("names = [" + listed(names) + "]", 1);
  text += laid_out(fill(names.size() == 1 ? "outputs = [{}]" : "outputs = {}", {"load()(*sample_inputs())"}), 1);
  const bool are_tensors = std::ranges::all_of(types_of(program.body().outputs()), &Type::is_tensor);
  text += laid_out("for name, output in zip(names, outputs, strict=True):", 1);
  return text + laid_out(are_tensors ? "print(name, output.dtype, list(output.shape))" : "print(name, output)", 2);
}

/// The sources of the definitions that `used` calls for, which gains what they use in turn.
Codes needed(const std::vector<Definition>& definitions, std::set<std::string, std::less<>>& used,
             const Framework& framework) {
  Codes sources;
  for (const Definition& definition : definitions | std::views::reverse) {
    if (!used.contains(definition.name)) continue;
    sources.insert(sources.begin(), framework.say(definition.source));
    for_each_name(sources[0], [&](std::string_view name) { used.emplace(name); });
  }
  return sources;
}

Code model_source(const Program& program, const Framework& framework, Emitter& emitter) {
  const std::vector<Definition> standard{
      {"itertools", "import itertools"}, {"math", "import math"}, {"Path", "from pathlib import Path"}};
  const std::vector<Definition> helpers = joined(shared_helpers(), framework.helpers);
  Code body = print_classes(emitter, reserved_names(joined(joined(standard, framework.imports), helpers)));
  body += load_function(framework, emitter) + main_block(program, framework);

  std::set<std::string, std::less<>> used;
  for_each_name(body, [&](std::string_view name) { used.emplace(name); });
  Code functions;
  for (const Code& helper : needed(helpers, used, framework)) functions += "\n" + helper;
  const Codes imports = needed(framework.imports, used, framework);
  return fmt::format(
      "\"\"\"A {} model, converted by graphmill {}. README.md lists its inputs and outputs.\"\"\"\n\n{}\n\n{}\n{}{}",
      framework.words.at("title"), version(), fmt::join(needed(standard, used, framework), "\n"),
      fmt::join(imports, "\n"), functions, body);
}

/// Indented, so that Markdown takes nothing in a name for markup.
std::string port_list(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    if (port.kind == Port::Kind::State) continue;
    text += fmt::format("    {}: {}\n", printable(port.name), printable(format_as(port.type.without_local_dims())));
  }
  return text.empty() ? "None.\n" : text;
}

std::string readme(const Program& program, const Framework& framework, const Emitter& emitter) {
  std::string text = fmt::format(R"(# A {} model

```sh
pip install -r requirements.txt
python model.py    # runs it on sample inputs
{}```

```python
from model import load, sample_inputs

model = load()
outputs = model(*sample_inputs())
```

## Inputs, in order

{}
## Outputs

{})",
                                 framework.words.at("title"), framework.words.at("commands"),
                                 port_list(input_ports(program)), port_list(output_ports(program)));
  const auto add_section = [&](const std::set<std::string>& names, std::string_view introduction) {
    if (!names.empty())
      text += fmt::format("\n{}\n\n    {}\n", introduction, fmt::join(map(names, printable), "\n    "));
  };
  add_section(emitter.custom_ops,
              "## Custom ops\n\n`load(functions={name: function})` must supply these. Each gets the op's inputs, "
              "and its attributes by keyword.");
  add_section(emitter.hooks,
              "## Gradient hooks\n\nA backward pass needs these from `load(functions={name: function})`. Each gets a "
              "gradient.");
  if (emitter.writes_summaries)
    text += framework.say(
        "\n## Summaries\n\nThey go to `load(writer=...)`, which takes {writer}, at the step `model.step`.\n");
  return text;
}

}  // namespace

void write_package(const Program& program, const Framework& framework, const Path& folder) {
  Emitter emitter(framework, program);
  std::filesystem::create_directory(folder);
  write_file(folder / "model.py", model_source(program, framework, emitter));
  const Path weights = folder / "model.safetensors";
  std::string hash;
  write_safetensors(weights, emitter.weights.members.state(), &hash);
  write_file(folder / "README.md", readme(program, framework, emitter));
  for (const auto& [name, content] : framework.files) write_file(folder / name, content);
  seal(folder, {{weights, hash}});
}

}  // namespace graphmill::python
