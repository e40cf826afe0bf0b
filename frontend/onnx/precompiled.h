#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "weft/control_flow.h"
#include "weft/grad.h"
#include "weft/graph.h"
#include "weft/ops.h"
