// A depthwise convolution along one or two axes, with the channels last. Each pixel is read by many taps, so
// a task pads and converts its part of the image once:
//
//     for tile of rows, columns and channels:
//       copy the pixels and the weights into scratch, as f32
//       for row:
//         for block of pixels:   adds all taps to a vector of sums for each pixel, in registers
//         the epilogue, unless each block has taken it in registers

#include "cpu/lanes.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "emit/schedule.h"
#include "weft/ir/diagnostics.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Of a tile's pixels, which stay in the level 1 cache.
constexpr int64_t tile_bytes = 24 << 10;
constexpr int64_t max_tile_columns = 32, max_tile_channels = 32;
// Up to this many taps of a row are written out, so that neighbouring pixels share their loads.
constexpr int64_t max_straight_taps = 7;
constexpr int64_t max_taps = 256;
// An epilogue up to this cost, such as a SiLU, is written out for each pixel of a block.
constexpr double max_straight_cost = 20;

/// The windows along one axis of the padded image.
struct Slide {
  int64_t extent = 1, outputs = 1, taps = 1, stride = 1, dilation = 1;

  /// How many pixels so many neighbouring outputs read.
  int64_t span(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
  Index pixel(const Index& output, const Index& tap) const { return output * stride + tap * dilation; }
};

struct Geometry {
  static std::optional<Geometry> of(const KernelView& view);

  Index row(const Index& example, const Index& y, const Index& x, const Index& channel) const {
    return ((example * down.outputs + y) * across.outputs + x) * channels + channel;
  }
  Index in_image(const Index& example, const Index& y, const Index& x, const Index& channel) const {
    return ((example * down.extent + y) * across.extent + x) * channels + channel;
  }

  mlir::Value image, weights;
  int64_t batch, channels;
  Slide down, across;
};

std::optional<Geometry> Geometry::of(const KernelView& view) {
  auto sum = llvm::cast<ReduceOp>(view.dominant.front());
  auto product = sum.getInput().getDefiningOp<MulOp>();
  if (view.dominant.size() > 1 || sum.getKind() != Reduction::sum || !product || dtype_of(sum) != f32 ||
      !llvm::all_of(view.outputs, [&](mlir::Value output) { return view.is_per_row(output); }))
    return std::nullopt;

  Geometry g{.weights = product.getRhs()};
  int axes = 0;
  for (mlir::Operation* op = product.getLhs().getDefiningOp();
       llvm::isa_and_nonnull<CastOp, ReshapeOp, TransposeOp, WindowOp>(op);
       op = op->getOperand(0).getDefiningOp()) {
    if (llvm::isa<CastOp>(op) && dtype_of(op->getResult(0)) != f32) break;
    auto window = llvm::dyn_cast<WindowOp>(op);
    if (!window) continue;
    if (++axes > 2) return std::nullopt;
    const int64_t axis = window.getAxis();
    g.image = window.getInput();
    (axes == 1 ? g.across : g.down) = {shape_of(g.image)[axis], shape_of(window)[axis],
                                       shape_of(window)[axis + 1], window.getStride(), window.getDilation()};
  }
  if (axes == 0) return std::nullopt;
  g.batch = shape_of(g.image).front();
  g.channels = shape_of(g.image).back();
  const Domain& domain = view.domain;
  if (domain.rows() != g.batch * g.down.outputs * g.across.outputs * g.channels ||
      domain.columns() != g.down.taps * g.across.taps)
    return std::nullopt;

  // Whatever else lies between must leave each element where this expects it.
  const Coordinates at =
      llvm::map_to_vector<4>(llvm::enumerate(Shape{g.batch, g.down.outputs, g.across.outputs, g.channels,
                                                   g.down.taps, g.across.taps}),
                             [](const auto& each) { return Index::variable(each.index(), each.value()); });
  const Index tap = at[4] * g.across.taps + at[5];
  const auto leaves = [&](mlir::Value factor, const Index& row) {
    AccessWalker walker([&](mlir::Value value) { return value == g.image; });
    walker.walk(view.at(factor, row, tap));
    return llvm::map_to_vector(walker.leaves(), [](const Access& leaf) { return leaf.position; });
  };
  const Index row = g.row(at[0], at[1], at[2], at[3]);
  const Index expected = g.in_image(at[0], g.down.pixel(at[1], at[4]), g.across.pixel(at[2], at[5]), at[3]);
  AccessWalker weights;
  const Index pixels = g.row(0, 0, Index::lane(domain.rows() / g.channels), at[3]);
  if (!llvm::equal(leaves(product.getLhs(), row), llvm::ArrayRef(expected)) ||
      weights.walk(view.at(g.weights, pixels, tap)))
    return std::nullopt;
  return g;
}

struct Schedule {
  void members(ScheduleFields& field) {
    field("tasks", tasks);
    field("lanes", lanes);
    field("block", block);
    field("rows", rows);
    field("columns", columns);
    field("channels", channels);
    field("finishes_in_registers", finishes_in_registers);
    field.expect(tasks > 0 && lanes > 0 && block > 0 && rows > 0 && columns > 0 && channels > 0 &&
                     columns % block == 0 && channels % lanes == 0,
                 "whole blocks and vectors in a tile");
  }

