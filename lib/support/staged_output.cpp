#include "support/staged_output.h"

#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/error.h"
#include "support/platform/files.h"
#include "support/platform/system.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

namespace fs = std::filesystem;
using platform::OpenFile;

/// Held while a stage is made. `abandon` keeps it for good, so that none appears between its sweep and the end.
std::mutex making_stages;

/// A lock tells a live stage from a dead one only on the machine that took it, and folders may be shared.
std::string machine_prefix() {
  return fmt::format(".graphmill-{}-", to_identifier(platform::host_name(), "").substr(0, 100));
}

std::string process_prefix() { return fmt::format("{}{}-", machine_prefix(), platform::process_id()); }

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

/// Gives up in the end: the file system may have no locks, and the user's own `flock` may hold the folder.
void wait_for_lock(const OpenFile& folder) {
  for (int tries = 0; tries < 2000 && folder.try_lock() == OpenFile::Lock::Busy; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Until a new stage is locked, another process's sweep may take it for a dead one. Then this gives null.
std::unique_ptr<OpenFile> lock_new_stage(const Path& stage) {
  try {
    auto folder = std::make_unique<OpenFile>(stage, OpenFile::Mode::Folder);
    if (folder->try_lock() != OpenFile::Lock::Busy && exists(stage)) return folder;
  } catch (const Error&) {
    if (exists(stage)) throw;
  }
  return nullptr;
}

/// So that what was private stays private. A folder stays open to its owner, who could not move or remove it otherwise.
void copy_permissions(const Path& old, const Path& staged) {
  std::error_code ignored;  // some file systems have no permissions
  const fs::file_status before = symlink_status(old, ignored);
  if (before.type() != symlink_status(staged, ignored).type()) return;
  const fs::perms needed = is_directory(before) ? fs::perms::owner_all : fs::perms::none;
  permissions(staged, (before.permissions() & fs::perms::all) | needed, ignored);
}

Path as_file(const Path& path) {
  if (is_directory(path)) fail_usage("cannot write {}: it is a folder; give the path of a file", path.string());
  return path;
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
  const std::scoped_lock not_abandoned(making_stages);
  while (!in_use_) {
    // It has the name that sweep() looks for from the start, so a kill at any moment leaves nothing for good.
    if (!error) stage_ = platform::make_private_folder(destination_.parent_path() / process_prefix(), error);
    require(!error, "cannot write {}: {}", destination.string(), error.message());
    in_use_ = lock_new_stage(stage_);
  }
}

StagedOutput::~StagedOutput() { discard(stage_); }

void StagedOutput::commit() {
  std::vector<Path> staged = entries_of(stage_);
  for (const Path& entry : staged) {
    const Path target = destination_.parent_path() / entry.filename();
    copy_permissions(exists(target) ? target : destination_, entry);  // a new side file is as private as the output
  }
  std::erase(staged, path());
  if (staged.empty() && platform::exchange(path(), destination_)) return;  // the old output goes with the stage
  staged.push_back(path());

  // Several names cannot change at once. The output's own leaves first and comes back last, so that it never stands
  // beside another's side files.
  const OpenFile folder(destination_.parent_path(), OpenFile::Mode::Folder);
  wait_for_lock(folder);
  std::vector<Move> moves;
  for (const Path& entry : staged) {
    const Path target = destination_.parent_path() / entry.filename();
    require(entry == path() || is_directory(entry) || !is_directory(target), "cannot write {}: it is a folder",
            target.string());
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
      const OpenFile folder(stage, OpenFile::Mode::Folder);
      if (folder.try_lock() == OpenFile::Lock::Taken) discard(stage);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has just gone, or is another user's
    }
  }
}

void StagedOutput::abandon(const Path& destination) {
  making_stages.lock();
  const Path folder = normal_output_path(destination).parent_path();
  for (const Path& stage : entries_of(folder, process_prefix())) {
    // A commit that has begun ends first. One that has not finds no stage, rather than half of one.
    const OpenFile commits(folder, OpenFile::Mode::Folder);
    wait_for_lock(commits);
    const Path doomed = Path(stage) += "~";
    std::error_code error;
    rename(stage, doomed, error);
    if (!error) discard(doomed);
  }
}

void check_writable(const Path& file) { const StagedOutput trial(as_file(file)); }

void replace_file(const Path& path, std::string_view content) {
  StagedOutput file(as_file(path));
  write_file(file.path(), content);
  file.commit();
}

}  // namespace graphmill
