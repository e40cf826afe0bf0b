// Attention. Up to 4 queries have a schedule of their own. Otherwise a tile is 8 to 64 queries, a group 256,
// and a block 96 keys; with few heads, 2,048 keys or 512 queries are cut into parts.

#include <cmath>

#include "ops/table.h"

namespace weft::testing {
namespace {

struct Size {
  int64_t heads, queries, keys, depth, width;
};
using Sizes = std::vector<Size>;

const Sizes some_sizes = {{2, 5, 7, 4, 3}, {3, 1, 37, 17, 33}, {1, 70, 101, 8, 17}, {2, 17, 50, 20, 16}};
const Sizes sizes = {{2, 5, 7, 4, 3},     {3, 1, 300, 64, 64}, {2, 4, 19, 137, 150}, {2, 16, 48, 16, 16},
                     {1, 33, 97, 33, 65}, {1, 65, 96, 1, 1},   {9, 130, 20, 7, 9},   {1, 270, 200, 5, 4},
                     {2, 9, 1, 3, 2},     {1, 2, 2048, 4, 5},  {1, 7, 3072, 3, 2},   {1, 512, 9, 3, 2},
                     {2, 0, 3, 4, 4},     {2, 3, 0, 4, 4},     {2, 3, 4, 2, 0}};

/// `fourth` gives the shape of a mask.
Layouts layouts_of(
    const Sizes& all, Shape (*fourth)(const Size&) = [](const Size& s) { return Shape{s.queries, s.keys}; }) {
  Layouts layouts;
  for (const Size& s : all)
    layouts.push_back(
        {{s.heads, s.queries, s.depth}, {s.heads, s.keys, s.depth}, {s.heads, s.keys, s.width}, fourth(s)});
  return layouts;
}

constexpr Domain factors{{-1, 1}};
constexpr Domain lengths{.dtype = i32, .indexes = 1};

Op attention(std::string name, decltype(Op::call) call, Layouts layouts, std::optional<Domain> fourth = {},
             const Types& types = wide_floats) {
  std::vector<Domain> domains(3, factors);
  if (fourth) domains.push_back(*fourth);
  return {std::move(name), call, types, Accuracy::summed, std::move(domains), std::move(layouts)};
}

Value attend(const Value& q, const Value& k, const Value& v, const AttentionOptions& options = {}) {
  return scaled_dot_product_attention(q, k, v, options);
}

/// A generator that draws the same in every run.
Generator restarted() {
  const Generator generator(7);
  assign(generator.draws(), scalar(0, u64));
  return generator;
}

/// Operands and results are [tokens, heads * width].
Value with_heads(const Value& q, const Value& k, const Value& v) {
  const auto heads = [](const Value& x) { return transpose(reshape(x, {x.shape(0), 2, -1}), 0, 1); };
  return flatten(transpose(attend(heads(q), heads(k), heads(v), {.is_causal = true}), 0, 1), 1);
}

Value spelled(const Value& q, const Value& k, const Value& v, const Value& bias) {
  const Value scores = matmul(q, transpose(k)) * 0.5 + bias;
  const Value is_seen = arange(k.shape(-2)) <= unsqueeze(arange(q.shape(-2)), 1) + 2;
  return matmul(softmax(where(is_seen, scores, -HUGE_VAL), -1) * cos(bias), v);
}

}  // namespace

std::vector<Op> table() {
  const Layouts some = layouts_of(some_sizes);
  const Layouts per_key = layouts_of(some_sizes, [](const Size& s) { return Shape{s.heads, 1, s.keys}; });
  const Layouts per_head =
      layouts_of({{3, 5, 7, 4, 3}, {3, 2, 37, 17, 5}, {4, 110, 120, 8, 17}, {2, 3, 2048, 2, 2}},
                 [](const Size& s) { return Shape{s.heads}; });
  const Layouts grouped = {{{2, 4, 3, 5}, {2, 2, 6, 5}, {2, 2, 6, 4}},
                           {{6, 1, 16}, {2, 40, 16}, {2, 40, 16}},
                           {{1, 3, 30, 8}, {2, 1, 33, 8}, {1, 33, 9}},
                           {{5, 4}, {2, 7, 4}, {7, 3}}};
  std::vector<Op> ops = {
      attention("attention", CALL(attend(a, b, c)), layouts_of(sizes), {}, {f32, f64, f16, bf16, f8e4m3fn}),
      attention("attention_causal", CALL(attend(a, b, c, {.is_causal = true, .scale = 0.7})),
                layouts_of(sizes)),
      attention("attention_mask", CALL(attend(a, b, c, {.mask = d})), some, conditions),
      attention("attention_mask per key", CALL(attend(a, b, c, {.mask = d})), per_key, conditions),
      attention("attention_bias", CALL(attend(a, b, c, {.mask = d, .is_causal = true})), some, small,
                {f32, f64, bf16}),
      attention("attention_bias per key", CALL(attend(a, b, c, {.mask = d, .is_causal = true})), per_key,
                small),
      attention("attention_bias in parts", CALL(attend(a, b, c, {.mask = d})),
                layouts_of({some_sizes[0], sizes[9], sizes[11]}), small),
      attention("attention_length", CALL(attend(a, b, c, {.key_length = d})), per_head, lengths),
      attention("attention_offset", CALL(attend(a, b, c, {.is_causal = true, .query_offset = d - 2})),
                per_head, lengths),
      attention("attention_grouped", CALL(attend(a, b, c, {.is_causal = true})), grouped),
      attention("attention_heads", CALL(with_heads(a, b, c)),
                {{{5, 6}, {7, 6}, {7, 4}}, {{40, 64}, {50, 64}, {50, 40}}}),
      attention("attention_epilogue", CALL(tanh(attend(a, a, a) + c)),
                {{{2, 5, 3}, {1}, {3}}, {{2, 20, 1}, {1}, {1}}, {{2, 3, 17}, {1}, {17}}}),
      attention("attention dropout", CALL(attend(a, b, c, {.dropout = 0.3, .generator = restarted()})), some),
      attention("attention_spelled", CALL(spelled(a, b, c, d)), some, factors),
  };
  // Each form again in the types that tensor cores take, at sizes that they take.
  const Sizes aligned = {{2, 19, 21, 16, 8}, {1, 70, 90, 24, 40}};
  const auto on_tensor_cores = [&](const std::string& name, const Layouts& layouts) {
    Op op = *std::ranges::find(ops, name, &Op::name);
    op.name += " on tensor cores";
    op.types = {bf16, f16, f64, f32};
    op.layouts = layouts;
    op.is_crossed = true;
    ops.push_back(op);
  };
  for (const char* name :
       {"attention", "attention_causal", "attention_mask", "attention_bias", "attention dropout"})
    on_tensor_cores(name, layouts_of(aligned));
  for (const char* name : {"attention_length", "attention_offset"})
    on_tensor_cores(name, layouts_of(aligned, [](const Size& s) { return Shape{s.heads}; }));
  on_tensor_cores("attention_grouped", {{{6, 12, 16}, {2, 40, 16}, {2, 40, 16}}});
  on_tensor_cores("attention_heads", {{{40, 64}, {50, 64}, {50, 48}}});
  on_tensor_cores("attention_epilogue", {{{2, 20, 8}, {1}, {8}}});
  return ops;
}

}  // namespace weft::testing
