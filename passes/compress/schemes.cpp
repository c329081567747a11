#include "passes/compress/schemes.h"

#include "support/text.h"

namespace graphmill::compression {
namespace {

struct Scheme {
  std::string name;
  Compressor compressor;
};

Compressor configured(Compressor (*make)(const Settings&, const Log&), const std::vector<Setting>& declared,
                      const Attributes& given) {
  Settings options(declared);
  for (const auto& [name, value] : given) options.set(name, value);
  return make(options, {});
}

std::vector<Scheme> all_schemes() {
  std::vector<Scheme> all;
  const auto add_palettes = [&](int bits) {
    all.push_back({fmt::format("palette{}", bits), configured(palettiser, palettiser_options(), {{"nbits", bits}})});
    if (bits == 1) return;
    const Attributes scaled{{"nbits", bits}, {"enable_per_channel_scale", true}, {"lut_dtype", "int8"}};
    all.push_back({fmt::format("palette{}/channel", bits), configured(palettiser, palettiser_options(), scaled)});
  };
  const auto add_integers = [&](std::string name, const Attributes& given) {
    all.push_back({std::move(name), configured(quantiser, quantiser_options(), given)});
  };
  for (const int bits : {1, 2, 3, 4}) add_palettes(bits);
  add_integers("int4", {{"dtype", "int4"}, {"mode", "linear"}});
  for (const int block : {64, 32, 16}) {
    add_integers(fmt::format("int4/{}", block),
                 {{"dtype", "int4"}, {"mode", "linear"}, {"granularity", "per_block"}, {"block_size", block}});
  }
  add_palettes(6);
  add_integers("int8", {});
  add_integers("int8/32", {{"granularity", "per_block"}});
  return all;
}

const std::vector<Scheme>& schemes() {
  static const std::vector<Scheme> all = all_schemes();
  return all;
}

}  // namespace

Texts scheme_names() { return map(schemes(), std::mem_fn(&Scheme::name)); }

std::optional<Encoding> encoding_by(const std::string& scheme, const Weight& weight) {
  if (scheme == uncompressed) return std::nullopt;
  const auto found = std::ranges::find(schemes(), scheme, &Scheme::name);
  if (found == schemes().end())
    fail_usage("{}", unknown_name("scheme", scheme, joined(scheme_names(), {uncompressed})));
  const std::vector<Encoding> encodings = found->compressor(weight);
  return encodings.empty() ? std::nullopt : std::optional(encodings[0]);
}

}  // namespace graphmill::compression
