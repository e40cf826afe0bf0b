#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Spelling = std::function<Value(Value q, Value k, Value v)>;

constexpr int64_t tokens = 24, depth = 8;

Value products(const Value& q, const Value& k) { return matmul(q, transpose(k)); }
Value shifted_exp(const Value& s) { return exp(s - max(s, -1, true)); }
Value is_past() { return arange(tokens) <= unsqueeze(arange(tokens), 1); }
/// The fourth query sees no key.
Value with_empty_row() { return is_past() & unsqueeze(arange(tokens) != 3, 1); }

/// A spelling with its gradients.
struct Spelled {
  explicit Spelled(const Spelling& spelling) {
    std::vector<Value> operands;
    for (const char* name : {"q", "k", "v"}) {
      inputs.push_back(noise({2, 3, tokens, depth}, inputs.size()));
      operands.push_back(graph.input(name, f32, inputs.back().shape()));
    }
    const Value y = cast(spelling(operands[0], operands[1], operands[2]), f32);
    graph.output("y", y);
    for (int i = 0; const Value& each : grad(y, operands, constant(noise(y.shape(), 9))))
      graph.output(std::to_string(i++), each);
  }

  /// The interpreter runs the ops as they were written.
  void check_meaning(double tolerance = 1e-5) const {
    const std::vector<Tensor> found = Context(compile(graph, {.verify_passes = true})).run(inputs),
                              expected = interpret(graph, inputs);
    for (size_t i = 0; i < found.size(); ++i) {
      int64_t wrong = 0;
      for (int64_t j = 0; j < found[i].size(); ++j) {
        const double a = found[i].get(j).as<double>(), b = expected[i].get(j).as<double>();
        wrong += std::isnan(b) ? !std::isnan(a) : !(std::abs(a - b) <= tolerance * (1 + std::abs(b)));
      }
      CAPTURE(i);
      CHECK(wrong == 0);
    }
  }

  bool is_fused() const {
    const std::string text = inspect(graph, Stage::fused);
    return count_in(text, "kernel attention(") == 1 && count_in(text, "kernel attention_gradient(") == 1 &&
           count_in(text, "weft.matmul") == 0;
  }

  Graph graph;
  std::vector<Tensor> inputs;
};

}  // namespace

