#pragma once

#include "pipeline/settings.h"

// `--signature`, which SavedModels and TFLite files share.
namespace graphmill::from_tensorflow {

Setting signature_flag();

/// The position among `names` of the signature to read: the one asked for, else serving_default, else the only one.
/// Nothing if there are none.
std::optional<std::size_t> chosen_signature(const Texts& names, const Settings& flags);

}  // namespace graphmill::from_tensorflow
