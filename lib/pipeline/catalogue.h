#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace graphmill {

/// Things that users pick by `name`, in any letter case.
template <class Item>
class Catalogue {
 public:
  struct Alias {
    std::string name;
    std::string target;
    bool is_deprecated = false;
  };

  explicit Catalogue(std::string kind) : kind_(std::move(kind)) {}

  /// It replaces one of the same name.
  void add(Item item) {
    for (Item& old : items_) {
      if (lower_case(old.name) == lower_case(item.name)) return void(old = std::move(item));
    }
    items_.push_back(std::move(item));
  }
  void add_alias(Alias alias) { aliases_.push_back(std::move(alias)); }

  const std::deque<Item>& items() const { return items_; }
  const std::vector<Alias>& aliases() const { return aliases_; }

  /// A deprecated alias warns, with the name to use.
  const Item* find(std::string_view name, const Log& log = {}) const {
    const std::string wanted = lower_case(name);
    for (const Item& item : items_) {
      if (item.name.size() == wanted.size() && lower_case(item.name) == wanted) return &item;
    }
    for (const Alias& alias : aliases_) {
      if (lower_case(alias.name) != wanted) continue;
      if (alias.is_deprecated) log.warn("the {} name {} is deprecated; use {}", kind_, alias.name, alias.target);
      return find(alias.target, log);
    }
    return nullptr;
  }

  /// An unknown name is a usage error that lists the choices.
  const Item& get(std::string_view name, const Log& log = {}) const {
    if (const Item* item = find(name, log)) return *item;
    std::vector<std::string> names;
    for (const Item& item : items_) names.push_back(item.name);
    fail_usage("{}", unknown_name(kind_, name, names));
  }

 private:
  std::string kind_;
  std::deque<Item> items_;
  std::vector<Alias> aliases_;
};

}  // namespace graphmill
