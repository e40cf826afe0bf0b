// Bytes times a weight of a few bits. A run of a panel is unpacked into registers once, and then meets every
// row:
//
//     for a panel:
//       for a run of the depth:   unpacks its levels; asks for the lines ahead
//         for a live row:         sums the products as integers, and adds them to the row's sums with the
//         scales
//       the epilogue
//
// A row's arithmetic is the same however many there are, so its result does not depend on the others.

#include "cpu/dot.h"
#include "cpu/lanes.h"
#include "cpu/panels.h"
#include "cpu/row_slots.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"

#include "weft/ir/blocks.h"
#include "weft/ir/index_map.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// A word is the four levels or codes that one lane of a dot product takes.
constexpr int words_in_run = run_length / 4;
// Unpacking a run costs as much as two rows. The sums of this many still fit in the level 1 cache.
constexpr int64_t most_rows = 64;
// Each task copies its rows, which takes as long as a third of a panel does.
constexpr int64_t least_task_panels = 6;
// One row's products wait for each other, so the next rows' are put between them.
constexpr int rows_together = 4;
// On Zen 5, decoding is 9% faster with 4 KiB of levels under way than with 2, and no faster with 8.
constexpr int64_t runs_ahead = 16;

struct Sizes {
  explicit Sizes(const KernelView& view)
      : op(llvm::cast<BlockMatmulOp>(view.dominant.front())),
        depth(shape_of(op.getCodes()).back()),
        rows(size_of(op.getCodes()) / depth),
        columns(shape_of(op).back()),
        blocks(shape_of(op.getScales()).back()),
        high_bits(op.getHigh() ? 8 * shape_of(op.getHigh()).back() / depth : 0) {}

  int64_t runs() const { return depth / run_length; }
  int64_t panels() const { return llvm::divideCeil(columns, panel_columns); }
  /// How many scales a run has.
  int parts() const { return blocks > runs() ? 2 : 1; }

  BlockMatmulOp op;
  int64_t depth, rows, columns, blocks;
  int high_bits;
};

struct Schedule {
  void members(ScheduleFields& field) {
    field("lanes", lanes);
    field("block_rows", block_rows);
    field("column_tasks", column_tasks);
    dot.members(field);
  }

  int lanes;
  int64_t block_rows, column_tasks;
  Dot dot;
};

Schedule choose(const KernelView& view, const Target& target) {
  const Sizes s(view);
  const int64_t rows = std::min(s.rows, most_rows);
  const int64_t most_tasks = rows == 1 ? s.panels() : std::max<int64_t>(s.panels() / least_task_panels, 1);
  return {target.lanes(f32), rows, task_count((24.0 + 6 * rows) * s.runs() * s.panels(), most_tasks),
          Dot::for_small_bytes(target)};
}

/// The weights of a run, for one vector of channels.
struct Run {
  /// Words of levels. Where products of whole levels would not fit, `tops` has their upper halves.
  Numbers levels, tops;
  Numbers scales, offsets;  ///< for each part
};

/// What a row has for a run.
struct Row {
  Numbers codes;
  Number step;
  Numbers sums;  ///< for each part
};

