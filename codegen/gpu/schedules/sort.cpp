// A bitonic sort of each row's positions, by their keys and then by themselves, which makes it stable. Every
// comparator puts the lesser first, so a row is as if padded with the greatest key, and pairs past its end
// are skipped.
//
// Short rows are sorted in shared memory. Long ones are sorted in the result, with a phase of the grid for
// each step of the network.

#include <bit>

#include "emit/pointwise.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

struct Schedule {
  void members(ScheduleFields& field) {
    field("threads", threads);
    field("is_in_shared_memory", is_in_shared_memory);
  }

  int threads;
  bool is_in_shared_memory;
};

int rounds_for(int64_t count) { return std::bit_width<uint64_t>(std::max<int64_t>(count - 1, 1)); }

Schedule choose(const KernelView& view, const Target& target) {
  auto op = llvm::cast<ArgsortOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  if (rounds_for(domain.columns()) > 30) fail_at(op.getLoc(), "a GPU sorts rows of at most 2^30 elements");
  const int64_t pairs = int64_t{1} << (rounds_for(domain.columns()) - 1);
  return {Grid::threads_for(domain.rows() * pairs, target),
          2 * pairs * (8 + 4) + 2 * cache_line <= target.shared_bytes};
}

class Sort {
 public:
  Sort(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        op_(llvm::cast<ArgsortOp>(view.dominant.front())),
        domain_(shape_of(op_), op_.getAxis()),
        count_(domain_.columns()),
        rounds_(rounds_for(count_)),
        pairs_(int64_t{1} << (rounds_ - 1)) {}

  Grid emit() { return schedule_.is_in_shared_memory ? in_shared_memory() : in_phases(); }

 private:
  using Pair = llvm::function_ref<void(const Index& low, const Index& high)>;

  Index position(const Index& row, const Index& column) const {
    return domain_.position(domain_.size(), row, column);
  }

  Number key_at(const Index& row, const Index& column) {
    const Number key = order_key(Elements(kernel_, 1).get(op_.getInput(), position(row, column)));
    return op_.getDescending() ? ~key : key;
  }

  /// Visits one pair of a step. The first step of a round compares mirror images, and later ones half as far
  /// apart as the last.
  void compare(Number round, Number step, const Index& pair, Pair body) {
    const Number number = kernel_.evaluate(pair), distance = 1 << (round - step);
    const Number low = number * 2 - (number & (distance - 1));
    const Number high = low ^ select(equal(step, 0), distance * 2 - 1, distance);
    when(high < count_, [&] { body(kernel_.bind(low, count_), kernel_.bind(high, count_)); });
  }

  static Number is_out_of_order(const Numbers& keys, const Numbers& places) {
    return (keys[1] < keys[0]) | (equal(keys[0], keys[1]) & (places[1] < places[0]));
  }

  Numbers load(const Buffer& buffer, const Index& low, const Index& high) {
    return {kernel_.load(buffer, low, 1), kernel_.load(buffer, high, 1)};
  }
  void swap(const Buffer& buffer, const Index& low, const Index& high, const Numbers& values) {
    kernel_.store(buffer, low, 1, values[1]);
    kernel_.store(buffer, high, 1, values[0]);
  }

  Grid in_shared_memory() {
    const int threads = schedule_.threads;
    const Teams teams{static_cast<int>(std::min<int64_t>(threads, pairs_))};
    const int rows = threads / teams.size;
    const Block block(kernel_, {llvm::divideCeilSigned(domain_.rows(), rows), threads});
    const Buffer keys = block.shared("keys", i64, rows * count_),
                 places = block.shared("places", i32, rows * count_);
    const Index row = block.number * rows + teams.team(block.thread),
                start = teams.team(block.thread) * count_;
    const auto for_share = [&](int64_t count, Block::Body body) {
      block.repeat(llvm::divideCeil(count, teams.size), [&](const Index& turn) {
        block.within(turn * teams.size + teams.member(block.thread), count, body);
      });
    };

    for_share(count_, [&](const Index& column) {
      kernel_.store(keys, start + column, 1, key_at(row.clamped(domain_.rows()), column));
      kernel_.store(places, start + column, 1, kernel_.evaluate(column));
    });
    block.repeat(steps(), [&](const Index& number) {
      block.barrier();
      const Numbers when_in_network = round_and_step(kernel_.evaluate(number));
      for_share(pairs_, [&](const Index& pair) {
        compare(when_in_network[0], when_in_network[1], pair, [&](const Index& low, const Index& high) {
          const Numbers two_keys = load(keys, start + low, start + high),
                        two_places = load(places, start + low, start + high);
          when(is_out_of_order(two_keys, two_places), [&] {
            swap(keys, start + low, start + high, two_keys);
            swap(places, start + low, start + high, two_places);
          });
        });
      });
    });
    block.barrier();
    block.within(row, domain_.rows(), [&](const Index& own) {
      for_share(count_, [&](const Index& column) {
        kernel_.store(kernel_.result(0), position(own, column), 1,
                      convert(kernel_.load(places, start + column, 1), i64));
      });
    });
    return block.grid;
  }

  Grid in_phases() {
    Grid grid = Grid::covering(domain_.rows() * pairs_, schedule_.threads);
    grid.phases = 1 + steps();
    const Block block(kernel_, grid);
    const Buffer& result = kernel_.result(0);
    block.within(block.everywhere(), domain_.rows() * pairs_, [&](const Index& thread) {
      const Index row = thread / pairs_, pair = thread % pairs_;
      when(equal(block.phase(), 0), [&] {
        for (const Index& each : {pair, pair + pairs_})
          block.within(each, count_, [&](const Index& column) {
            kernel_.store(result, position(row, column), 1, convert(kernel_.evaluate(column), i64));
          });
      });
      when(block.phase() > 0, [&] {
        const Numbers when_in_network = round_and_step(block.phase() - 1);
        compare(when_in_network[0], when_in_network[1], pair, [&](const Index& low, const Index& high) {
          const Numbers places = load(result, position(row, low), position(row, high));
          // After a failed check, the result holds what it held before.
          const auto key = [&](Number place) {
            return key_at(row, kernel_.bind(clamp(place, 0, count_ - 1), count_));
          };
          const Numbers keys = {key(places[0]), key(places[1])};
          when(is_out_of_order(keys, places),
               [&] { swap(result, position(row, low), position(row, high), places); });
        });
      });
    });
    return grid;
  }

  /// Round r has r + 1 steps.
  int steps() const { return rounds_ * (rounds_ + 1) / 2; }
  static Numbers round_and_step(Number number) {
    return repeat_while(
        {number.like(0), number}, [](const Numbers& now) { return now[1] > now[0]; },
        [](const Numbers& now) { return Numbers{now[0] + 1, now[1] - now[0] - 1}; });
  }

  KernelBuilder& kernel_;
  const Schedule schedule_;
  ArgsortOp op_;
  const Domain domain_;
  const int64_t count_;
  const int rounds_;
  const int64_t pairs_;
};

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Sort(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm bitonic_sort = Algorithm::of<Schedule, choose, emit>("bitonic_sort");

}  // namespace weft::codegen::gpu
