#pragma once

// What nearly every file of the compiler includes.

#include <fmt/format.h>
#include <mlir/IR/IRMapping.h>

#include <functional>
#include <map>
#include <numeric>

#include "weft/ir/ops.h"
