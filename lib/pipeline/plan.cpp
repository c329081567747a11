#include "pipeline/plan.h"

#include <map>
#include <set>

namespace graphmill {
namespace {

template <class Work>
decltype(auto) at_mention(const PassRef& mention, const Work& work) {
  return mention.place.empty() ? work() : at(mention.place, work);
}

class Resolver {
 public:
  Resolver(const Defaults& defaults, const Catalogue<Pass>& passes, const Log& log)
      : defaults_(&defaults), passes_(&passes), log_(&log) {}

  Plan resolve(const Recipe& recipe) {
    stages_ = {list(recipe.frontend.value_or(defaults_->frontend)), list(recipe.passes),
               list(recipe.backend.value_or(defaults_->backend))};
    keep_required_passes();
    std::set<const Pass*> left_out;
    for (const PassRef& mention : defaults_->main) {
      if (!is_in(stage(Stage::Main), &find(mention))) left_out.insert(&find(mention));
    }
    for (const PassRef& mention : defaults_->skips) left_out.insert(&find(mention));
    for (const Recipe::Insertion& insertion : recipe.insertions) insert(insertion);

    std::set<const Pass*> skipped;
    for (const PassRef& mention : recipe.skips) {
      if (&find(mention) == &defaults_->legalise) at_mention(mention, [] { fail_usage("legalise cannot be skipped"); });
      skipped.insert(&find(mention));
    }
    std::set<const Pass*> dropped = skipped;
    for (Entries& entries : stages_) {
      std::erase_if(entries, [&](const Entry& entry) {
        const bool drops = skipped.contains(entry.pass) || (left_out.contains(entry.pass) && !entry.is_users);
        if (drops) dropped.insert(entry.pass);
        return drops;
      });
    }
    for (const Recipe::Option& option : recipe.options) set(option, dropped);
    return plan(recipe);
  }

 private:
  struct Entry {
    const Pass* pass;
    bool is_users;
  };
  using Entries = std::vector<Entry>;

  static bool is_in(const Entries& entries, const Pass* pass) {
    return std::ranges::find(entries, pass, &Entry::pass) != entries.end();
  }

  Entries& stage(Stage which) { return stages_[static_cast<std::size_t>(which)]; }

  const Pass& find(const PassRef& mention) const {
    constexpr std::string_view prefix = "common::";  // as coremltools spells it
    std::string name = lower_case(mention.name);
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
    if (name == defaults_->legalise.name) return defaults_->legalise;
    return at_mention(mention, [&]() -> const Pass& { return passes_->get(name, *log_); });
  }

  Entries list(const Recipe::Passes& mentions) const {
    return map(mentions, [&](const PassRef& mention) { return Entry{&find(mention), !mention.place.empty()}; });
  }

  /// Whatever the user lists, the result must be valid.
  void keep_required_passes() {
    Entries& backend = stage(Stage::Backend);
    if (!is_in(backend, &defaults_->legalise)) backend.insert(backend.begin(), {&defaults_->legalise, false});
  }

  void insert(const Recipe::Insertion& insertion) {
    const Entry entry{&find(insertion.pass), true};
    const Pass* anchor = &find(insertion.anchor);
    std::optional<std::pair<Entries*, int64_t>> spot;
    for (const Stage which : all_stages) {
      for (int64_t i = 0; i < std::ssize(stage(which)) && insertion.stage.value_or(which) == which; ++i) {
        if (stage(which)[i].pass == anchor && (insertion.is_after || !spot))
          spot = {&stage(which), insertion.is_after ? i + 1 : i};
      }
    }
    if (!spot)
      at_mention(insertion.anchor,
                 [&] { fail_usage("{} is in no stage, so {} cannot go next to it", anchor->name, entry.pass->name); });
    spot->first->insert(spot->first->begin() + spot->second, entry);
  }

  void set(const Recipe::Option& option, const std::set<const Pass*>& dropped) {
    const Pass* pass = &find(option.pass);
    at_mention(option.pass, [&] {
      at(pass->name, [&] { options_of(pass).set(option.key, option.value); });
      if (option.pass.place.empty() ||
          std::ranges::any_of(stages_, [&](const Entries& entries) { return is_in(entries, pass); }))
        return;
      if (!dropped.contains(pass))
        fail_usage("{} is in no stage, so its option {} would do nothing; insert the pass", pass->name, option.key);
      log_->warn("{}: {} is skipped, so its option {} does nothing", option.pass.place, pass->name, option.key);
    });
  }

  Settings& options_of(const Pass* pass) { return options_.try_emplace(pass, pass->options).first->second; }

  Plan plan(const Recipe& recipe) {
    Plan plan{.rules = {"rules"}, .stages = {{{"frontend"}, {"main"}, {"backend"}}}};
    for (const Recipe::Rule& rule : recipe.rules) plan.rules.steps.push_back({rule.pass});
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      for (const Entry& entry : stages_[i]) {
        (entry.pass->is_edit ? plan.rules : plan.stages[i]).steps.push_back({*entry.pass, options_of(entry.pass)});
      }
    }
    return plan;
  }

  const Defaults* defaults_;
  const Catalogue<Pass>* passes_;
  const Log* log_;
  std::array<Entries, all_stages.size()> stages_;
  std::map<const Pass*, Settings> options_;
};

}  // namespace

Plan resolve(const Recipe& recipe, const Defaults& defaults, const Catalogue<Pass>& passes, const Log& log) {
  return Resolver(defaults, passes, log).resolve(recipe);
}

}  // namespace graphmill
