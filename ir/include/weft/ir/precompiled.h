#pragma once

// What nearly every file of the compiler includes.

#include <fmt/format.h>
#include <mlir/IR/IRMapping.h>

#include <filesystem>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "weft/ir/builder.h"
#include "weft/ir/module.h"
#include "weft/ir/ops.h"
#include "weft/ir/traversal.h"
#include "weft/runtime/fail.h"
