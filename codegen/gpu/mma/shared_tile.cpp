#include "gpu/mma/shared_tile.h"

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

SharedTile::SharedTile(const Block& block, llvm::StringRef name, Matrix matrix, DType dtype, int rows,
                       int columns, int stages)
    : block_(block),
      kernel_(block.kernel),
      matrix_(std::move(matrix)),
      dtype_(dtype),
      rows_(rows),
      columns_(columns),
      buffer_(block.shared(name, u16, int64_t{stages} * rows * columns)) {}

Index SharedTile::place_of(const Index& stage, const Index& row, const Index& column) const {
  const Number vector = kernel_.evaluate(column % panel / lanes) ^ kernel_.evaluate(row % 8);
  return ((stage * (columns_ / panel) + column / panel) * rows_ + row) * panel +
         kernel_.bind(vector, panel / lanes) * lanes;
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

void SharedTile::load(const Index& stage, const Corner& corner) const {
  for_vectors([&](const Index& row_in_tile, const Index& column_in_tile) {
    const Index row = corner.row + row_in_tile, column = corner.column + column_in_tile;
    const Index to = place_of(stage, row_in_tile, column_in_tile);
    const Number has_row = block_.is_below(row, matrix_.rows);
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

}  // namespace weft::codegen::gpu
