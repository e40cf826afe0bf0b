// The ISA calls `lane / 4` the group, and `lane % 4` the thread in it. Of two elements in a register, the
// first is the lower half.

#include "cuda/stand_in/matrices.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "weft/scalar.h"

namespace stand_in {
namespace {

constexpr unsigned row_bytes = 16, bank_bytes = 128;

const char* load(const Lanes& lanes, std::span<const char> shared, bool is_transposed) {
  uint16_t matrices[4][8][8];
  for (int matrix = 0; matrix < 4; ++matrix) {
    unsigned banks = 0;
    for (int row = 0; row < 8; ++row) {
      const size_t address = lanes[matrix * 8 + row]->a[0];
      if (address % row_bytes != 0) return "ldmatrix has a misaligned row";
      if (address + row_bytes > shared.size()) return "ldmatrix reads outside shared memory";
      std::memcpy(matrices[matrix][row], &shared[address], row_bytes);
      banks |= 1U << (address % bank_bytes / row_bytes);
    }
    if (std::popcount(banks) < 8) return "ldmatrix has a bank conflict";
  }
  for (int lane = 0; lane < warp_size; ++lane)
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto element = [&](int i) -> unsigned {
        const int row = lane / 4, column = lane % 4 * 2 + i;
        return is_transposed ? matrices[matrix][column][row] : matrices[matrix][row][column];
      };
      lanes[lane]->a[matrix] = element(1) << 16 | element(0);
    }
  return nullptr;
}

const float* values_of(weft::DType dtype) {
  const auto table = [](weft::DType of) {
    auto* values = new std::vector<float>(1 << 16);
    for (size_t bits = 0; bits < values->size(); ++bits)
      (*values)[bits] = weft::Scalar::from_bits(of, bits).as<float>();
    return values->data();
  };
  static const float *const of_f16 = table(weft::f16), *const of_bf16 = table(weft::bf16);
  return dtype == weft::f16 ? of_f16 : of_bf16;
}

/// m16n8k16, or m16n8k8 with the first half of each factor's registers. The ISA leaves the order of the sum
/// open.
void multiply_halves(const Lanes& lanes, weft::DType dtype, int depth) {
  const float* values = values_of(dtype);
  const auto element = [&](const unsigned* registers, int i) {
    return values[registers[i / 2] >> (i % 2 * 16) & 0xffff];
  };
  float a[16][16], b[16][8], products[16][8] = {};
  for (int lane = 0; lane < warp_size; ++lane) {
    const int group = lane / 4, first = lane % 4 * 2;
    for (int i = 0; i < depth / 2; ++i)
      a[group + i / 2 % 2 * 8][first + i % 2 + i / 4 * 8] = element(lanes[lane]->a, i);
    for (int i = 0; i < depth / 4; ++i) b[first + i % 2 + i / 2 * 8][group] = element(lanes[lane]->b, i);
  }
  for (int row = 0; row < 16; ++row)
    for (int k = 0; k < depth; ++k)
      for (int column = 0; column < 8; ++column) products[row][column] += a[row][k] * b[k][column];
  for (int lane = 0; lane < warp_size; ++lane)
    for (int i = 0; i < 4; ++i) lanes[lane]->c[i] += products[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
}

/// m16n8k32, whose sums wrap around.
template <class Left, class Right>
void multiply_bytes(const Lanes& lanes) {
  int a[16][32], b[32][8];
  for (int lane = 0; lane < warp_size; ++lane) {
    const int group = lane / 4, first = lane % 4 * 4;
    for (int i = 0; i < 16; ++i)
      a[group + i / 4 % 2 * 8][first + i % 4 + i / 8 * 16] =
          +static_cast<Left>(lanes[lane]->a[i / 4] >> (i % 4 * 8));
    for (int i = 0; i < 8; ++i)
      b[first + i % 4 + i / 4 * 16][group] = +static_cast<Right>(lanes[lane]->b[i / 4] >> (i % 4 * 8));
  }
  for (int lane = 0; lane < warp_size; ++lane)
    for (int i = 0; i < 4; ++i)
      for (int k = 0; k < 32; ++k)
        lanes[lane]->integer_c[i] += a[lane / 4 + i / 2 * 8][k] * b[k][lane % 4 * 2 + i % 2];
}

/// m8n8k4.
void multiply_doubles(const Lanes& lanes) {
  double a[8][4], b[4][8];
  for (int lane = 0; lane < warp_size; ++lane) {
    a[lane / 4][lane % 4] = lanes[lane]->wide_a;
    b[lane % 4][lane / 4] = lanes[lane]->wide_b;
  }
  for (int lane = 0; lane < warp_size; ++lane)
    for (int i = 0; i < 2; ++i) {
      double& sum = lanes[lane]->wide_c[i];
      for (int k = 0; k < 4; ++k) sum = std::fma(a[lane / 4][k], b[k][lane % 4 * 2 + i], sum);
    }
}

}  // namespace

const char* execute(Collective instruction, const Lanes& lanes, std::span<const char> shared) {
  switch (instruction) {
    case Collective::load_rows: return load(lanes, shared, /*is_transposed=*/false);
    case Collective::load_columns: return load(lanes, shared, /*is_transposed=*/true);
    case Collective::mma_f16: multiply_halves(lanes, weft::f16, 16); break;
    case Collective::mma_f16_k8: multiply_halves(lanes, weft::f16, 8); break;
    case Collective::mma_bf16: multiply_halves(lanes, weft::bf16, 16); break;
    case Collective::mma_f64: multiply_doubles(lanes); break;
    case Collective::mma_s8_s8: multiply_bytes<int8_t, int8_t>(lanes); break;
    case Collective::mma_s8_u8: multiply_bytes<int8_t, uint8_t>(lanes); break;
    case Collective::mma_u8_s8: multiply_bytes<uint8_t, int8_t>(lanes); break;
    case Collective::mma_u8_u8: multiply_bytes<uint8_t, uint8_t>(lanes); break;
  }
  return nullptr;
}

}  // namespace stand_in
