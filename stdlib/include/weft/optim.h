#pragma once

// Optimisers add their update to the graph, so that it fuses with the backward pass and runs in place. They
// give PyTorch's numbers. Learning rates, momenta and step counts are variables: changing them compiles
// nothing.

#include "weft/optim/lbfgs.h"
#include "weft/optim/optimizer.h"
#include "weft/optim/rules.h"
#include "weft/optim/schedulers.h"
