#pragma once

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// What an LSTM carries from step to step. The others carry one `Value`.
struct LSTMState {
  Value h, c;
};

namespace detail {

enum class Gates : uint8_t { tanh, relu, lstm, gru };

/// The parameters of a cell, or of one direction of one layer.
struct CellWeights {
  Variable weight_ih, weight_hh;
  std::optional<Variable> bias_ih, bias_hh, weight_hr;
};

/// What cells and layers share.
class RecurrentModule : public Module {
 protected:
  RecurrentModule(std::string kind, Gates gates, int64_t hidden_size, int64_t proj_size = 0);
  /// Adds parameters whose names end in `suffix`.
  CellWeights add_weights(const std::string& suffix, int64_t input_size, bool has_bias, DType dtype) const;
  /// `given` if its parts are [leading..., their widths], or zeros if it is empty.
  std::vector<Value> initial_state(const Scope& scope, std::vector<Value> given, const Shape& leading,
                                   DType dtype) const;
  /// The width of an output.
  int64_t width() const { return proj_size_ > 0 ? proj_size_ : hidden_size_; }
  Gates gates() const { return gates_; }

 private:
  Gates gates_;
  int64_t hidden_size_, proj_size_;
};

class Cell : public RecurrentModule {
 public:
  /// Each has a block of `hidden_size` rows for each gate, in PyTorch's order.
  CellWeights weights;

 protected:
  Cell(std::string kind, Gates gates, int64_t input_size, int64_t hidden_size, bool has_bias, DType dtype);
  std::vector<Value> step(const Operand& x, std::vector<Value> state) const;
};

}  // namespace detail

enum class Recurrence : uint8_t { tanh, relu };

struct CellOptions {
  bool bias = true;
  /// Only for `RNNCell`.
  Recurrence nonlinearity = Recurrence::tanh;
  DType dtype = default_dtype();
};

// A cell maps [batch, input_size], or one example, and a state to the next state. A missing state is zeros.

struct RNNCell : detail::Cell {
  RNNCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  Value operator()(const Operand& x, const std::optional<Value>& h = {}) const;
};

struct GRUCell : detail::Cell {
  GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  Value operator()(const Operand& x, const std::optional<Value>& h = {}) const;
};

struct LSTMCell : detail::Cell {
  LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  LSTMState operator()(const Operand& x, const std::optional<LSTMState>& state = {}) const;
};

struct RNNOptions {
  int64_t num_layers = 1;
  /// Only for `RNN`.
  Recurrence nonlinearity = Recurrence::tanh;
  bool bias = true;
  /// Whether a sequence is [batch, steps, features] and not [steps, batch, features].
  bool batch_first = false;
  /// Between layers.
  double dropout = 0;
  bool bidirectional = false;
  /// Only for `LSTM`: if not 0, `h` is projected to this width.
  int64_t proj_size = 0;
  DType dtype = default_dtype();
};

/// A state is [layers * directions, batch, width].
template <class Carried>
struct SequenceOptions {
  /// By default zeros.
  std::optional<Carried> initial;
  /// Integers, [batch]: where each sequence ends. What lies beyond is ignored and its outputs are zeros, as
  /// with PyTorch's packed sequences. One outside `[0, steps]` fails the run.
  std::optional<Operand> lengths;
};

template <class Carried>
struct Unrolled {
  /// The last layer's `h` at each step, with both directions side by side.
  Value output;
  /// Where each layer and direction ended.
  Carried state;
};

namespace detail {

class Stack : public RecurrentModule {
 public:
  /// For each layer, and within it each direction.
  std::vector<CellWeights> weights;

 protected:
  Stack(std::string kind, Gates gates, int64_t input_size, int64_t hidden_size, const RNNOptions& options);
  Unrolled<std::vector<Value>> run(const Operand& x, std::vector<Value> initial,
                                   const std::optional<Operand>& lengths) const;

 private:
  RNNOptions options_;
};

}  // namespace detail

// A layer is a loop in the graph, so compile time does not grow with the steps. It also takes a single
// sequence, [steps, features].

struct RNN : detail::Stack {
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  Unrolled<Value> operator()(const Operand& x, const SequenceOptions<Value>& options = {}) const;
};

struct GRU : detail::Stack {
  GRU(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  Unrolled<Value> operator()(const Operand& x, const SequenceOptions<Value>& options = {}) const;
};

///     nn::LSTM lstm(128, 256, {.num_layers = 2, .batch_first = true});
///     auto [output, state] = lstm(x, {.lengths = lengths});
struct LSTM : detail::Stack {
  LSTM(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  Unrolled<LSTMState> operator()(const Operand& x, const SequenceOptions<LSTMState>& options = {}) const;
};

}  // namespace weft::nn
