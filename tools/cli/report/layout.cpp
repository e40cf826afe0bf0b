// Sugiyama's method: put the boxes in layers, order each layer, and find x. A box's long edges share one
// *trunk*, which takes a thin slot in each layer that it passes. Slots that should lie straight below one
// another form a *column*, which moves as a whole, so a chain of any length stays straight.

#include "report/layout.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tuple>

namespace weft::cli {
namespace {

constexpr double layer_gap = 26, max_layer_gap = 70, box_gap = 22, trunk_gap = 9, port_margin = 18;
constexpr int ordering_sweeps = 5, relaxing_rounds = 60, straightening_rounds = 4;
// A straight trunk parts all that it passes. Among the boxes, the many from a forward to a backward pass
// would make a drawing several times as wide, so those that pass more layers than this run down its left
// margin.
constexpr size_t max_inner_trunk = 4;
constexpr size_t no_column = SIZE_MAX;

struct Slot {
  size_t layer;
  double width;
  bool is_trunk;
  std::vector<size_t> above, below;
  size_t margin_until = 0;  ///< of a trunk in the margin, its last layer
  size_t shortfall = 0;     ///< by how many layers the longest way down from it misses the last
  size_t place = 0;         ///< in its layer
  size_t column = no_column;
};

class Layers {
 public:
  Layers(const std::vector<Size>& boxes, const std::vector<Edge>& edges)
      : boxes_(boxes), edges_(edges), trunks_(boxes.size()) {
    add_slots();
    move_long_trunks_aside();
    measure_shortfalls();
    for (int sweep = 0; sweep < ordering_sweeps; ++sweep) reorder(/*is_downward=*/sweep % 2 == 0);
    for (const std::vector<size_t>& layer : layers_) extend_columns(layer);
    tie_columns();
    place_columns();
  }

  Layout result() const {
    Layout layout;
    std::vector<double> tops, bottoms;
    for (const std::vector<size_t>& layer : layers_) {
      double height = 0, reach = 0;
      for (const size_t slot : layer) {
        if (!slots_[slot].is_trunk) height = std::max(height, boxes_[slot].height);
        for (const size_t upper : slots_[slot].above) reach = std::max(reach, std::abs(x(upper) - x(slot)));
        layout.size.width = std::max(layout.size.width, x(slot) + slots_[slot].width / 2);
      }
      // Edges that go far sideways need more room to be told apart.
      tops.push_back(
          tops.empty() ? 0 : bottoms.back() + std::clamp(std::round(reach / 8), layer_gap, max_layer_gap));
      bottoms.push_back(layout.size.height = tops.back() + height);
    }
    for (size_t box = 0; box < boxes_.size(); ++box)
      layout.corners.push_back({x(box) - boxes_[box].width / 2, tops[slots_[box].layer]});

    for (const auto [from, to] : edges_) {
      const size_t first = slots_[from].layer, passed = slots_[to].layer - first - 1;
      const std::vector<size_t>& trunk = trunks_[from];
      const double start = port(from, passed > 0 ? trunk.front() : to);
      std::vector<Point> route{{start, tops[first] + boxes_[from].height}, {start, bottoms[first]}};
      for (size_t i = 0; i < passed; ++i) {
        route.push_back({x(trunk[i]), tops[first + 1 + i]});
        route.push_back({x(trunk[i]), bottoms[first + 1 + i]});
      }
      route.push_back({port(to, passed > 0 ? trunk[passed - 1] : from), tops[slots_[to].layer]});
      layout.routes.push_back(std::move(route));
    }
    return layout;
  }

 private:
  double x(size_t slot) const { return xs_[slots_[slot].column]; }

  /// Where an edge towards another slot meets a box. The further off that is, the nearer to the corner.
  double port(size_t box, size_t other) const {
    const double reach = std::max(1.0, boxes_[box].width / 2 - port_margin);
    return x(box) + reach * std::tanh((x(other) - x(box)) / (2 * reach));
  }

  /// Each box lies as low as its readers allow, so weights and inputs stay near their use.
  std::vector<size_t> choose_layers() const {
    std::vector<std::vector<size_t>> readers(boxes_.size());
    for (const auto [from, to] : edges_) readers[from].push_back(to);
    std::vector<size_t> layers(boxes_.size());
    for (size_t box = 0; box < boxes_.size(); ++box)
      for (const size_t reader : readers[box]) layers[reader] = std::max(layers[reader], layers[box] + 1);
    for (size_t box = boxes_.size(); box-- > 0;)
      if (!readers[box].empty())
        layers[box] =
            layers[std::ranges::min(readers[box], {}, [&](size_t reader) { return layers[reader]; })] - 1;
    return layers;
  }

  size_t add_slot(size_t layer, double width, bool is_trunk) {
    if (layer >= layers_.size()) layers_.resize(layer + 1);
    slots_.push_back({.layer = layer, .width = width, .is_trunk = is_trunk, .place = layers_[layer].size()});
    layers_[layer].push_back(slots_.size() - 1);
    return slots_.size() - 1;
  }

