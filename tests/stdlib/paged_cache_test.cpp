#include "frontend/expect.h"
#include "weft/nn.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("the stock layers continue sequences at their own positions, in pages that they may share") {
  const nn::TransformerEncoder encoder(
      nn::TransformerEncoderLayer(16, 4,
                                  {.dim_feedforward = 8,
                                   .batch_first = true,
                                   .num_kv_heads = 2,
                                   .rope = nn::RoPEOptions(),
                                   .cache = nn::PagedCacheOptions{.pages = 6, .page_size = 4}}),
      2);
  encoder.eval();
  // Two texts with the same first four tokens.
  const Tensor texts = noise({2, 12, 16}, 1);
  std::copy_n(texts.data<float>(), 4 * 16, texts.rows(1, 2).data<float>());
  const Tensor whole = jit([&](Value x) { return encoder(x, {.is_causal = true}); })(texts);

  const auto append =
      jit([&](Value x, Value pages,
              Value positions) { return encoder(x, {.page_table = nn::PageTable{pages, positions}}); },
          {.axes = {{"batch", "tokens"}, {"batch"}, {"batch"}}, .bounds = {{"batch", 3}, {"tokens", 8}}});
  const Tensor pages = Tensor::from<int64_t>({5, 0, 3, 5, 2, 1}, {2, 3});
  const auto parts = [](const Tensor& all, int64_t first, const std::vector<int64_t>& starts, int64_t count) {
    std::vector<float> kept;
    for (int64_t row = first; const int64_t start : starts) {
      const float* begin = all.data<float>() + (12 * row++ + start) * 16;
      kept.insert(kept.end(), begin, begin + count * 16);
    }
    return Tensor::from(kept, {std::ssize(starts), count, 16});
  };
  const auto check_step = [&](int64_t first, const std::vector<int64_t>& starts, int64_t count) {
    const Tensor found = append(parts(texts, first, starts, count),
                                pages.rows(first, first + std::ssize(starts)), Tensor::from(starts));
    check_values(found, parts(whole, first, starts, count), 1e-5);
  };
  check_step(0, {0}, 7);
  check_step(0, {7, 4}, 1);
  check_step(0, {8, 5}, 3);
  check_error("within a sequence's 3 pages",
              [&] { append(parts(texts, 0, {0, 0}, 2), pages, Tensor::from<int64_t>({11, 0})); });
  CHECK_THROWS_AS(
      append(parts(texts, 0, {0}, 1), Tensor::from<int64_t>({6, 0, 0}, {1, 3}), Tensor::from<int64_t>({0})),
      Error);
  check_step(1, {8}, 4);
  check_step(0, {11}, 1);
  CHECK(encoder.state_dict().size() == encoder.parameters().size());
}

TEST_CASE("a page table needs a cache, and takes no mask") {
  const nn::MultiHeadAttention plain(8, 2), cached(8, 2, {.cache = nn::PagedCacheOptions{.pages = 1}});
  const Graph graph;
  const nn::PageTable table{zeros({1, 1}, i64), zeros({1}, i64)};
  check_error("needs the option `cache`", [&] { plain(zeros({3, 8}), {.page_table = table}); });
  check_error("takes no mask",
              [&] { cached(zeros({3, 8}), {.attn_mask = zeros({3, 3}), .page_table = table}); });
  check_error("pages is 0", [] { nn::PagedKeyValueCache(1, 1, {}); });
}
