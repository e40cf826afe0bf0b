// The schedules of attention that only CUDA has, each with its option on and off.

#include "cuda/stand_in.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "support/shell.h"
#include "support/temporary.h"
#include "weft/inspect.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Attend = Value (*)(const Values& x);

struct Variant {
  const char* name;
  DType dtype;
  std::vector<Shape> shapes;  ///< of the queries, the keys, the values and a mask
  Attend attend;
  bool has_gradient = true;
};

template <bool causal>
Value plain(const Values& x) {
  return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = causal, .scale = 0.6});
}

Value biased(const Values& x) { return scaled_dot_product_attention(x[0], x[1], x[2], {.mask = x[3]}); }

Value dropping(const Values& x) {
  const Generator generator(7);
  assign(generator.draws(), scalar(0, u64));
  return scaled_dot_product_attention(x[0], x[1], x[2],
                                      {.scale = -0.5, .dropout = 0.25, .generator = generator});
}

/// Operands are [tokens, heads * 16] in any type, and heads of queries share those of keys.
Value from_tokens(const Values& x) {
  const auto heads = [](const Value& all) {
    return transpose(reshape(cast(all, bf16), {all.shape(0), -1, 16}), 0, 1);
  };
  return scaled_dot_product_attention(heads(x[0]), heads(x[1]), heads(x[2]),
                                      {.is_causal = true, .query_offset = -3});
}

/// A cache in which all past each head's length is NaN. The first head has no keys.
Value from_cache(const Values& x) {
  const Value lengths = arange(x[1].shape(0)) * 37;
  const Value is_filled = unsqueeze(arange(x[1].shape(1)), 1) < reshape(lengths, {-1, 1, 1});
  return scaled_dot_product_attention(x[0], where(is_filled, x[1], NAN), where(is_filled, x[2], NAN),
                                      {.key_length = lengths});
}

/// Heads of all lengths, from none on.
Value from_lengths(const Values& x) {
  return scaled_dot_product_attention(x[0], x[1], x[2],
                                      {.key_length = arange(x[1].shape(0)) * 37 % x[1].shape(1)});
}

/// Keys and values that are not aligned in memory.
Value from_slices(const Values& x) { return plain<false>({x[0], slice(x[1], -1, 1, 17), transpose(x[2])}); }

/// The results, and the gradients for a last operand as the cotangent.
Case case_of(const Variant& variant, Tensors (*reference)(const Function&, const Tensors&) = interpreted) {
  Case each{variant.name, [variant](const Values& x) { return Values{variant.attend(x)}; }};
  for (const Shape& shape : variant.shapes)
    each.operands.push_back(noise(shape, each.operands.size(), variant.dtype));
  if (variant.has_gradient) {
    const Tensor y = reference(each.function, each.operands)[0];
    each.operands.push_back(noise(y.shape(), 9, y.dtype()));
    each.function = [variant](const Values& x) {
      const Value result = variant.attend(x);
      Values all = grad(result, Values(x.begin(), x.end() - 1), x.back());
      all.push_back(result);
      return all;
    };
  }
  each.expected = reference(each.function, each.operands);
  for (const Tensor& result : each.expected) each.tolerances.push_back({32, largest_magnitude(result)});
  each.tensor_core_rounding = tensor_core_rounding(jit(each.function).graph(each.operands));
  return each;
}

/// How many of a case's kernels have these words in their schedule.
int count_schedules(const Case& each, const CompileOptions& options, std::string_view words) {
  int count = 0;
  for (const Report::Kernel& kernel : report(jit(each.function).graph(each.operands), options).kernels)
    count += count_in(kernel.schedule, words) > 0;
  return count;
}

