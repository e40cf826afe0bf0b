#include "ops/common.h"

namespace weft::onnx {
namespace {

// A longer loop that cannot stay a loop is refused.
constexpr int64_t max_unrolled_steps = 1024;

Values values_of(std::span<const Datum> data) {
  Values values;
  for (const Datum& datum : data) values.push_back(datum.value());
  return values;
}

/// Passes values into and out of a body. Any of them may depend on whatever has gone in or come out.
class Flow {
 public:
  explicit Flow(const Node& node) : invocation_(Invocation::of(node)) { note(invocation_.inputs); }

  Data data(const Values& values) const {
    Data result;
    for (const Value& value : values) result.push_back({value, sources_});
    return result;
  }
  /// The outputs of a graph, which must be at least `count`.
  Data run(const std::string& attribute, const Data& arguments, size_t count) {
    Data results = invocation_.run(attribute, arguments);
    if (results.size() < count) fail("its {} has {} outputs, but needs {}", attribute, results.size(), count);
    note(results);
    return results;
  }

 private:
  void note(const Data& data) {
    for (const Datum& datum : data) sources_.insert(datum.sources.begin(), datum.sources.end());
  }

  const Invocation& invocation_;
  std::set<std::string> sources_;
};

Values joined(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types(values.size());
  std::ranges::transform(values, types.begin(), &Value::type);
  return types;
}

/// Notes the comparisons that a known condition is made of, within a few nodes.
void note_decisions(const Invocation& user, size_t position, int depth = 6) {
  static const std::set<std::string> comparisons{"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"};
  const std::optional<Invocation> maker = user.producer(position);
  if (!maker || depth == 0 || std::ranges::count(maker->inputs, nullptr, &Datum::known) > 0) return;
  if (comparisons.contains(maker->operation.op))
    user.importer.decisions.emplace_back(*maker->inputs[0].known(), *maker->inputs[1].known());
  else
    for (size_t i = 0; i < maker->inputs.size(); ++i) note_decisions(*maker, i, depth - 1);
}

Data branch(const Node& node) {
  Flow flow(node);
  if (node.is_constant(0)) {
    note_decisions(Invocation::of(node), 0);
    return flow.run(constant_number(node, 0).as<bool>() ? "then_branch" : "else_branch", {}, 0);
  }
  std::vector<TensorType> types;
  const auto arm = [&](const std::string& name) {
    return [&, name] {
      const Values results = values_of(flow.run(name, {}, node.output_count()));
      if (!types.empty() && types != types_of(results))
        Invocation::of(node).input(0).constant("as the branches differ in shape, the condition");
      types = types_of(results);
      return results;
    };
  };
  const Values results = cond(node[0], arm("then_branch"), arm("else_branch"));
  return flow.data(results);
}

/// It is a `scan` if its number of steps is known, or else a `while_loop`. If its body needs what changes
/// from step to step to be known at import, or changes a shape or a sequence, it is unrolled.
class Loop {
 public:
  explicit Loop(const Node& node) : node_(node), flow_(node), has_condition_(node.has_input(1)) {
    const Data& inputs = Invocation::of(node).inputs;
    initial_.assign(inputs.begin() + std::min<size_t>(inputs.size(), 2), inputs.end());
    stacks_ = Invocation::of(node).subgraph("body").outputs.size() > 1 + initial_.size();
  }

  Data results() {
    const bool starts_known =
        (!node_.has_input(0) || node_.is_constant(0)) && (!has_condition_ || node_.is_constant(1));
    if (!starts_known && !stacks_) return as_while();
    const int64_t most =
        node_.has_input(0) ? std::max<int64_t>(constant_number(node_, 0).as<int64_t>(), 0) : INT64_MAX;
    const int64_t steps = !has_condition_ || constant_number(node_, 1).as<bool>() ? most : 0;
    try {
      if (auto all = steps <= INT32_MAX ? as_scan(steps) : std::nullopt) return *all;
      if (!stacks_) return as_while();
    } catch (const Error& error) {
      if (auto all = unrolled(steps, false)) return *all;
      if (is_past_limit_)
        fail("it must be unrolled, but takes more than the limit of {} trips. As a loop: {}",
             max_unrolled_steps, error.what());
      throw;
    }
    if (auto all = unrolled(steps, true)) return *all;
    if (is_past_limit_)
      fail(
          "it must be unrolled to find the length of its stacked outputs, but takes more than the limit of "
          "{} trips",
          max_unrolled_steps);
    fail("the length of its stacked outputs is not known at import");
  }

 private:
  /// Leaves the trace of a `scan`.
  struct MayEndEarly : std::exception {};

  /// The condition, the next state and the outputs of one step.
  Data step(const Datum& number, const Data& state) {
    Data arguments{number, {Tensor::scalar(true)}};
    arguments.insert(arguments.end(), state.begin(), state.end());
    Data results = flow_.run("body", arguments, 1 + state.size());
    if (!has_condition_) results[0] = arguments[1];
    return results;
  }

