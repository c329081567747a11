#pragma once

#include <string>

#include "pipeline/plan.h"
#include "support/file.h"

// Pipeline files are described in docs/reference/pipelines.md.
namespace graphmill {

/// The pipeline of that name, or else the one in that file. A fault is a usage error.
Recipe find_recipe(const std::string& name_or_file, const Catalogue<Recipe>& named, const Log& log);

/// A file that gives the same plan.
std::string to_pipeline_file(const Plan& plan, const Recipe& recipe);

}  // namespace graphmill
