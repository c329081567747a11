// write_reference FOLDER [--check]: writes ops.md and passes.md from the tables, or fails if they are out of date.

#include <onnx/defs/schema.h>

#include <map>
#include <set>

#include "api/builtins.h"
#include "frontends/onnx/table.h"
#include "frontends/pytorch/table.h"
#include "frontends/tflite/table.h"
#include "ir/text/printer.h"

namespace graphmill {
namespace {

constexpr std::string_view notice =
    "This page is generated: run `build/bin/write_reference docs/reference` after a change.\n";

/// Wrapped to the width of the other pages.
template <class Names>
std::string paragraph(const Names& names) {
  constexpr std::size_t width = 120;
  std::string text;
  for (const std::string& name : names) {
    const std::size_t column = text.size() - (text.rfind('\n') + 1);
    text += (text.empty() ? "" : column + name.size() + 3 > width ? ",\n" : ", ") + name;
  }
  return text + ".\n";
}

std::string onnx_section() {
  const Texts imported = from_onnx::builtin_importers().names();
  std::set<std::string> expanded;
  std::set<std::string> missing;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (!schema.domain().empty() || contains(imported, schema.Name())) continue;
    (schema.HasFunction() || schema.HasContextDependentFunction() ? expanded : missing).insert(schema.Name());
  }
  return fmt::format(
      "\n## ONNX ops\n\n[ONNX](onnx.md) has the opsets and the limits. These are imported directly:\n\n{}\n"
      "These are imported as the function bodies that ONNX gives for them:\n\n{}\n"
      "These load without a definition, as do the ops of other domains, and need a [rule](rules.md):\n\n{}",
      paragraph(imported), paragraph(expanded), paragraph(missing));
}

std::string tensorflow_section() {
  Texts lite = from_tflite::builtin_importers().names();
  std::erase_if(lite, [](const std::string& name) { return name.starts_with("Flex"); });
  return fmt::format(
      "\n## TensorFlow and TFLite ops\n\nThese ops of [TensorFlow](tensorflow.md) have an importer, as do constants, "
      "variables and placeholders:\n\n{}\nSo do these of TFLite, and each of the above with `Flex` before its "
      "name:\n\n{}",
      paragraph(from_tensorflow::builtin_importers().names()), paragraph(lite));
}

std::string pytorch_section() {
  Texts names = from_pytorch::AtenTable().names();
  for (std::string& name : names) name = fmt::format("`{}`", name.starts_with("aten::") ? name.substr(6) : name);
  return fmt::format(
      "\n## PyTorch ops\n\nThese ops of [PyTorch](pytorch.md) have an importer, as do their in-place forms. Those "
      "without a namespace are\nATen's.\n\n{}",
      paragraph(names));
}

std::string ops_page(const Registry& registry) {
  std::map<std::string_view, std::string> families;
  for (const auto& [name, entry] : registry.ops.entries()) {
    const OpDef& def = *entry.def;
    const bool runs = def.kernel || def.execute;
    families[entry.family] += fmt::format("| `{}` | `{}` | {} |\n", name, signature_of(def),
                                          runs && def.decompose ? "kernel, decomposition"
                                          : runs                ? "kernel"
                                                                : "decomposition");
  }
  std::string page = fmt::format("# Ops\n\n{}{}", notice, onnx_section());
  page += pytorch_section() + tensorflow_section();
  page +=
      "\n## IR ops\n\nThese are the ops of JSON graphs, `mil` text and rules. An operand with `?` is optional, and an "
      "attribute shows its\n"
      "default. Each family's header gives the meanings.\n";
  for (const auto& [family, rows] : families) {
    page += fmt::format("\n### [{0}](../../lib/ops/{0}.h)\n\n| Op | Signature | Defined by |\n|---|---|---|\n{1}",
                        family, rows);
  }
  return page;
}

std::string passes_page(const Registry& registry) {
  std::string page =
      fmt::format("# Passes\n\n{}\n[Pipelines](pipelines.md) says how to skip, insert and set them.\n", notice);
  page += "\n| Pass | What it does |\n|---|---|\n";
  std::string options = "\n## Options\n\n| Option | Default | Meaning |\n|---|---|---|\n";
  const auto add_options = [&](std::string_view pass, const std::vector<Setting>& settings, std::string_view note) {
    for (const Setting& option : settings) {
      const std::string choices = option.choices.empty() ? "" : fmt::format(": {}", fmt::join(option.choices, ", "));
      options += fmt::format("| `{}.{}`{} | `{}` | {}{} |\n", pass, option.name, note, option.fallback,
                             option.description, choices);
    }
  };
  for (const Pass& pass : registry.passes.items()) {
    page += fmt::format("| `{}` | {} |\n", pass.name, pass.description);
    add_options(pass.name, pass.options, "");
  }
  for (const Backend& backend : registry.backends.items()) {
    add_options("legalise", backend.legalise_options, " for " + backend.name);
    if (backend.before_legalise.empty() && backend.after_legalise.empty()) continue;
    page += fmt::format("\n## The steps of `legalise` for `{}`\n\n| Step | What it does |\n|---|---|\n", backend.name);
    const Pass itself{"legalise", "Lowers or decomposes each op that the format lacks"};
    for (const Pass& pass : joined(joined(backend.before_legalise, {itself}), backend.after_legalise))
      page += fmt::format("| `{}` | {} |\n", pass.name, pass.description);
  }
  page += options + "\n## Named pipelines\n";
  for (const Recipe& recipe : registry.pipelines.items()) {
    page += fmt::format("\n### {}\n\n{}.\n", recipe.name, recipe.description);
    if (recipe.insertions.empty() && !recipe.passes.empty()) {
      page += "\n" + paragraph(map(recipe.passes, [](const PassRef& pass) { return pass.name; }));
    }
  }
  return page;
}

}  // namespace
}  // namespace graphmill

int main(int count, char** words) {
  using namespace graphmill;
  const Registry registry = builtin_registry();
  const Path folder = count > 1 ? words[1] : "docs/reference";
  const bool checks = count > 2;
  for (const auto& [name, page] :
       {std::pair("ops.md", ops_page(registry)), std::pair("passes.md", passes_page(registry))}) {
    if (!checks) write_file(folder / name, page);
    if (read_file(folder / name) != page) {
      fmt::print("{} is out of date: run build/bin/write_reference docs/reference\n", name);
      return 1;
    }
  }
  return 0;
}