  std::optional<Data> as_scan(int64_t steps) {
    const auto body = [&](const Values& state, const Value& number) {
      const Data results = step({number}, flow_.data(state));
      if (results[0].known() == nullptr || !results[0].known()->item<bool>()) throw MayEndEarly();
      return std::pair{values_of(std::span(results).subspan(1, state.size())),
                       values_of(std::span(results).subspan(1 + state.size()))};
    };
    try {
      const auto [last, stacked] = scan(body, values_of(initial_), arange(steps));
      return flow_.data(joined(last, stacked));
    } catch (const MayEndEarly&) {
      return std::nullopt;
    }
  }

  // Its state starts with the step's number and the condition.
  Data as_while() {
    const Value most = node_.has_input(0) ? reshape(node_[0], {}) : scalar(INT64_MAX);
    const auto body = [&](const Values& state) {
      Values next = values_of(step({state[0]}, flow_.data({state.begin() + 2, state.end()})));
      next[0] = reshape(next[0], {});
      return joined({state[0] + 1}, next);
    };
    const Values last = while_loop(
        [&](const Values& state) { return state[1] & (state[0] < most); }, body,
        joined({scalar(0), has_condition_ ? reshape(node_[1], {}) : scalar(true)}, values_of(initial_)));
    return flow_.data({last.begin() + 2, last.end()});
  }

  /// Nothing if it does not end in time. A condition that is not known is an error only if it `insists`.
  std::optional<Data> unrolled(int64_t steps, bool insists) {
    if (steps == 0 && stacks_) return std::nullopt;
    Data state = initial_;
    std::vector<Values> stacked;
    for (int64_t number = 0; number < steps; ++number) {
      is_past_limit_ = number == max_unrolled_steps;
      if (is_past_limit_) return std::nullopt;
      const Data results = step({Tensor::scalar(number)}, state);
      std::copy_n(results.begin() + 1, state.size(), state.begin());
      stacked.resize(results.size() - 1 - state.size());
      for (size_t i = 0; i < stacked.size(); ++i) stacked[i].push_back(results[1 + state.size() + i].value());
      if (results[0].known() == nullptr && !insists) return std::nullopt;
      if (!results[0].constant("as outputs are stacked, the condition").item<bool>()) break;
    }
    for (const Values& each : stacked) state.push_back(flow_.data({stack(each)})[0]);
    return state;
  }

  const Node& node_;
  Flow flow_;
  bool has_condition_, stacks_ = false, is_past_limit_ = false;
  Data initial_;
};

/// `x` with one of its axes moved.
Value moved(const Value& x, int64_t from, int64_t to) {
  Shape order = count_up(0, x.rank());
  order.erase(order.begin() + axis_in(x.rank(), from));
  order.insert(order.begin() + axis_in(x.rank(), to), axis_in(x.rank(), from));
  return permute(x, order);
}

Values scan_once(const Node& node, Flow& flow, Values state) {
  const int64_t carried = std::ssize(state) - positive(node, "num_scan_inputs");
  if (carried < 0) fail("it has fewer inputs than num_scan_inputs");
  const auto option = [&](const std::string& name, size_t i) {
    const Shape all = node.integers(name);
    return i < all.size() ? all[i] : 0;
  };
  Values sequences(state.begin() + carried, state.end());
  state.resize(carried);
  for (size_t i = 0; Value& each : sequences) {
    each = moved(each, option("scan_input_axes", i), 0);
    if (option(node.opset() < 9 ? "directions" : "scan_input_directions", i++) != 0) each = flip(each, 0);
  }
  const auto body = [&](const Values& carry, const Values& slices) {
    const Values results = values_of(flow.run("body", flow.data(joined(carry, slices)), carried));
    return std::pair{Values(results.begin(), results.begin() + carried),
                     Values(results.begin() + carried, results.end())};
  };
  auto [last, stacked] = scan(body, state, sequences);
  for (size_t i = 0; i < stacked.size(); ++i)
    last.push_back(moved(option("scan_output_directions", i) != 0 ? flip(stacked[i], 0) : stacked[i], 0,
                         option("scan_output_axes", i)));
  return last;
}

// In opset 8 every operand starts with a batch axis.
Data scan_of(const Node& node) {
  Flow flow(node);
  const std::span inputs(Invocation::of(node).inputs);
  if (node.opset() >= 9) return flow.data(scan_once(node, flow, values_of(inputs)));
  if (node.has_input(0) || inputs.empty()) fail("weft scans only sequences of one length");
  const auto row = [&](const std::tuple<>& none, const Values& slices) {
    return std::pair{none, scan_once(node, flow, slices)};
  };
  return flow.data(scan(row, std::tuple(), values_of(inputs.subspan(1))).second);
}

}  // namespace

Ops control_flow_ops() {
  return {
      {"If", "else_branch then_branch", {}, branch},
      {"Loop", "body", {}, [](const Node& node) { return Loop(node).results(); }},
      {"Scan",
       "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions",
       {},
       scan_of},
  };
}

}  // namespace weft::onnx
