// Single kernels and small training steps. Their operands and results are variables, so a step moves nothing
// to or from the host.

#include <fmt/format.h>

#include "../models.h"
#include "rows.h"
#include "weft/optim.h"
#include "weft/quantize.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using Values = std::vector<Value>;

/// A few roundings of a result in this type, or in f32 and f64 those of a long sum.
double tolerance_of(DType dtype) {
  return dtype == f64 ? 1e-13 : dtype == f32 ? 2e-5 : dtype == f16 ? 2e-3 : 1.6e-2;
}

/// A step that leaves what `formula` gives in variables.
Workload on_variables(const nn::Module::NamedVariables& state, const std::function<Values()>& formula) {
  std::vector<Variable> results;
  const auto step = jit([&] {
    for (const Value& result : formula())
      assign(results.emplace_back("result", Tensor(result.dtype(), result.shape())), result);
  });
  const Graph graph = step.graph();
  return {.graph = graph, .state = state, .results = results};
}

struct Argument {
  const char* name;
  Shape shape;
  double bound = 1;
};

class Rows {
 public:
  explicit Rows(Scale scale) : most_gflop_(scale == Scale::small ? 1 : HUGE_VAL) {}

  void add(const std::string& name, double gflop, DType dtype, const std::vector<Argument>& arguments,
           const std::function<Values(const Values&)>& formula, const std::vector<Switch>& switches = {}) {
    const auto make = [=] {
      nn::Module::NamedVariables state;
      for (const auto& [argument, shape, bound] : arguments)
        state.emplace_back(argument, random_variable(dtype, shape, bound));
      return on_variables(state, [&] {
        const auto variables = state | std::views::values;
        return formula(Values(variables.begin(), variables.end()));
      });
    };
    double gigabytes = 1;
    for (const Argument& each : arguments) gigabytes += 2e-9 * TensorType{dtype, each.shape}.bytes();
    if (gflop <= most_gflop_) all.push_back({name, make, tolerance_of(dtype), gigabytes, switches});
  }

  /// A classifier and Adam on one batch.
  void add_training(const char* name, double gflop, const Shape& batch, int64_t examples,
                    nn::Sequential (*network)()) {
    const auto make = [=] {
      const nn::Sequential model = network();
      const Variable x = random_variable(f32, batch), y("y", random_integers({examples}, 10));
      nn::Module::NamedVariables state{{"x", x}, {"y", y}};
      for (const auto& variables : {model.named_parameters(), model.named_buffers()})
        for (const auto& [path, variable] : variables)
          if (is_float(variable.dtype())) state.emplace_back(array_name(path), variable);
      const optim::Adam adam(model.parameters(), {.lr = 1e-4});
      Workload workload = on_variables(state, [&] {
        const Value loss = nn::cross_entropy(model(x), y);
        adam.minimize(loss);
        return Values{loss};
      });
      workload.trains = true;
      return workload;
    };
    const bool has_images = batch.size() == 4;
    // Adam's first step moves each weight by its whole rate, whichever sign rounding gives a tiny gradient.
    if (gflop <= most_gflop_)
      all.push_back({name,
                     make,
                     1e-2,
                     2,
                     {has_images ? cudnn : cublas_lt, tf32, graph_capture, capture_libraries, megakernel}});
  }

  bool is_small() const { return most_gflop_ < HUGE_VAL; }

  std::vector<Row> all;

 private:
  double most_gflop_;
};

std::vector<Switch> matmul_switches(DType dtype) {
  std::vector switches{cublas};
  if (dtype != f64) switches.push_back(cublas_lt);
  if (dtype == f32) switches.push_back(tf32);
  return switches;
}

void add_matmuls(Rows& rows) {
  for (const DType dtype : {f64, f32, f16})
    for (const int64_t n : {256, 512, 1024, 2048, 8192})
      rows.add(
          fmt::format("matmul-{}-{}", name_of(dtype), n), 2e-9 * n * n * n, dtype,
          {{"a", {n, n}}, {"b", {n, n}}}, [](const Values& x) { return Values{matmul(x[0], x[1])}; },
          matmul_switches(dtype));
  for (const DType dtype : {f32, f16, bf16})
    for (const int64_t tokens : {64, 4096})
      rows.add(
          fmt::format("linear-{}-{}", name_of(dtype), tokens), 2e-9 * tokens * 1024 * 4096, dtype,
          {{"x", {tokens, 1024}}, {"weight", {4096, 1024}, 0.05}, {"bias", {4096}}},
          [](const Values& x) { return Values{gelu(nn::linear(x[0], x[1], x[2]), Gelu::tanh)}; },
          matmul_switches(dtype));
}

/// A square layer whose weight is codes with a scale for each row. In FP8 its input is too.
void add_scaled(Rows& rows, DType codes, int64_t tokens, int64_t width) {
  const auto make = [=] {
    const auto random_codes = [&](int64_t count) {
      const Tensor wide = random_variable(f32, {count, width}, 127).storage();
      return Variable::adopt("codes", wide.to(codes));
    };
    const Variable x = codes == i8 ? random_variable(bf16, {tokens, width}) : random_codes(tokens),
                   weight = random_codes(width);
    const Variable x_scales = random_variable(f32, {tokens, 1}, 0.01),
                   scales = random_variable(f32, {width, 1}, 0.01);
    return on_variables({{"x", x}, {"x_scales", x_scales}, {"weight", weight}, {"scales", scales}}, [&] {
      const Value input = codes == i8 ? cast(x, f32) : dequantize(x, x_scales);
      return Values{cast(nn::linear(input, dequantize(weight, scales)), bf16)};
    });
  };
  rows.all.push_back({fmt::format("scaled-{}-{}x{}", codes == i8 ? "int8" : "fp8", tokens, width),
                      make,
                      tolerance_of(bf16),
                      2,
                      {codes == i8 ? architecture : fp8}});
}