TEST_CASE("these spellings become the fused kernel, and keep their meaning") {
  const Variable bias("bias", noise({3, tokens, tokens}, 5));
  const std::map<std::string, Spelling> spellings{
      {"scores divided",
       [](Value q, Value k, Value v) { return matmul(softmax(products(q, k) / std::sqrt(depth), -1), v); }},
      {"scale on q", [](Value q, Value k, Value v) { return matmul(softmax(products(q * 0.3, k), -1), v); }},
      {"scale on k",
       [](Value q, Value k, Value v) { return matmul(softmax(matmul(q, 0.3 * transpose(k)), 3), v); }},
      {"scale on both",
       [](Value q, Value k, Value v) { return matmul(softmax(products(q * 0.6, k * 0.6), -1), v); }},
      {"learned temperature",
       [](Value q, Value k, Value v) { return matmul(softmax(exp(mean(v)) * products(q, k), -1), v); }},
      {"bias, then scale",
       [&](Value q, Value k, Value v) { return matmul(softmax((bias + products(q, k)) * 0.5, -1), v); }},
      {"mask by add",
       [](Value q, Value k, Value v) {
         return matmul(softmax(products(q, k) + triu(full({tokens, tokens}, -HUGE_VAL), 1), -1), v);
       }},
      {"mask by select",
       [](Value q, Value k, Value v) {
         return matmul(softmax(where(is_past(), products(q, k) * 0.3, -HUGE_VAL), -1), v);
       }},
      {"masked fill",
       [](Value q, Value k, Value v) {
         return matmul(softmax(where(!is_past(), -1e9, products(q, k)), -1), v);
       }},
      {"a row of minus infinity is NaN",
       [](Value q, Value k, Value v) {
         return matmul(softmax(where(with_empty_row(), products(q, k), -HUGE_VAL), -1), v);
       }},
      {"a guard makes such a row zeros",
       [](Value q, Value k, Value v) {
         const Value weights = softmax(where(with_empty_row(), products(q, k), -HUGE_VAL), -1);
         return matmul(where(isnan(weights), 0, weights), v);
       }},
      {"a row of finite masks is a mean",
       [](Value q, Value k, Value v) {
         return matmul(softmax(products(q, k) - where(with_empty_row(), 0, 1e30), -1), v);
       }},
      {"a select hides a NaN",
       [](Value q, Value k, Value v) {
         return matmul(softmax(where(is_past(), products(q, k) + where(is_past(), 0, NAN), -1e4), -1), v);
       }},
      {"softmax spelled out",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k) * 0.3, e = exp(s - max(s, -1, true));
         return matmul(e / sum(e, -1, true), v);
       }},
      {"softmax with a reciprocal",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k), e = exp(s - stop_gradient(unsqueeze(max(s, -1), -1)));
         return matmul(e * reciprocal(sum(e, -1, true)), v);
       }},
      {"the reciprocal first",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k), e = shifted_exp(s);
         return matmul(reciprocal(sum(e, -1, true)) * e, v);
       }},
      {"the exponentials written twice",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k);
         return matmul(shifted_exp(s) / sum(shifted_exp(s), -1, true), v);
       }},
      {"einsum with the key first",
       [](Value q, Value k, Value v) {
         return matmul(softmax(einsum("bhkd,bhqd->bhqk", {k, slice(q, 2, 0, 7)}) * 0.5, -1), v);
       }},
      {"einsum with the key and the value first",
       [&](Value q, Value k, Value v) {
         return einsum("bhkd,bhqk->bqhd", {v, softmax(einsum("bhkd,bhqd->bhqk", {k, q}) + bias, -1)});
       }},
      {"one query on the right",
       [](Value q, Value k, Value v) {
         return einsum("bhkd,bhk->bhd", {v, softmax(einsum("bhkd,bhd->bhk", {k, select(q, 2, 0)}), -1)});
       }},
      {"through log_softmax",
       [](Value q, Value k, Value v) { return matmul(exp(log_softmax(products(q, k), -1)), v); }},
      {"einsum",
       [](Value q, Value k, Value v) {
         return einsum("bhqk,bhkd->bqhd", {softmax(einsum("bhqd,bhkd->bhqk", {q, k}), -1), v});
       }},
      {"heads as a batch",
       [&](Value q, Value k, Value v) {
         const Value s = reshape(products(flatten(q, 0, 1), flatten(k, 0, 1)), {2, 3, tokens, tokens}) + bias;
         return matmul(softmax(flatten(s, 0, 1), -1), flatten(v, 0, 1));
       }},
      {"one key for all heads",
       [](Value q, Value k, Value v) { return matmul(softmax(products(q, mean(k, {0, 1})), -1), v); }},
      {"a mask of dropout",
       [&](Value q, Value k, Value v) { return matmul(softmax(products(q, k), -1) * (bias > 0) / 0.5, v); }},
      {"softmax in f64",
       [](Value q, Value k, Value v) {
         return matmul(cast(softmax(cast(products(q, k), f64), -1), f32), v);
       }},
  };
  for (const auto& entry : spellings) {
    CAPTURE(entry.first);
    const Spelled spelled(entry.second);
    CHECK(remarks(spelled.graph).empty());
    CHECK(spelled.is_fused());
    spelled.check_meaning();
  }
}

TEST_CASE("narrow operands with a softmax in f32 are fused") {
  const Spelled spelled([](Value q, Value k, Value v) {
    const Value scores = cast(products(cast(q, bf16), cast(k, bf16)) * 0.25, f32);
    return matmul(cast(softmax(scores, -1), bf16), cast(v, bf16));
  });
  CHECK(remarks(spelled.graph).empty());
  CHECK(spelled.is_fused());
  spelled.check_meaning(0x1p-6);  // the interpreter rounds the scores and the probabilities to 8 bits
}

