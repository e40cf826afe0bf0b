#pragma once

// Models in the ONNX format.

#include "weft/onnx/export.h"
#include "weft/onnx/model.h"
#include "weft/onnx/node.h"
