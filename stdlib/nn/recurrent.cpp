#include "weft/nn/recurrent.h"

#include "common.h"
#include "weft/control_flow.h"
#include "weft/nn/layers.h"

namespace weft::nn {
namespace {

using detail::Gates;
using Values = std::vector<Value>;

Gates plain(Recurrence nonlinearity) { return nonlinearity == Recurrence::relu ? Gates::relu : Gates::tanh; }

Gates gated(Gates gates, Recurrence nonlinearity) {
  if (nonlinearity != Recurrence::tanh) fail("only RNN and RNNCell have a choice of nonlinearity");
  return gates;
}

Values parts_of(const std::optional<Value>& h) { return h ? Values{*h} : Values{}; }
Values parts_of(const std::optional<LSTMState>& state) {
  return state ? Values{state->h, state->c} : Values{};
}

/// The part of the gates that needs no state, so that one matmul makes it for all steps.
Value project(Gates gates, const CellWeights& weights, const Value& x) {
  if (!weights.bias_ih || !weights.bias_hh) return linear(x, weights.weight_ih);
  // A GRU multiplies a part of the second bias by its reset gate.
  return linear(x, weights.weight_ih,
                gates == Gates::gru ? Value(*weights.bias_ih) : *weights.bias_ih + *weights.bias_hh);
}

Values advance(Gates gates, const CellWeights& weights, const Value& projected, const Values& state) {
  const Value& h = state[0];
  if (gates == Gates::gru) {
    const Values from_x = split(projected, h.shape(-1), -1),
                 from_h = split(linear(h, weights.weight_hh, operand(weights.bias_hh)), h.shape(-1), -1);
    const Value reset = sigmoid(from_x[0] + from_h[0]), update = sigmoid(from_x[1] + from_h[1]),
                candidate = tanh(from_x[2] + reset * from_h[2]);
    return {candidate + update * (h - candidate)};
  }
  const Value total = linear(h, weights.weight_hh) + projected;
  if (gates != Gates::lstm) return {gates == Gates::relu ? relu(total) : tanh(total)};
  const Values gate = split(total, state[1].shape(-1), -1);  // input, forget, candidate, output
  const Value c = sigmoid(gate[1]) * state[1] + sigmoid(gate[0]) * tanh(gate[2]),
              next = sigmoid(gate[3]) * tanh(c);
  return {weights.weight_hr ? linear(next, *weights.weight_hr) : next, c};
}

/// One direction of one layer, on [steps, batch, features]. A sequence keeps its state where `is_real` is
/// false.
Unrolled<Values> unroll(Gates gates, const CellWeights& weights, const Value& x, const Values& initial,
                        const std::optional<Value>& is_real, bool reverse) {
  Values sequences{project(gates, weights, x)};
  if (is_real) sequences.push_back(*is_real);
  const auto [last, outputs] = scan(
      [&](const Values& state, const Values& now) {
        Values next = advance(gates, weights, now[0], state);
        if (is_real)
          for (size_t i = 0; i < next.size(); ++i) next[i] = where(now[1], next[i], state[i]);
        return std::pair{next, next[0]};
      },
      initial, sequences, {.reverse = reverse});
  return {is_real ? where(*is_real, outputs, 0) : outputs, last};
}

/// Bools of [steps, batch, 1].
Value within_lengths(const Scope& scope, const Operand& lengths, const Value& sequence) {
  const int64_t steps = sequence.shape(0), batch = sequence.shape(1);
  const TensorType type = lengths.type();
  if (!is_integer(type.dtype) || type.size() != batch || type.shape.size() > 1)
    scope.fail(fmt::format("expected the lengths as integers of [{}], found {}", batch, to_string(type)));
  const Value ends = reshape(cast(lengths, i64), {batch, 1});
  check(ends >= 0 && ends <= steps, scope.label(fmt::format("a length is outside [0, {}]", steps)));
  if (is_bounded(sequence, 0))
    check(ends <= count_along(sequence, 0), scope.label("a length is past the last step"));
  return reshape(arange(steps), {steps, 1, 1}) < ends;
}

}  // namespace

namespace detail {

RecurrentModule::RecurrentModule(std::string kind, Gates gates, int64_t hidden_size, int64_t proj_size)
    : Module(std::move(kind)),
      gates_(gates),
      hidden_size_(at_least(1, hidden_size, this->kind(), "hidden_size")),
      proj_size_(at_least(0, proj_size, this->kind(), "proj_size")) {
  if (proj_size > 0 && gates != Gates::lstm) fail("{}: only an LSTM has a proj_size", this->kind());
}

CellWeights RecurrentModule::add_weights(const std::string& suffix, int64_t input_size, bool has_bias,
                                         DType dtype) const {
  const auto add = [&](const std::string& name, Shape shape) {
    return within_fan(parameter(name + suffix, Tensor(dtype, std::move(shape))), hidden_size_);
  };
  const int64_t rows = hidden_size_ * (gates_ == Gates::lstm ? 4 : gates_ == Gates::gru ? 3 : 1);
  CellWeights weights{add("weight_ih", {rows, at_least(1, input_size, kind(), "input_size")}),
                      add("weight_hh", {rows, width()})};
  if (has_bias) {
    weights.bias_ih = add("bias_ih", {rows});
    weights.bias_hh = add("bias_hh", {rows});
  }
  if (proj_size_ > 0) weights.weight_hr = add("weight_hr", {proj_size_, hidden_size_});
  return weights;
}

Values RecurrentModule::initial_state(const Scope& scope, Values given, const Shape& leading,
                                      DType dtype) const {
  for (size_t part = 0; part < (gates_ == Gates::lstm ? 2 : 1); ++part) {
    TensorType type{dtype, leading};
    type.shape.push_back(part == 0 ? width() : hidden_size_);
    if (part == given.size()) given.push_back(zeros(type.shape, dtype));
    if (given[part].type() != type)
      scope.fail(fmt::format("expected the state {} as {}, found {}", part == 0 ? 'h' : 'c', to_string(type),
                             to_string(given[part].type())));
  }
  return given;
}

Cell::Cell(std::string kind, Gates gates, int64_t input_size, int64_t hidden_size, bool has_bias, DType dtype)
    : RecurrentModule(std::move(kind), gates, hidden_size),
      weights(add_weights("", input_size, has_bias, dtype)) {}

Values Cell::step(const Operand& x, Values state) const {
  const ModuleScope module = enter(x);
  const Scope scope(kind(), x);
  const Value input = x.value();
  if (const int64_t features = weights.weight_ih.shape()[1];
      input.rank() < 1 || input.rank() > 2 || input.shape(-1) != features)
    scope.fail(fmt::format("expected [batch, {0}] or [{0}], found {1}", features, to_string(input.type())));
  const Value projected = project(gates(), weights, input);
  const Shape leading(input.shape().begin(), input.shape().end() - 1);
  return advance(gates(), weights, projected,
                 initial_state(scope, std::move(state), leading, projected.dtype()));
}

Stack::Stack(std::string kind, Gates gates, int64_t input_size, int64_t hidden_size,
             const RNNOptions& options)
    : RecurrentModule(std::move(kind), gates, hidden_size, options.proj_size), options_(options) {
  probability(options.dropout, this->kind());
  const int64_t directions = options.bidirectional ? 2 : 1;
  for (int64_t layer = 0; layer < at_least(1, options.num_layers, this->kind(), "num_layers"); ++layer)
    for (int64_t direction = 0; direction < directions; ++direction)
      weights.push_back(add_weights(fmt::format("_l{}{}", layer, direction == 1 ? "_reverse" : ""),
                                    layer == 0 ? input_size : directions * width(), options.bias,
                                    options.dtype));
}

Unrolled<Values> Stack::run(const Operand& x, Values initial, const std::optional<Operand>& lengths) const {
  const ModuleScope module = enter(x);
  const Scope scope(kind(), x);
  Value sequence = x.value();
  if (const int64_t features = weights[0].weight_ih.shape()[1];
      sequence.rank() < 2 || sequence.rank() > 3 || sequence.shape(-1) != features)
    scope.fail(fmt::format("expected [{0}, {1}] or [steps, {1}], found {2}",
                           options_.batch_first ? "batch, steps" : "steps, batch", features,
                           to_string(sequence.type())));
  const bool is_single = sequence.rank() == 2;
  sequence = is_single ? unsqueeze(sequence, 1) : options_.batch_first ? transpose(sequence, 0, 1) : sequence;
  const int64_t batch = sequence.shape(1), count = std::ssize(weights),
                directions = count / options_.num_layers;
  initial = initial_state(scope, std::move(initial), is_single ? Shape{count} : Shape{count, batch},
                          promote_types(sequence.dtype(), options_.dtype));

  std::optional<Value> is_real;
  if (lengths) {
    is_real = within_lengths(scope, *lengths, sequence);
    sequence = where(*is_real, sequence, 0);  // a NaN in the padding would reach the weights' gradients
  }
  std::vector<Values> ends(initial.size());
  for (int64_t first = 0; first < count; first += directions) {
    if (first > 0 && options_.dropout > 0) sequence = dropout(sequence, options_.dropout, is_training());
    Values outputs;
    for (int64_t cell = first; cell < first + directions; ++cell) {
      Values start;
      for (const Value& part : initial)
        start.push_back(reshape(select(part, 0, cell), {batch, part.shape(-1)}));
      const auto [output, end] = unroll(gates(), weights[cell], sequence, start, is_real, cell > first);
      outputs.push_back(output);
      for (size_t part = 0; part < end.size(); ++part) ends[part].push_back(end[part]);
    }
    sequence = concat(outputs, -1);
  }
  for (size_t part = 0; part < ends.size(); ++part)
    initial[part] = reshape(stack(ends[part]), initial[part].shape());
  return {is_single              ? squeeze(sequence, 1)
          : options_.batch_first ? transpose(sequence, 0, 1)
                                 : sequence,
          initial};
}

}  // namespace detail

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell("RNNCell", plain(options.nonlinearity), input_size, hidden_size, options.bias, options.dtype) {}

Value RNNCell::operator()(const Operand& x, const std::optional<Value>& h) const {
  return step(x, parts_of(h))[0];
}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell("GRUCell", gated(Gates::gru, options.nonlinearity), input_size, hidden_size, options.bias,
           options.dtype) {}

Value GRUCell::operator()(const Operand& x, const std::optional<Value>& h) const {
  return step(x, parts_of(h))[0];
}

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell("LSTMCell", gated(Gates::lstm, options.nonlinearity), input_size, hidden_size, options.bias,
           options.dtype) {}

LSTMState LSTMCell::operator()(const Operand& x, const std::optional<LSTMState>& state) const {
  const Values next = step(x, parts_of(state));
  return {next[0], next[1]};
}

RNN::RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : Stack("RNN", plain(options.nonlinearity), input_size, hidden_size, options) {}

Unrolled<Value> RNN::operator()(const Operand& x, const SequenceOptions<Value>& options) const {
  const auto [output, state] = run(x, parts_of(options.initial), options.lengths);
  return {output, state[0]};
}

GRU::GRU(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : Stack("GRU", gated(Gates::gru, options.nonlinearity), input_size, hidden_size, options) {}

Unrolled<Value> GRU::operator()(const Operand& x, const SequenceOptions<Value>& options) const {
  const auto [output, state] = run(x, parts_of(options.initial), options.lengths);
  return {output, state[0]};
}

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : Stack("LSTM", gated(Gates::lstm, options.nonlinearity), input_size, hidden_size, options) {}

Unrolled<LSTMState> LSTM::operator()(const Operand& x, const SequenceOptions<LSTMState>& options) const {
  const auto [output, state] = run(x, parts_of(options.initial), options.lengths);
  return {output, {state[0], state[1]}};
}

}  // namespace weft::nn