void add_memory_bound(Rows& rows) {
  const auto add = [&](const char* name, Value (*formula)(Value x, Value r, Value a, Value b)) {
    // Larger than a GPU's cache, except on a slow device.
    const Shape wide{rows.is_small() ? 256 : 32768, 1024};
    rows.add(name, 0, f32, {{"x", wide}, {"r", wide}, {"a", {1024}}, {"b", {1024}}},
             [=](const Values& x) { return Values{formula(x[0], x[1], x[2], x[3])}; });
  };
  add("copy", [](Value x, Value, Value, Value) { return x; });
  add("chain", [](Value x, Value r, Value a, Value) { return gelu(x + a, Gelu::tanh) * 0.5 + r; });
  add("norm", [](Value x, Value r, Value a, Value b) { return layer_norm(x + r, a, b); });
  add("softmax", [](Value x, Value, Value, Value) { return softmax(x, -1); });
}

void add_attention(Rows& rows, DType dtype, int64_t heads, int64_t tokens, bool causal, bool has_gradient,
                   int64_t width = 64) {
  const Shape shape{1, heads, tokens, width};
  rows.add(
      fmt::format("attention-{}-{}x{}x{}-{}-{}", name_of(dtype), heads, tokens, width,
                  causal ? "causal" : "full", has_gradient ? "backward" : "forward"),
      4e-9 * heads * tokens * tokens * width * (causal ? 0.5 : 1) * (has_gradient ? 3.5 : 1), dtype,
      {{"q", shape}, {"k", shape}, {"v", shape}, {"cotangent", shape}},
      [=](const Values& x) {
        const Value y = scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = causal});
        return has_gradient ? grad(y, {x[0], x[1], x[2]}, x[3]) : Values{y};
      },
      dtype == f32 ? std::vector<Switch>() : std::vector{dtype == f64 ? f64_attention : architecture});
}

/// One query for each of 8 heads.
void add_decoding(Rows& rows, DType dtype, int64_t keys) {
  const Shape cache{1, 8, keys, 64};
  rows.add(fmt::format("decode-{}-{}", name_of(dtype), keys), 0, dtype,
           {{"q", {1, 8, 1, 64}}, {"k", cache}, {"v", cache}},
           [](const Values& x) { return Values{scaled_dot_product_attention(x[0], x[1], x[2])}; },
           {split_keys});
}

}  // namespace

Tensor random_integers(const Shape& shape, int64_t bound) {
  const Variable unit = random_variable(f64, shape);
  Tensor integers(i64, shape);
  std::ranges::transform(unit.storage().span<double>(), integers.data<int64_t>(), [&](double x) {
    return static_cast<int64_t>((x + 1) / 2 * static_cast<double>(bound));
  });
  return integers;
}

Variable random_variable(DType dtype, const Shape& shape, double bound) {
  Variable variable = Variable::adopt("data", Tensor::uninitialized({dtype, shape}));
  nn::init::uniform(variable, -bound, bound);
  return variable;
}

std::vector<Row> kernel_rows(Scale scale) {
  Rows rows(scale);
  rows.add_training("mlp_train", 0.11, {128, 784}, 128, mlp);
  rows.add_training("cnn_train", 2.9, {128, 1, 28, 28}, 128, small_cnn);
  rows.add_training("resnet18_train", 107, {32, 3, 32, 32}, 32, [] { return resnet18(true); });
  rows.add_training("encoder_train", 21, {8, 128, 256}, 8, encoder);
  rows.add_training("lstm_train", 4.3, {64, 32, 128}, 32, lstm);
  add_memory_bound(rows);
  for (const DType dtype : {bf16, f64, f32})
    for (const int64_t tokens : {512, 1024, 2048})
      for (const int form : {0, 1, 2, 3})
        if (scale == Scale::full)
          add_attention(rows, dtype, 32768 / tokens, tokens, form < 2, form % 2 == 1);
        else if (tokens == 512)
          add_attention(rows, dtype, 2, 64, form < 2, form % 2 == 1);
  if (scale == Scale::full)
    for (const int64_t width : {64, 128, 256})
      for (const int form : {0, 1, 2, 3})
        add_attention(rows, bf16, 8192 / width, 4096, form < 2, form % 2 == 1, width);
  for (const DType dtype : {f32, bf16})
    for (const int64_t keys : {1024, 16384}) add_decoding(rows, dtype, keys);
  add_matmuls(rows);
  if (scale == Scale::full)
    for (const DType codes : {f8e4m3fn, i8})
      for (const int64_t tokens : {128, 4096}) add_scaled(rows, codes, tokens, 8192);
  return rows.all;
}

}  // namespace weft::bench
