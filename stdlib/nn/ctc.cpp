// The forward algorithm of connectionist temporal classification. A target of `n` labels has `2 n + 1`
// states: its labels, and a blank before, between and after them.

#include <limits>

#include "loss_call.h"
#include "weft/control_flow.h"
#include "weft/grad.h"

namespace weft::nn {
namespace {

constexpr double impossible = -std::numeric_limits<double>::infinity();

/// `log(exp(a) + exp(b) + ...)`, whose gradient is 0, not NaN, where all are impossible.
Value log_of_sum(const std::vector<Value>& terms) {
  Value peak = terms.front();
  for (const Value& term : terms) peak = maximum(peak, term);
  const Value is_impossible = peak == impossible, shift = where(is_impossible, 0, stop_gradient(peak));
  Value total = cast(is_impossible, peak.dtype());
  for (const Value& term : terms) total += exp(term - shift);
  return where(is_impossible, impossible, shift + log(total));
}

/// Each state's predecessor at this distance.
Value before(const Value& states, int64_t distance, Scalar filler) {
  return slice(pad(states, {distance, 0}, {.value = filler}), 1, 0, states.shape(1));
}

/// One i64 for each example, as a column.
Value lengths_column(const LossCall& call, std::string_view name, const Operand& given, const Value& x) {
  const TensorType type = given.type();
  if (!is_integer(type.dtype) || type.shape.size() > 1 || type.size() != x.shape(1))
    call.fail(fmt::format("{} must be {} integers, one for each example, but are {}", name, x.shape(1),
                          to_string(type)));
  return expand_as(reshape(cast(given, i64), {type.size(), 1}), unsqueeze(sum(x, {0, 2}), 1));
}

/// A row of labels for each example, of a fixed size.
Value label_rows(const LossCall& call, const Operand& targets, const Value& counts, int64_t steps) {
  const TensorType type = targets.type();
  const bool has_rows = type.shape.size() == 2 && type.shape[0] == counts.shape(0);
  if (!is_integer(type.dtype) || (!has_rows && type.shape.size() != 1))
    call.fail(fmt::format("the targets must be integers, in a vector or in {} rows, but are {}",
                          counts.shape(0), to_string(type)));
  const Value labels = cast(targets, i64), ends = has_rows ? counts : cumsum(counts, 0);
  check(counts >= 0 && counts <= type.shape.back() && ends <= lengths(labels, -1),
        call.label("a target's length is negative, or reaches past the targets"));
  // No path spells more labels than it has steps.
  const int64_t width = std::min(type.shape.back(), steps);
  if (has_rows) return slice(padded(labels), 1, 0, width);
  return index_select(padded(labels), 0, minimum(padded(ends - counts) + arange(width), type.shape[0] - 1));
}

}  // namespace

Value ctc_loss(const Operand& log_probabilities, const Operand& targets, const Operand& input_lengths,
               const Operand& target_lengths, const CTCOptions& options) {
  const LossCall call("ctc_loss", log_probabilities);
  if (call.x.rank() != 2 && call.x.rank() != 3)
    call.fail(fmt::format("expected [time, examples, classes] or [time, classes], found {}",
                          to_string(log_probabilities.type())));
  const Value x = call.x.rank() == 3 ? call.x : unsqueeze(call.x, 1);
  const int64_t steps = x.shape(0), examples = x.shape(1), classes = x.shape(2);
  if (options.blank < 0 || options.blank >= classes)
    call.fail(fmt::format("the blank is {}, but there are {} classes", options.blank, classes));
  const Value given_durations = lengths_column(call, "input_lengths", input_lengths, x),
              given_counts = lengths_column(call, "target_lengths", target_lengths, x);
  check(given_durations >= 0 && unsqueeze(given_durations, 0) <= lengths(x, 0),
        call.label("an input's length is negative, or more than there are steps"));

  // From here on all sizes are fixed, and an absent example is one without steps or labels.
  const Value durations = padded(given_durations), counts = padded(given_counts);
  const Value rows = label_rows(call, targets, given_counts, steps),
              is_label = arange(rows.shape(1)) < counts;
  check(!is_label || (rows >= 0 && rows < length(x, 2) && rows != options.blank),
        call.label("a label is the blank, or is not one of the classes"));
  const Value blanks = full_like(rows, options.blank);
  const Value symbols =
      pad(flatten(stack({blanks, where(is_label, rows, blanks)}, 2), 1), {0, 1}, {.value = options.blank});
  const int64_t states = symbols.shape(1);
  const Value may_skip = symbols != before(symbols, 2, options.blank);
  const Value is_running = reshape(arange(steps), {steps, 1, 1}) < durations;
  const Value emissions =
      where(is_running, gather(padded(x), 2, expand(symbols, {steps, examples, states})), 0);

  const auto advance = [&](const Value& scores, const std::pair<Value, Value>& step) {
    const Value arrived = log_of_sum(
        {scores, before(scores, 1, impossible), where(may_skip, before(scores, 2, impossible), impossible)});
    return std::pair{where(step.second, arrived + step.first, scores), std::tuple()};
  };
  const Value start = where(arange(states) == 0, zeros({examples, states}, x.dtype()), impossible);
  const Value scores = scan(advance, start, std::pair{emissions, is_running}).first;
  const auto score_of = [&](const Value& state) {
    return max(where(arange(states) == state, scores, impossible), 1, true);
  };
  Value losses = expand_as(0 - log_of_sum({score_of(2 * counts), score_of(2 * counts - 1)}), given_counts);
  if (options.zero_infinity) losses = where(losses == -impossible, 0, losses);
  if (options.reduction == Reduction::mean) losses /= maximum(given_counts, 1);
  return call.reduce(squeeze(losses, call.x.rank() == 3 ? Axes(1) : Axes()), options.reduction);
}

}  // namespace weft::nn
