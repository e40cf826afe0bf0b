#pragma once

// What nearly every file that emits kernels includes.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

#include "weft/ir/precompiled.h"
