#include "support/staged_output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <vector>

#include "support/error.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

namespace fs = std::filesystem;

/// A lock tells a live stage from a dead one only on the machine that took it, and folders may be shared.
std::string machine_prefix() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format(".graphmill-{}-", to_identifier(host.data(), "").substr(0, 100));
}

std::string process_prefix() { return fmt::format("{}{}-", machine_prefix(), ::getpid()); }

std::vector<Path> entries_of(const Path& folder, std::string_view prefix = "") {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  return entries;
}

void discard(const Path& path) {
  std::error_code ignored;
  remove_all(path, ignored);
}

bool exchange(const Path& a, const Path& b) {
#ifdef __APPLE__
  return ::renamex_np(a.c_str(), b.c_str(), RENAME_SWAP) == 0;
#else
  return ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#endif
}

struct Move {
  Path from;
  Path to;
};

/// All of them, or none.
void move_in_turn(const std::vector<Move>& moves, const Path& destination) {
  for (std::size_t done = 0; done < moves.size(); ++done) {
    std::error_code error;
    rename(moves[done].from, moves[done].to, error);
    if (!error) continue;
    for (std::error_code ignored; done-- > 0;) rename(moves[done].to, moves[done].from, ignored);
    fail("cannot write {}: {}", destination.string(), error.message());
  }
}

}  // namespace

/// An advisory lock on a folder, which ends with its process however that ends.
class StagedOutput::Lock : public File {
 public:
  explicit Lock(const Path& folder) : File(folder, O_RDONLY | O_DIRECTORY) {}

  bool try_take() const { return ::flock(descriptor(), LOCK_EX | LOCK_NB) == 0; }

  /// Gives up in the end: the file system may have no locks, and the user's own `flock` may hold the folder.
  void take() const {
    for (int tries = 0; tries < 2000 && !try_take() && errno == EWOULDBLOCK; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
};

Path normal_output_path(const Path& path) {
  Path whole = absolute(path);
  if (!whole.has_filename()) whole = whole.parent_path();
  std::error_code error;
  const bool names_a_parent = whole.filename() == "." || whole.filename() == "..";
  const Path folder = weakly_canonical(names_a_parent ? whole : whole.parent_path(), error);
  require(!error, "cannot write {}: {}", path.string(), error.message());
  if (!names_a_parent) return folder / whole.filename();
  return folder.has_filename() ? folder : folder.parent_path();
}

StagedOutput::StagedOutput(const Path& destination) : destination_(normal_output_path(destination)) {
  std::error_code error;
  const fs::file_status old = symlink_status(destination_, error);
  if (exists(old) && !is_regular_file(old) && !is_directory(old)) {
    fail_usage("cannot write {}: it is a link or a device; give the path of a file or a folder", destination.string());
  }
  sweep(destination_);
  create_directories(destination_.parent_path(), error);
  // It gets the name that sweep() looks for only once it is locked.
  std::string unlocked = destination_.parent_path() / ".graphmill.XXXXXX";
  if (!error && ::mkdtemp(unlocked.data()) == nullptr) error.assign(errno, std::generic_category());
  require(!error, "cannot write {}: {}", destination.string(), error.message());
  in_use_ = std::make_unique<Lock>(unlocked);
  in_use_->try_take();
  stage_ = destination_.parent_path() / (process_prefix() + unlocked.substr(unlocked.size() - 6));
  move_in_turn({{unlocked, stage_}}, destination);
}

StagedOutput::~StagedOutput() { discard(stage_); }

void StagedOutput::commit() {
  std::vector<Path> staged = entries_of(stage_);
  std::erase(staged, path());
  if (staged.empty() && exchange(path(), destination_)) return;  // the old output goes with the stage
  staged.push_back(path());

  // Several names cannot change at once. The output's own leaves first and comes back last, so that it never stands
  // beside another's side files.
  const Lock folder(destination_.parent_path());
  folder.take();
  std::vector<Move> moves;
  for (const Path& entry : staged) {
    const Path target = destination_.parent_path() / entry.filename();
    require(entry == path() || !is_directory(target), "cannot write {}: it is a folder", target.string());
    const bool renames_over = staged.size() == 1 && !is_directory(entry) && !is_directory(target);
    if (exists(target) && !renames_over)
      moves.insert(moves.begin(), {target, stage_ / fmt::format(".old{}", moves.size())});
    moves.push_back({entry, target});
  }
  move_in_turn(moves, destination_);
}

void StagedOutput::sweep(const Path& destination) {
  for (const Path& stage : entries_of(normal_output_path(destination).parent_path(), machine_prefix())) {
    try {
      if (Lock(stage).try_take()) discard(stage);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has just gone, or is another user's
    }
  }
}

void StagedOutput::abandon(const Path& destination) {
  const Path folder = normal_output_path(destination).parent_path();
  for (const Path& stage : entries_of(folder, process_prefix())) {
    // A commit that has begun ends first. One that has not finds no stage, rather than half of one.
    const Lock commits(folder);
    commits.take();
    const Path doomed = Path(stage) += "~";
    if (::rename(stage.c_str(), doomed.c_str()) == 0) discard(doomed);
  }
}

}  // namespace graphmill
