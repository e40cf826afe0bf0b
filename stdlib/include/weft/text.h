#pragma once

// Tokenizers and chat templates. None of this needs the compiler: link `weft::text`.

#include "weft/text/tokenizer.h"
