#pragma once

// Layers and losses, with PyTorch's names, parameter layouts and defaults.

#include "weft/nn/activations.h"
#include "weft/nn/attention.h"
#include "weft/nn/containers.h"
#include "weft/nn/image.h"
#include "weft/nn/init.h"
#include "weft/nn/key_value_cache.h"
#include "weft/nn/layers.h"
#include "weft/nn/lora.h"
#include "weft/nn/losses.h"
#include "weft/nn/module.h"
#include "weft/nn/norms.h"
#include "weft/nn/recurrent.h"
#include "weft/nn/seq2seq.h"
#include "weft/nn/transformer.h"
