#pragma once

// Everything needed to build, compile and run a graph. Layers, optimisers, data, estimators, ONNX, collective
// ops, tree ensembles and reports have headers of their own. In all of them, a namespace named `detail` is no
// part of the interface, apart from the public members that other classes inherit from it.

#include "weft/compile.h"
#include "weft/control_flow.h"
#include "weft/custom_kernel.h"
#include "weft/grad.h"
#include "weft/graph.h"
#include "weft/jit.h"
#include "weft/ops.h"
#include "weft/quantize.h"
#include "weft/runtime.h"