TEST_CASE("a large finite mask swallows narrow scores, as it does in plain ops") {
  using Masking = std::function<Value(Value scores, Value mask)>;
  const std::map<std::string, Masking> maskings{
      {"added", [](Value s, Value mask) { return s + mask; }},
      {"taken away, then scaled", [](Value s, Value mask) { return (s - abs(mask)) * 0.5; }},
      {"after a select", [](Value s, Value mask) { return where(is_past(), s, mask) + mask * 0.5; }},
      {"before a select in f64",
       [](Value s, Value mask) { return where(is_past(), cast(s + mask, f64), -HUGE_VAL); }},
  };
  for (const auto& entry : maskings) {
    for (const auto& mask : {std::pair(f16, -65504.0), {f16, -1e4}, {bf16, -1e4}, {f32, -1e9}}) {
      CAPTURE(entry.first);
      CAPTURE(to_string(TensorType{mask.first, {}}));
      CAPTURE(mask.second);
      const Spelled spelled([&](Value q, Value k, Value v) {
        const auto narrow = [&](const Value& x) { return cast(x, mask.first); };
        // The scores are whole numbers, so they are exact before the mask.
        const auto whole = [&](const Value& x) { return narrow(x + stop_gradient(round(x) - x)); };
        const Value scores =
            entry.second(products(whole(q), whole(k)), narrow(where(with_empty_row(), 0, mask.second)));
        return matmul(cast(softmax(cast(scores, scores.dtype() == f64 ? f64 : f32), -1), f32), v);
      });
      CHECK(remarks(spelled.graph).empty());
      CHECK(spelled.is_fused());
      spelled.check_meaning(mask.first == f32 ? 1e-5
                                              : 0x1p-6);  // the interpreter rounds the scores' cotangents
    }
  }
}

TEST_CASE("a near miss is left alone, with its reason") {
  const std::vector<std::pair<std::string, Spelling>> misses{
      {"not along the last axis",
       [](Value q, Value k, Value v) { return matmul(softmax(products(q, k), -2), v); }},
      {"the scores pass through tanh",
       [](Value q, Value k, Value v) { return matmul(softmax(tanh(products(q, k)) * 30, -1), v); }},
      {"which rounds them",
       [](Value q, Value k, Value v) {
         return matmul(softmax(cast(cast(products(round(q), round(k)), f16), f32), -1), v);
       }},
      {"then changed in a wider type",
       [](Value q, Value k, Value v) {
         const Value s = products(cast(round(q), f16), cast(round(k), f16)) + cast(is_past(), f16);
         return matmul(softmax(cast(s, f32) * 0.3, -1), v);
       }},
      {"differs from key to key",
       [](Value q, Value k, Value v) { return matmul(softmax(products(q, k) * is_past(), -1), v); }},
      {"the probabilities pass through select",
       [](Value q, Value k, Value v) { return matmul(where(is_past(), softmax(products(q, k), -1), 0), v); }},
      {"the probabilities have another use",
       [](Value q, Value k, Value v) {
         const Value p = softmax(products(q, k), -1);
         return matmul(p, v) + mean(p * p);
       }},
      {"which repeats them",
       [](Value q, Value k, Value v) {
         return matmul(softmax(products(q, k) + noise({2, 1, 1, 1, tokens}, 5), -1), v);
       }},
      {"the scores pass through transpose",
       [](Value q, Value k, Value v) {
         return matmul(softmax(transpose(products(q, k), 0, 1), -1), transpose(v, 0, 1));
       }},
      {"on the right of the second matmul",
       [](Value q, Value k, Value v) { return matmul(transpose(v), softmax(products(q, k), -1)); }},
      {"one of its steps has another use",
       [](Value q, Value k, Value v) {
         const Value e = shifted_exp(products(q, k));
         return matmul(e / sum(e, -1, true), v) + mean(e);
       }},
      {"one of its steps has another use",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k), largest = max(s, -1, true), e = exp(s - largest);
         return matmul(e / sum(e, -1, true), v) + largest;
       }},
      {"one of its steps has another use",
       [](Value q, Value k, Value v) {
         const Value logarithms = log_softmax(products(q, k), -1);
         return matmul(exp(logarithms), v) + mean(logarithms);
       }},
      {"may differ from `softmax`",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k);
         return matmul(exp(s - logsumexp(s, -1, true)), v);
       }},
      {"may differ from `softmax`",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k);
         return matmul(exp(s) / sum(exp(s), -1, true), v);
       }},
      {"may differ from `softmax`",
       [](Value q, Value k, Value v) {
         const Value e = shifted_exp(products(q, k));
         return matmul(e / (sum(e, -1, true) + 1e-9), v);
       }},
      {"may differ from `softmax`",
       [](Value q, Value k, Value v) {
         const Value e = shifted_exp(products(q, k));
         return matmul(e, v) / sum(e, -1, true);
       }},
      {"may differ from `softmax`",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k);
         return matmul(exp(s - stop_gradient(max(s, -1, true))) / sum(shifted_exp(s), -1, true), v);
       }},
      {"the scores have another use",
       [](Value q, Value k, Value v) {
         const Value s = products(q, k), y = matmul(softmax(s, -1), v);
         return y + mean(grad(sum(y), s));
       }},
  };
  for (const auto& entry : misses) {
    CAPTURE(entry.first);
    const Spelled spelled(entry.second);
    const std::string text = inspect(spelled.graph, Stage::fused);
    CHECK(count_in(text, "weft.attention") == 0);
    CHECK(text.starts_with("// attention_test.cpp:"));
    CHECK(count_in(text, entry.first) == 1);
    spelled.check_meaning(1e-4);
  }
}

