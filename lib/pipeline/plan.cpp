#include "pipeline/plan.h"

#include <set>

namespace graphmill {
namespace {

template <class Work>
decltype(auto) at_place(const std::string& place, const Work& work) {
  return place.empty() ? work() : at(place, work);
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
    for (const PassRef& ref : defaults_->main) {
      if (!is_in(stage(Stage::Main), &find(ref))) left_out.insert(&find(ref));
    }
    for (const PassRef& ref : defaults_->skips) left_out.insert(&find(ref));
    for (const Recipe::Insertion& insertion : recipe.insertions) insert(insertion);

    std::set<const Pass*> skipped;
    for (const PassRef& ref : recipe.skips) {
      if (&find(ref) == &defaults_->legalise) at_place(ref.place, [] { fail_usage("legalise cannot be skipped"); });
      skipped.insert(&find(ref));
    }
    std::set<const Pass*> dropped = skipped;
    for (Entries& entries : stages_) {
      std::erase_if(entries, [&](const Entry& entry) {
        const bool drops = skipped.contains(entry.pass) || (left_out.contains(entry.pass) && !entry.is_users);
        if (drops) dropped.insert(entry.pass);
        return drops;
      });
    }
    for (const Recipe::Option& option : recipe.options) check(option, dropped);
    return plan(recipe);
  }

 private:
  struct Entry {
    const Pass* pass;
    bool is_users;
    std::vector<PassRef::Option> options;
  };
  using Entries = std::vector<Entry>;

  static bool is_in(const Entries& entries, const Pass* pass) {
    return std::ranges::find(entries, pass, &Entry::pass) != entries.end();
  }

  Entries& stage(Stage which) { return stages_[static_cast<std::size_t>(which)]; }

  const Pass& find(const PassRef& ref) const {
    constexpr std::string_view prefix = "common::";  // as coremltools spells it
    std::string name = lower_case(ref.name);
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
    if (name == defaults_->legalise.name) return defaults_->legalise;
    return at_place(ref.place, [&]() -> const Pass& {
      if (!passes_->find(name) && std::ranges::count(legalise_group(), name, &Pass::name) > 0)
        fail_usage("{} is a part of legalise, which runs as a whole; name that in its place", name);
      return passes_->get(name, *log_);
    });
  }

  std::vector<Pass> legalise_group() const {
    return joined(joined(defaults_->before_legalise, {defaults_->legalise}), defaults_->after_legalise);
  }

  static void set(Settings& options, const Pass& pass, const PassRef::Option& option) {
    at_place(option.place, [&] { at(pass.name, [&] { options.set(option.key, option.value); }); });
  }

  /// A step's options are checked even if it is then skipped.
  Entry entry_for(const PassRef& ref, bool is_users) const {
    const Pass& pass = find(ref);
    Settings checked(pass.options);
    for (const PassRef::Option& option : ref.options) set(checked, pass, option);
    return {&pass, is_users, ref.options};
  }

  Entries list(const Recipe::Passes& refs) const {
    return map(refs, [&](const PassRef& ref) { return entry_for(ref, !ref.place.empty()); });
  }

  /// Whatever the user lists, the result must be valid.
  void keep_required_passes() {
    Entries& backend = stage(Stage::Backend);
    if (!is_in(backend, &defaults_->legalise)) backend.insert(backend.begin(), {&defaults_->legalise, false});
  }

  void insert(const Recipe::Insertion& insertion) {
    const Entry entry = entry_for(insertion.pass, true);
    const Pass* anchor = &find(insertion.anchor);
    std::optional<std::pair<Entries*, int64_t>> spot;
    for (const Stage which : all_stages) {
      for (int64_t i = 0; i < std::ssize(stage(which)) && insertion.stage.value_or(which) == which; ++i) {
        if (stage(which)[i].pass == anchor && (insertion.is_after || !spot))
          spot = {&stage(which), insertion.is_after ? i + 1 : i};
      }
    }
    if (!spot)
      at_place(insertion.anchor.place,
               [&] { fail_usage("{} is in no stage, so {} cannot go next to it", anchor->name, entry.pass->name); });
    spot->first->insert(spot->first->begin() + spot->second, entry);
  }

  void check(const Recipe::Option& option, const std::set<const Pass*>& dropped) {
    const Pass* pass = &find(option.pass);
    Settings checked(pass->options);
    set(checked, *pass, {option.key, option.value, option.pass.place});
    options_.emplace_back(pass, option);
    at_place(option.pass.place, [&] {
      if (option.pass.place.empty() ||
          std::ranges::any_of(stages_, [&](const Entries& entries) { return is_in(entries, pass); }))
        return;
      if (!dropped.contains(pass))
        fail_usage("{} is in no stage, so its option {} would do nothing; insert the pass", pass->name, option.key);
      log_->warn("{}: {} is skipped, so its option {} does nothing", option.pass.place, pass->name, option.key);
    });
  }

  /// The pipeline's, then the step's own, then the flags.
  Settings options_of(const Entry& entry) const {
    Settings options(entry.pass->options);
    const auto apply = [&](bool flags) {
      for (const auto& [pass, option] : options_) {
        if (pass == entry.pass && option.is_flag == flags) options.set(option.key, option.value);
      }
    };
    apply(false);
    for (const PassRef::Option& option : entry.options) options.set(option.key, option.value);
    apply(true);
    return options;
  }

  void add_steps(const Entry& entry, PassPipeline& pipeline) const {
    const Settings options = options_of(entry);
    if (entry.pass != &defaults_->legalise) return pipeline.steps.push_back({*entry.pass, options});
    for (const Pass& pass : legalise_group()) pipeline.steps.push_back({pass, options, entry.pass->name});
  }

  Plan plan(const Recipe& recipe) {
    Plan plan{.rules = {"rules"}, .stages = {{{"frontend"}, {"main"}, {"backend"}}}};
    for (const Recipe::Rule& rule : recipe.rules) plan.rules.steps.push_back({rule.pass});
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      for (const Entry& entry : stages_[i]) add_steps(entry, entry.pass->is_edit ? plan.rules : plan.stages[i]);
    }
    return plan;
  }

  const Defaults* defaults_;
  const Catalogue<Pass>* passes_;
  const Log* log_;
  std::array<Entries, all_stages.size()> stages_;
  std::vector<std::pair<const Pass*, Recipe::Option>> options_;
};

}  // namespace

void Plan::run_stages(Program& program, const Context& context, const PassPipeline::Observer& observe) const {
  for (const PassPipeline& stage : stages) stage.run(program, context, observe);
}

std::size_t Plan::step_count() const {
  std::size_t count = rules.steps.size();
  for (const PassPipeline& stage : stages) count += stage.steps.size();
  return count;
}

Plan resolve(const Recipe& recipe, const Defaults& defaults, const Catalogue<Pass>& passes, const Log& log) {
  return Resolver(defaults, passes, log).resolve(recipe);
}

}  // namespace graphmill