  void link(size_t upper, size_t lower) {
    slots_[upper].below.push_back(lower);
    slots_[lower].above.push_back(upper);
  }

  /// The first slots are the boxes.
  void add_slots() {
    const std::vector<size_t> layers = choose_layers();
    for (size_t box = 0; box < boxes_.size(); ++box) add_slot(layers[box], boxes_[box].width, false);
    std::vector<size_t> ends = layers;
    for (const auto [from, to] : edges_) ends[from] = std::max(ends[from], layers[to]);
    for (size_t box = 0; box < boxes_.size(); ++box) {
      for (size_t layer = layers[box] + 1; layer < ends[box]; ++layer) {
        const size_t upper = trunks_[box].empty() ? box : trunks_[box].back();
        link(upper, trunks_[box].emplace_back(add_slot(layer, 0, true)));
      }
    }
    for (const auto [from, to] : edges_) {
      const size_t passed = layers[to] - layers[from] - 1;
      link(passed > 0 ? trunks_[from][passed - 1] : from, to);
    }
  }

  /// The one that ends last lies outermost, so no two cross.
  void move_long_trunks_aside() {
    for (const std::vector<size_t>& trunk : trunks_)
      for (const size_t slot : trunk)
        if (trunk.size() > max_inner_trunk) slots_[slot].margin_until = slots_[trunk.back()].layer;
    for (std::vector<size_t>& layer : layers_) {
      std::ranges::sort(layer, {}, [&](size_t slot) {
        return std::pair(layers_.size() - slots_[slot].margin_until, slot);
      });
      for (size_t place = 0; place < layer.size(); ++place) slots_[layer[place]].place = place;
    }
  }

  void measure_shortfalls() {
    for (size_t layer = layers_.size(); layer-- > 0;) {
      for (const size_t slot : layers_[layer]) {
        size_t& shortfall = slots_[slot].shortfall = layers_.size() - 1 - layer;
        for (const size_t lower : slots_[slot].below)
          shortfall = std::min(shortfall, slots_[lower].shortfall);
      }
    }
  }

  /// How much a link wants to be straight: a trunk most, then the way from box to box.
  double weight(size_t a, size_t b) const {
    return slots_[a].is_trunk != slots_[b].is_trunk ? 1 : slots_[a].is_trunk ? 64 : 8;
  }

  /// Sorts each layer by the mean place of its slots' neighbours in the one before. Slots without any stay.
  void reorder(bool is_downward) {
    for (size_t i = 1; i < layers_.size(); ++i) {
      std::vector<size_t>& layer = layers_[is_downward ? i : layers_.size() - 1 - i];
      std::vector<std::tuple<double, size_t, size_t>> keyed;  // ties keep their places
      std::vector<size_t> places;
      for (const size_t slot : layer) {
        double sum = 0, total = 0;
        for (const size_t other : is_downward ? slots_[slot].above : slots_[slot].below) {
          sum += weight(slot, other) * slots_[other].place;
          total += weight(slot, other);
        }
        if (total == 0 || slots_[slot].margin_until > 0) continue;
        keyed.emplace_back(sum / total, slots_[slot].place, slot);
        places.push_back(slots_[slot].place);
      }
      std::ranges::sort(keyed);
      for (size_t k = 0; k < keyed.size(); ++k) {
        layer[places[k]] = std::get<2>(keyed[k]);
        slots_[layer[places[k]]].place = places[k];
      }
    }
  }

  /// How far `slot` lies from the middle of those of `siblings` that are of its sort.
  double off_centre(size_t slot, const std::vector<size_t>& siblings) const {
    double sum = 0, count = 0;
    for (const size_t sibling : siblings) {
      if (slots_[sibling].is_trunk != slots_[slot].is_trunk) continue;
      sum += slots_[sibling].place;
      ++count;
    }
    return std::abs(slots_[slot].place - sum / count);
  }

  /// Puts each slot of a layer below one of its sort, or else in a new column. Trunks choose first, then what
  /// leads furthest down, then the longest columns. The links within columns do not cross, so the columns
  /// have an order from left to right.
  void extend_columns(const std::vector<size_t>& layer) {
    std::vector<std::tuple<bool, size_t, size_t, double, size_t, size_t>> links;
    for (const size_t lower : layer)
      for (const size_t upper : slots_[lower].above)
        if (slots_[upper].is_trunk == slots_[lower].is_trunk)
          links.emplace_back(
              !slots_[upper].is_trunk, slots_[lower].shortfall, columns_[slots_[upper].column].first_layer,
              off_centre(upper, slots_[lower].above) + off_centre(lower, slots_[upper].below), upper, lower);
    std::ranges::sort(links);
    std::vector<Point> taken;  // the places of their two ends
    for (const auto& [is_box, shortfall, first_layer, distance, upper, lower] : links) {
      const Point ends{static_cast<double>(slots_[upper].place), static_cast<double>(slots_[lower].place)};
      if (std::ranges::any_of(taken,
                              [&](Point other) { return (ends.x - other.x) * (ends.y - other.y) <= 0; }))
        continue;
      taken.push_back(ends);
      slots_[lower].column = slots_[upper].column;
    }
    for (const size_t slot : layer) {
      if (slots_[slot].column != no_column) continue;
      slots_[slot].column = columns_.size();
      columns_.push_back({slots_[slot].layer});
    }
  }

