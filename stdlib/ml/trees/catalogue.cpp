#include "core/catalogue.h"

namespace weft::ml {

Factories tree_factories() { return factories_of<>(); }

}  // namespace weft::ml
