// The QR factorisation. It works on the transposed matrix, so that a column lies together in memory.

#include "formulas/linalg/matrices.h"

namespace weft {

using namespace detail;

namespace {

/// Each row times `I - factor * outer(vector, vector)`.
Value reflected(const Value& rows, const Value& vector, const Value& factor) {
  return rows - sum(rows * vector, -1, true) * factor * vector;
}

/// For an `a` of [m, k] with k <= m.
Value tall_gradient(const Value& q, const Value& r, const Value& of_q, const Value& of_r) {
  const Value products = matmul(r, transpose(of_r)) - matmul(transpose(of_q), q);
  const Value mirrored = tril(products) + transpose(tril(products, -1));
  return transpose(solve_triangle(r, transpose(of_q + matmul(q, mirrored)), Triangle::upper));
}

}  // namespace

Reflections::Reflections(const Value& a) {
  const int64_t m = a.shape(-2), k = std::min(m, a.shape(-1));
  if (k == 0) {
    vectors_ = slice(transpose(a), -2, 0, 0);
    r_ = slice(a, -2, 0, 0);
    return;
  }
  const auto step = [&](const Values& columns, const Value& j) -> Elimination {
    const Value x = where(arange(m) >= j, slice_at(columns[0], -2, j), 0), head = slice_at(x, -1, j);
    const Value squares = sum(square(x), -1, true), norm = sqrt(where(squares == 0, 1, squares));
    const Value vector = where(arange(m) == j, 1, x / where(head < 0, head - norm, head + norm));
    const Value factor = where(squares == 0, 0, 2 / sum(square(vector), -1, true));
    return {{reflected(columns[0], vector, factor)}, {vector, factor}};
  };
  const Value scales = scale_of(a, -2);
  const auto [last, rows] = eliminate(k, {transpose(a / scales)}, step);
  vectors_ = rows[0];
  factors_ = rows[1];
  r_ = triu(slice(transpose(last[0]), -2, 0, k) * scales);
}

Value Reflections::columns_of_q(int64_t first, int64_t count) const {
  const int64_t k = vectors_.shape(-2);
  const Value identity =
      with_batch_of(cast(row_numbers(count) + first == arange(vectors_.shape(-1)), r_.dtype()), r_);
  if (k == 0 || count == 0) return transpose(identity);
  const auto step = [&](const Values& columns, const Value& done) -> Elimination {
    const Value j = k - 1 - done;
    return {{reflected(columns[0], slice_at(vectors_, -2, j), slice_at(factors_, -2, j))}, {}};
  };
  return transpose(eliminate(k, {identity}, step).first[0]);
}

QR Reflections::reduced() const {
  const int64_t k = vectors_.shape(-2);
  if (k == 0) return {columns_of_q(0, 0), r_};
  // A reflection that has nothing to clear only changes a sign, and LAPACK leaves it out.
  const Value is_idle = factors_ != 0 && all(triu(vectors_, 1) == 0, -1, true), q = columns_of_q(0, k);
  return {where(transpose(is_idle), 0 - q, q), where(is_idle, 0 - r_, r_)};
}

Value Reflections::complement() const {
  return columns_of_q(vectors_.shape(-2), vectors_.shape(-1) - vectors_.shape(-2));
}

QR qr(const Operand& a, QRMode mode) {
  const Scope scope("qr", a);
  const Value wide = matrices(scope, a);
  const int64_t m = wide.shape(-2), k = std::min(m, wide.shape(-1));
  const Reflections reflections(wide);
  const QR plain = reflections.reduced();
  // The columns past the first k are those of `r` times `q`, and have no part in choosing it.
  const auto backward = [&](const Values& y, const Values& g) {
    const Value of_r = transpose(g[1]), of_rest = slice(of_r, -1, k);
    const Value of_q = g[0] + matmul(slice(wide, -1, k), transpose(of_rest));
    return concat({tall_gradient(y[0], slice(transpose(y[1]), -1, 0, k), of_q, slice(of_r, -1, 0, k)),
                   matmul(y[0], of_rest)},
                  -1);
  };
  const Values factors = with_gradient({plain.q, transpose(plain.r)}, wide, backward);
  Value q = factors[0], r = triu(transpose(factors[1]));
  if (mode == QRMode::complete && m > k) {
    q = concat({q, reflections.complement()}, -1);
    r = pad(r, {0, 0, 0, m - k});
  }
  return {cast_if_needed(q, float_type(a)), cast_if_needed(r, float_type(a))};
}

}  // namespace weft
