#pragma once

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

// Generated from ops.td.
#include <gpu_dialect.h.inc>
#define GET_OP_CLASSES
#include <gpu_ops.h.inc>