/// Runs all variants with the option on. Two also run on a small device that is an sm_75 on the stand-in, and
/// one with the option off.
void check_option(bool GpuOptions::* option, std::string_view words, std::span<const Variant> variants) {
  std::optional<Device> device = cuda_device();
  if (!device) return;
  device->options.gpu.*option = true;
  device->options.gpu.architecture = 80;
  std::vector<Case> cases;
  for (const Variant& variant : variants) {
    INFO(std::string(variant.name));
    cases.push_back(case_of(variant));
    CHECK(count_schedules(cases.back(), device->options, words) == (variant.has_gradient ? 3 : 1));
  }
  check_compiled(cases, *device);

  const std::span first(cases.data(), 2);
  Device other = *device;
  other.options.gpu.multiprocessors = 1;  // for the largest tiles
  other.options.target = is_on_stand_in() ? "cuda:2" : "cuda";
  check_compiled(first, other);

  device->options.gpu.*option = false;
  for (const Case& each : cases) CHECK(count_schedules(each, device->options, words) == 0);
  const Case exact = case_of(variants[3]);
  check_compiled({&exact, 1}, *device);
}

}  // namespace

TEST_CASE("attention of f16 and bf16 on tensor cores agrees with the interpreter") {
  const Variant variants[] = {
      {"causal", f16, {{140, 64}, {140, 64}, {140, 64}}, plain<true>},
      {"ragged", bf16, {{2, 70, 24}, {2, 90, 24}, {2, 90, 40}}, plain<false>},
      {"widest", f16, {{20, 128}, {40, 128}, {40, 128}}, plain<true>},
      {"bias", f16, {{2, 9, 8}, {2, 21, 8}, {2, 21, 8}, {9, 21}}, biased},
      {"dropout", f16, {{17, 16}, {30, 16}, {30, 8}}, dropping},
      {"casts of tokens", f32, {{20, 64}, {33, 32}, {33, 32}}, from_tokens, false},
      {"cache", f16, {{3, 12, 16}, {3, 80, 16}, {3, 80, 16}}, from_cache},
      {"slices", bf16, {{10, 16}, {19, 20}, {8, 19}}, from_slices, false},
      {"keys in parts", f16, {{10, 8}, {512, 8}, {512, 8}}, plain<false>, false},
  };
  check_option(&GpuOptions::tensor_cores, "on tensor cores", variants);
}

TEST_CASE("attention by wgmma agrees with the interpreter") {
  const Variant variants[] = {
      {"causal", bf16, {{2, 400, 64}, {2, 400, 64}, {2, 400, 64}}, plain<true>},
      {"heads of 128", f16, {{300, 128}, {330, 128}, {330, 128}}, plain<true>},
      {"ragged", bf16, {{2, 70, 24}, {2, 190, 24}, {2, 190, 104}}, plain<false>},
      {"heads of 256", bf16, {{150, 256}, {170, 256}, {170, 256}}, plain<true>},
      {"wide keys", f16, {{70, 192}, {110, 192}, {110, 72}}, plain<false>},
      {"bias", f16, {{2, 69, 80}, {2, 141, 80}, {2, 141, 8}, {69, 141}}, biased},
      {"dropout", f16, {{47, 16}, {130, 16}, {130, 8}}, dropping},
      {"casts of tokens", f32, {{90, 64}, {133, 32}, {133, 32}}, from_tokens, false},
      {"heads of tokens", bf16, {{90, 64}, {133, 32}, {133, 32}}, from_tokens, false},
      {"cache", f16, {{6, 40, 16}, {6, 200, 16}, {6, 200, 16}}, from_cache},
      {"slices", bf16, {{50, 16}, {79, 20}, {8, 79}}, from_slices, false},
      {"keys in parts", f16, {{40, 8}, {1024, 8}, {1024, 8}}, plain<false>, false},
  };
  Device device{"cuda", {.target = "cuda", .verify_passes = true}};
  std::vector<Case> cases;
  for (const Variant& variant : variants) {
    INFO(std::string(variant.name));
    cases.push_back(case_of(variant));
    CHECK(count_schedules(cases.back(), device.options, "by wgmma") == (variant.has_gradient ? 3 : 1));
  }
  if (!cuda_device()) return;
  // Older GPUs get the same widths from other schedules.
  if (lacks_hopper()) return check_compiled(std::span(cases).subspan(3, 2), device);
  check_candidates(cases, device);
}

