#pragma once

#include <weft/runtime.h>

#include <random>

/// Points in a square, and the product of their coordinates.
inline std::vector<weft::Tensor> samples(int64_t count, unsigned seed) {
  std::mt19937 engine(seed);
  const weft::Tensor x(weft::f32, {count, 2}), y(weft::f32, {count, 1});
  for (float& each : x.span<float>()) each = std::uniform_real_distribution<float>(-1, 1)(engine);
  for (int64_t i = 0; i < count; ++i)
    y.span<float>()[i] = x.span<float>()[2 * i] * x.span<float>()[2 * i + 1];
  return {x, y};
}
