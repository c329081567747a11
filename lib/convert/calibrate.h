#pragma once

#include <memory>

#include "ir/model.h"
#include "pipeline/calibration.h"
#include "pipeline/plan.h"

// A conversion's side of calibration: where it comes from, and how it is kept.
namespace graphmill {

/// From `--calibrate`, or else from the file that the pipeline names. Null if there is neither. `source` is the model
/// before any pass.
std::unique_ptr<Calibration> calibration_for(ModelView source, const Settings& flags, const Recipe& recipe);

/// Where what was learned goes, beside a saved pipeline file.
Path calibration_path(const Path& pipeline_file);

/// Writes a pipeline file that repeats a conversion without its data.
void save_pipeline(const Path& file, Plan plan, Recipe recipe, const Calibration* calibration);

}  // namespace graphmill
