#pragma once

// Layers and losses, with PyTorch's names, parameter layouts and defaults.

#include "weft/nn/layers.h"
#include "weft/nn/losses.h"
#include "weft/nn/module.h"
