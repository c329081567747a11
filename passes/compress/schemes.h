#pragma once

#include "passes/compress/encoding.h"

namespace graphmill::compression {

/// The ways to store a weight that `fit_to_size` chooses from, such as "int4/32": about in order of size.
Texts scheme_names();
/// Leaves a weight as it is.
inline const std::string uncompressed = "none";

/// Nothing, if the scheme does not suit this weight. An unknown name is a usage error.
std::optional<Encoding> encoding_by(const std::string& scheme, const Weight& weight);

}  // namespace graphmill::compression
