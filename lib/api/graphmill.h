#pragma once

// The library's interface is the headers named here. The others that are installed may change in any release.

#include "api/builtins.h"
#include "convert/convert.h"
#include "convert/load.h"
#include "convert/registry.h"
#include "eval/interpreter.h"
#include "ir/builder.h"
#include "ir/model.h"
#include "ir/program.h"
#include "ir/text/printer.h"
#include "pipeline/pass.h"
#include "rewrite/pattern.h"
#include "support/version.h"
