#include "cpu/sweep.h"

#include "emit/live_rows.h"

#include <bit>
#include <numeric>

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Waking another core and moving its data costs about a microsecond, so a task should take longer.
constexpr double min_task_cycles = 6000;
// Enough to keep 64 threads level.
constexpr int64_t max_tasks = 256;

// Cycles for a lane that is loaded or stored on its own, with a fixed stride or with an offset of its own.
constexpr double strided_cost = 1, scattered_cost = 3;
// Cycles to enter a run and find its addresses.
constexpr double run_cost = 6;

/// Lanes for the widest float in the kernel, or else its widest integer. Indices do not count beside floats.
int natural_lanes(KernelOp kernel, const Target& target) {
  size_t floats = 0, others = 1;
  for (mlir::Operation& op : kernel.getBody().front()) {
    for (mlir::Value value : op.getOperands()) {
      size_t& widest = is_float(dtype_of(value)) ? floats : others;
      widest = std::max(widest, size_of(compute_type(dtype_of(value))));
    }
  }
  // Bytes are not given a whole register, whose gathers and tails would be very long code.
  return target.vector_bytes / std::max<size_t>(floats > 0 ? floats : others, 4);
}

}  // namespace

std::set<int64_t, std::greater<>> run_lengths(int64_t extent, KernelOp kernel) {
  std::set<int64_t, std::greater<>> lengths{extent};
  const auto add = [&](mlir::Value value) {
    const Extents shape = shape_of(value);
    for (size_t end = shape.size(); end > 0; --end) {
      int64_t length = 1;
      for (int64_t axis_extent : llvm::reverse(shape.take_front(end)))
        lengths.insert(std::gcd(extent, length *= axis_extent));
    }
  };
  for (mlir::Operation& op : kernel.getBody().front()) {
    if (has<trait::Pointwise>(&op)) continue;
    llvm::for_each(op.getOperands(), add);
    llvm::for_each(op.getResults(), add);
  }
  if (extent > 1) lengths.erase(1);
  return lengths;
}

void for_pieces(KernelBuilder& kernel, int64_t extent, int64_t size, Number begin, Number end,
                llvm::function_ref<void(const Index&, int)> body) {
  const int64_t whole = extent / size, rest = extent % size;
  if (whole > 0)
    for_range(begin, lesser(end, whole), [&](Number piece) { body(kernel.bind(piece, whole), size); });
  if (rest > 0) when((begin <= whole) & (end > whole), [&] { body(whole, rest); });
}

void for_all_pieces(KernelBuilder& kernel, int64_t extent, int64_t size,
                    llvm::function_ref<void(const Index&, int)> body) {
  for_pieces(kernel, extent, size, kernel.integer(0), kernel.integer(llvm::divideCeil(extent, size)),
             [&](const Index& piece, int count) { body(piece * size, count); });
}

std::pair<Number, Number> share_of(int64_t count, Number part, int64_t parts) {
  if (parts == 1) return {part.like(0), part.like(count)};
  const auto start = [&](Number which) {
    return count % parts == 0 ? which * (count / parts) : bitcast(bitcast(which, u64) * count / parts, i64);
  };
  return {start(part), start(part + 1)};
}

int64_t task_count(double cycles, int64_t limit) {
  const int64_t wanted = std::clamp<double>(cycles / min_task_cycles, 1, std::min(limit, max_tasks));
  return wanted == limit ? limit
                         : std::bit_floor<uint64_t>(wanted);  // a power of two divides evenly most often
}

double arithmetic_cost(const AccessWalker& walk) {
  double cycles = 0;
  for (const Access& access : walk.computed()) {
    mlir::Operation* op = access.value.getDefiningOp();
    if (llvm::isa<RandomBitsOp>(op))
      cycles += 60;
    else if (has<trait::Pointwise>(op))
      cycles += has<trait::Approximate>(op) ? 10 : has<trait::Costly>(op) ? 4 : 0.5;
  }
  return cycles;
}

double epilogue_cost(const KernelView& view, int64_t run) {
  const mlir::Value sums = view.dominant.front()->getResult(0);
  AccessWalker walker([&](mlir::Value value) { return value == sums; });
  for (mlir::Value output : view.outputs)
    walker.walk({output, Index::variable(0, size_of(sums) / run) * run + Index::lane(run)});
  const bool is_in_order = !walker.has_split_lanes() && llvm::all_of(walker.leaves(), [](const Access& leaf) {
    return std::abs(leaf.position.lane_stride().value_or(2)) <= 1;
  });
  return is_in_order ? arithmetic_cost(walker) + 0.5 * walker.leaves().size()
                     : std::numeric_limits<double>::infinity();
}