TEST_CASE("other exponentials between two matmuls get no remark") {
  const Spelled spelled([](Value q, Value k, Value v) {
    const Value s = products(q, k), elu = where(s > 0, s, exp(s) - 1), spread = exp(s * 0.5);
    return matmul(elu / sqrt(mean(elu * elu, -1, true)) + spread, v) + mean(spread) + mean(logsumexp(s, -1));
  });
  CHECK(remarks(spelled.graph).empty());
}

TEST_CASE("a learned factor after a mask gets a remark, and before it needs no memory for the scores") {
  constexpr int64_t length = 2048;
  for (const bool is_after : {false, true}) {
    for (const bool is_learned : {false, true}) {
      CAPTURE(is_after);
      CAPTURE(is_learned);
      Graph graph;
      const Value x = graph.input("x", f32, {2, length, 16}), t = graph.input("t", f32, {1});
      const Value is_seen = arange(length) <= unsqueeze(arange(length), 1), s = products(x, x);
      const Value scores = is_after ? where(is_seen, s, -1e9) * exp(t) : where(is_seen, s * exp(t), -1e9);
      graph.output("y", grad(sum(square(matmul(softmax(scores, -1), x))), is_learned ? t : x));
      const std::vector<std::string> found = remarks(graph);
      const bool is_stored = is_after && is_learned;
      REQUIRE(found.size() == (is_stored ? 1 : 0));
      if (is_stored) CHECK(count_in(found[0], "scale the scores before them") == 1);
      CHECK((compile(graph).statistics().arena_bytes >= s.type().bytes()) == is_stored);
    }
  }
}

TEST_CASE("memory grows linearly with the tokens, forward and backward") {
  const std::map<std::string, Spelling> spellings{
      {"the op",
       [](Value q, Value k, Value v) {
         return scaled_dot_product_attention(
             q, k, v, {.mask = unsqueeze(select(k, -1, 0) > 0, 1), .is_causal = true, .dropout = 0.1});
       }},
      {"plain ops",
       [](Value q, Value k, Value v) {
         const Value distance = unsqueeze(arange(q.shape(1)), 1) - arange(q.shape(1));
         return matmul(
             softmax(where(distance >= 0, products(q, k) / 8 - log1p(abs(distance)), -HUGE_VAL), -1), v);
       }},
  };
  for (const auto& entry : spellings) {
    for (const bool is_backward : {false, true}) {
      for (const int64_t length : {1024, 4096, 16384}) {
        CAPTURE(entry.first);
        CAPTURE(length);
        Graph graph;
        const Value x = graph.input("x", f32, {8, length, 64});
        const Value y = sum(square(entry.second(x, sin(x), cos(x))));
        graph.output("y", is_backward ? grad(y, x) : y);
        // So many tensors of the input's size, and a little for each query. The scores would be 16 to 256 of
        // them.
        CHECK(compile(graph).statistics().arena_bytes <= ((is_backward ? 7 : 3) + 0.25) * x.type().bytes());
      }
    }
  }
}

