#include "gpu/mma/shared_tile.h"

#include <numeric>

#include "emit/conversion.h"
#include "gpu/intrinsics.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

/// An element of an operand, which counts only where all the guards hold, and is zero elsewhere.
struct Stored : Access {
  llvm::SmallVector<Guard, 2> guards;
};

/// Follows an element of the type `dtype` through movement, padding with zeros and widening.
std::optional<Stored> find_in_memory(const Access& access, DType dtype, IndexReader read) {
  Stored found{access};
  while (mlir::Operation* op = found.value.getDefiningOp()) {
    if (llvm::isa<CastOp>(op) && dtype_of(op->getOperand(0)) == dtype) {
      found.value = op->getOperand(0);
      continue;
    }
    if (!has<trait::Movement>(op)) return std::nullopt;
    auto sources = sources_of(op, found.position, read);
    llvm::erase_if(sources,
                   [](const Source& source) { return splat_of(source.value).value_or(1).bits(f32) == 0; });
    if (sources.size() != 1) return std::nullopt;
    if (const std::optional<Guard>& guard = sources[0].guard) {
      if (guard->coordinate.varies()) return std::nullopt;
      found.guards.push_back(*guard);
    }
    found.value = sources[0].value;
    found.position = sources[0].position;
  }
  const bool is_inside = found.position.min() >= 0 && found.position.max() < size_of(found.value);
  return is_inside && dtype_of(found.value) == dtype ? std::optional(found) : std::nullopt;
}

unsigned operand_number(mlir::Value argument) {
  return llvm::cast<mlir::BlockArgument>(argument).getArgNumber();
}

}  // namespace

SharedTile::SharedTile(Block& block, llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns,
                       int stages, bool may_use_tma)
    : block_(block),
      kernel_(block.kernel),
      matrix_(std::move(matrix)),
      dtype_(dtype),
      rows_(rows),
      columns_(columns),
      buffer_(block.shared(name, u16, int64_t{stages} * rows * columns)),
      map_(may_use_tma ? add_tensor_map() : std::nullopt) {
  block.grid.has_dynamic_scratch = true;
  if ((kernel_.scratch_bytes() - int64_t{stages} * bytes()) % alignment != 0)
    internal_error("a tile is misaligned");
}

// Whatever the position has beside its row and column, such as a batch and a head, is one more axis.
std::optional<SharedTile::Map> SharedTile::add_tensor_map() const {
  constexpr int row_id = 1 << 20;
  const Index row = Index::variable(row_id, matrix_.rows),
              column = Index::variable(row_id + 1, matrix_.columns);
  bool is_gathered = false;
  const auto found =
      find_in_memory({matrix_.value, matrix_.position(row, column)}, dtype_, [&](const Access&, int64_t) {
        is_gathered = true;
        return Index();
      });
  if (!found || is_gathered || !found->guards.empty()) return std::nullopt;

  int64_t pitch = 0, step = 0;
  const Index rest = found->position - column;
  for (const auto& [atom, coefficient] : rest.terms()) {
    if (coefficient < 0 || coefficient % lanes != 0 || atom.id > row_id || (atom.id == row_id && atom.base))
      return std::nullopt;
    atom.id == row_id ? pitch = coefficient : step = std::gcd(step, coefficient);
  }
  if (pitch == 0 || rest.constant() % lanes != 0) return std::nullopt;
  if (step == 0) step = pitch;
  const Index matrix = (rest - row * pitch - rest.constant()) / step;
  if (std::max({matrix_.rows, matrix_.columns, matrix.max()}) > INT32_MAX / 2) return std::nullopt;
  block_.grid.tensor_maps.push_back({operand_number(found->value),
                                     rest.constant(),
                                     {matrix_.columns, matrix_.rows, matrix.max() + 1},
                                     {1, pitch, step},
                                     {panel, rows_, 1}});
  return Map{block_.grid.tensor_maps.size() - 1, matrix};
}

Index SharedTile::row_of(const Index& stage, const Index& row, const Index& column) const {
  return ((stage * (columns_ / panel) + column / panel) * rows_ + row) * panel;
}

Index SharedTile::place_of(const Index& stage, const Index& row, const Index& column) const {
  const Number vector = kernel_.evaluate(column % panel / lanes) ^ kernel_.evaluate(row % 8);
  return row_of(stage, row, column) + kernel_.bind(vector, panel / lanes) * lanes;
}

