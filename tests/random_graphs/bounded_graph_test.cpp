// Random graphs with bounds, whose padding is NaN, against the interpreter at the exact sizes. The outputs
// and the gradients of the inputs and of a weight are compared. WEFT_GRAPHS=FIRST:COUNT chooses other seeds.

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "frontend/expect.h"
#include "random_graphs/bounded_steps.h"
#include "random_graphs/seeds.h"
#include "support/devices.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Tensors = std::vector<Tensor>;

struct Traced {
  Graph graph;
  std::vector<Value> values;
};

/// A list of steps on two inputs, and the sizes at which it is tried. If it is ragged, those are the examples
/// of one batch, and the steps leave its first axis alone.
class Program {
 public:
  Program(uint64_t seed, bool is_ragged)
      : engine_(seed), is_ragged_(is_ragged), dtype_(seed % 3 == 0 ? f32 : f64) {
    constexpr int64_t extents[] = {2, 3, 5, 8, 9, 16, 20, 33, 70};
    const size_t rank = is_ragged ? 2 + below(2) : 1 + below(3), varying = is_ragged ? 1 : below(rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      bounds_.push_back(extents[below(axis == varying ? 9 : 6)]);
      const bool varies = axis == varying || (!is_ragged && below(3) == 0);
      names_.push_back(varies ? fmt::format("axis{}", axis) : "");
    }
    for (int call = 0; call < 3; ++call) {
      Shape& shape = sizes_.emplace_back(bounds_);
      for (size_t axis = 0; axis < rank; ++axis)
        if (!names_[axis].empty() && below(6) != 0) shape[axis] = 1 + below(bounds_[axis]);
      if (is_ragged) shape[0] = 1;
    }
    if (is_ragged) {
      bounds_[0] = 3 + below(2);
      names_[0] = "examples";
    }
    for (int64_t tries = 3 + below(12); tries > 0; --tries) try_step();
  }

  std::string description() const {
    std::string text = fmt::format("bounds {} {}, sizes {}", bounds_, names_, sizes_);
    for (size_t i = 0; i < steps_.size(); ++i) text += fmt::format("\n  {}: {}", i + 2, steps_[i].name);
    return text;
  }
  const std::vector<Shape>& sizes() const { return sizes_; }
  const Shape& bounds() const { return bounds_; }
  DType dtype() const { return dtype_; }

  /// Without an exact shape it has the bounds. Its last output is the gradient of the weight.
  Graph graph(const std::optional<Shape>& exact) const {
    Value weight;
    std::vector<Value> inputs;
    auto [graph, values] = trace(exact, &weight, &inputs);
    Value loss = weight * 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const auto reads = [&](const BoundedStep& step) { return step.first == i || step.second == i; };
      if (std::ranges::any_of(steps_, reads)) continue;
      graph.output(fmt::format("value{}", i), values[i]);
      loss = loss + sum(exp(tanh(values[i] / 2)));
    }
    inputs.push_back(weight);
    const std::vector<Value> gradients = grad(loss, Operands(inputs));
    for (size_t i = 0; i < gradients.size(); ++i) graph.output(fmt::format("gradient{}", i), gradients[i]);
    return std::move(graph);
  }

 private:
  int64_t below(size_t count) { return static_cast<int64_t>(engine_() % count); }

  Traced trace(const std::optional<Shape>& exact, Value* weight = nullptr,
               std::vector<Value>* inputs = nullptr) const {
    Traced traced;
    const PortOptions options = exact ? PortOptions{} : PortOptions{.axes = names_, .pad_value = NAN};
    const Value x = traced.graph.input("x", dtype_, exact.value_or(bounds_), options);
    const Value y = traced.graph.input("y", dtype_, exact.value_or(bounds_), options);
    const Value w = traced.graph.input("w", dtype_, {});
    if (weight != nullptr) *weight = w;
    if (inputs != nullptr) *inputs = {x, y};
    std::vector<Value>& values = traced.values = {x, y};
    if (is_ragged_ && !exact) {
      const Value counts = traced.graph.input("lengths", i64, {bounds_[0]}, {.axes = {names_[0]}});
      for (Value& value : values) value = with_lengths(value, 1, counts);
    }
    values = {values[0] * w, values[1] + values[0] * w};
    for (const BoundedStep& step : steps_) {
      const Value a = values[step.first], b = values[step.second];
      if (step.needs_one_shape && a.shape() != b.shape()) throw Error("two shapes");
      values.push_back(step.apply(a, b));
    }
    return traced;
  }

  /// Keeps a step that is possible at each exact size, and of a size that is worth trying.
  void try_step() {
    steps_.push_back(draw_step(engine_, trace({}).values, is_ragged_ ? 1 : 0));
    std::vector<Shape> shapes = sizes_;
    shapes.push_back(bounds_);
    // A fixed axis that is as long as a bound would serve any length.
    shapes.back()[0] = is_ragged_ ? 1 : bounds_[0];
    bool is_kept = true;
    try {
      for (const Shape& shape : shapes) {
        const Value last = trace(shape).values.back();
        is_kept = is_kept && last.size() > 0 && last.size() <= 20000 && last.rank() <= 5;
      }
    } catch (const Error&) {
      is_kept = false;
    }
    if (is_kept) try {
        (void)trace({});
      } catch (const Error& error) {
        // What the manual lists as refused for a batch whose examples have their own lengths.
        is_kept = false;
        INFO(description());
        const std::string message = error.what();
        CHECK_MESSAGE(
            (message == "two shapes" || (is_ragged_ && message.find("padded first") != std::string::npos)),
            message);
      }
    if (!is_kept) steps_.pop_back();
  }

  std::mt19937_64 engine_;
  bool is_ragged_;
  DType dtype_;
  Shape bounds_;
  std::vector<std::string> names_;
  std::vector<Shape> sizes_;
  std::vector<BoundedStep> steps_;
};

