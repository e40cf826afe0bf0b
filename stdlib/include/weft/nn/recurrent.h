#pragma once

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// What an LSTM carries from step to step. The others carry one `Value`.
struct LSTMState {
  Value h, c;  ///< The hidden state, which is also the output, and the cell state.
};

/// The parameters of a cell, or of one direction of one layer.
struct CellWeights {
  Variable weight_ih, weight_hh;             ///< For the input, and for the last `h`.
  std::optional<Variable> bias_ih, bias_hh;  ///< Added to those two products.
  std::optional<Variable> weight_hr;         ///< The projection of an LSTM with `proj_size`.
};

namespace detail {

enum class Gates : uint8_t { tanh, relu, lstm, gru };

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
  CellWeights weights;  ///< Each has a block of `hidden_size` rows for each gate, in PyTorch's order.

 protected:
  Cell(std::string kind, Gates gates, int64_t input_size, int64_t hidden_size, bool has_bias, DType dtype);
  std::vector<Value> step(const Operand& x, std::vector<Value> state) const;
};

}  // namespace detail

/// The nonlinearity of `RNN` and `RNNCell`.
enum class Recurrence : uint8_t { tanh, relu };

/// The options of `RNNCell`, `GRUCell` and `LSTMCell`.
struct CellOptions {
  bool bias = true;                            ///< Whether it has `bias_ih` and `bias_hh`.
  Recurrence nonlinearity = Recurrence::tanh;  ///< Only for `RNNCell`.
  DType dtype = default_dtype();               ///< Of the parameters.
};

// A cell maps [batch, input_size], or one example, and a state to the next state. A missing state is zeros.

/// One step of `h = nonlinearity(linear(x, weight_ih, bias_ih) + linear(h, weight_hh, bias_hh))`.
struct RNNCell : detail::Cell {
  /// The parameters start uniform within `1 / sqrt(hidden_size)`.
  RNNCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  /// The next `h`, [batch, hidden_size].
  Value operator()(const Operand& x, const std::optional<Value>& h = {}) const;
};

/// One step of a gated recurrent unit. Its blocks of rows are reset, update and candidate.
struct GRUCell : detail::Cell {
  /// The parameters start uniform within `1 / sqrt(hidden_size)`.
  GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  /// The next `h`, [batch, hidden_size].
  Value operator()(const Operand& x, const std::optional<Value>& h = {}) const;
};

/// One step of a long short-term memory. Its blocks of rows are input, forget, candidate and output.
struct LSTMCell : detail::Cell {
  /// The parameters start uniform within `1 / sqrt(hidden_size)`.
  LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  /// The next `h` and `c`, each [batch, hidden_size].
  LSTMState operator()(const Operand& x, const std::optional<LSTMState>& state = {}) const;
};

/// The options of `RNN`, `GRU` and `LSTM`.
struct RNNOptions {
  int64_t num_layers = 1;                      ///< Each reads the outputs of the one before.
  Recurrence nonlinearity = Recurrence::tanh;  ///< Only for `RNN`.
  bool bias = true;                            ///< Whether each layer has `bias_ih` and `bias_hh`.
  /// Whether a sequence is [batch, steps, features] and not [steps, batch, features].
  bool batch_first = false;
  double dropout = 0;          ///< Between layers.
  bool bidirectional = false;  ///< Whether each layer also runs backwards, which doubles the output's width.
  int64_t proj_size = 0;       ///< Only for `LSTM`: if not 0, `h` is projected to this width.
  DType dtype = default_dtype();  ///< Of the parameters.
};

/// The options of one call of `RNN`, `GRU` or `LSTM`. A state is [layers * directions, batch, width].
template <class Carried>
struct SequenceOptions {
  std::optional<Carried> initial;  ///< By default zeros.
  /// Integers, [batch]: where each sequence ends. What lies beyond is ignored and its outputs are zeros, as
  /// with PyTorch's packed sequences. One outside `[0, steps]` fails the run.
  std::optional<Operand> lengths;
};

/// What `RNN`, `GRU` and `LSTM` return.
template <class Carried>
struct Unrolled {
  Value output;   ///< The last layer's `h` at each step, with both directions side by side.
  Carried state;  ///< Where each layer and direction ended.
};

namespace detail {

class Stack : public RecurrentModule {
 public:
  std::vector<CellWeights> weights;  ///< For each layer, and within it each direction.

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

/// Layers of `RNNCell` over a sequence.
struct RNN : detail::Stack {
  /// The parameters start uniform within `1 / sqrt(hidden_size)`.
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  /// Runs over [steps, batch, input_size], or [batch, steps, input_size] if `batch_first`.
  Unrolled<Value> operator()(const Operand& x, const SequenceOptions<Value>& options = {}) const;
};

/// Layers of `GRUCell` over a sequence.
struct GRU : detail::Stack {
  /// The parameters start uniform within `1 / sqrt(hidden_size)`.
  GRU(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  /// Runs over [steps, batch, input_size], or [batch, steps, input_size] if `batch_first`.
  Unrolled<Value> operator()(const Operand& x, const SequenceOptions<Value>& options = {}) const;
};

/// Layers of `LSTMCell` over a sequence.
///
///     nn::LSTM lstm(128, 256, {.num_layers = 2, .batch_first = true});
///     auto [output, state] = lstm(x, {.lengths = lengths});
struct LSTM : detail::Stack {
  /// The parameters start uniform within `1 / sqrt(hidden_size)`.
  LSTM(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  /// Runs over [steps, batch, input_size], or [batch, steps, input_size] if `batch_first`.
  Unrolled<LSTMState> operator()(const Operand& x, const SequenceOptions<LSTMState>& options = {}) const;
};

}  // namespace weft::nn
