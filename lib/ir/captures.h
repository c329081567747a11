#pragma once

#include "ir/op.h"

namespace graphmill {

/// The values from outside, other than constants, that an op's blocks read. Each is listed once.
Values captured_by(const Op& op);

}  // namespace graphmill