  int64_t tasks;
  int lanes;
  int block;                        ///< pixels whose sums are in registers
  int64_t rows, columns, channels;  ///< of a tile
  bool finishes_in_registers;
};

/// The size of the fewest equal parts of at most `limit`.
int64_t even_part(int64_t extent, int64_t limit) {
  return llvm::divideCeil(extent, llvm::divideCeil(extent, std::max<int64_t>(limit, 1)));
}

std::optional<Schedule> tiled(const KernelView& view, const Target& target, int64_t most_bytes,
                              int64_t most_channels) {
  const std::optional<Geometry> g = Geometry::of(view);
  const int lanes = target.lanes(f32);
  // `by_rows` can skip padding, and lay its vectors along a row of few channels.
  if (!g || !view.limits.unneeded.empty() || g->channels < lanes || view.domain.columns() > max_taps)
    return std::nullopt;
  const auto& [down, across] = std::pair(g->down, g->across);
  Schedule s{.lanes = lanes,
             .channels = static_cast<int64_t>(
                 llvm::alignTo(even_part(g->channels, most_channels),
                               std::min<int64_t>(2 * lanes, llvm::alignTo(g->channels, lanes))))};
  const int64_t room = most_bytes / (s.channels * sizeof(float));
  // The pixels around a tile are copied again for its neighbours, so it is not much wider than high.
  const int64_t wide = room / down.span(std::min<int64_t>(down.outputs, 4));
  s.columns =
      even_part(across.outputs, std::min((wide - across.span(1)) / across.stride + 1, max_tile_columns));
  s.block = even_part(s.columns, 8);
  s.columns = llvm::alignTo(s.columns, s.block);
  s.rows = even_part(down.outputs, (room / across.span(s.columns) - down.span(1)) / down.stride + 1);
  // Taps that are far apart leave most of the copy unread.
  if (down.span(s.rows) * across.span(s.columns) > s.rows * s.columns * view.domain.columns())
    return std::nullopt;
  s.finishes_in_registers =
      g->channels % lanes == 0 && across.outputs % s.columns == 0 &&
      llvm::all_of(view.outputs, [](mlir::Value output) { return dtype_of(output) == f32; }) &&
      epilogue_cost(view, g->channels) <= max_straight_cost;
  s.tasks =
      task_count(static_cast<double>(view.domain.size()) / lanes,
                 g->batch * llvm::divideCeil(down.outputs, s.rows) *
                     llvm::divideCeil(across.outputs, s.columns) * llvm::divideCeil(g->channels, s.channels));
  return s;
}

std::optional<Schedule> choose(const KernelView& view, const Target& target) {
  // With a stride, a pixel may be read too seldom to repay its copy, unless that also widens it.
  const std::optional<Geometry> g = Geometry::of(view);
  const auto is_narrow = [](mlir::Value input) { return size_of(dtype_of(input)) < sizeof(float); };
  if (g && view.domain.columns() < 3 * g->down.stride * g->across.stride &&
      llvm::none_of(view.op->getOperands(), is_narrow))
    return std::nullopt;
  return tiled(view, target, tile_bytes, max_tile_channels);
}

std::vector<Schedule> vary(const KernelView& view, const Target& target, const Schedule& /*chosen*/) {
  std::vector<Schedule> others;
  for (const int64_t bytes : {tile_bytes, 2 * tile_bytes, 8 * tile_bytes})
    for (const int64_t channels : {max_tile_channels / 2, max_tile_channels, 2 * max_tile_channels})
      if (const std::optional<Schedule> other = tiled(view, target, bytes, channels))
        others.push_back(*other);
  return others;
}

class Depthwise {
 public:
  Depthwise(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule, const Geometry& geometry)
      : view_(view),
        kernel_(kernel),
        s_(schedule),
        g_(geometry),
        width_(g_.across.span(s_.columns)),
        pixels_(kernel.allocate(f32, g_.down.span(s_.rows) * width_ * s_.channels)),
        weights_(kernel.allocate(f32, view.domain.columns() * s_.channels)),
        sums_(kernel.allocate(f32, s_.columns * s_.channels)) {}

