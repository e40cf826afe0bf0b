#include "bounded/control_flow.h"
#include "ops/collection.h"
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
  const Value condition = detail::at_longest(node[0], "the condition must be one bool");
  const std::array<std::string, 2> names{"then_branch", "else_branch"};
  const auto run = [&](size_t side) { return values_of(flow.run(names[side], {}, node.output_count())); };
  std::optional<size_t> tracing;
  Shape ranks;
  const auto arm = [&](size_t side) {
    return [&, side] {
      tracing = side;
      const Values results = run(side);
      tracing.reset();
      Shape own;
      for (const Value& result : results) own.push_back(result.rank());
      if (side == 1 && own != ranks)
        Invocation::of(node).input(0).constant("as the branches differ in rank, the condition");
      ranks = own;
      return results;
    };
  };
  try {
    return flow.data(detail::cond_of_any_size(condition, arm(0), arm(1)));
  } catch (const ImportError& error) {
    // A side that does not suit these sizes is an error only of a run that takes it.
    if (!tracing || !error.shape_inputs().empty() ||
        Invocation::of(node).importer.refuses(Invocation::of(node).subgraph(names[*tracing]),
                                              *Invocation::of(node).frame.opsets) ||
        std::string_view(error.what()).find("--max-size") != std::string_view::npos)
      throw;
    check(reshape(condition, {}) == (*tracing == 1),
          fmt::format("If: it takes its {}, which does not suit these sizes: {}", names[*tracing],
                      error.what()));
    return flow.data(run(1 - *tracing));
  }
}

/// It is a `scan` if its number of steps is known beforehand, or else a `while_loop`. If its body needs what
/// changes from step to step to be known at import, or changes a shape or a sequence, a short one is
/// unrolled. In any other the axes that change are bounded.
class Loop {
 public:
  explicit Loop(const Node& node) : node_(node), flow_(node), has_condition_(node.has_input(1)) {
    const Data& inputs = Invocation::of(node).inputs;
    initial_.assign(inputs.begin() + std::min<size_t>(inputs.size(), 2), inputs.end());
    stacks_ = Invocation::of(node).subgraph("body").outputs.size() > 1 + initial_.size();
  }

  Data results() {
    const std::optional<int64_t> steps = known_steps();
    const bool begins = !has_condition_ || (node_.is_constant(1) && constant_number(node_, 1).as<bool>());
    try {
      const bool is_counted =
          steps ? *steps <= INT32_MAX
                : begins && node_.has_input(0) && (stacks_ || Invocation::of(node_).input(0).is_size);
      if (auto all = is_counted ? as_scan(steps ? Size(*steps) : greater(sizes_of(node_, 0).at(0), 0))
                                : std::nullopt)
        return *all;
      if (!stacks_ && steps) return as_while(/*may_grow=*/false);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the forms below take more, or fail alike
    }
    if (auto all = steps ? unrolled(*steps) : std::nullopt) return *all;
    return has_sequence() ? collecting() : as_while(/*may_grow=*/true);
  }

 private:
  /// Leaves the trace of a `scan`.
  struct MayEndEarly : std::exception {};

  /// The most steps that it takes, if that and its first condition are known.
  std::optional<int64_t> known_steps() const {
    if ((node_.has_input(0) && !node_.is_constant(0)) || (has_condition_ && !node_.is_constant(1)))
      return std::nullopt;
    if (has_condition_ && !constant_number(node_, 1).as<bool>()) return 0;
    return node_.has_input(0) ? std::max<int64_t>(constant_number(node_, 0).as<int64_t>(), 0) : INT64_MAX;
  }

  /// The condition, the next state and the outputs of one step.
  Data step(const Datum& number, const Data& state) {
    const auto own = static_cast<ptrdiff_t>(state.size() - collections_.size());
    Data arguments{number, {Tensor::scalar(true)}};
    arguments.insert(arguments.end(), state.begin(), state.begin() + own);
    for (const Collection& each : collections_) arguments[2 + each.position()] = {Data()};
    Data results = flow_.run("body", arguments, 1 + own);
    for (ptrdiff_t i = own; const Collection& each : collections_) {
      Datum& sequence = results[1 + each.position()];
      const auto [items, count] = each.add(state[each.position()].value(), state[i].value(), sequence);
      sequence = {items};
      results.insert(results.begin() + ++i, {count});
    }
    if (!has_condition_) results[0] = arguments[1];
    return results;
  }

  std::optional<Data> as_scan(const Size& steps) {
    const auto body = [&](const Values& state, const Value& number) {
      const Data results = step({number}, flow_.data(state));
      if (results[0].known() == nullptr || !results[0].known()->item<bool>()) throw MayEndEarly();
      return std::pair{values_of(std::span(results).subspan(1, state.size())),
                       values_of(std::span(results).subspan(1 + state.size()))};
    };
    try {
      const auto [last, stacked] = scan(body, values_of(initial_), detail::count_up_to(steps));
      return flow_.data(joined(last, stacked));
    } catch (const MayEndEarly&) {
      return std::nullopt;
    }
  }

