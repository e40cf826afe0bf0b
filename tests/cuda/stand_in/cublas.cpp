// libcublas.so.13. Matrices are column-major.

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "cuda/stand_in/memory.h"
#include "weft/scalar.h"

struct weft::gpu::cuda::Blas {
  const Context* context;
  Queue* stream = nullptr;
};

using namespace stand_in;

WEFT_CUBLAS_FUNCTIONS(STAND_IN_DECLARE)

namespace {

using weft::DType;

DType dtype_of(int type) {
  switch (type) {
    case real_f16: return weft::f16;
    case real_bf16: return weft::bf16;
    case real_f32: return weft::f32;
    case real_f64: return weft::f64;
    default: throw Failure(invalid_value, "the element type is not supported");
  }
}

/// A batch of operands, each [rows, columns] after its operation.
class Matrices {
 public:
  Matrices(const void* pointer, int type, int operation, int64_t rows, int64_t columns, int64_t leading,
           int64_t stride, int64_t batches)
      : dtype_(dtype_of(type)),
        width_(size_of(dtype_)),
        is_transposed_(operation == transposed),
        rows_(rows),
        columns_(columns),
        leading_(leading),
        stride_(stride) {
    require(operation == as_stored || operation == transposed, invalid_value, "the operation is unknown");
    require(leading >= (is_transposed_ ? columns : rows), invalid_value, "a leading dimension is too small");
    require(stride >= 0, invalid_value, "a stride is negative");
    require(std::bit_cast<Pointer>(pointer) % width_ == 0, invalid_value, "a matrix is misaligned");
    data_ = resolve(std::bit_cast<Pointer>(pointer), offset(batches - 1, rows - 1, columns - 1) + width_);
  }

  std::byte* at(int64_t batch, int64_t row, int64_t column) const {
    return data_ + offset(batch, row, column);
  }

  /// One of them, dense.
  template <class Sum>
  std::vector<Sum> read(int64_t batch) const {
    std::vector<Sum> values(rows_ * columns_);
    for (int64_t column = 0; column < columns_; ++column)
      for (int64_t row = 0; row < rows_; ++row) {
        Sum& value = values[column * rows_ + row];
        if (uint16_t bits = 0; width_ == sizeof bits) {
          std::memcpy(&bits, at(batch, row, column), sizeof bits);
          value = weft::Scalar::from_bits(dtype_, bits).as<Sum>();
        } else {
          std::memcpy(&value, at(batch, row, column), sizeof value);
        }
      }
    return values;
  }

 private:
  int64_t offset(int64_t batch, int64_t row, int64_t column) const {
    return (batch * stride_ + (is_transposed_ ? row * leading_ + column : column * leading_ + row)) * width_;
  }

  DType dtype_;
  int64_t width_;
  bool is_transposed_;
  int64_t rows_, columns_, leading_, stride_;
  std::byte* data_;
};

/// Sums go in runs, as a GPU's tiles make them, so that their error does not grow with every term.
constexpr int64_t run_length = 64;

template <class Sum>
std::function<void()> product(Matrices a, Matrices b, Matrices c, int64_t m, int64_t n, int64_t k,
                              int64_t batches, const void* alpha_place, const void* beta_place) {
  const Sum alpha = *static_cast<const Sum*>(alpha_place), beta = *static_cast<const Sum*>(beta_place);
  return [=] {
    std::vector<Sum> sums(m), run(m);
    for (int64_t batch = 0; batch < batches; ++batch) {
      const std::vector<Sum> left = a.read<Sum>(batch), right = b.read<Sum>(batch);
      for (int64_t j = 0; j < n; ++j) {
        std::ranges::fill(sums, 0);
        for (int64_t first = 0; first < k; first += run_length) {
          std::ranges::fill(run, 0);
          for (int64_t p = first; p < std::min(k, first + run_length); ++p)
            for (int64_t i = 0; i < m; ++i) run[i] += left[p * m + i] * right[j * k + p];
          for (int64_t i = 0; i < m; ++i) sums[i] += run[i];
        }
        Sum* column = reinterpret_cast<Sum*>(c.at(batch, 0, j));
        for (int64_t i = 0; i < m; ++i) column[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * column[i]);
      }
    }
  };
}

Blas& handle_of(Blas* blas) {
  require(blas != nullptr && blas->context == &current_context(), invalid_context,
          "the handle is null, or of another context");
  return *blas;
}

}  // namespace

extern "C" {

const char* cublasGetStatusString(Status) { return last_reason(); }

Status cublasCreate_v2(Blas** blas) {
  return guarded([&] {
    *blas = new Blas{&current_context()};
    ++counters().objects;
  });
}

Status cublasDestroy_v2(Blas* blas) {
  return guarded([&] {
    delete &handle_of(blas);
    --counters().objects;
  });
}

Status cublasSetStream_v2(Blas* blas, Queue* stream) {
  return guarded([&] { handle_of(blas).stream = &stream_of(stream); });
}

Status cublasSetMathMode(Blas* blas, int mode) {
  return guarded([&] {
    handle_of(blas);
    require((mode & ~full_precision_sums) == default_math, invalid_value,
            "the stand-in has only the default math");
  });
}

Status cublasGemmStridedBatchedEx(Blas* blas, int operation_a, int operation_b, int m, int n, int k,
                                  const void* alpha, const void* a, int type_a, int leading_a,
                                  long long stride_a, const void* b, int type_b, int leading_b,
                                  long long stride_b, const void* beta, void* c, int type_c, int leading_c,
                                  long long stride_c, int batches, int compute, int algorithm) {
  return guarded([&] {
    Queue& stream = stream_of(handle_of(blas).stream);
    const bool is_wide = type_a == real_f64;
    require(type_b == type_a && type_c == (is_wide ? real_f64 : real_f32) &&
                compute == (is_wide ? compute_f64 : compute_f32) && algorithm == default_algorithm,
            invalid_value, "the stand-in lacks that combination of types and algorithm");
    require(std::min({m, n, k, batches}) > 0, invalid_value, "the stand-in takes only positive extents");
    require(batches == 1 || stride_c >= int64_t{leading_c} * (n - 1) + m, invalid_value,
            "the results overlap");
    stream.work.push_back((is_wide
                               ? product<double>
                               : product<float>)({a, type_a, operation_a, m, k, leading_a, stride_a, batches},
                                                 {b, type_b, operation_b, k, n, leading_b, stride_b, batches},
                                                 {c, type_c, as_stored, m, n, leading_c, stride_c, batches},
                                                 m, n, k, batches, alpha, beta));
    ++counters().gemms;
  });
}

}  // extern "C"
