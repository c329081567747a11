#pragma once

#include "convert/load.h"
#include "pipeline/plan.h"
#include "verify/differential_test.h"

namespace graphmill {

/// `graphmill verify`: runs two models, of any formats that we read, on the same inputs. `flags` are those of
/// `verification_flags`.
Verification verify(const Registry& registry, const Source& source, const Path& converted, const Attributes& flags = {},
                    const Log& log = {}, const OnRead& on_read = {}, const Progress& progress = {});

/// `source`, knowing which inputs `--data` has values for.
Source with_inputs_of_data(Source source, const Settings& flags);

/// `convert --verify`. It does nothing without that flag.
class ConversionCheck {
 public:
  /// `source` is the model after the user's rules, before any pass.
  ConversionCheck(ModelView source, const Context& context, const DifferentialTest::Options& options);

  /// Reads back the files at `written`, if a frontend has the backend's name. Otherwise it can only run the `model`
  /// that the backend was given.
  std::optional<Verification> run(const Registry& registry, const Backend& backend, const Plan& plan, ModelView model,
                                  const Path& written);

 private:
  const Context* context_;
  std::vector<DifferentialTest> tests_;  // for each function
};

}  // namespace graphmill