Tensors inputs_of(const Shape& shape, uint64_t seed, DType dtype) {
  return {noise(shape, 2 * seed, dtype), noise(shape, 2 * seed + 1, dtype), Tensor::full({dtype, {}}, 0.75)};
}

/// Copies an example into its row of a batch, which is at least as large along each axis.
void place(Tensor& batch, int64_t row, const Tensor& example) {
  REQUIRE(std::ranges::equal(example.shape(), batch.shape(), std::less_equal()));
  for (int64_t i = 0; i < example.size(); ++i) {
    int64_t rest = i, at = 0, stride = 1;
    for (int64_t axis = example.rank() - 1; axis > 0; --axis) {
      at += rest % example.shape()[axis] * stride;
      rest /= example.shape()[axis];
      stride *= batch.shape()[axis];
    }
    batch.set(at + row * stride, example.get(i));
  }
}

/// The examples in one tensor of this shape, with a number in the rest.
Tensor batched(const Tensors& examples, Shape shape, double filler) {
  Tensor batch = Tensor::full({examples[0].dtype(), std::move(shape)}, filler);
  for (size_t row = 0; row < examples.size(); ++row) place(batch, static_cast<int64_t>(row), examples[row]);
  return batch;
}

void check_close(const Tensor& found, const Tensor& expected) {
  REQUIRE(found.shape() == expected.shape());
  double scale = 1, largest = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    const double a = found.get(i).as<double>(), b = expected.get(i).as<double>();
    if (std::isfinite(b)) scale = std::max(scale, std::abs(b));
    if (a != b && !(std::isnan(a) && std::isnan(b)))
      largest = std::max(largest, std::isfinite(a - b) ? std::abs(a - b) : HUGE_VAL);
  }
  INFO("found ", to_string(found), "\nexpected ", to_string(expected));
  CHECK(largest / scale <= (found.dtype() == f32 ? 1e-4 : 1e-11));
}

/// A context whose memory holds NaNs, which a tile that is skipped then leaves behind.
Context poisoned(const Program& program, const Device& device, bool is_ragged) {
  Context context(compile(program.graph({}), device.options), {.threads = 2});
  Tensors inputs = inputs_of(program.bounds(), 0, program.dtype());
  inputs[2].set(0, NAN);
  if (is_ragged) inputs.push_back(Tensor::full({i64, {program.bounds()[0]}}, program.bounds()[1]));
  (void)context.run(inputs);
  return context;
}

void check_calls(const Program& program, const Device& device) {
  Context context = poisoned(program, device, false);
  for (const Shape& shape : program.sizes()) {
    INFO("at ", fmt::format("{}", shape));
    const Tensors inputs = inputs_of(shape, 1, program.dtype());
    Tensors expected;
    try {
      expected = interpret(program.graph(shape), inputs);
    } catch (const Error&) {  // a mask has left too little for a later step
      CHECK_THROWS_AS((void)context.run(inputs), Error);
      continue;
    }
    const Tensors found = context.run(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      INFO("output ", i);
      check_close(found[i], expected[i]);
    }
  }
}

void check_batch(const Program& program, const Device& device) {
  std::vector<Tensors> inputs(2), outputs;
  std::vector<int64_t> counts;
  for (const Shape& shape : program.sizes()) {
    const Tensors given = inputs_of(shape, counts.size(), program.dtype());
    const Tensors results = interpret(program.graph(shape), given);
    outputs.resize(results.size());
    for (size_t i = 0; i < 2; ++i) inputs[i].push_back(given[i]);
    for (size_t i = 0; i < results.size(); ++i) outputs[i].push_back(results[i]);
    counts.push_back(shape[1]);
  }
  Shape shape = program.bounds();
  shape[0] = std::ssize(counts);
  shape[1] = std::ranges::max(counts);
  const Tensors found = poisoned(program, device, true)
                            .run({batched(inputs[0], shape, NAN), batched(inputs[1], shape, NAN),
                                  inputs_of({}, 0, program.dtype())[2], Tensor::from(counts)});
  for (size_t i = 0; i + 1 < found.size(); ++i) {
    INFO("output ", i);
    check_close(found[i], batched(outputs[i], found[i].shape(), 0));
  }
  Tensor total(program.dtype(), {});
  for (const Tensor& share : outputs.back())
    total.set(0, total.get(0).as<double>() + share.get(0).as<double>());
  check_close(found.back(), total);
}

void check_programs(bool is_ragged) {
  for (const uint64_t seed : seeds(100)) {
    static const std::vector<Device> dealt = in_this_process(dealt_devices());
    const Device& device = dealt[deal(dealt, seed)];
    INFO("seed ", seed, " on ", device.name);
    const Program program(seed, is_ragged);
    INFO(program.description());
    CHECK_NOTHROW((is_ragged ? check_batch : check_calls)(program, device));
  }
}

}  // namespace

TEST_CASE("one executable with bounds agrees with the interpreter at each exact size") {
  check_programs(false);
}

// PoCL lets such a kernel write past its result if its loop may not run.
TEST_CASE("a product that skips examples, and whose last tile is not whole") {
  const Program program(50, true);
  for (const Device& device : devices())
    if (device.name == "opencl" || device.name == "host") check_batch(program, device);
}

TEST_CASE("a batch with a length for each example agrees with the interpreter on each example") {
  check_programs(true);
}
