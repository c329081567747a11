#include "apps/graphmill/builtins.h"

#include "backends/dot/dot.h"
#include "backends/json/backend.h"
#include "backends/mil/mil.h"
#include "backends/onnx/backend.h"
#include "backends/paddle/paddle.h"
#include "backends/program/backend.h"
#include "backends/pytorch/pytorch.h"
#include "frontends/json/frontend.h"
#include "frontends/mil/mil.h"
#include "frontends/onnx/frontend.h"
#include "frontends/program/frontend.h"
#include "passes/compress/compress.h"
#include "passes/edit/edit.h"
#include "passes/optimisation.h"
#include "passes/precision/precision.h"

namespace graphmill {
namespace {

void add_frontends(Registry& registry) {
  // The first one takes the files that none recognises, and says what they are.
  registry.frontends.add(onnx_frontend());
  registry.frontends.add(mil_frontend());
  registry.frontends.add(json_frontend());
  registry.frontends.add(program_frontend());

  registry.frontends.add_alias({"milinternal", "mil"});
  registry.frontends.add_alias({"mlprogram", "program"});
}

void add_passes(Registry& registry) {
  passes::add_optimisation(registry);
  registry.passes.add(replace_norm());
  registry.passes.add(add_fp16_cast());
}

void add_pipelines(Registry& registry) {
  registry.pipelines.add({"empty", "No passes but those that the backend needs", {}});
}

void add_backends(Registry& registry) {
  registry.backends.add(program_backend());
  registry.backends.add(json_backend());
  registry.backends.add(mil_backend());
  registry.backends.add(pytorch_backend());
  registry.backends.add(paddle_backend());
  registry.backends.add(dot_backend());
  registry.backends.add(svg_backend());
  registry.backends.add(onnx_backend());

  registry.backends.add_alias({"milinternal", "mil"});
  registry.backends.add_alias({"mlprogram", "program"});
  registry.backends.add_alias({.name = "mil_proto", .target = "program", .is_deprecated = true});
}

}  // namespace

Registry builtin_registry() {
  Registry registry;
  add_frontends(registry);
  add_passes(registry);
  add_pipelines(registry);
  add_compression(registry);
  add_backends(registry);
  return registry;
}

}  // namespace graphmill