  int64_t emit() {
    note_schedule(kernel_, "{}x{} taps on tiles of {}x{} pixels and {} channels; {} pixels in registers",
                  g_.down.taps, g_.across.taps, s_.rows, s_.columns, s_.channels, s_.block);
    const Shape tiles{g_.batch, llvm::divideCeilSigned(g_.down.outputs, s_.rows),
                      llvm::divideCeilSigned(g_.across.outputs, s_.columns),
                      llvm::divideCeilSigned(g_.channels, s_.channels)};
    const auto [begin, end] = share_of(element_count(tiles), kernel_.task(), s_.tasks);
    for_range(begin, end, [&](Number number) {
      const Coordinates tile = coordinates_of(kernel_.bind(number, element_count(tiles)), tiles);
      example_ = kernel_.bind(kernel_.evaluate(tile[0]), g_.batch);
      top_ = kernel_.evaluate(tile[1] * s_.rows);
      left_ = kernel_.evaluate(tile[2] * s_.columns);
      group_ = kernel_.evaluate(tile[3]);
      const Number rows = lesser(g_.down.outputs - top_, s_.rows);
      copy(rows);
      for_range(0, rows, [&](Number y) {
        multiply(kernel_.bind(y, s_.rows));
        if (!s_.finishes_in_registers) epilogue(kernel_.bind(top_ + y, g_.down.outputs));
      });
    });
    return s_.tasks;
  }

 private:
  /// Visits the tile's channels in pieces, by their numbers in the image and in the tile.
  void for_channels(int64_t piece,
                    llvm::function_ref<void(const Index& channel, const Index& own, int count)> visit) {
    const int64_t pieces = s_.channels / piece;
    for_pieces(kernel_, g_.channels, piece, group_ * pieces, (group_ + 1) * pieces,
               [&](const Index& number, int count) {
                 visit(number * piece + Index::lane(count),
                       kernel_.bind(kernel_.evaluate(number) - group_ * pieces, pieces) * piece, count);
               });
  }

  void copy(Number rows) {
    for_channels(s_.channels, [&](const Index& channel, const Index&, int count) {
      const int padded = llvm::alignTo(count, s_.lanes);
      const auto put = [&](const Buffer& buffer, const Index& place, const Access& element) {
        const Number numbers = convert(Elements(kernel_, count).get(element.value, element.position), f32);
        kernel_.store(buffer, place * s_.channels + Index::lane(padded), padded,
                      pad_lanes(numbers, count, padded, 0));
      };
      for_range(0, kernel_.integer(view_.domain.columns()), [&](Number number) {
        const Index tap = kernel_.bind(number, view_.domain.columns());
        put(weights_, tap, view_.at(g_.weights, channel, tap));
      });
      for_range(0, (rows - 1) * g_.down.stride + g_.down.span(1), [&](Number i) {
        const Index y = kernel_.bind(top_ * g_.down.stride + i, g_.down.extent);
        // The last tile may be wider than the image. Its surplus sums are dropped.
        for_range(0, kernel_.integer(width_), [&](Number j) {
          const Index x =
              kernel_.bind(lesser(left_ * g_.across.stride + j, g_.across.extent - 1), g_.across.extent);
          put(pixels_, kernel_.bind(i, g_.down.span(s_.rows)) * width_ + kernel_.bind(j, width_),
              {g_.image, g_.in_image(example_, y, x, channel)});
        });
      });
    });
  }

