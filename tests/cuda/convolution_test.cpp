// Calls of cuDNN on the stand-in, whose engines give NaN if they have a note that weft must avoid.

#include <cmath>
#include <numeric>

#include "cuda/convolutions.h"
#include "cuda/fixture.h"
#include "cuda/watch.h"

using namespace weft;
using namespace weft::testing;

namespace {

using C = CudaCounters;
using Case = ConvolutionCase;
using Numbers = std::vector<double>;
using Tensors = std::vector<Tensor>;

TensorType flat(const StridedTensor& tensor) { return {tensor.dtype, {element_count(tensor.shape)}}; }

/// main() takes the inputs of each call in turn, and gives each result, all as they lie in memory.
Artifact artifact_of(const std::vector<Case>& cases) {
  Artifact artifact{.code = {{"cuda"}}, .entries = {{.signature = {"main"}}}};
  Program& entry = artifact.entries[0];
  auto &inputs = entry.signature.inputs, &outputs = entry.signature.outputs;
  for (const Case& each : cases) {
    const Call call = each.call(inputs.size(), outputs.size());
    for (const StridedTensor& tensor : call.inputs)
      inputs.push_back({fmt::format("x{}", inputs.size()), flat(tensor)});
    outputs.push_back({fmt::format("y{}", outputs.size()), flat(call.results[0])});
    entry.steps.push_back({call});
  }
  return artifact;
}

/// Small whole numbers, whose sums are exact in f32 but not in f16 or bf16.
Tensors inputs_of(const Case& c, int64_t seed = 0) {
  Tensors inputs;
  for (const StridedTensor& each : c.call().inputs) {
    const Tensor& tensor = inputs.emplace_back(each.dtype, flat(each).shape);
    for (int64_t i = 0; i < element_count(each.shape); ++i)
      tensor.set(i, (i * i + i * 37 + 11 * (seed + std::ssize(inputs))) % 101 - 50);
  }
  return inputs;
}

/// The coordinates of an element in row-major order.
Shape coordinates(int64_t index, const Shape& shape) {
  Shape at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) at[axis] = index % shape[axis];
  return at;
}

int64_t place(const Shape& at, const Shape& shape) {
  return std::inner_product(at.begin(), at.end(), channels_last_strides(shape).begin(), int64_t{0});
}

Tensor expected_of(const Case& c, const Tensors& inputs) {
  const TensorType type = flat(c.call().results[0]);
  const Numbers first = inputs[0].to_vector<double>(), second = inputs[1].to_vector<double>();
  const Shape features = c.features();
  const int64_t taps = element_count(c.filter) / c.filter[0],
                per_group = c.filter[0] * c.filter[1] / c.image[1];
  Numbers sums(type.shape[0]);
  for (int64_t i = 0; i < element_count(features) * taps; ++i) {
    const Shape feature = coordinates(i / taps, features),
                tap = coordinates(feature[1] * taps + i % taps, c.filter);
    Shape pixel{feature[0], feature[1] / per_group * c.filter[1] + tap[1]};
    bool is_inside = true;
    for (size_t axis = 0; axis < c.strides.size(); ++axis) {
      pixel.push_back(feature[axis + 2] * c.strides[axis] + tap[axis + 2] * c.dilations[axis] -
                      c.padding[axis]);
      is_inside &= pixel.back() >= 0 && pixel.back() < c.image[axis + 2];
    }
    if (!is_inside) continue;
    const int64_t x = place(pixel, c.image), w = place(tap, c.filter), y = place(feature, features);
    if (c.function == "cudnn_convolution") sums[y] += first[x] * second[w];
    if (c.function == "cudnn_image_gradient") sums[x] += first[y] * second[w];
    if (c.function == "cudnn_filter_gradient") sums[w] += first[x] * second[y];
  }
  Tensor result(type.dtype, type.shape);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    double sum = sums[i];
    if (c.has("bias")) sum += inputs[2].get(i % c.filter[0]).as<double>();
    if (c.has("residual")) sum += inputs.back().get(i).as<double>();
    result.set(i, c.has("relu") && sum < 0 ? 0 : sum);
  }
  return result;
}

