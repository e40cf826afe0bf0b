#include "picking.h"

#include "weft/ops.h"

#include "weft/text/sampler.h"

namespace weft::models {

namespace {

/// The first place at which the running sum of the weights passes that share of their total.
Value draw(const Value& weights, const Value& share) {
  const Value sums = cumsum(weights, 0);
  // Rounding may leave the sum short of it, and a token without weight must never be drawn.
  const Value place = arange(weights.shape(0)), last = max(where(weights > 0, place, 0));
  return min(where(sums > share * max(sums) && weights > 0, place, last));
}

/// The likeliest tokens in order, with their logits. A GPU sorts a short row in one launch, so the best of
/// each piece go on to a next round.
Ranked likeliest(const Value& logits) {
  constexpr int64_t piece = 2048;
  Ranked best{logits, arange(logits.shape(0))};
  while (best.values.shape(0) > text::Sampler::most_on_gpu) {
    const int64_t length = std::min(best.values.shape(0), piece),
                  spare = (length - best.values.shape(0) % length) % length;
    const auto in_pieces = [&](const Value& x, Scalar filler) {
      return reshape(concat({x, full({spare}, filler, x.dtype())}, 0), {-1, length});
    };
    const auto [values, places] = topk(in_pieces(best.values, -INFINITY), text::Sampler::most_on_gpu);
    best = {flatten(values), flatten(gather(in_pieces(best.indices, 0), 1, places))};
  }
  const auto [values, places] = sort(best.values, 0, /*descending=*/true);
  return {values, gather(best.indices, 0, places)};
}

}  // namespace

void add_picking_entries(Graph& graph, int64_t vocabulary) {
  for (const std::string name : {"pick_likeliest", "draw", "draw_from_top"}) {
    graph.add_entry(name);
    const Value given = reshape(graph.input("logits", f32, {1, vocabulary}), {vocabulary});
    const Value seen = graph.input("seen", boolean, {vocabulary}),
                settings = graph.input("settings", f32, {4});
    const Value penalty = select(settings, 0, 0), temperature = select(settings, 0, 1),
                top_k = select(settings, 0, 2), uniform = select(settings, 0, 3);
    const Value logits = where(seen, where(given < 0, given * penalty, given / penalty), given);
    const auto weights_of = [&](const Value& x) { return exp((x - max(logits)) / temperature); };

    const auto choose = [&] {
      if (name == "pick_likeliest") return argmax(logits);
      if (name == "draw") return draw(weights_of(logits), uniform);
      const auto [values, tokens] = likeliest(logits);
      const Value rank = arange(tokens.shape(0));
      return sum(
          where(rank == draw(where(rank < cast(top_k, i64), weights_of(values), 0), uniform), tokens, 0));
    };
    const Value token = choose();
    graph.output("token", where(all(isfinite(logits)), token, -1));
    graph.output("now_seen", seen || arange(vocabulary) == token);
  }
}

}  // namespace weft::models
