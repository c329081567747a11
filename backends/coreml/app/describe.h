#pragma once

#include "ir/program.h"
#include "support/unique_names.h"

namespace graphmill::spec {
class Model;
}  // namespace graphmill::spec

namespace graphmill::to_coreml {

/// Completes a model whose features are all arrays with the program's images, classifier and metadata.
void describe_for_apps(spec::Model& model, const Program& program, UniqueNames& names);

}  // namespace graphmill::to_coreml
