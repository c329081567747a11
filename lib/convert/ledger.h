#pragma once

#include <string>
#include <vector>

#include "support/file.h"

namespace graphmill {

/// The one record of what a command reads and writes. It decides what may be overwritten, whether an input changed
/// meanwhile, and what a batch watches. Whichever of a read and a write comes second is refused, as a usage error, if
/// the write would touch what is read. So are two writes that overlap.
class Ledger {
 public:
  /// Whether a write may replace an input. It never may replace a part of one, or a folder that holds one.
  enum class Inputs : std::uint8_t { Spare, SpareUnlessForced, Replace };

  /// A file or a folder, which need not exist.
  void will_read(const Path& path);
  /// `flag` is how the user named it.
  void will_write(const Path& path, std::string flag, Inputs inputs = Inputs::Spare);

  std::vector<Path> reads() const;
  bool is_read(const Path& path) const;
  /// Refuses to go on if an input is no longer as it was when it was entered.
  void check_inputs_unchanged() const;

 private:
  struct Read {
    Path path;
    std::string stamp;
  };
  struct Write {
    Path path;
    std::string flag;
    Inputs inputs;
  };

  static void check(const Path& input, const Write& write);

  std::vector<Read> reads_;
  std::vector<Write> writes_;
};

}  // namespace graphmill
