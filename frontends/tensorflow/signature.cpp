#include "frontends/tensorflow/signature.h"

#include "support/text.h"

namespace graphmill::from_tensorflow {

Setting signature_flag() {
  return {"signature", "serving_default", "The signature to read from a SavedModel or a TFLite file"};
}

std::optional<std::size_t> chosen_signature(const Texts& names, const Settings& flags) {
  const Attribute* given = find_attribute(flags.given(), "signature");
  const std::string wanted = (given ? *given : signature_flag().fallback).get<std::string>();
  if (contains(names, wanted)) return std::ranges::find(names, wanted) - names.begin();
  if (given && names.empty()) fail_usage("--signature: the model has no signatures");
  if (given) fail_usage("--signature: {}", unknown_name("signature", wanted, names));
  if (names.size() <= 1) return names.empty() ? std::nullopt : std::optional<std::size_t>(0);
  fail_usage("the model has no signature {}; choose one with --signature: {}", wanted,
             fmt::join(map(names, printable), ", "));
}

}  // namespace graphmill::from_tensorflow
