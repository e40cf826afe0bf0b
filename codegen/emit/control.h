#pragma once

// Loops and branches in a kernel. State keeps the type and the lanes that it starts with; a scalar that a
// body returns for a vector is repeated.

#include "emit/number.h"

namespace weft::codegen {

/// `for (i = begin; i < end; ++i) state = body(i, state)`, where `begin` or `end` is an i64 number.
Numbers fold_range(const Term& begin, const Term& end, const Numbers& state,
                   llvm::function_ref<Numbers(Number, const Numbers&)> body);

/// `for (i = begin; i < end; ++i) body(i)`.
void for_range(const Term& begin, const Term& end, llvm::function_ref<void(Number)> body);

/// `while (condition(state)) state = body(state)`, with a scalar condition.
Numbers repeat_while(const Numbers& state, llvm::function_ref<Number(const Numbers&)> condition,
                     llvm::function_ref<Numbers(const Numbers&)> body);

/// `if (condition) body()`, with a scalar condition.
void when(Number condition, llvm::function_ref<void()> body);

/// `if (condition) body(); else otherwise();`
void either(Number condition, llvm::function_ref<void()> body, llvm::function_ref<void()> otherwise);

/// `if (condition) state = body()`, with a scalar condition.
Numbers replace_when(Number condition, const Numbers& state, llvm::function_ref<Numbers()> body);

}  // namespace weft::codegen
