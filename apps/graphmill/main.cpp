#include <sys/resource.h>

#include <csignal>

#include "api/builtins.h"
#include "apps/graphmill/commands/command_line.h"

namespace {

/// A model may keep each of its weights in a file of its own.
void allow_many_open_files() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int main(int count, char** words) {
  using namespace graphmill;
  allow_many_open_files();
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is an error like a full disk
  const Registry registry = builtin_registry();
  const std::vector<Command> commands{
      convert_command(registry), run_command(registry),   verify_command(registry),
      inspect_command(registry), batch_command(registry), list_command(registry),
  };
  return static_cast<int>(run_command_line(commands, count, words));
}