TEST_CASE("the f64 gradient agrees with finite differences to 1e-7") {
  const std::vector<Tensor> operands{noise({4, 70, 12}, 1, f64), noise({2, 110, 12}, 2, f64),
                                     noise({2, 110, 9}, 3, f64), noise({70, 110}, 4, f64)};
  for (size_t moved = 0; moved < operands.size(); ++moved) {
    CAPTURE(moved);
    check_gradient(
        [&](Value x) {
          const auto in = [&](size_t i) { return i == moved ? x : constant(operands[i]); };
          return scaled_dot_product_attention(in(0), in(1), in(2),
                                              {.mask = in(3), .is_causal = true, .query_offset = 40});
        },
        operands[moved]);
  }
}

TEST_CASE("keys past the length are never read, and one program serves every length") {
  for (const int64_t queries : {1, 20}) {
    const auto attend = jit([](Value q, Value k, Value length) {
      const Value y = scaled_dot_product_attention(q, k, k, {.key_length = length});
      return std::tuple{y, grad(sum(y * y), q), grad(sum(y * y), k)};
    });
    const Tensor q = noise({queries, 16}, 1), keys = noise({4096, 16}, 2);
    for (const int64_t length : {0, 1, 100, 1500}) {
      CAPTURE(length);
      const Tensor cache = keys.clone();
      std::ranges::fill(cache.span<float>().subspan(length * 16), NAN);
      const auto [y, of_q, of_k] = attend(q, cache, length);
      const auto [expected, expected_q, expected_k] = attend(q, keys, length);
      check_values(y, expected, 0);
      check_values(of_q, expected_q, 0);
      check_values(of_k, expected_k, 0);
      if (length == 0) CHECK(identical(y, Tensor(f32, y.shape())));
    }
    check_error("key_length is outside [0, 4096]", [&] { attend(q, keys, int64_t{4097}); });
    CHECK(attend.specializations() == 1);
  }
}

TEST_CASE("a head that shares its keys reads none past its own length") {
  const auto attend = jit([](Value q, Value k, Value lengths) {
    const Value y = scaled_dot_product_attention(q, k, k, {.key_length = lengths});
    return std::pair{slice(y, 0, 0, 4, 2), slice(grad(sum(y * y), q), 0, 0, 4, 2)};
  });
  const auto attend_to_all = jit([](Value q, Value k) {
    const Value shorter = slice(q, 0, 0, 4, 2), seen = slice(k, 1, 0, 10);
    const Value y = scaled_dot_product_attention(shorter, seen, seen);
    return std::pair{y, grad(sum(y * y), shorter)};
  });
  for (const int64_t queries : {1, 20}) {
    CAPTURE(queries);
    const Tensor q = noise({4, queries, depth}, 1), k = noise({2, tokens, depth}, 2);
    for (const int64_t head : {0, 1}) k.set((head * tokens + 10) * depth, NAN);
    const auto [y, of_q] = attend(q, k, Tensor::from<int64_t>({10, tokens, 10, 11}));
    const auto [expected, expected_q] = attend_to_all(q, k);
    check_values(y, expected);
    check_values(of_q, expected_q);
  }
}

TEST_CASE("dropout drops its share of the weights, and others on each call") {
  const auto weights =
      jit([](Value x) { return scaled_dot_product_attention(x, x, eye(200), {.dropout = 0.25}); });
  const Tensor first = weights(Tensor(f32, {200, 4}));
  const auto kept =
      std::ranges::count_if(first.span<float>(), [](float each) { return std::abs(each * 150 - 1) < 1e-5; });
  CHECK(kept + std::ranges::count(first.span<float>(), 0) == first.size());
  CHECK(std::abs(kept - 30'000) < 500);  // about six standard deviations
  CHECK(!identical(first, weights(Tensor(f32, {200, 4}))));
}
