#pragma once

// What nearly every file of the importer includes.

#include "../../cmake/precompiled.h"
#include "ops/common.h"
