#pragma once

// Under AddressSanitizer the headers of Abseil and protobuf lay their containers out in another way, which the
// libraries that we link know nothing of.
#include <absl/base/config.h>
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