TEST_CASE("persistent blocks take several tasks of attention each, in pairs under a causal mask") {
  if (!cuda_device() || lacks_hopper()) return;
  const Variant variants[] = {
      {"causal", bf16, {{120, 600, 64}, {120, 600, 64}, {120, 600, 64}}, plain<true>},
      {"cache", f16, {{200, 140, 128}, {200, 400, 128}, {200, 400, 128}}, from_lengths}};
  for (const Variant& variant : variants) {
    const Case each = case_of(variant, [](const Function& function, const Tensors& operands) {
      return Context(compile(jit(function).graph(operands))).run(operands);
    });
    check_candidates({&each, 1}, {"cuda", {.target = "cuda"}});
  }
}

TEST_CASE("scores of any size keep their weights on tensor cores, forward and backward") {
  // The rows take turns at small scores, at those where the largest is first taken off by itself, and at huge
  // ones.
  const auto attend = [](const Values& x) {
    const Value factors = cast(index_select(constant(Tensor::from<float>({1, 16, 64, 0x1p40F})), 0,
                                            floor_divide(arange(x[0].shape(0)), 40) % 4),
                               bf16);
    return scaled_dot_product_attention(x[0] * unsqueeze(factors, 1), x[1], x[2], {.scale = 0.7});
  };
  Case each = case_of({"large", bf16, {{200, 32}, {130, 32}, {130, 32}}, attend});
  // At a score of 2^40 the gradients of the queries and the keys are all rounding.
  each.function = [all = each.function](const Values& x) {
    const Values results = all(x);
    return Values{slice(results[0], 0, 0, 120), results[2], results[3]};
  };
  each.expected = interpreted(each.function, each.operands);
  each.tolerances.clear();
  for (const Tensor& result : each.expected) each.tolerances.push_back({32, largest_magnitude(result)});
  const std::optional<Device> device = cuda_device();
  if (!device) return;
  Device older = *device;
  older.options.gpu.architecture = 80;
  check_compiled({&each, 1}, older);
  if (!lacks_hopper()) check_candidates({&each, 1}, *device);
}

TEST_CASE("keys past the length may hold anything, also where a whole tile is copied at once") {
  const int64_t length = 75;
  const auto attend = [](const Values& x) {
    return Values{scaled_dot_product_attention(x[0], x[1], x[2], {.key_length = x[3]})};
  };
  Case each{"unfilled",
            attend,
            {noise({2, 64, 64}, 0, bf16), noise({2, 256, 64}, 1, bf16), noise({2, 256, 64}, 2, bf16),
             Tensor::scalar(length)}};
  each.expected = interpreted(each.function, each.operands);
  each.tolerances = {{32, largest_magnitude(each.expected[0])}};
  each.tensor_core_rounding = tensor_core_rounding(jit(each.function).graph(each.operands));
  for (const Tensor& cache : {each.operands[1], each.operands[2]})
    for (int64_t i = 0; i < cache.size(); ++i)
      if (i / 64 % 256 >= length) cache.set(i, NAN);
  if (const std::optional<Device> device = cuda_device()) check_candidates({&each, 1}, *device);
}

TEST_CASE("tensor cores take no operand that would have to be rounded") {
  const CompileOptions options{.target = "cuda"};
  const Tensor narrow = noise({32, 16}, 1, bf16), wide = noise({32, 16}, 2);
  const auto count = [&](const Tensors& operands) {
    const auto gradient = [](const Values& x) {
      const Values all{cast(x[0], f32), cast(x[1], f32), cast(x[2], f32)};
      return grad(plain<false>(all), all, cast(x[3], f32));
    };
    return count_schedules({"", gradient, operands}, options, "on tensor cores");
  };
  CHECK(count({narrow, narrow, narrow, narrow}) == 3);
  CHECK(count({narrow, narrow, narrow, wide}) == 1);
  CHECK(count({narrow, narrow, wide, narrow}) == 0);
  CHECK(count({narrow, narrow.to(f16), narrow, narrow}) == 0);

  const auto step = [](const Values& x) { return grad(sum(square(plain<true>(x))), x); };
  const Case training{"", step, {wide, wide, wide}};
  CHECK(count_schedules(training, options, "on tensor cores") == 0);
  CompileOptions mixed = options;
  mixed.mixed_precision = bf16;
  CHECK(count_schedules(training, mixed, "on tensor cores") == 3);
}

