#pragma once

// All that a program needs to hold data and run compiled models, without the compiler.

#include "weft/communicator.h"
#include "weft/context.h"
#include "weft/devices.h"
#include "weft/dtype.h"
#include "weft/error.h"
#include "weft/executable.h"
#include "weft/io.h"
#include "weft/kernels.h"
#include "weft/log.h"
#include "weft/scalar.h"
#include "weft/shape.h"
#include "weft/tensor.h"
#include "weft/variable.h"
