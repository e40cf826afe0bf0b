#pragma once

// A random graph is a list of steps. Each draws from a generator of its own and sees only the types of the
// earlier results, so any step can be left out, and its result made an input, without changing the others.

#include <functional>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "weft/weft.h"

namespace weft::testing {

struct Recipe {
  explicit Recipe(uint64_t seed);

  /// What the floats of the inputs are: all within 1.5, of many magnitudes, or with a few NaNs and
  /// infinities.
  enum class Numbers : uint8_t { ordinary, wide, non_finite };
  struct Step {
    bool is_kept = true;
    TensorType type;         ///< of its result, once it has been built
    std::set<size_t> reads;  ///< earlier steps
  };
  uint64_t seed;
  DType precision;  ///< of most floats: f32 or f64
  Numbers numbers;
  std::vector<Step> steps;
  /// How far the device moves attention and its gradients, if that is more than other results.
  double attention_rounding = 0;
  /// Whether the exemptions that docs/numerics.md gives to cuDNN apply.
  bool has_real_cudnn = false;
};

/// A recipe, built.
struct RandomGraph {
  Graph graph;
  std::vector<Tensor> inputs;
  std::vector<Variable> state;  ///< what the graph may assign
};

/// With a `noise` seed other than 0, each result that compiled code may round differently is moved a little.
RandomGraph build(Recipe& recipe, uint64_t noise = 0);

/// What a step builds with.
class Builder {
 public:
  Builder(Recipe& recipe, uint64_t noise)
      : recipe_(recipe), noise_(noise), engine_(recipe.seed), noise_engine_(noise) {}
  RandomGraph build() &&;

  /// In `[0, count)`.
  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T choose(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  int64_t extent();
  Shape shape();
  Shape permutation(int64_t rank);
  DType precision() const { return recipe_.precision; }

  /// An earlier result that `accept` takes, most often a recent one.
  std::optional<Value> find(const std::function<bool(const TensorType&)>& accept);
  Value any(int64_t min_rank = 0);
  Value floats(int64_t min_rank = 0);
  /// A new input, variable or constant.
  Value fresh(const TensorType& type);
  /// An old or a new value of exactly this type.
  Value of_type(const TensorType& type);
  /// One that broadcasts to it.
  Value beside(const TensorType& type);
  /// i64s in `[0, bound)`.
  Value indices(const Shape& shape, int64_t bound);
  const Variable& state() { return result_.state[below(std::ssize(result_.state))]; }
  const Generator& generator() const { return generator_; }

  /// Marks a result whose last bits may differ between the interpreter and compiled code.
  Value inexact(const Value& value, double rounding = 0);
  /// The value with zeros for NaNs and infinities, for the operands that docs/numerics.md exempts.
  Value finite(const Value& value) const;
  Recipe::Numbers numbers() const { return recipe_.numbers; }
  double attention_rounding() const { return recipe_.attention_rounding; }
  bool has_real_cudnn() const { return recipe_.has_real_cudnn; }
  /// Takes a few steps in the body of a loop or a branch, and returns values of these types.
  std::vector<Value> body(const std::vector<Value>& arguments, const std::vector<TensorType>& results);
  int depth() const { return depth_; }

 private:
  struct Slot {
    TensorType type;
    Value value;
  };
  Tensor random_tensor(const TensorType& type);
  Value input(const TensorType& type);
  void spread(const Tensor& input) const;

  Recipe& recipe_;
  uint64_t noise_;
  std::mt19937_64 engine_, noise_engine_;
  RandomGraph result_;
  Generator generator_;
  std::vector<Slot> pool_;
  size_t step_ = 0;
  int depth_ = 0;
};

/// Adds one random op, or a few that belong together.
Value take_step(Builder& builder);

}  // namespace weft::testing
