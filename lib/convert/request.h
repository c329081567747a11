#pragma once

#include <string>
#include <vector>

#include "convert/load.h"
#include "pipeline/plan.h"

namespace graphmill {

/// What `graphmill convert` is asked to do.
struct Request {
  Source source;
  std::string to;                    // by default what `output` ends in, else program
  Path output;                       // by default the model's name with the backend's ending, in the current folder
  std::string pipeline = "default";  // a name or a file
  Texts skip_passes;
  Texts pass_options;  // PASS.KEY=VALUE
  Attributes flags;    // registered ones, by name
  bool force = false;  // see overwrite.h
  bool check_passes = false;
  Path dump_ir;
  Path report;          // as JSON; it is written for a model that is refused, too
  Path saved_pipeline;  // a file that repeats the conversion without its data
};

// What a request comes to. A fault in it is a usage error.

const Backend& backend_for(const Registry& registry, const Request& request, const Log& log);
Path output_for(const Request& request, const Backend& backend);
Settings flags_for(const Registry& registry, const Request& request, const Backend& backend, const Log& log);
Legality legality_for(const Backend& backend, const Context& context);
Recipe recipe_for(const Registry& registry, const Request& request, const Context& context);
/// `frontend` is null for a model that is not loaded. The plan refers to `backend` and `legality`.
Plan plan_for(const Registry& registry, const Recipe& recipe, const Frontend* frontend, const Backend& backend,
              const Legality& legality, const Log& log);
/// The files that are read, but for those that only the model names.
std::vector<Path> sources_for(const Request& request, const Settings& flags, const Recipe& recipe, const Plan& plan);

}  // namespace graphmill
