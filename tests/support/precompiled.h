#pragma once

// What most tests include.

// An assertion is then one call, where it would be a try block of its own.
#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <doctest/doctest.h>

#include <fstream>
#include <future>
#include <random>
#include <sstream>

#include "../../cmake/precompiled.h"
