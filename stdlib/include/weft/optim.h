#pragma once

// Optimisers add their update to the graph, so that it fuses with the backward pass and runs in place. They
// give PyTorch's numbers. The learning rate and the step counts are variables: changing them compiles
// nothing.

#include <functional>
#include <string>
#include <vector>

#include "weft/ops.h"

namespace weft::optim {

class Optimizer {
 public:
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;
  virtual ~Optimizer() = default;

  /// Adds the gradient of `loss` and one update of the trainable parameters to the current graph.
  void minimize(const Operand& loss) const;
  /// Adds one update from gradients of your own, one for each of `parameters()`.
  void apply(const std::vector<Value>& gradients, Location where = Location::current()) const;

  const std::vector<Variable>& parameters() const { return parameters_; }
  double lr() const;
  void set_lr(double lr) const;

 protected:
  Optimizer(std::vector<Variable> parameters, double lr);

  /// Zeros in the shape of each parameter, named "PARAMETER.suffix", in at least f32.
  std::vector<Variable> state_for_each(const std::string& suffix) const;

  /// What an update knows beyond its parameter, in f64.
  struct Progress {
    Value lr;     ///< of rank 0
    Value steps;  ///< for each parameter, how many updates it has had, this one included
  };
  /// Maps the position of a parameter, its value and its gradient, both in at least f32, to its next value.
  using Update = std::function<Value(size_t position, const Value& value, const Value& gradient)>;
  virtual Update update(const Progress& progress) const = 0;

 private:
  std::vector<Variable> parameters_;
  Variable lr_, steps_;
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  explicit SGD(std::vector<Variable> parameters, const SGDOptions& options = {});

 private:
  Update update(const Progress& progress) const override;
  SGDOptions options_;
  std::vector<Variable> velocities_;
};

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  /// Added to the gradient, as an L2 penalty.
  double weight_decay = 0;
};

class Adam : public Optimizer {
 public:
  explicit Adam(std::vector<Variable> parameters, const AdamOptions& options = {});

 private:
  Update update(const Progress& progress) const override;
  AdamOptions options_;
  std::vector<Variable> means_, squares_;
};

/// Takes the learning rate from its present value down to `min_lr` along half a cosine.
class CosineAnnealingLR {
 public:
  /// The optimiser must outlive it.
  CosineAnnealingLR(const Optimizer& optimizer, int64_t steps, double min_lr = 0);
  /// Call it on the host, after each step or epoch.
  void step();

 private:
  const Optimizer* optimizer_;
  int64_t steps_, done_ = 0;
  double max_lr_, min_lr_;
};

}  // namespace weft::optim