  void tie_columns() {
    for (const std::vector<size_t>& layer : layers_) {
      for (size_t i = 0; i < layer.size(); ++i) {
        const Slot& slot = slots_[layer[i]];
        for (const size_t upper : slot.above) {
          if (slots_[upper].column == slot.column) continue;
          columns_[slot.column].pulls.push_back({slots_[upper].column, weight(upper, layer[i])});
          columns_[slots_[upper].column].pulls.push_back({slot.column, weight(upper, layer[i])});
        }
        if (i == 0) continue;
        const Slot& left = slots_[layer[i - 1]];
        const double distance =
            (left.width + slot.width) / 2 + (left.is_trunk && slot.is_trunk ? trunk_gap : box_gap);
        columns_[slot.column].left.push_back({left.column, distance});
        columns_[left.column].right.push_back({slot.column, distance});
      }
    }
  }

  std::vector<size_t> left_to_right() const {
    std::vector<size_t> order, waiting;
    for (const Column& column : columns_) {
      if (column.left.empty()) order.push_back(waiting.size());
      waiting.push_back(column.left.size());
    }
    for (size_t i = 0; i < order.size(); ++i)
      for (const Tie& tie : columns_[order[i]].right)
        if (--waiting[tie.column] == 0) order.push_back(tie.column);
    return order;
  }

  /// Moves columns apart until none overlap: the mean of pushing all to the right and all to the left.
  void separate(const std::vector<size_t>& order) {
    std::vector<double> rightward = xs_, leftward = xs_;
    for (const size_t column : order)
      for (const auto [left, distance] : columns_[column].left)
        rightward[column] = std::max(rightward[column], rightward[left] + distance);
    for (size_t i = order.size(); i-- > 0;)
      for (const auto [right, distance] : columns_[order[i]].right)
        leftward[order[i]] = std::min(leftward[order[i]], leftward[right] - distance);
    for (size_t column = 0; column < xs_.size(); ++column)
      xs_[column] = (rightward[column] + leftward[column]) / 2;
  }

  /// Moves a column to the weighted median of its links' other ends, as far as there is room.
  void straighten(size_t column) {
    std::vector<Tie> pulls = columns_[column].pulls;
    std::ranges::sort(pulls, {}, [&](const Tie& tie) { return xs_[tie.column]; });
    double rest = 0;
    for (const Tie& tie : pulls) rest += tie.amount / 2;
    for (const Tie& tie : pulls) {
      xs_[column] = xs_[tie.column];
      rest -= tie.amount;
      if (rest <= 0) break;
    }
    for (const auto [right, distance] : columns_[column].right)
      xs_[column] = std::min(xs_[column], xs_[right] - distance);
    for (const auto [left, distance] : columns_[column].left)
      xs_[column] = std::max(xs_[column], xs_[left] + distance);
  }

  void place_columns() {
    const std::vector<size_t> order = left_to_right();
    xs_.assign(columns_.size(), 0);
    separate(order);
    for (int round = 0; round < relaxing_rounds; ++round) {
      for (const size_t column : order) {
        double sum = xs_[column], total = 1;
        for (const auto [other, strength] : columns_[column].pulls) {
          sum += strength * xs_[other];
          total += strength;
        }
        xs_[column] = sum / total;
      }
      separate(order);
    }
    for (int round = 0; round < straightening_rounds; ++round)
      for (size_t i = 0; i < order.size(); ++i) straighten(order[round % 2 == 0 ? i : order.size() - 1 - i]);

    double leftmost = HUGE_VAL;
    for (size_t slot = 0; slot < slots_.size(); ++slot)
      leftmost = std::min(leftmost, x(slot) - slots_[slot].width / 2);
    for (double& each : xs_) each = std::ceil(each - leftmost - 1e-6);
  }

  /// Another column, with the least distance to it or the strength of its pull.
  struct Tie {
    size_t column;
    double amount;
  };
  struct Column {
    size_t first_layer;
    std::vector<Tie> left, right, pulls;
  };

  const std::vector<Size>& boxes_;
  const std::vector<Edge>& edges_;
  std::vector<Slot> slots_;
  std::vector<std::vector<size_t>> layers_, trunks_;  // the latter by box
  std::vector<Column> columns_;
  std::vector<double> xs_;  // of the columns' middles
};

}  // namespace

Layout lay_out(const std::vector<Size>& boxes, const std::vector<Edge>& edges) {
  return Layers(boxes, edges).result();
}

}  // namespace weft::cli
