#include "convert/ledger.h"

#include "support/error.h"
#include "support/fingerprint.h"
#include "support/lists.h"

namespace graphmill {
namespace {

bool is_same_file(const Path& a, const Path& b) {
  std::error_code ignored;
  return equivalent(a, b, ignored);
}

}  // namespace

void Ledger::check(const Path& input, const Write& write) {
  const auto& [output, flag, inputs] = write;
  if (is_same_file(input, output)) {
    if (inputs == Inputs::Replace) return;
    fail_usage("{} is an input; choose another {}{}", output.string(), flag,
               inputs == Inputs::SpareUnlessForced ? ", or give --force to replace it" : "");
  }
  if (is_directory(output) && (lies_within(input, output) || lies_within(absolute(input).parent_path(), output))) {
    fail_usage("{} holds the input {}; {} names the output itself, not a folder to put it in", output.string(),
               input.string(), flag);
  }
  if (is_directory(input) && lies_within(output, input))
    fail_usage("{} lies inside the input {}; choose another {}", output.string(), input.string(), flag);
}

void Ledger::will_read(const Path& path) {
  for (const Write& write : writes_) check(path, write);
  reads_.push_back({path, stamp_of(path)});
}

void Ledger::will_write(const Path& path, std::string flag, Inputs inputs) {
  const Write write{path, std::move(flag), inputs};
  for (const Read& read : reads_) check(read.path, write);
  for (const Write& other : writes_) {
    if (other.flag != write.flag && (lies_within(path, other.path) || lies_within(other.path, path)))
      fail_usage("{} and {} would both write {}; keep each outside the other", other.flag, write.flag, path.string());
  }
  writes_.push_back(write);
}

std::vector<Path> Ledger::reads() const { return map(reads_, std::mem_fn(&Read::path)); }

bool Ledger::is_read(const Path& path) const {
  return std::ranges::any_of(reads_, [&](const Read& read) { return is_same_file(read.path, path); });
}

void Ledger::check_inputs_unchanged() const {
  for (const auto& [path, stamp] : reads_)
    require(stamp_of(path) == stamp, "{} was changed while being read, so nothing is written; try again",
            path.string());
}

}  // namespace graphmill
