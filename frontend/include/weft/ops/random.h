#pragma once

// Random numbers are made inside the graph by Philox4x32-10, from a seed, the count of draws so far and each
// element's position. They are new on every run, and the same for one seed on every device and at any thread
// count.

#include <optional>

#include "weft/value.h"

namespace weft {

/// A stream of random numbers. Its state is two variables, so it is saved with a graph. Copies share it.
class Generator {
 public:
  /// A new stream, at its beginning.
  explicit Generator(uint64_t seed = 0);
  /// The one that ops use unless they are given another.
  static const Generator& global();

  /// Starts the stream of a seed from its beginning. Compiled functions see the change.
  void manual_seed(uint64_t seed) const;
  /// The seed, a u64 of rank 0.
  const Variable& seed() const { return seed_; }
  /// The count of draws so far, a u64 of rank 0.
  const Variable& draws() const { return draws_; }

 private:
  Variable seed_, draws_;
};

/// Seeds the global generator, which also initialises the parameters of layers.
inline void manual_seed(uint64_t seed) { Generator::global().manual_seed(seed); }

/// The type of the numbers, and where they come from.
struct RandomOptions {
  /// f32 by default, and i64 for `randint`.
  std::optional<DType> dtype;
  Generator generator = Generator::global();  ///< the stream that the draw advances
};

/// Uniform u32s.
Value random_bits(Shape shape, const Generator& generator = Generator::global(),
                  Location where = Location::current());
/// Uniform floats in `[low, high)`.
Value uniform(Shape shape, double low = 0, double high = 1, const RandomOptions& options = {},
              Location where = Location::current());
/// Standard normal floats.
Value randn(Shape shape, const RandomOptions& options = {}, Location where = Location::current());
/// The same in the type and shape of `model`.
Value randn_like(const Operand& model, const Generator& generator = Generator::global());
/// Uniform integers in `[low, high)`.
Value randint(int64_t low, int64_t high, Shape shape, const RandomOptions& options = {},
              Location where = Location::current());
/// 1 with each element's probability, else 0, in the type of `probabilities` unless another is given.
Value bernoulli(const Operand& probabilities, const RandomOptions& options = {});

/// For `multinomial`.
struct MultinomialOptions {
  bool replacement = false;                   ///< Whether a position may be drawn again.
  Generator generator = Generator::global();  ///< The stream that the draw advances.
};
/// `count` i64 positions along the last axis, each drawn in proportion to its weight. The run fails if a
/// weight is negative or not finite, or if too few of a row are positive.
Value multinomial(const Operand& weights, int64_t count, const MultinomialOptions& options = {});

}  // namespace weft
