#include "api/builtins.h"
#include "apps/graphmill/commands/command_line.h"
#include "support/platform/system.h"

int main(int count, char** words) {
  using namespace graphmill;
  platform::prepare_process();
  const Registry registry = builtin_registry();
  const std::vector<Command> commands{
      convert_command(registry), run_command(registry),       verify_command(registry), inspect_command(registry),
      batch_command(registry),   batch_job_command(registry), list_command(registry),
  };
  return static_cast<int>(run_command_line(commands, count, words));
}
