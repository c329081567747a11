#include "convert/registry.h"

#include "ops/table.h"
#include "verify/differential_test.h"

namespace graphmill {

Registry::Registry()
    : ops(ops::builtin_table()),
      flags{
          {"precision",
           "",
           "The type that floats are computed in; by default float16 for program, else as in the source",
           {"float16", "float32"}},
          {"calibrate", Texts(),
           "Inputs (an .npz or a folder) that show which ops float16 cannot hold; may be repeated"},
          {"scan-weights", false, "Check the weights against float16's range first, and not while they are written"},
          {"keep-custom-ops", false, "Pass ops without a definition through, where the output format can hold them"},
          {"verify", false, "Run the source and the result, and write nothing if they differ"},
      } {
  flags = joined(flags, verification_flags());
}

std::vector<Setting> Registry::all_flags() const {
  std::vector<Setting> all = flags;
  for (const Backend& backend : backends.items()) {
    for (const Setting& flag : backend.flags) {
      if (std::ranges::find(all, flag.name, &Setting::name) == all.end()) all.push_back(flag);
    }
  }
  return all;
}

}  // namespace graphmill
