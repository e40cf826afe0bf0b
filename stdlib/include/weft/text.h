#pragma once

// Tokenizers, and generation from a compiled language model. None of it needs the compiler.

#include "weft/text/decoder.h"
#include "weft/text/engine.h"
#include "weft/text/sampler.h"
#include "weft/text/tokenizer.h"
