// Kernels get the prelude when they are compiled. This gives it to the build's warnings and to the linters.

#include "prelude.h"
