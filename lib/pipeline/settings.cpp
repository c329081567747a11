#include "pipeline/settings.h"

#include <stdexcept>

#include "support/text.h"

namespace graphmill {
namespace {

/// What `text` spells, if it is of `example`'s kind; else the text itself.
Attribute spelled(const std::string& text, const Attribute& example) {
  const std::string word = lower_case(trim(text));
  if (example.get_if<bool>() && (word == "true" || word == "false")) return word == "true";
  if (const auto integer = parse_integer(word); integer && (example.get_if<int64_t>() || example.get_if<bool>()))
    return *integer;
  if (const auto real = parse_real(word); real && example.get_if<double>()) return *real;
  const Texts items = map(split_text(text, ','), [](std::string_view item) { return std::string(trim(item)); });
  if (example.get_if<Texts>()) return text.empty() ? Texts() : items;
  if (example.get_if<Ints>() &&
      std::ranges::all_of(items, [](const auto& item) { return parse_integer(item).has_value(); })) {
    return map(items, [](const auto& item) { return *parse_integer(item); });
  }
  if (example.get_if<Reals>() &&
      std::ranges::all_of(items, [](const auto& item) { return parse_real(item).has_value(); })) {
    return map(items, [](const auto& item) { return *parse_real(item); });
  }
  return text;
}

}  // namespace

Attribute Setting::accept(const Attribute& value) const {
  const auto* text = value.get_if<std::string>();
  Attribute accepted = value;
  try {
    accepted = (text ? spelled(*text, fallback) : value).as_kind_of(fallback);
  } catch (const Error& error) {
    fail_usage("{} {}", name, error.what());
  }
  if (choices.empty() || accepted == fallback) return accepted;
  if (const auto other = spellings.find(lower_case(*text)); other != spellings.end()) return other->second;
  const auto choice = std::ranges::find(choices, lower_case(*text), lower_case);
  if (choice == choices.end()) fail_usage("{}", unknown_name(name, *text, choices));
  return *choice;
}

Settings::Settings(std::vector<Setting> declared) : declared_(std::move(declared)) {}

void Settings::set(std::string_view name, const Attribute& value) {
  const auto setting = std::ranges::find(declared_, lower_case(name), &Setting::name);
  if (setting == declared_.end()) {
    fail_usage("{}", unknown_name("option", name, map(declared_, [](const Setting& other) { return other.name; })));
  }
  given_ = updated(given_, {{setting->name, setting->accept(value)}});
}

Texts Settings::input_paths() const {
  Texts paths;
  for (const auto& [name, value] : given_) {
    if (!std::ranges::find(declared_, name, &Setting::name)->names_inputs) continue;
    paths = joined(paths, value.get_if<Texts>() ? value.get<Texts>() : Texts{value.get<std::string>()});
  }
  return paths;
}

const Attribute& Settings::get(std::string_view name) const {
  if (const Attribute* value = find_attribute(given_, name)) return *value;
  const auto setting = std::ranges::find(declared_, name, &Setting::name);
  if (setting == declared_.end()) throw std::logic_error(fmt::format("no setting {} is declared", name));
  return setting->fallback;
}

}  // namespace graphmill
