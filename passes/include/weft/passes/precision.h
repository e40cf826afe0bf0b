#pragma once

// The passes for narrow types, in their order.

#include <set>

#include "weft/ir/quantize.h"
#include "weft/passes/passes.h"

namespace weft::passes {

/// The names of the variables whose every number a pass has rounded.
using Rounded = std::set<std::string>;

/// Of floats. With `is_finite`, infinities and NaN do not count.
double largest_magnitude(const Tensor& data, bool is_finite);

/// For a GPU: rounds each f32 activation that enters or leaves attention, or a product with a weight.
void round_activations(ir::Module& module, DType dtype);

/// Once convolutions are matmuls, this puts each weight of a matmul or a gather that the entry does not
/// assign behind a `weft.dequantize`. A run fails if one overflows f16, as it may once it has been set anew.
/// `importance` and `sensitive_weights` are as in `CompileOptions`.
Rounded quantize_weights(ir::Module& module, const ir::Encoding& encoding, const TensorMap& importance,
                         const std::vector<std::string>& sensitive_weights);

/// Gives the module's only entry one more output for each matmul with a weight: each input's sum of squares,
/// over rows that are scaled to one length. Returns the variable that each of those weights is made of first.
std::vector<std::string> measure_inputs(ir::Module& module);

/// Replaces each `weft.dequantize_blocks` by a formula of its levels' packed bits. With
/// `quantize_activations`, its matmuls become `weft.block_matmul`s.
/// With `has_fine_heads`, the input of a network's last product takes two bytes.
void lower_blocks(ir::Module& module, bool quantize_activations, bool has_fine_heads);

/// Rounds the f32 factors of matmuls and convolutions to `dtype`, and on a GPU those of attention over many
/// queries.
Rounded mix_precision(ir::Module& module, DType dtype, const ir::Target& target);

/// Once convolutions are matmuls and reductions, this sums the codes of dequantised bytes as integers, and
/// scales the sums. A weight of bytes that meets floats stays bytes. Returns whether there were any bytes.
bool lower_integer_products(ir::Module& module, const ir::Target& target, bool pack_weights);

/// Rounds to codes in fewer instructions, and folds the scale of a layer's result into that of its sums.
void simplify_requantizing(ir::Module& module);

/// Replaces each `weft.dequantize` by its definition. A matmul or a gather gets a copy of its own, with any
/// elementwise formula around it, which stays in its kernel. With `pack_weights` the codes of a matmul's
/// weight are stored in panels. For tensor cores, a weight that meets f16 or bf16 is decoded to that type if
/// it is multiplied by scales of that type, or with `may_round`.
void lower_dequantize(ir::Module& module, bool pack_weights, bool may_round, bool has_tensor_cores);

/// For a GPU: has the entry that assigns a weight write the rounded copy that its products will read next
/// time.
void keep_narrow_copies(ir::Module& module);

/// For tensor cores: gives attention its factors as memory holds them, where all have one type that suits,
/// and writes their constant factors into its `scales`.
void narrow_attention(ir::Module& module, const ir::Target& target);

/// For a GPU: takes the variance of f16 or bf16 values along a strided axis in one pass.
void shift_variances(ir::Module& module);

/// Gives `ir::quick_marker` to the divisions and exponentials that follow a product of f16 or bf16, and whose
/// results are only ever seen rounded to one of those types, or summed in a softmax.
void allow_quick_math(ir::Module& module);

}  // namespace weft::passes