// The hardware applies the swizzle to the addresses that it computes.
SharedFactor SharedTile::factor(const Index& stage, const Index& row, const Index& column,
                                bool is_transposed) const {
  return {{buffer_, row_of(stage, row, column) + column % panel}, is_transposed, rows_ * panel * 2};
}

void SharedTile::load_by_tma(const Index& stage, const Corner& corner, const Place& barrier) const {
  if (!map_) internal_error("a tile has no tensor map");
  for (int column = 0; column < columns_; column += panel)
    tma_load(kernel_, map_->number,
             {kernel_.evaluate(corner.column + column), kernel_.evaluate(corner.row),
              kernel_.evaluate(map_->matrix)},
             {buffer_, row_of(stage, 0, column)}, barrier);
}

void SharedTile::for_vectors(llvm::function_ref<void(const Index&, const Index&)> body) const {
  const int per_row = columns_ / lanes, vectors = rows_ * per_row, threads = block_.grid.threads;
  block_.unrolled(llvm::divideCeil(vectors, threads), [&](const Index& turn) {
    block_.within(turn * threads + block_.thread, vectors,
                  [&](const Index& number) { body(number / per_row, number % per_row * lanes); });
  });
}

Number SharedTile::bits_at(const Index& position, int count) const {
  const Number exact = Elements(kernel_, count).get(matrix_.value, position);
  return dtype_ == bf16 ? convert(bitcast(exact, u32) >> 16, u16) : encode(exact, dtype_);
}

void SharedTile::load_by_threads(const Index& stage, const Corner& corner, Number limit) const {
  for_vectors([&](const Index& row_in_tile, const Index& column_in_tile) {
    const Index row = corner.row + row_in_tile, column = corner.column + column_in_tile;
    const Index to = place_of(stage, row_in_tile, column_in_tile);
    const Number has_row = limit ? kernel_.evaluate(row) < limit : block_.is_below(row, matrix_.rows);
    const auto store = [&](const Index& place, int count, Number bits, Number is_inside) {
      kernel_.store(buffer_, place + Index::lane(count), count,
                    is_inside ? select(is_inside, bits, 0) : bits);
    };
    if (matrix_.columns % lanes != 0) {
      const Index each = column + Index::lane(lanes);
      const Index from = matrix_.position(row.clamped(matrix_.rows), each.clamped(matrix_.columns));
      return store(to, lanes, bits_at(from, lanes), both(has_row, block_.is_below(each, matrix_.columns)));
    }

    Number is_inside = both(has_row, block_.is_below(column, matrix_.columns));
    const Index from =
        matrix_.position(row.clamped(matrix_.rows),
                         (column / lanes).clamped(matrix_.columns / lanes) * lanes + Index::lane(lanes));
    Elements elements(kernel_, lanes);
    const auto run = find_in_memory({matrix_.value, from}, dtype_, [&](const Access& at, int64_t extent) {
      return elements.read_index(at, extent);
    });
    if (!run || run->position.lane_stride() != 1 || run->position.first_lane() % lanes != 0)
      return store(to, lanes, bits_at(from, lanes), is_inside);
    for (const auto& [coordinate, extent] : run->guards) {
      const Number along = kernel_.evaluate(coordinate);
      is_inside = both(is_inside, (along >= 0) & (along <= std::min(extent - 1, coordinate.max())));
    }
    cp_async(kernel_, {kernel_.input(operand_number(run->value)), run->position.first_lane()}, {buffer_, to},
             is_inside);
  });
}

void SharedTile::clear_from(const Index& stage, const Corner& corner, Number limit) const {
  for_vectors([&](const Index& row, const Index& column) {
    when(kernel_.evaluate(corner.row + row) >= limit, [&] {
      kernel_.store(buffer_, place_of(stage, row, column) + Index::lane(lanes), lanes,
                    kernel_.constant(u16, 0));
    });
  });
}

void SharedTile::prefetch(const Corner& corner) const {
  constexpr int line = cache_line / 2;
  const int per_row = columns_ / line, threads = block_.grid.threads;
  block_.unrolled(llvm::divideCeil(rows_ * per_row, threads), [&](const Index& turn) {
    block_.within(turn * threads + block_.thread, int64_t{rows_} * per_row, [&](const Index& number) {
      const Index position =
          matrix_.position((corner.row + number / per_row).clamped(matrix_.rows),
                           (corner.column + number % per_row * line).clamped(matrix_.columns));
      codegen::prefetch(kernel_, Access{matrix_.value, position}, Cache::level2);
    });
  });
}

}  // namespace weft::codegen::gpu
