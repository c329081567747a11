#include "convert/calibrate.h"

#include "pipeline/pipeline_file.h"
#include "verify/user_data.h"

namespace graphmill {

std::unique_ptr<Calibration> calibration_for(ModelView source, const Settings& flags, const Recipe& recipe) {
  if (!flags.is_given("calibrate"))
    return recipe.calibration.empty() ? nullptr : std::make_unique<Calibration>(recipe.calibration);
  const auto functions = std::make_shared<std::vector<Program>>(map(source, [](const Program& f) { return clone(f); }));
  return std::make_unique<Calibration>([functions, words = flags.texts("calibrate")](const Program& converted) {
    return read_calibration_inputs(words, *std::ranges::find(*functions, converted.name, &Program::name), converted);
  });
}

Path calibration_path(const Path& pipeline_file) { return Path(pipeline_file) += ".safetensors"; }

void save_pipeline(const Path& file, Plan plan, Recipe recipe, const Calibration* calibration) {
  const Texts choices = map(calibration ? calibration->choices : std::vector<WeightChoice>(),
                            [](const WeightChoice& choice) { return choice.name + "=" + choice.scheme; });
  for (PassPipeline& stage : plan.stages) {
    for (PassPipeline::Step& step : stage.steps) {
      if (choices.empty() || !step.options.is_given("max_size")) continue;
      step.options.set("choices", choices);
    }
  }
  const bool has_learned = calibration && calibration->is_used();
  if (has_learned) calibration->save(calibration_path(file));
  recipe.calibration = has_learned ? calibration_path(file).filename() : Path();
  write_file(file, to_pipeline_file(plan, recipe));
}

}  // namespace graphmill
