#include "passes/compress/encoding.h"

#include "eval/stored.h"

namespace graphmill::compression {

Decoded::Decoded(const Encoding& encoding, const Constant& codes) {
  Builder builder(program_);
  program_.set_outputs({{"weight", encoding.decode(builder, codes).get()}});
}

Constant Decoded::values() const { return decompressed(*program_.body().outputs()[0]); }

int64_t Decoded::bytes() const {
  int64_t total = 0;
  for (const Value* part : program_.constants()) total += part->constant()->packed_size();
  return total;
}

Objection Decoded::objection(const Context& context) const {
  for (const Op& op : program_.body()) {
    if (Objection found = catch_objection([&] { return context.objection(op); }); !found.empty()) return found;
  }
  return {};
}

}  // namespace graphmill::compression
