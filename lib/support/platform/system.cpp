#include "support/platform/system.h"

#include <sys/resource.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <csignal>

namespace graphmill::platform {

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::int64_t physical_memory() { return ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE); }

int process_id() { return ::getpid(); }

Path own_executable() {
#ifdef __APPLE__
  std::array<char, 4096> path{};
  std::uint32_t size = path.size();
  ::_NSGetExecutablePath(path.data(), &size);
  return std::filesystem::canonical(path.data());
#else
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes an address
  return std::filesystem::canonical(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)));
#endif
}

void prepare_process() {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is an error like a full disk
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, a child's status is lost

  // Enough for many jobs at once, and no more: reproc visits every possible descriptor when it starts a child.
  constexpr rlim_t descriptors = 4096;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::min(limit.rlim_max, descriptors);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace graphmill::platform
