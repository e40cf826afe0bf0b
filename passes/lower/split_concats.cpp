#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {

using namespace ir;

// A kernel tests each part in turn for each element, and LLVM's time grows with the square of their number.
// A GPU's kernel could not take many more operands either.
void split_concats(Module& module) {
  constexpr size_t most = 31;
  module.op().walk([](ConcatOp op) {
    Builder b(op);
    while (op.getNumOperands() > most) {
      Values joined;
      const auto parts = llvm::map_to_vector(op.getInputs(), std::ref(b));
      for (size_t first = 0; first < parts.size(); first += most)
        joined.push_back(
            materialize(concat(llvm::ArrayRef(parts).drop_front(first).take_front(most), op.getAxis())));
      op->setOperands(joined);
    }
  });
}

}  // namespace weft::passes
