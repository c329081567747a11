#include "backends/python/framework.h"

#include "backends/python/legality.h"
#include "backends/python/package.h"
#include "backends/python/rule_context.h"
#include "lower/empty_tensors.h"

namespace graphmill::python {

Rule::Rule(const char* pattern) : write([pattern](RuleContext& op) { return op(pattern); }) {}

Code Framework::say(std::string_view pattern, const Codes& pieces) const {
  return expand(pattern, [&, next = std::size_t{0}](std::string_view key) mutable {
    return key.empty() ? pieces.at(next++) : Code(words.at(key));
  });
}

Code Framework::dtype(DType dtype) const {
  object_unless(dtypes.contains(dtype), "{} has no {} tensors", words.at("title"), dtype);
  return fmt::format("{}.{}", words.at("lib"), dtypes.at(dtype));
}

Backend code_backend(const std::string& name, std::string description, Framework (*framework)()) {
  return {
      .name = name,
      .description = std::move(description),
      .extension = "_" + name,
      .flag_defaults = {{"keep-parameters", true}},
      .legality = [framework](const Context&) { return legality_of(framework()); },
      .legalise =
          [](Program& program, const Legality& legality, const Settings&, const Context&) {
            const bool changed = lowering::pad_empty_extremes(program, /*inputs_may_be_empty=*/false);
            return legalise(program, legality) || changed;
          },
      .passes = {"legalise", "cleanup", "add_fp16_cast", "cleanup"},
      // A model that may be trained keeps its layers and its weights apart.
      .skips = {"fuse_conv_batchnorm", "fuse_linear_batchnorm", "fuse_conv_scale", "fuse_linear_scale"},
      .write = [framework](const Program& program, const Path& folder,
                           const Context&) { write_package(program, framework(), folder); },
      .keeps_states = true,
  };
}

}  // namespace graphmill::python
