#pragma once

// Pretrained transformers from Hugging Face folders and GGUF files.

#include "weft/models/generation.h"
#include "weft/models/model.h"
#include "weft/models/speech.h"
