#include "import/protobuf_scanner.h"

#include <algorithm>
#include <utility>

#include "import/protobuf_reader.h"
#include "support/error.h"

namespace graphmill::wire {
namespace {

/// A smaller field costs less to copy than to come back for.
constexpr std::uint64_t least_worth_entering = 4096;

class Scanner {
 public:
  Scanner(const InputFile& file, const Schema& schema) : reader_(file, schema.description), schema_(&schema) {}

  std::string copy(std::string_view message, std::uint64_t begin, std::uint64_t end, int depth) {
    require(depth < deepest_message, "branches and loops are nested too deep");
    std::string bytes;
    std::uint64_t copied = begin;
    for (std::uint64_t position = begin; position < end;) {
      const std::uint64_t start = position;
      const Record record = reader_.record(position, end);
      const Field* known = record.length < least_worth_entering ? nullptr : find(message, record.number);
      if (!known) continue;
      bytes += reader_.text(std::exchange(copied, position), start);
      bytes += known->type.empty() ? schema_->reference(record.offset, record.length)
                                   : field(known->number, copy(known->type, record.offset, position, depth + 1));
    }
    return bytes + reader_.text(copied, end);
  }

 private:
  const Field* find(std::string_view message, std::uint64_t number) const {
    const auto found = std::ranges::find_if(
        schema_->fields, [&](const Field& each) { return each.number == number && each.message == message; });
    return found == schema_->fields.end() ? nullptr : &*found;
  }

  Reader reader_;
  const Schema* schema_;
};

}  // namespace

std::string without_weights(const InputFile& file, const Schema& schema) {
  return Scanner(file, schema).copy(schema.root, 0, file.size(), 0);
}

}  // namespace graphmill::wire
