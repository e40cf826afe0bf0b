#pragma once

#include "weft/graph.h"

namespace weft::models {

/// Adds the entries with which a `Sampler` chooses a token where the logits are: `pick_likeliest`, `draw` and
/// `draw_from_top`. All have these ports, and give the token -1 unless the logits are finite.
///
///     (logits: f32[1,vocabulary], seen: bool[vocabulary], settings: f32[4]) -> token: i64[], now_seen
///
/// The settings are the repetition penalty, the temperature, the k of top-k and a uniform number below 1.
void add_picking_entries(Graph& graph, int64_t vocabulary);

}  // namespace weft::models
