#include "apps/graphmill/commands/command.h"

#include "support/staged_output.h"

namespace graphmill {

void write_report(const Path& path, const Json& report) { replace_file(path, report.dump()); }

}  // namespace graphmill