  /// Zeros with room for each stacked output of so many steps. A step that never runs shows their sizes.
  Values empty_stacks(const Value& most) {
    const int64_t bound = detail::bound_of(detail::sizes_in(most)[0]);
    std::vector<std::pair<DType, Dims>> types;
    const auto probe = [&] {
      const Data results = step({scalar(0)}, flow_.data(values_of(initial_)));
      for (const Value& output : values_of(std::span(results).subspan(1 + initial_.size())))
        types.emplace_back(output.dtype(), lengths_of(output));
    };
    cond(false, probe, [] {});
    Values stacks;
    for (auto& [dtype, sizes] : types) {
      if (!std::ranges::all_of(sizes, [](const Size& size) { return size.formula().has_value(); }))
        fail("the size of one of its stacked outputs depends on data");
      sizes.insert(sizes.begin(), bound);
      stacks.push_back(detail::expand_to(scalar(0, dtype), sizes));
    }
    return stacks;
  }

  // Its state is the step's number, the condition, the model's own, and the stacked outputs.
  Data as_while(bool may_grow) {
    const Value most = node_.has_input(0) ? reshape(node_[0], {}) : scalar(INT64_MAX);
    const Values stacks = stacks_ ? empty_stacks(most) : Values();
    const auto carried = static_cast<ptrdiff_t>(2 + initial_.size());
    const auto body = [&](const Values& state) {
      Values next =
          joined({state[0] + 1},
                 values_of(step({state[0]}, flow_.data({state.begin() + 2, state.begin() + carried}))));
      next[1] = reshape(next[1], {});
      for (size_t i = carried; i < state.size(); ++i) {
        check(state[0] < state[i].shape(0),
              fmt::format("Loop: it takes more steps than its bound of {}", state[i].shape(0)));
        next.at(i) = dynamic_update(state[i], 0, state[0], unsqueeze(next.at(i), 0));
      }
      return next;
    };
    const auto goes_on = [&](const Values& state) { return state[1] & (state[0] < most); };
    const Values first = joined(
        joined({scalar(0), has_condition_ ? reshape(node_[1], {}) : scalar(true)}, values_of(initial_)),
        stacks);
    Values last =
        may_grow ? detail::while_of_any_size(goes_on, body, first) : while_loop(goes_on, body, first);
    for (size_t i = carried; i < last.size(); ++i) last[i] = with_length(last[i], 0, last[0]);
    return flow_.data({last.begin() + 2, last.end()});
  }

  // The state ends with the length of each collection.
  Data collecting() {
    std::vector<Collection> all;
    for (size_t i = 0; i < initial_.size(); ++i)
      if (std::holds_alternative<Data>(initial_[i].content)) all.emplace_back(Invocation::of(node_), i);
    std::vector<std::pair<DType, Dims>> types;
    const auto probe = [&] {
      // Nothing in it may be known, since the later steps differ.
      Data state = initial_;
      for (Datum& each : state)
        if (each.known() != nullptr) each = {each.value()};
      const Data results = step({scalar(0)}, state);
      for (const Collection& each : all) {
        const Datum& sequence = results[1 + each.position()];
        types.emplace_back(sequence.sequence().at(0).type().dtype, each.room_for(sequence));
      }
    };
    cond(false, probe, [] {});
    const auto own = std::ssize(initial_);
    for (size_t i = 0; i < all.size(); ++i) {
      initial_[all[i].position()] = {detail::expand_to(scalar(0, types[i].first), types[i].second)};
      initial_.push_back({scalar(0)});
    }
    collections_ = all;
    Data results = as_while(/*may_grow=*/true);
    for (ptrdiff_t i = own; const Collection& each : all)
      results[each.position()] = each.result(results[each.position()], results[i++].value());
    results.erase(results.begin() + own, results.begin() + std::ssize(initial_));
    return results;
  }

  /// Nothing if it does not end in time, or its condition is not known.
  std::optional<Data> unrolled(int64_t steps) {
    const bool is_long = steps > max_unrolled_steps && (steps <= INT32_MAX || !has_condition_);
    if ((steps == 0 && stacks_) || is_long) return std::nullopt;
    Data state = initial_;
    std::vector<Values> stacked;
    for (int64_t number = 0; number < steps; ++number) {
      if (number == max_unrolled_steps) return std::nullopt;
      const Data results = step({Tensor::scalar(number)}, state);
      std::copy_n(results.begin() + 1, state.size(), state.begin());
      stacked.resize(results.size() - 1 - state.size());
      for (size_t i = 0; i < stacked.size(); ++i) stacked[i].push_back(results[1 + state.size() + i].value());
      if (results[0].known() == nullptr) return std::nullopt;
      if (!results[0].known()->item<bool>()) break;
    }
    for (const Values& each : stacked) state.push_back(flow_.data({stack(each)})[0]);
    return state;
  }

  bool has_sequence() const {
    return std::ranges::any_of(initial_,
                               [](const Datum& each) { return std::holds_alternative<Data>(each.content); });
  }

  const Node& node_;
  Flow flow_;
  bool has_condition_, stacks_ = false;
  Data initial_;
  std::vector<Collection> collections_;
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
