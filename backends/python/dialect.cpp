#include "backends/python/dialect.h"

#include "backends/python/call.h"
#include "backends/python/legality.h"
#include "backends/python/package.h"

namespace graphmill::python {

Rule::Rule(const char* pattern) : write([pattern](Call& op) { return op(pattern); }) {}

Code Dialect::say(std::string_view pattern, const Codes& pieces) const {
  return expand(pattern, [&, next = std::size_t{0}](std::string_view key) mutable {
    return key.empty() ? pieces.at(next++) : Code(words.at(key));
  });
}

Code Dialect::dtype(DType dtype) const {
  require(dtypes.contains(dtype), "{} has no {} tensors", words.at("title"), dtype);
  return fmt::format("{}.{}", words.at("lib"), dtypes.at(dtype));
}

Backend code_backend(const std::string& name, std::string description, Dialect (*dialect)()) {
  return {
      .name = name,
      .description = std::move(description),
      .extension = "_" + name,
      .legality = [dialect](const Context&) { return legality_of(dialect()); },
      .passes = {"legalise", "cleanup", "add_fp16_cast", "cleanup"},
      // A model that may be trained keeps its layers and its weights apart.
      .skips = {"fuse_conv_batchnorm", "fuse_linear_batchnorm", "fuse_conv_scale", "fuse_linear_scale",
                "const_deduplication"},
      .write = [dialect](const Program& program, const Path& folder,
                         const Context&) { write_package(program, dialect(), folder); },
  };
}

}  // namespace graphmill::python
