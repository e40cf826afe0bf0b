#pragma once

// Graph-to-graph passes, in the order in which the pipeline runs them.

#include <string>
#include <vector>

#include "weft/ir/module.h"
#include "weft/ir/target.h"

namespace weft::passes {

/// Replaces attention that is spelled out in plain ops by `weft.attention`. Returns remarks: why each softmax
/// between two matmuls is left alone, and what makes a fused one store its scores' gradient.
std::vector<std::string> recognize_attention(ir::Module& module);

/// Expands each `weft.grad` into ordinary ops, innermost first, then drops what only steers gradients.
void differentiate(ir::Module& module);

/// Replaces each of a user's kernels by its implementation for a device, such as "cpu", or else by its
/// formula. Source that came from a file is refused unless it is trusted.
void choose_custom_kernels(ir::Module& module, std::string_view device, bool trusts_files);

/// Adds checks that name the first op to make a NaN or an infinity.
void add_finite_checks(ir::Module& module);

/// Moves the scale of a batch norm into the filter before it, where the entry assigns neither.
void fold_batch_norms(ir::Module& module);

/// Replaces a sum of matmuls that a scan carries, such as a recurrent weight's gradient, by one matmul after
/// it.
void sum_after_scans(ir::Module& module);

/// Leaves only convolutions, `weft.dequantize` and what kernels can be made of: other composites than
/// attention become their definitions, scans become while loops, empty tensors become constants, and narrow
/// floats are accumulated in f32. For cuBLASLt a tanh GELU stays whole until `call_blas`.
void legalize(ir::Module& module, const ir::Target& target);

/// Numbers the checks as they are written. `legalize` includes it, and a later pass that adds one repeats it.
void number_checks(ir::Function function);

/// Replaces each op that computes or reads no element, and each scan of no steps. `legalize` includes it.
void remove_empty_tensors(ir::Module& module);

/// Folds constants, applies algebraic rules, merges equal ops, moves invariant ops out of loops and removes
/// dead code.
void simplify(ir::Module& module);

/// Removes the ops, loop state and constants that no output, variable or check depends on.
void remove_dead_code(ir::Module& module);

/// Turns convolutions into matmuls and reductions over windows, with the channels last in memory. With
/// `carry_layouts` the ops between them work in that layout too. With `use_winograd`, 3x3 ones take fewer
/// products where that is faster on a CPU. Returns whether there were any.
///
/// One that is for cuDNN or MIOpen becomes the body of a `weft.library`.
bool lower_convolutions(ir::Module& module, const ir::Target& target, bool carry_layouts, bool use_winograd);

/// Moves a constant factor of attention's keys ahead of their reshapes and transposes.
void scale_keys_early(ir::Module& module);

/// Has the readers of a concat that a loop stacks take it from the stack.
void read_back_stacked(ir::Module& module);

/// Turns a chain of ops with large results and small weights into a loop over pieces of the batch.
void tile_batches(ir::Module& module);

/// For a GPU: turns a branch that only decides whether computed values are used into selects.
void speculate_branches(ir::Module& module);

/// Cuts attention with few heads into parts that threads can share.
void split_attention(ir::Module& module, const ir::Target& target);

/// For a GPU: makes two of a matmul with one row whose halves are then combined, so that this can be its
/// epilogue.
void split_gates(ir::Module& module);

/// Chooses how each matmul reads its operands: a weight that the entry never assigns, or that every
/// step of a loop reads, is packed into panels, and a product with a vector becomes a reduction along the
/// matrix's rows. A GPU's weights stay as they are, except bytes for tensor cores.
void lay_out_matmuls(ir::Module& module, const ir::Target& target, bool pack_weights);

/// Makes each matmul of floats that is for BLAS a `weft.library`, with `fuse` together with the epilogue that
/// its library has. A matmul is not for BLAS if a generated kernel would save a second one, or if it reads a
/// weight that is decoded from narrower storage, of which a library would need a copy at full size.
void call_blas(ir::Module& module, const ir::Target& target, bool fuse, bool prepare_weights);

/// Moves what depends only on constants and unassigned variables into prepare programs.
void hoist_invariants(ir::Module& module, const ir::Target& target);

/// Turns each long reduction, and each deep matmul with a small result, into two short steps, which threads
/// can share and which round less.
void split_reductions(ir::Module& module, const ir::Target& target);

/// Joins the parts of a long concat in steps, so that no kernel has to choose among many.
void split_concats(ir::Module& module);

/// Cuts up the ops that are several kernels on a GPU.
void split_for_gpu(ir::Module& module, const ir::Target& target);

/// Wraps every computation in a `weft.kernel`. Without `merge`, each op gets its own.

void fuse(ir::Module& module, const ir::Target& target, bool merge);

/// For a GPU: moves a small kernel into the reductions that read its results, whose blocks each run it first.
void nest_small_kernels(ir::Module& module, const ir::Target& target);

/// In entries without a gradient, removes the marks that only keep padding out of one.
void drop_gradient_marks(ir::Module& module);

}  // namespace weft::passes