TEST_CASE("a GPU before sm_75 is told what attention on tensor cores needs") {
  if (lacks_stand_in()) return;  // without it there may be no compiler to ask
  const TemporaryFolder folder;
  const auto refusals = [&](int architecture, bool tensor_cores) {
    const Graph graph = jit(plain<false>).graph(Tensors(3, noise({32, 16}, 1, f16)));
    folder.write("kernels.cpp",
                 inspect(graph, Stage::cuda, {.target = "cuda", .gpu = {.tensor_cores = tensor_cores}}));
    const std::string command =
        fmt::format("c++ -E -D__CUDA_ARCH__={}0 kernels.cpp -o out 2>&1 || true", architecture);
    return count_in(output_of(folder, command), "needs sm_75 or later");
  };
  CHECK(refusals(70, true) > 0);
  CHECK(refusals(70, false) + refusals(75, true) == 0);
}

TEST_CASE("tiles that a causal mask hides are not multiplied, forward or backward") {
  if (!cuda_device() || !is_on_stand_in())
    return static_cast<void>(std::puts("skipped: counting instructions"));
  const auto attend = jit(
      [](Value x, Value offset) {
        const Value y = scaled_dot_product_attention(x, x, x, {.is_causal = true, .query_offset = offset});
        return grad(y, x, x);
      },
      {{.target = "cuda"}});
  const auto instructions = [&](int64_t offset) {
    const int64_t before = cuda_counters().matrix_instructions;
    attend(noise({256, 16}, 1, f16), offset);
    return cuda_counters().matrix_instructions - before;
  };
  // Of 4x4 tiles, 10 reach the diagonal.
  const int64_t all = instructions(256);
  CHECK(all > 0);
  CHECK(instructions(0) * 16 == all * 10);
}

TEST_CASE("attention of f64 with its tiles in registers agrees with the interpreter") {
  const Variant variants[] = {
      {"causal", f64, {{70, 64}, {70, 64}, {70, 64}}, plain<true>},
      {"bias", f64, {{2, 9, 8}, {2, 41, 8}, {2, 41, 24}, {9, 41}}, biased},
      {"cache", f64, {{3, 12, 8}, {3, 80, 8}, {3, 80, 8}}, from_cache},
      {"slices", f64, {{10, 16}, {19, 20}, {8, 19}}, from_slices, false},
      {"widest", f64, {{10, 128}, {19, 128}, {19, 128}}, plain<false>, false},
      {"widest gradient", f64, {{10, 96}, {12, 96}, {12, 96}}, plain<true>},
  };
  check_option(&GpuOptions::f64_attention, "on tensor cores", variants);
}

TEST_CASE("decoding that shares the keys out agrees with the interpreter") {
  const Variant variants[] = {
      {"long", f32, {{2, 1, 32}, {2, 768, 32}, {2, 768, 32}}, plain<false>, false},
      {"grouped", f16, {{4, 1, 128}, {1, 50, 128}, {1, 50, 128}}, plain<false>, false},
      {"causal", f64, {{8, 6}, {9, 6}, {9, 10}}, plain<true>, false},
      {"bias", f32, {{2, 3, 17}, {2, 41, 17}, {2, 41, 33}, {3, 41}}, biased, false},
      {"dropout", f32, {{2, 16}, {30, 16}, {30, 8}}, dropping, false},
      {"cache", bf16, {{3, 1, 16}, {3, 512, 16}, {3, 512, 16}}, from_cache, false},
  };
  check_option(&GpuOptions::split_keys, "share the keys", variants);

  for (const bool split_keys : {true, false}) {
    const Case each = case_of(variants[0]);
    CHECK(count_schedules(
              each, {.target = "cuda", .gpu = {.split_keys = split_keys}},
              split_keys ? "12 heads of 1 queries and 128 keys" : "2 heads of 1 queries and 768 keys") == 1);
  }
}
