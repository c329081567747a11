#include "apps/graphmill/commands/command.h"
#include "ir/text/printer.h"

namespace graphmill {
namespace {

void print_row(std::string_view name, std::string_view description) { fmt::print("{:<32} {}\n", name, description); }

void print_details(const Frontend&) {}
void print_details(const Backend&) {}

void print_details(const Pass& pass) {
  for (const Setting& option : pass.options)
    print_row(fmt::format("  {}={}", option.name, option.fallback), option.description);
}

void print_details(const Recipe& recipe) {
  for (const PassRef& pass : recipe.passes) fmt::print("  {}\n", pass.name);
  for (const Recipe::Insertion& insertion : recipe.insertions) {
    fmt::print("  {} ({} {})\n", insertion.pass.name, insertion.is_after ? "after" : "before", insertion.anchor.name);
  }
}

template <class Item>
void print_all(const Catalogue<Item>& catalogue) {
  for (const Item& item : catalogue.items()) {
    print_row(item.name, item.description);
    print_details(item);
  }
  for (const auto& alias : catalogue.aliases()) {
    print_row(alias.name,
              fmt::format("{} name for {}", alias.is_deprecated ? "A deprecated" : "Another", alias.target));
  }
}

ExitStatus list(const Registry& registry, const std::string& asked) {
  const Texts kinds{"frontends", "backends", "passes", "pipelines", "ops"};
  const std::string kind = lower_case(asked);
  if (!contains(kinds, kind)) fail_usage("{}", unknown_name("list", asked, kinds));
  if (kind == "frontends") print_all(registry.frontends);
  if (kind == "backends") print_all(registry.backends);
  if (kind == "passes") print_all(registry.passes);
  if (kind == "pipelines") print_all(registry.pipelines);
  if (kind == "ops") {
    for (const auto& [name, entry] : registry.ops.entries())
      print_row(name, fmt::format("{:<14} {}", entry.family, signature_of(*entry.def)));
  }
  return ExitStatus::Done;
}

}  // namespace

Command list_command(const Registry& registry) {
  const auto kind = std::make_shared<std::string>();
  return {
      "list",
      "List frontends, backends, passes, pipelines or ops",
      {{"kind", "KIND", "frontends, backends, passes, pipelines or ops", kind.get(), true}},
      {"list passes"},
      [&registry, kind](const Console&) { return list(registry, *kind); },
  };
}

}  // namespace graphmill
