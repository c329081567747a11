#include "convert/registry.h"

#include "ops/table.h"
#include "verify/differential_test.h"

namespace graphmill {

namespace {

template <class Format>
std::vector<Setting> with_flags_of(const Catalogue<Format>& formats, std::vector<Setting> flags) {
  for (const Format& format : formats.items()) {
    for (const Setting& flag : format.flags) {
      if (std::ranges::count(flags, flag.name, &Setting::name) == 0) flags.push_back(flag);
    }
  }
  return flags;
}

}  // namespace

Registry::Registry()
    : ops(ops::builtin_table()),
      flags{
          {"keep-custom-ops", false, "Pass ops without a definition through, where the output format can hold them"},
          {"verify", false, "Run the source and the result, and write nothing if they differ"},
          {"state", Texts(), "The pairs of Source::states, for backends to see"},
          {"chunk-size", "", "Cut the model into outputs of at most this size, such as 1GB, which run in order"},
      } {
  flags = joined(flags, verification_flags());
}

std::vector<Setting> Registry::all_flags() const { return with_flags_of(backends, with_flags_of(frontends, flags)); }

std::vector<Setting> Registry::frontend_flags() const { return with_flags_of(frontends, {}); }

}  // namespace graphmill
