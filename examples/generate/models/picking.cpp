#include "generate/models/picking.h"

#include <weft/ops.h>

namespace example {
using namespace weft;

namespace {

/// The first place at which the running sum of the weights passes that share of their total.
Value draw(const Value& weights, const Value& share) {
  const Value sums = cumsum(weights, 0);
  // Rounding may leave the sum short of it, and a token without weight must never be drawn.
  const Value place = arange(weights.shape(0)), last = max(where(weights > 0, place, 0));
  return min(where(sums > share * max(sums) && weights > 0, place, last));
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

    const Value place = arange(vocabulary);
    const auto choose = [&] {
      if (name == "pick_likeliest") return argmax(logits);
      if (name == "draw") return draw(weights_of(logits), uniform);
      const auto [values, tokens] = sort(logits, 0, /*descending=*/true);
      return sum(
          where(place == draw(where(place < cast(top_k, i64), weights_of(values), 0), uniform), tokens, 0));
    };
    const Value token = choose();
    graph.output("token", where(all(isfinite(logits)), token, -1));
    graph.output("now_seen", seen || place == token);
  }
}

}  // namespace example