  void multiply(const Index& y) {
    const int64_t vectors = s_.channels / s_.lanes, blocks = s_.columns / s_.block;
    const int64_t straight = g_.across.taps <= max_straight_taps ? g_.across.taps : 1,
                  turns = view_.domain.columns() / straight;
    const Number live = lesser((g_.channels + (s_.lanes - 1)) / s_.lanes - group_ * vectors, vectors);
    for_range(0, live, [&](Number vector) {
      const Index channel = kernel_.bind(vector, vectors) * s_.lanes + Index::lane(s_.lanes);
      const auto load = [&](const Buffer& buffer, const Index& place) {
        return kernel_.load(buffer, place * s_.channels + channel, s_.lanes);
      };
      for_range(0, kernel_.integer(blocks), [&](Number block) {
        const Index first = kernel_.bind(block, blocks) * s_.block;
        const Numbers zeros(s_.block, kernel_.constant(f32, 0).splat(s_.lanes));
        const Numbers totals = fold_range(0, kernel_.integer(turns), zeros, [&](Number turn, Numbers sums) {
          const Index start = kernel_.bind(turn, turns) * straight;
          for (auto [i, sum] : llvm::enumerate(sums))
            for (int64_t k = 0; k < straight; ++k) {
              const Index tap = start + k, pixel = g_.down.pixel(y, tap / g_.across.taps) * width_ +
                                                   g_.across.pixel(first + i, tap % g_.across.taps);
              const Number weight = load(weights_, tap);
              sum = multiply_add(load(pixels_, pixel), weight, sum);
            }
          return sums;
        });
        if (s_.finishes_in_registers) return finish_block(y, first, group_ * vectors + vector, totals);
        for (auto [i, total] : llvm::enumerate(totals))
          kernel_.store(sums_, (first + i) * s_.channels + channel, s_.lanes, total);
      });
    });
  }

  void finish_block(const Index& y_in_tile, const Index& x_in_tile, Number vector, const Numbers& totals) {
    const Index y = kernel_.bind(top_ + kernel_.evaluate(y_in_tile), g_.down.outputs),
                x = kernel_.bind(left_ + kernel_.evaluate(x_in_tile), g_.across.outputs - s_.block + 1),
                channel = kernel_.bind(vector, g_.channels / s_.lanes) * s_.lanes + Index::lane(s_.lanes);
    for (auto [i, total] : llvm::enumerate(totals)) {
      Elements elements(kernel_, s_.lanes);
      elements.provide(view_.dominant.front()->getResult(0), total);
      view_.emit_outputs(kernel_, elements, g_.row(example_, y, x + i, channel), 0, s_.lanes);
    }
  }

  void epilogue(const Index& y) {
    for_channels(std::gcd<int64_t>(s_.channels, 2 * s_.lanes), [&](const Index& channel, const Index& own,
                                                                   int count) {
      for_range(0, lesser(g_.across.outputs - left_, s_.columns), [&](Number j) {
        Elements elements(kernel_, count);
        elements.provide(
            view_.dominant.front()->getResult(0),
            kernel_.load(sums_, kernel_.bind(j, s_.columns) * s_.channels + own + Index::lane(count), count));
        view_.emit_outputs(kernel_, elements,
                           g_.row(example_, y, kernel_.bind(left_ + j, g_.across.outputs), channel), 0,
                           count);
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Schedule& s_;
  const Geometry g_;
  const int64_t width_;  // of the copy
  const Buffer pixels_, weights_, sums_;
  // The tile in hand.
  Index example_;
  Number top_, left_, group_;
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  const std::optional<Geometry> geometry = Geometry::of(view);
  if (!geometry) fail_at(view.op->getLoc(), "the schedule is for a depthwise convolution, which this is not");
  return Depthwise(view, kernel, schedule, *geometry).emit();
}

}  // namespace

const Algorithm depthwise = Algorithm::of<Schedule, choose, emit, vary>("depthwise");

}  // namespace weft::codegen::cpu