Sweep Sweep::vectorised(int64_t extent, const KernelView& view, const Target& target, Probe probe) {
  const int lanes = natural_lanes(view.op, target);
  Sweep best(extent);
  best.cost_ = std::numeric_limits<double>::infinity();
  for (int64_t run : run_lengths(extent, view.op)) {
    AccessWalker walker;
    auto positions = probe(walker, Index::variable(1, extent / run) * run + Index::lane(run));
    for (const Access& access : walker.leaves()) positions.push_back(access.position);
    for (const Access& access : walker.computed())
      if (access.value.getDefiningOp<IotaOp>() && !access.position.lane_stride())
        positions.push_back(access.position);

    double per_vector = 1 + arithmetic_cost(walker), per_lane = 0;
    for (const Index& position : positions) {
      const auto stride = position.lane_stride();
      if (stride && std::abs(*stride) <= 1)
        per_vector += std::abs(*stride);
      else
        per_lane += stride ? strided_cost : scattered_cost;
    }
    const int64_t runs = extent / run;
    const double cost = runs * (run_cost + llvm::divideCeil(run, lanes) * per_vector + run * per_lane);
    if (cost < best.cost_) {
      best.run_ = run;
      best.lanes_ = std::min<int64_t>(lanes, run);
      best.cost_ = cost;
    }
    if (per_lane == 0) break;  // shorter runs cannot be better
  }
  return best;
}

Sweep Sweep::unrolled(int factor) const {
  Sweep sweep = *this;
  for (; factor > 1 && sweep.lanes_ > 1 && 2 * sweep.lanes_ <= run_; factor /= 2) sweep.lanes_ *= 2;
  return sweep;
}

Sweep Sweep::straight() const {
  Sweep sweep = *this;
  sweep.is_straight_ = true;
  return sweep;
}

void Sweep::for_task(KernelBuilder& kernel, int64_t tasks, Body body, const ir::Limits& limits) const {
  const int64_t runs = extent_ / run_, per_run = steps_per_run();
  const auto cover = [&](Number run, Number begin, Number end) {
    const Index start = kernel.bind(run, runs) * run_;
    for_pieces(kernel, run_, lanes_, begin, end, [&](const Index& step, int lanes) {
      body(start + step * lanes_ + Index::lane(lanes), lanes);
    });
  };
  const auto cover_steps = [&](Number begin, Number end) {
    for_range(begin / per_run, (end + (per_run - 1)) / per_run, [&](Number run) {
      cover(run, greater(begin - run * per_run, 0), lesser(end - run * per_run, per_run));
    });
  };
  if (const LiveRows live(kernel, limits, extent_, run_, lanes_); live.skips()) {
    const Number count = live.count(), task = kernel.task();
    live.for_each(task * count / tasks, (task + 1) * count / tasks, cover_steps);
    return;
  }
  if (runs % tasks == 0 || runs >= 16 * tasks) {  // whole runs share out evenly enough
    const auto [begin, end] = share_of(runs, kernel.task(), tasks);
    return for_range(begin, end, [&](Number run) { cover(run, kernel.integer(0), kernel.integer(per_run)); });
  }
  const auto [begin, end] = share_of(steps(), kernel.task(), tasks);
  cover_steps(begin, end);
}

Numbers Sweep::fold(KernelBuilder& kernel, const Numbers& state, Step step) const {
  const auto loop = [&](int64_t count, const Numbers& initial,
                        llvm::function_ref<Numbers(const Index&, const Numbers&)> body) {
    if (count <= 1 || is_straight_) {
      Numbers now = initial;
      for (int64_t i = 0; i < count; ++i) now = body(i, now);
      return now;
    }
    return fold_range(0, kernel.integer(count), initial,
                      [&](Number i, const Numbers& now) { return body(kernel.bind(i, count), now); });
  };
  return loop(extent_ / run_, state, [&](const Index& run, const Numbers& before) {
    const Numbers after = loop(run_ / lanes_, before, [&](const Index& i, const Numbers& now) {
      return step(run * run_ + i * lanes_ + Index::lane(lanes_), lanes_, now);
    });
    const int tail = run_ % lanes_;
    return tail == 0 ? after : step(run * run_ + (run_ - tail) + Index::lane(tail), tail, after);
  });
}

}  // namespace weft::codegen::cpu
