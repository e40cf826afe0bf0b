#include "random_graphs/bounded_steps.h"

#include <fmt/core.h>

#include "frontend/expect.h"

namespace weft::testing {
namespace {

using In = const Value&;

/// What is drawn for any step. Each kind reads what it needs.
struct Draw {
  int64_t axis, other;          ///< two axes, which may be the same
  int64_t first_axis, a, b, c;  ///< three numbers from 0 to 3
  bool flag;
  uint64_t seed;

  Tensor weights(In x, Shape shape) const { return noise(std::move(shape), seed, x.dtype()); }
};

/// `x` as [batch, channels, spatial...], with two channels.
Value image(In x, const Draw& d) {
  const Value batched = d.first_axis == 0 ? unsqueeze(x, 0) : x;
  return stack({batched, sin(batched)}, 1);
}

Value convolved(In x, const Draw& d) {
  const Value in = image(x, d);
  const int64_t groups = 1 + d.c % 2;
  Shape shape(in.rank(), 1 + d.a);
  shape[0] = 4;
  shape[1] = 2 / groups;
  const ConvOptions options{.bias = d.weights(x, {4}),
                            .stride = 1 + d.b % 2,
                            .padding = d.b,
                            .dilation = d.flag ? 2 : 1,
                            .groups = groups};
  return (in.rank() == 3 ? conv1d : conv2d)(in, d.weights(x, shape), options);
}

Value spread_out(In x, const Draw& d) {
  const Value in = image(x, d);
  Shape shape(in.rank(), 2 + d.a);
  shape[0] = shape[1] = 2;
  const ConvTransposeOptions options{.bias = d.weights(x, {2}), .stride = 1 + d.b % 3, .padding = d.c % 2};
  return (in.rank() == 3 ? conv_transpose1d : conv_transpose2d)(in, d.weights(x, shape), options);
}

Value pooled(In x, const Draw& d) {
  const Value in = image(x, d);
  const bool is_line = in.rank() == 3;
  if (d.seed % 2 == 0)
    return (is_line ? max_pool1d : max_pool2d)(in, 2 + d.a,
                                               {.stride = 1 + d.b, .padding = d.c % 2, .ceil_mode = d.flag});
  return (is_line ? avg_pool1d : avg_pool2d)(
      in, 2 + d.a,
      {.stride = 1 + d.b, .padding = d.c % 2, .ceil_mode = d.flag, .count_include_pad = d.c < 2});
}

Value resized(In x, const Draw& d) {
  const Value in = image(x, d);
  if (d.c == 0) return (in.rank() == 3 ? adaptive_avg_pool1d : adaptive_avg_pool2d)(in, 1 + d.a);
  if (d.c == 1) return (in.rank() == 3 ? adaptive_max_pool1d : adaptive_max_pool2d)(in, 1 + d.a);
  const auto mode = static_cast<Interpolation>(d.a);
  if (d.flag) return interpolate(in, {.size = 2 + d.b, .mode = mode});
  return interpolate(in, {.scale_factor = {0.5 + 0.5 * static_cast<double>(d.b)}, .mode = mode});
}

Value attended(In x, const Draw& d) {
  const Value query = sin(unsqueeze(x, -1) * d.weights(x, {d.b < 2 ? 3 : 16}) * 2);
  const Value key = d.a == 0 ? concat({query, cos(query)}, -2) : cos(query);
  return mean(scaled_dot_product_attention(query, key, sin(key), {.is_causal = d.flag}), -1);
}

Value scanned(In x, const Draw& d) {
  const auto step = [&](In carry, In row) {
    const Value next = tanh(carry * 0.5 + row);
    return std::pair{next, d.b < 2 ? next : next * row};
  };
  const Value rows = transpose(x, 0, d.axis);
  const auto [last, all] = scan(step, zeros_like(sum(rows, 0)), rows, {.reverse = d.flag});
  return transpose(d.a < 2 ? all : unsqueeze(last, 0), 0, d.axis);
}

Value padded_at_ends(In x, const Draw& d) {
  std::vector<int64_t> widths(2 * (x.rank() - d.axis));
  widths[widths.size() - 2] = d.a;
  widths.back() = d.b;
  return pad(x, widths, {.mode = static_cast<PadMode>(d.c), .value = 0.25});
}

Value sliced(In x, const Draw& d) {
  const std::optional<int64_t> starts[] = {{}, 1, -2, -5}, stops[] = {{}, -1, 3, 40};
  return slice(x, d.axis, starts[d.a], stops[d.b], 1 + d.c % 3);
}

Value tiled(In x, const Draw& d) {
  std::vector<int64_t> counts(x.rank(), 1);
  counts[d.axis] = 2;
  return tile(x, counts);
}

struct Kind {
  const char* name;
  Value (*apply)(In x, const Draw& d);
};

constexpr Kind kinds[] = {
    {"pointwise", [](In x, const Draw& d) { return d.flag ? log(x * x + 0.5) : 1 / (exp(tanh(x)) + 1); }},
    {"sum", [](In x, const Draw& d) { return sum(x, d.axis, d.flag); }},
    {"mean", [](In x, const Draw& d) { return x - mean(x, d.axis, true); }},
    {"means", [](In x, const Draw& d) { return mean(x, {d.axis, d.other}, d.flag); }},
    {"max", [](In x, const Draw& d) { return d.a < 2 ? max(x, d.axis, d.flag) : min(x, d.axis, d.flag); }},
    {"prod", [](In x, const Draw& d) { return prod(1 + tanh(x) / 64, d.axis, d.flag); }},
    {"logsumexp", [](In x, const Draw& d) { return logsumexp(x, d.axis, d.flag); }},
    {"var", [](In x, const Draw& d) { return var(x, d.axis, {.correction = 0.5, .keepdim = d.flag}); }},
    {"softmax", [](In x, const Draw& d) { return d.flag ? softmax(x, d.axis) : log_softmax(x, d.axis); }},
    {"standardize", [](In x, const Draw& d) { return standardize(x, d.axis, 0.1); }},
    {"cumsum", [](In x, const Draw& d) { return d.flag ? cumsum(x, d.axis) : cumprod(cos(x), d.axis); }},
    {"recurrence", [](In x, const Draw& d) { return linear_recurrence(tanh(x), x, d.axis); }},
    {"sort", [](In x, const Draw& d) { return sort(x, d.axis, d.flag).values; }},
    {"topk", [](In x, const Draw& d) { return topk(x, 1 + d.a, d.axis, d.flag).values; }},
    {"gather", [](In x, const Draw& d) { return gather(x, d.axis, argmax(x, d.axis, true)); }},
    {"scatter",
     [](In x, const Draw& d) {
       return scatter_add(sin(x), d.axis, argmin(x, d.axis, true), max(x, d.axis, true));
     }},
    {"flip", [](In x, const Draw& d) { return flip(x, d.axis); }},
    {"transpose", [](In x, const Draw& d) { return transpose(x, d.axis, d.other); }},
    {"flatten",
     [](In x, const Draw& d) { return flatten(x, std::min(d.axis, d.other), std::max(d.axis, d.other)); }},
    {"select", [](In x, const Draw& d) { return select(x, d.axis, d.a - 2); }},
    {"windows", [](In x, const Draw& d) { return windows(x, d.axis, 1 + d.a, 1 + d.b); }},
    {"stack", [](In x, const Draw& d) { return stack({x, cos(x)}, d.axis); }},
    {"concat",
     [](In x, const Draw& d) { return concat({x, mean(x, d.axis, true), flip(x, d.other)}, d.axis); }},
    {"outer", [](In x, const Draw& d) { return unsqueeze(x, d.axis) * unsqueeze(cos(x), d.axis + 1); }},
    {"gram",
     [](In x, const Draw& d) {
       if (x.rank() < d.first_axis + 2) throw Error("no matrix");
       return tanh((d.flag ? matmul(x, transpose(cos(x))) : matmul(transpose(x), cos(x))) / 8);
     }},
    {"triangle",
     [](In x, const Draw& d) {
       if (x.rank() < d.first_axis + 2) throw Error("no matrix");
       return d.flag ? tril(x, d.a - 1) : triu(x, d.a - 1);
     }},
    {"length", [](In x, const Draw& d) { return x / cast(lengths(x, d.axis) + 1, x.dtype()); }},
    {"checkpoint",
     [](In x, const Draw& d) { return checkpoint([&](In in) { return softmax(in, d.axis) * in; })(x); }},
    {"slice", sliced},
    {"pad", padded_at_ends},
    {"tile", tiled},
    {"conv", convolved},
    {"conv_transpose", spread_out},
    {"pool", pooled},
    {"resize", resized},
    {"attention", attended},
    {"scan", scanned},
};

/// These mix the examples of a batch.
constexpr Kind kinds_of_one_example[] = {
    {"masked_select", [](In x, const Draw&) { return masked_select(x, ~(flip(x, 0) < 0.3171)); }},
    {"masked_assign",
     [](In x, const Draw&) {
       const Value mask = ~(x < 0.3171);
       return masked_assign(x, mask, cumsum(masked_select(x, mask), 0));
     }},
    {"cond",
     [](In x, const Draw& d) {
       return cond(
           length(x, d.axis) > 3, [&] { return softmax(x, d.axis); }, [&] { return flip(x, d.other); });
     }},
    {"batch_norm",
     [](In x, const Draw& d) { return batch_norm(image(x, d), {.training = true, .eps = 0.1}); }},
};

}  // namespace

BoundedStep draw_step(std::mt19937_64& engine, const std::vector<Value>& values, int64_t first_axis) {
  const auto below = [&](size_t count) { return static_cast<int64_t>(engine() % count); };
  const size_t first = below(3) == 0 ? below(values.size()) : values.size() - 1;
  const Value& x = values[first];
  if (x.rank() <= first_axis)
    return {"unsqueeze", first, first, false, [](In a, In) { return unsqueeze(a, -1); }};
  const size_t axes = x.rank() - first_axis;
  const Draw d{first_axis + below(axes),
               first_axis + below(axes),
               first_axis,
               below(4),
               below(4),
               below(4),
               below(2) == 0,
               engine()};
  const auto named = [&](std::string_view kind) {
    return fmt::format("{} of value {}, axes {} and {}, with {} {} {} {}", kind, first, d.axis, d.other, d.a,
                       d.b, d.c, d.flag);
  };
  const size_t second = below(values.size());
  const int64_t choice = below(10);
  if (choice == 0)
    return {named(fmt::format("product with {}", second)), first, second, true,
            [](In a, In b) { return sin(a) * b; }};
  if (choice == 1 && second != first)
    return {named(fmt::format("concat with {}", second)), first, second, false,
            [d](In a, In b) { return concat({a, b}, d.axis); }};
  if (choice <= 3 && !is_bounded(x, -1)) {
    const Tensor weights = d.weights(x, {x.shape(-1), d.flag ? 16 * (1 + d.a) : 1 + d.a});
    return {named("linear"), first, first, false,
            [weights](In a, In) { return tanh(matmul(a, weights) / 4); }};
  }
  const size_t kind = below(std::size(kinds) + (first_axis == 0 ? std::size(kinds_of_one_example) : 0));
  const Kind& drawn = kind < std::size(kinds) ? kinds[kind] : kinds_of_one_example[kind - std::size(kinds)];
  return {named(drawn.name), first, first, false, [drawn, d](In a, In) { return drawn.apply(a, d); }};
}

}  // namespace weft::testing