/// Runs the calls, each with inputs of its own.
void check_run(Context& context, const std::vector<Case>& cases, int64_t seed = 0) {
  Tensors inputs, expected;
  for (const Case& each : cases) {
    const Tensors own = inputs_of(each, seed++);
    inputs.insert(inputs.end(), own.begin(), own.end());
    expected.push_back(expected_of(each, own));
  }
  const Tensors found = context.run(inputs);
  for (size_t i = 0; i < cases.size(); ++i) {
    INFO(cases[i].call().name(), " in ", name_of(cases[i].dtype));
    CHECK(found[i].to_vector<double>() == expected[i].to_vector<double>());
  }
}

void check_from_file(const std::vector<Case>& cases) {
  const std::string file = serialize({artifact_of(cases)});
  Context context(Executable::from_memory(std::as_bytes(std::span(file))));
  check_run(context, cases);
}

/// Each pixel of one channel is multiplied by one weight.
Case scaling(DType dtype, std::vector<std::string> flags, int64_t pixels) {
  return {dtype, std::move(flags), "cudnn_convolution", {1, 1, 1, pixels}, {1, 1, 1, 1}, {1, 1}, {0, 0},
          {1, 1}};
}

Numbers result_of(const Case& c, const std::vector<Numbers>& values) {
  const Tensors inputs = inputs_of(c);
  for (size_t i = 0; i < inputs.size(); ++i)
    for (int64_t j = 0; j < std::ssize(values[i]); ++j) inputs[i].set(j, values[i][j]);
  return Context(bind(artifact_of({c}), {})).run(inputs)[0].to_vector<double>();
}

}  // namespace

TEST_CASE("cuDNN convolves in each direction and type, also from a file") {
  if (lacks_stand_in()) return;
  for (const DType dtype : {f16, bf16, f32, f64})
    for (const char* function : cudnn_function_names)
      check_from_file(
          {{dtype, {}, function},
           {dtype, {}, function, {1, 3, 4, 4}, {3, 1, 2, 2}},
           {dtype, {}, function, {1, 2, 4, 3, 5}, {3, 2, 2, 3, 2}, {1, 1, 2}, {0, 1, 0}, {2, 1, 1}}});
}

TEST_CASE("cuDNN adds a bias and a residual, clips, and only then rounds") {
  if (lacks_stand_in()) return;
  for (const DType dtype : {f16, bf16, f32})
    for (const std::vector<std::string>& flags : all_epilogues())
      check_from_file({{dtype, flags},
                       {.dtype = dtype, .flags = flags, .has_wide_bias = true},
                       {dtype,
                        flags,
                        "cudnn_convolution",
                        {1, 2, 3, 3, 4},
                        {3, 2, 2, 3, 2},
                        {1, 1, 2},
                        {0, 1, 0},
                        {1, 1, 1}}});
  check_from_file({{f64, {"bias"}}, {f64, {"bias", "residual"}}});

  Case wide = scaling(bf16, {"bias"}, 1);
  wide.has_wide_bias = true;
  CHECK(result_of(wide, {{-256}, {1}, {256.5}}) == Numbers{0.5});
}

TEST_CASE("the ReLU after a convolution keeps a NaN and an infinity, wherever they come from") {
  if (lacks_stand_in()) return;
  for (const DType dtype : {f16, bf16, f32}) {
    const Case c = scaling(dtype, {"bias", "relu", "residual"}, 7);
    const Numbers found = result_of(
        c, {{NAN, 1, INFINITY, INFINITY, -INFINITY, -3, 3}, {1}, {1}, {0, NAN, -INFINITY, 0, 0, 0, 0}});
    CHECK((std::isnan(found[0]) && std::isnan(found[1]) && std::isnan(found[2])));
    CHECK(Numbers(found.begin() + 3, found.end()) == Numbers{INFINITY, 0, 0, 4});
    CHECK(std::isnan(result_of(scaling(dtype, {"bias", "relu"}, 1), {{1}, {1}, {NAN}})[0]));
  }
}

TEST_CASE("cuDNN rounds f32 to TF32 only with the flag") {
  if (lacks_stand_in()) return;
  constexpr double x = 1 + 0x1p-12;
  CHECK(result_of(scaling(f32, {}, 1), {{x}, {1}}) == Numbers{x});
  CHECK(result_of(scaling(f32, {"relu"}, 1), {{x}, {1}}) == Numbers{x});
  CHECK(result_of(scaling(f32, {"tf32"}, 1), {{x}, {1}}) == Numbers{1});
  CHECK(result_of(scaling(f32, {"relu", "tf32"}, 1), {{x}, {1}}) == Numbers{1});
}

