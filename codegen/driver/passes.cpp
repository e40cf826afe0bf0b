// The way of a graph, from top to bottom.

#include "weft/codegen/passes.h"

#include <mlir/IR/Verifier.h>

#include "weft/codegen/configure.h"
#include "weft/codegen/phases.h"
#include "weft/codegen/weight_types.h"
#include "weft/passes/batch.h"
#include "weft/passes/data_parallel.h"
#include "weft/passes/precision.h"
#include "weft/runtime/suggest.h"

namespace weft::codegen {
namespace {

using enum Stage;

#define WHEN(...)                                                                                     \
  []([[maybe_unused]] const CompileOptions& options, [[maybe_unused]] const Target& target) -> bool { \
    return __VA_ARGS__;                                                                               \
  }

template <void (*pass)(ir::Module&)>
void alone(Subject& subject) {
  pass(subject.module);
}

template <void (*pass)(ir::Module&, const Target&)>
void for_target(Subject& subject) {
  pass(subject.module, subject.target);
}

void tidy(Subject& subject) {
  if (subject.options.optimize) passes::simplify(subject.module);
}

DType mixed_type(const Subject& subject) { return subject.options.mixed_precision.value_or(bf16); }

bool keeps_weights(const CompileOptions& options) { return options.weights == WeightType::unchanged; }

void differentiate(Subject& subject) {
  const CompileOptions& options = subject.options;
  if (!options.data_parallel) return passes::differentiate_alone(subject.module);
  const auto& [bucket_bytes, batch_input, batch_axis, loss_is_sum] = options.averaging;
  passes::differentiate_over_ranks(
      subject.module, {bucket_bytes, batch_input, batch_axis, loss_is_sum},
      fmt::format("{} {}", name_of(options.weights), name_of(options.mixed_precision.value_or(f32))));
}

void mix_precision(Subject& subject) {
  const DType narrow = mixed_type(subject);
  expect_encodable(subject.module, passes::mix_precision(subject.module, narrow, subject.target), {narrow},
                   fmt::format("mixed precision in {}", name_of(narrow)));
  tidy(subject);
}

void lower_convolutions(Subject& subject) {
  const CompileOptions& options = subject.options;
  const bool use_winograd = options.optimize && options.winograd && !subject.target.is_gpu() &&
                            keeps_weights(options) && !options.mixed_precision;
  if (passes::lower_convolutions(subject.module, subject.target, options.optimize, use_winograd))
    tidy(subject);
}

void quantize_weights(Subject& subject) {
  const std::optional<ir::Encoding> encoding = encoding_of(subject.options.weights);
  if (!encoding) return;
  lower_convolutions(subject);  // so that every weight is a matmul's
  const passes::Rounded rounded = passes::quantize_weights(
      subject.module, *encoding, subject.options.importance, subject.options.sensitive_weights);
  expect_encodable(subject.module, rounded, *encoding,
                   fmt::format("weights of {}", name_of(subject.options.weights)));
  if (subject.options.mixed_precision == f16 && subject.target.has_tensor_cores)
    expect_encodable(subject.module, rounded, {f16}, "mixed precision in f16");
  tidy(subject);
}

void lower_blocks(Subject& subject) {
  const CompileOptions& options = subject.options;
  // GPT-2's last states reach 270 around a median of 0.3, and one byte raises its perplexity by 3%. A head
  // that weft has quantised is standardised, which evens them out.
  passes::lower_blocks(
      subject.module,
      !subject.target.is_gpu() && options.quantize_activations.value_or(options.weights == WeightType::int4),
      /*has_fine_heads=*/keeps_weights(options));
}

void lower_integer_products(Subject& subject) {
  if (!passes::lower_integer_products(subject.module, subject.target, subject.options.prepare_weights))
    return;
  tidy(subject);
  passes::simplify_requantizing(subject.module);
  tidy(subject);
}

void lower_dequantize(Subject& subject) {
  const CompileOptions& options = subject.options;
  passes::lower_dequantize(
      subject.module, options.optimize && options.prepare_weights && !subject.target.is_gpu(),
      options.mixed_precision || !keeps_weights(options), subject.target.has_tensor_cores);
}

// clang-format off
constexpr Pass table[] = {
    {"prove-batches", "Mark the entries whose calls may not be split", autodiff,
     WHEN(true), alone<passes::mark_unsplittable>},
    {"drop-gradient-marks", "Stop masking the padding for gradients where there are none", autodiff,
     WHEN(true), alone<passes::drop_gradient_marks>},
    {"recognize-attention", "Find attention in plain ops, and say why a near miss is none", autodiff,
     WHEN(options.optimize && !options.check_finite),
     [](Subject& s) { s.remarks = passes::recognize_attention(s.module); }},
    {"round-activations", "Round what enters and leaves a product with a weight, or attention", autodiff,
     WHEN(options.mixed_precision && target.is_gpu()),
     [](Subject& s) { passes::round_activations(s.module, mixed_type(s)); }},
    {"differentiate", "Expand each weft.grad", autodiff,
     WHEN(true), differentiate},

    {"add-finite-checks", "Check each result for NaN and infinity", optimized,
     WHEN(options.check_finite), alone<passes::add_finite_checks>},
    {"choose-custom-kernels", "Take the target's implementation of each of the user's kernels, or else its formula", optimized,
     WHEN(true),
     [](Subject& s) { passes::choose_custom_kernels(s.module, s.target.is_gpu() ? s.target.level : "cpu", s.options.trust_kernels); }},
    {"fold-batch-norms", "Fold batch norms into filters", optimized,
     WHEN(options.optimize && options.prepare_weights), alone<passes::fold_batch_norms>},
    {"sum-after-scans", "Move sums of matmuls out of scans", optimized,
     WHEN(options.optimize), alone<passes::sum_after_scans>},
    {"legalize", "Leave only what kernels can be made of", optimized,
     WHEN(true), for_target<passes::legalize>},
    {"split-attention", "Cut attention with few heads into parts", optimized,
     WHEN(options.optimize && target.splits_keys), for_target<passes::split_attention>},
    {"simplify", "Fold, rewrite, merge equal ops and remove dead code", optimized,
     WHEN(options.optimize), alone<passes::simplify>},
    {"scale-keys-early", "Scale attention's keys before they are transposed", optimized,
     WHEN(options.optimize && !target.is_gpu()), alone<passes::scale_keys_early>},
    {"speculate-branches", "Turn cheap branches into selects, which the host need not wait for", optimized,
     WHEN(options.optimize && target.is_gpu()), alone<passes::speculate_branches>},
    {"quantize-weights", "Store weights in a narrow type", optimized,
     WHEN(!keeps_weights(options)), quantize_weights},
    {"lower-blocks", "Pack weights of a few bits, and multiply them as integers", optimized,
     WHEN(true), lower_blocks},
    {"mix-precision", "Round the factors of products", optimized,
     WHEN(options.mixed_precision.has_value()), mix_precision},
    {"lower-convolutions", "Turn convolutions into matmuls with the channels last, or into calls of cuDNN or MIOpen", optimized,
     WHEN(true), lower_convolutions},
    {"shift-variances", "Take the variance of narrow values in one pass", optimized,
     WHEN(options.optimize && target.is_gpu()), alone<passes::shift_variances>},
    {"lower-integer-products", "Sum quantised values as integers, and requantise in few instructions", optimized,
     WHEN(options.optimize), lower_integer_products},
    {"split-gates", "Make two matmuls of one whose halves are combined", optimized,
     WHEN(options.optimize && target.is_gpu()), alone<passes::split_gates>},
    {"lower-dequantize", "Decode weights in the kernels that read them", optimized,
     WHEN(true), lower_dequantize},
    {"lay-out-matmuls", "Choose how matmuls read their operands", optimized,
     WHEN(options.optimize),
     [](Subject& s) { passes::lay_out_matmuls(s.module, s.target, s.options.prepare_weights); }},
    {"call-blas", "Turn matmuls into calls of cuBLAS, rocBLAS or CLBlast", optimized,
     WHEN(target.has_blas),
     [](Subject& s) { passes::call_blas(s.module, s.target, s.options.optimize, s.options.optimize && s.options.prepare_weights); }},
    {"hoist-invariants", "Move work on weights into prepare programs", optimized,
     WHEN(options.optimize && options.prepare_weights), for_target<passes::hoist_invariants>},
    {"keep-narrow-copies", "Round a trained weight where it is updated", optimized,
     WHEN(options.optimize && options.prepare_weights && target.is_gpu()), alone<passes::keep_narrow_copies>},
    {"tile-batches", "Take a few examples at a time through layers whose results no cache holds", optimized,
     WHEN(options.optimize && !target.is_gpu()), alone<passes::tile_batches>},
    {"split-reductions", "Turn long reductions into short ones", optimized,
     WHEN(true), for_target<passes::split_reductions>},
    {"split-concats", "Join many parts in steps", optimized,
     WHEN(true), alone<passes::split_concats>},
    {"read-back-stacked", "Read a concat from where a loop has stacked it", optimized,
     WHEN(options.optimize && !target.is_gpu()), alone<passes::read_back_stacked>},
    {"split-for-gpu", "Cut up the ops that are several kernels on a GPU", optimized,
     WHEN(target.is_gpu()), for_target<passes::split_for_gpu>},
    {"narrow-attention", "Let attention read its factors as memory holds them", optimized,
     WHEN(options.optimize && target.is_gpu()), for_target<passes::narrow_attention>},
    {"allow-quick-math", "Mark the activations for which the GPU's own exponential and division will do", optimized,
     WHEN(options.optimize && target.has_tensor_cores), alone<passes::allow_quick_math>},

    {"remove-dead-code", "Remove what nothing depends on, which fuse does too", fused,
     WHEN(false), alone<passes::remove_dead_code>},
    {"fuse", "Group ops into kernels", fused,
     WHEN(true), [](Subject& s) { passes::fuse(s.module, s.target, s.options.optimize); }},
    {"nest-small-kernels", "Run small kernels again in each block of the reductions that read them", fused,
     WHEN(options.optimize && target.warp_threads > 0 && target.shared_bytes >= 48 << 10), for_target<passes::nest_small_kernels>},
    {"configure", "Choose each kernel's schedule", kernel,
     WHEN(true), [](Subject& s) { configure(s.module.op(), s.target); }},
};
// clang-format on

#undef WHEN

void run_until(Subject& subject, const Pass* end) {
  for (const Pass& pass : std::span(table, end)) {
    if (!pass.applies(subject.options, subject.target)) continue;
    PhaseListener::announce(pass.name);
    pass.run(subject);
    if (!subject.options.verify_passes) continue;
    if (auto error =
            ir::first_error(subject.module.context(), [&] { return mlir::verify(subject.module.op()); }))
      ir::internal_error(fmt::format("after {}: {}", pass.name, *error));
  }
}

}  // namespace

Subject::Subject(ir::Module module, CompileOptions options)
    : module(std::move(module)), options(std::move(options)), target(target_for(this->options)) {
  if (const DType narrow = mixed_type(*this); narrow != bf16 && narrow != f16)
    fail("mixed_precision is {}, but must be bf16 or f16", name_of(narrow));
}

std::span<const Pass> all_passes() { return table; }

void run_passes(Subject& subject, Stage stage) {
  run_until(subject, std::ranges::upper_bound(table, stage, {}, &Pass::stage));
}

void run_passes(Subject& subject, std::string_view last) {
  const Pass* found = std::ranges::find(table, last, &Pass::name);
  if (found != std::end(table)) return run_until(subject, found + 1);
  std::vector<std::string> names;
  for (const Pass& pass : table) names.emplace_back(pass.name);
  const std::string guess = did_you_mean(last, names);
  fail("there is no pass named '{}'{}", last,
       guess.empty() ? fmt::format("; expected one of: {}", fmt::join(names, ", ")) : guess);
}

}  // namespace weft::codegen
