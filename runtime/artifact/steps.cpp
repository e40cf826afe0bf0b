#include "weft/runtime/steps.h"

#include <array>

namespace weft::artifact {

CallSummary summary_of(const Gemm& gemm) {
  std::string name = gemm.is_lt ? "cublaslt_matmul" : "cublas_gemm";
  if (gemm.bias.bytes > 0) name += "_bias";
  name += std::array{"", "_relu", "_gelu"}.at(static_cast<size_t>(gemm.activation));
  if (gemm.allows_tf32) name += "_tf32";
  return {name, gemm.source, 2.0 * gemm.batches * gemm.rows * gemm.columns * gemm.depth,
          static_cast<double>(gemm.lhs.bytes + gemm.rhs.bytes + gemm.bias.bytes + gemm.result.bytes)};
}

CallSummary summary_of(const Convolution& convolution) {
  constexpr std::array names{"cudnn_convolution", "cudnn_image_gradient", "cudnn_filter_gradient"};
  std::string name = names.at(static_cast<size_t>(convolution.computes));
  if (convolution.allows_tf32) name += "_tf32";
  const int64_t terms = element_count(convolution.filter) / convolution.filter[0];
  return {name, convolution.source, 2.0 * element_count(convolution.features) * terms,
          static_cast<double>(convolution.lhs.bytes + convolution.rhs.bytes + convolution.result.bytes)};
}

}  // namespace weft::artifact