class Product {
 public:
  Product(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : view_(view), kernel_(kernel), s_(view), op_(s_.op), schedule_(schedule), lanes_(schedule.lanes) {}

  int64_t emit() {
    note_schedule(kernel_, "[{0},{1}] x [{1},{2}] in integers, on weights of {3} bits{4}{5}", s_.rows,
                  s_.depth, s_.columns, 4 + s_.high_bits, schedule_.dot.name().empty() ? "" : " with ",
                  schedule_.dot.name());
    const int64_t tasks = schedule_.column_tasks,
                  row_blocks = llvm::divideCeil(s_.rows, schedule_.block_rows);
    const auto [begin, end] = share_of(s_.panels(), kernel_.task() % tasks, tasks);
    if (s_.rows == 1) {
      for_panels(begin, end, [&](const Index& column, int count) { multiply_one(column, count); });
    } else {
      copy_rows(kernel_.task() / tasks * schedule_.block_rows);
      when(slots_.count() > 0, [&] {
        for_panels(begin, end, [&](const Index& column, int count) { multiply_many(column, count); });
      });
    }
    return tasks * row_blocks;
  }

 private:
  void for_panels(Number begin, Number end, llvm::function_ref<void(const Index&, int)> body) {
    for_pieces(kernel_, s_.columns, panel_columns, begin, end,
               [&](const Index& panel, int count) { body(panel * panel_columns, count); });
  }

  /// For each channel, the word with this number.
  Number word_of(mlir::Value plane, const Index& column, const Index& word) {
    const Index lane = Index::lane(4 * lanes_);
    const Index position = (column + lane / 4) * shape_of(plane)[1] + word * 4 + lane % 4;
    return reinterpret(Elements(kernel_, 4 * lanes_).get(plane, position), u32);
  }

  Number number_of(mlir::Value numbers, const Index& column, const Index& block) {
    const Index position = (column + Index::lane(lanes_)) * s_.blocks + block;
    return convert(Elements(kernel_, lanes_).get(numbers, position), f32).splat(lanes_);
  }

  Run unpack(const Index& column, const Index& run) {
    constexpr uint32_t each_byte = 0x01010101, nibbles = 15 * each_byte;
    const int extra = s_.high_bits, half = words_in_run / 2;
    Run w;
    w.levels.resize(words_in_run);
    for (int i = 0; i < half; ++i) {
      const Number pairs = word_of(op_.getLow(), column, run * half + i) ^ (0x88 * each_byte);
      w.levels[i] = pairs & nibbles;
      w.levels[half + i] = pairs >> 4 & nibbles;
    }
    for (int word = 0, i = 0; word < extra; ++word) {
      const Number fields = word_of(op_.getHigh(), column, run * extra + word);
      const uint32_t mask = ((1U << extra) - 1) * each_byte;
      for (int shift = 0; shift < 8; shift += extra, ++i) {
        if (4 + extra > schedule_.dot.unsigned_bits())
          w.tops.push_back(fields >> shift & mask);
        else
          w.levels[i] =
              w.levels[i] | ((shift < 4 ? fields << (4 - shift) : fields >> (shift - 4)) & (mask << 4));
      }
    }
    for (int part = 0; part < s_.parts(); ++part) {
      const Index block = s_.parts() > 1 ? run * 2 + part : run / (s_.runs() / s_.blocks);
      w.scales.push_back(number_of(op_.getScales(), column, block));
      w.offsets.push_back(op_.getOffsets() ? number_of(op_.getOffsets(), column, block)
                                           : w.scales.back() * -(8 << extra));
    }
    return w;
  }

  /// A panel's lines follow each other, and so do the panels.
  void look_ahead(const Index& column, const Index& run) {
    for (const mlir::Value operand : op_->getOperands().drop_front(3)) {
      const int64_t width = shape_of(operand)[1];
      AccessWalker walker;
      walker.walk({operand, column * width + run * width / s_.runs()});
      for (const Access& leaf : walker.leaves()) {
        const int64_t elements = size_of(leaf.value) / (s_.panels() * s_.runs());
        const auto argument = llvm::dyn_cast<mlir::BlockArgument>(leaf.value);
        if (!argument || elements < panel_columns) continue;
        const Buffer& buffer = kernel_.input(argument.getArgNumber());
        for (int64_t offset = 0; offset < elements; offset += cache_line / size_of(buffer.dtype))
          kernel_.prefetch(buffer, leaf.position + offset + runs_ahead * elements, Cache::level1);
      }
    }
  }

  /// Adds a run's products to each row's sums.
  Numbers add(Numbers sums, const Run& w, llvm::ArrayRef<Row> rows) const {
    const int words = words_in_run / s_.parts();
    for (int part = 0; part < s_.parts(); ++part) {
      std::vector<Numbers> codes;
      for (const Row& row : rows) codes.emplace_back(llvm::ArrayRef(row.codes).slice(part * words, words));
      const auto products = [&](const Numbers& levels, int bits) {
        return schedule_.dot.sum_products(llvm::ArrayRef(levels).slice(part * words, words), bits, codes);
      };
      const Numbers whole = products(w.levels, w.tops.empty() ? 4 + s_.high_bits : 4);
      const Numbers tops = w.tops.empty() ? Numbers() : products(w.tops, s_.high_bits);
      for (auto [i, row] : llvm::enumerate(rows)) {
        const Number total = convert(tops.empty() ? whole[i] : whole[i] + (tops[i] << 4), f32);
        sums[i] = multiply_add(total, w.scales[part] * row.step,
                               multiply_add(w.offsets[part], row.sums[part], sums[i]));
      }
    }
    return sums;
  }

  Number code_words(const Index& row, const Index& word, int count) {
    const Index position = row * s_.depth + word * 4 + Index::lane(4 * count);
    return reinterpret(Elements(kernel_, 4 * count).get(op_.getCodes(), position).splat(4 * count), i32);
  }

  /// The step and the sums, without the codes.
  Row scales_of(const Index& row, const Index& run) {
    Elements elements(kernel_, 1);
    const Index position = row * s_.runs() + run;
    Row own{{}, elements.get(op_.getSteps(), position), {}};
    for (int part = 0; part < s_.parts(); ++part)
      own.sums.push_back(elements.get(op_.getSums(), position * s_.parts() + part));
    return own;
  }

  void finish(const Index& row, const Index& column, int count, Number sums) {
    Elements elements(kernel_, count);
    elements.provide(op_, count == 1 ? sums.lane(0) : take_lanes(sums, 0, count));
    view_.emit_outputs(kernel_, elements, row * s_.columns + column + Index::lane(count), 0, count);
  }

  void multiply_one(const Index& column, int count) {
    const Numbers zeros(llvm::divideCeil(count, lanes_), kernel_.constant(f32, 0).splat(lanes_));
    const Numbers sums = fold_range(0, kernel_.integer(s_.runs()), zeros, [&](Number number, Numbers now) {
      const Index run = kernel_.bind(number, s_.runs());
      look_ahead(column, run);
      Row row = scales_of(0, run);
      for (int i = 0; i < words_in_run; ++i)
        row.codes.push_back(code_words(0, run * words_in_run + i, 1).lane(0));
      for (auto [i, sum] : llvm::enumerate(now)) sum = add({sum}, unpack(column + i * lanes_, run), row)[0];
      return now;
    });
    for (int first = 0; first < count; first += lanes_)
      finish(0, column + first, std::min(lanes_, count - first), sums[first / lanes_]);
  }

  /// Copies a block's live rows, run by run.
  void copy_rows(Number first) {
    const int64_t slots = schedule_.block_rows, places = s_.runs() * slots;
    codes_ = kernel_.allocate(i32, places * words_in_run);
    scales_ = kernel_.allocate(f32, places * (1 + s_.parts()));
    sums_ = kernel_.allocate(f32, slots * panel_columns);
    slots_ = RowSlots(view_, kernel_, s_.rows, first, slots, [&](const Index& slot, const Index& row) {
      for_runs([&](const Index& run) {
        const Index place = run * slots + slot;
        kernel_.store(codes_, place * words_in_run + Index::lane(words_in_run), words_in_run,
                      code_words(row, run * words_in_run, words_in_run));
        const Row own = scales_of(row, run);
        for (int i = 0; i <= s_.parts(); ++i)
          kernel_.store(scales_, place * (1 + s_.parts()) + i, 1, i == 0 ? own.step : own.sums[i - 1]);
      });
    });
  }

  Row copied(const Index& slot, const Index& run) {
    const Index place = run * schedule_.block_rows + slot;
    const auto scale = [&](int i) { return kernel_.load(scales_, place * (1 + s_.parts()) + i, 1); };
    Row row{{}, scale(0), {}};
    for (int part = 0; part < s_.parts(); ++part) row.sums.push_back(scale(1 + part));
    for (int i = 0; i < words_in_run; ++i)
      row.codes.push_back(kernel_.load(codes_, place * words_in_run + i, 1));
    return row;
  }

  void for_runs(llvm::function_ref<void(const Index&)> body) {
    for_range(0, kernel_.integer(s_.runs()), [&](Number run) { body(kernel_.bind(run, s_.runs())); });
  }

  Index sum_at(const Index& slot, int first) const {
    return slot * panel_columns + first + Index::lane(lanes_);
  }

  void add_rows(const Run& w, const Index& run, int first, const Index& slot, int count) {
    Numbers sums;
    llvm::SmallVector<Row, rows_together> rows;
    for (int i = 0; i < count; ++i) {
      sums.push_back(kernel_.load(sums_, sum_at(slot + i, first), lanes_));
      rows.push_back(copied(slot + i, run));
    }
    for (auto [i, sum] : llvm::enumerate(add(sums, w, rows)))
      kernel_.store(sums_, sum_at(slot + i, first), lanes_, sum);
  }

  void multiply_many(const Index& column, int count) {
    const int64_t slots = schedule_.block_rows;
    slots_.for_each(0, [&](const Index& slot) {
      for (int first = 0; first < count; first += lanes_)
        kernel_.store(sums_, sum_at(slot, first), lanes_, kernel_.constant(f32, 0).splat(lanes_));
    });
    // With 16 registers there is room for no more.
    const int together = std::min<int64_t>(kernel_.target().vector_registers > 16 ? rows_together : 2, slots);
    const Number groups = slots_.count() / together;
    for_runs([&](const Index& run) {
      look_ahead(column, run);
      for (int first = 0; first < count; first += lanes_) {
        const Run w = unpack(column + first, run);
        for_range(0, groups, [&](Number group) {
          add_rows(w, run, first, kernel_.bind(group, slots / together) * together, together);
        });
        slots_.for_each(groups * together, [&](const Index& slot) { add_rows(w, run, first, slot, 1); });
      }
    });
    slots_.for_each(0, [&](const Index& slot) {
      const Index row = slots_.row_of(slot);
      for (int first = 0; first < count; first += lanes_)
        finish(row, column + first, std::min(lanes_, count - first),
               kernel_.load(sums_, sum_at(slot, first), lanes_));
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Sizes s_;
  BlockMatmulOp op_;
  const Schedule& schedule_;
  const int lanes_;
  // For several rows.
  RowSlots slots_;
  Buffer codes_{}, scales_{}, sums_{};
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Product(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm block_matmul = Algorithm::of<Schedule, choose, emit>("block_matmul");

}  // namespace weft::codegen::cpu
