#pragma once

#include <functional>
#include <string>

#include "ir/model.h"

namespace graphmill {

using StoreConstant = std::function<void(const std::string& key, const Constant&)>;

/// The text form (docs/reference/mil-text.md), in the oldest version that can hold the model. A large constant is
/// written as a key, and given to `store`, if there is one.
std::string print_model(ModelView model, const StoreConstant& store = {});
inline std::string print_program(const Program& program, const StoreConstant& store = {}) {
  return print_model(program, store);
}

/// `(x, axes?, keep_dims=false)`
std::string signature_of(const OpDef& def);

}  // namespace graphmill