TEST_CASE("equal convolutions share a plan, and no others do") {
  if (lacks_stand_in()) return;
  const auto plans_for = [](const std::vector<Case>& cases) {
    const Spending spent;
    check_from_file(cases);
    CHECK(spent(&C::objects) == 0);
    return spent(&C::convolution_plans);
  };
  const Case one{f16, {"bias"}};
  const int64_t attempts = plans_for({one});
  CHECK(attempts == 3);  // one cannot be planned, and one needs too much workspace
  CHECK(plans_for({one, one, one}) == attempts);
  CHECK(plans_for({one,
                   {bf16, {"bias"}},
                   {f16, {"bias", "relu"}},
                   {.dtype = f16, .flags = {"bias"}, .has_wide_bias = true},
                   {.dtype = f16, .flags = {"bias"}, .strides = {1, 1}}}) == 5 * attempts);
}

TEST_CASE(
    "convolutions are planned before the first run, follow a workspace that grows, and can be captured") {
  if (lacks_stand_in()) return;
  const std::vector<Case> cases{{bf16, {"bias", "relu", "residual"}},
                                {.dtype = f16, .filter = {8, 4, 3, 2}},
                                {.dtype = f16, .function = "cudnn_filter_gradient", .filter = {12, 4, 3, 2}}};
  Artifact artifact = artifact_of(cases);
  artifact.graph_capture = artifact.capture_libraries = true;
  Context context(bind(artifact, {}));
  const Spending spent;
  check_run(context, cases);
  CHECK(spent(&C::objects) == 0);
  for (const int64_t seed : {1, 2}) check_run(context, cases, seed);
  CHECK(spent(&C::convolution_plans) == 0);
  CHECK(spent(&C::bytes_allocated) == 0);
  CHECK(spent(&C::captures) == 1);
  CHECK(spent(&C::replays) == 2);
  CHECK(spent(&C::convolutions) == 2 * 3);  // the first run and the capture
}

TEST_CASE("the fallback runs where cuDNN cannot plan a call, and a warning says why") {
  if (lacks_stand_in()) return;
  const std::tuple<Case, const char*, const char*, const char*> cases[] = {
      {{f16}, "cudnn", "cuda", "cuDNN cannot start"},
      {{f16}, "version", "cuda", "has version 9.7, and weft needs 9.8"},
      {{f16}, "driver", "cuda", "is for CUDA 14"},
      {{f16}, "algorithms", "cuda", "cuDNN cannot do a convolution: it has no deterministic engine"},
      {{f16}, "plans", "cuda", "cuDNN cannot do a convolution: the engine does not support the graph"},
      {{bf16}, "", "cuda:2", "bf16 needs sm_80"},
      {{f64, {"relu"}}, "", "cuda", "no deterministic engine"},
      {{.dtype = f16, .flags = {"relu"}, .filter = {4, 1, 3, 2}}, "", "cuda", "no deterministic engine"}};
  for (const auto& [each, refused, device, reason] : cases) {
    INFO(std::string(reason));
    Artifact artifact = artifact_of({each, each});
    for (Step& step : artifact.entries[0].steps) {
      const Call call = std::get<Call>(step.action);
      const Operand to = call.results[0].operand;
      step = {Choice{{{call}}, {testing::copy(input(0, to.bytes), to)}}};
    }
    const Refusal refusal(refused);
    const Warnings warnings;
    const Spending spent;
    const Tensors own = inputs_of(each);
    const Tensor found =
        Context(bind(artifact, {}, {.device = device})).run({own[0], own[1], own[0], own[1]})[1];
    Numbers copied = own[0].to_vector<double>();
    copied.resize(found.shape()[0]);
    CHECK(found.to_vector<double>() == copied);
    CHECK(warnings.text.find(reason) != std::string::npos);
    CHECK(std::ranges::count(warnings.text, '\n') == 1);
    CHECK(spent(&C::convolutions) == 0);
  }
}
