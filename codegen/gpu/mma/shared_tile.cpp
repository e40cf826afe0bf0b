#include "gpu/mma/shared_tile.h"

#include "emit/conversion.h"
#include "gpu/mma/async_copy.h"

namespace weft::codegen::gpu {

using namespace ir;

SharedTile::SharedTile(const Block& block, llvm::StringRef name, Matrix matrix, DType dtype, int rows,
                       int columns, int stages)
    : lanes(16 / size_of(dtype)),
      panel(8 * lanes),
      block_(block),
      kernel_(block.kernel),
      matrix_(std::move(matrix)),
      dtype_(dtype),
      rows_(rows),
      columns_(columns),
      buffer_(block.shared(name, storage_type(dtype), int64_t{stages} * rows * columns, tile_alignment)) {}

Index SharedTile::place_of(const Index& stage, const Index& row, const Index& column) const {
  const Number vector = kernel_.evaluate(column % panel / lanes) ^ kernel_.evaluate(row % 8);
  return corner_of(stage, row, column / panel * panel) + kernel_.bind(vector, panel / lanes) * lanes;
}

Index SharedTile::corner_of(const Index& stage, const Index& row, const Index& column) const {
  return ((stage * (columns_ / panel) + column / panel) * rows_ + row) * panel + column % panel;
}

void SharedTile::for_vectors(llvm::function_ref<void(const Index&, const Index&)> body) const {
  const int per_row = columns_ / lanes, vectors = rows_ * per_row, threads = block_.grid.threads;
  block_.unrolled(llvm::divideCeil(vectors, threads), [&](const Index& turn) {
    block_.within(turn * threads + block_.thread, vectors,
                  [&](const Index& number) { body(number / per_row, number % per_row * lanes); });
  });
}

Number SharedTile::bits_at(const Index& position, int count) const {
  Elements elements(kernel_, count);
  if (dtype_of(matrix_.value) == dtype_) return elements.bits(matrix_.value, position);
  const Number exact = convert(elements.get(matrix_.value, position), f32);
  return dtype_ == bf16 ? convert(bitcast(exact, u32) >> 16, u16) : encode(exact, dtype_);
}

void SharedTile::load(const Index& stage, const Corner& corner, Number limit) const {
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

    const Number is_inside = both(has_row, block_.is_below(column, matrix_.columns));
    const Index from =
        matrix_.position(row.clamped(matrix_.rows),
                         (column / lanes).clamped(matrix_.columns / lanes) * lanes + Index::lane(lanes));
    Elements elements(kernel_, lanes);
    if (dtype_of(matrix_.value) != dtype_ ||
        !try_cp_async(kernel_, elements, {matrix_.value, from}, {buffer_, to}, is_inside))
      store(to, lanes, bits_at(from, lanes), is_inside);
  });
}

void SharedTile::try_tensor_map() {
  if (dtype_of(matrix_.value) == dtype_) map_ = TmaMatrix::of(kernel_, matrix_, rows_);
}

void SharedTile::load_boxes(const Index& stage, const Corner& corner, const Place& mbarrier) const {
  for (int column = 0; map_ && column < columns_; column += panel)
    map_->load(kernel_, {corner.row, corner.column + column}, {buffer_, corner_of(stage, 0, column)},
               mbarrier);
}

void SharedTile::clear_rows(const Index& stage, Number first) const {
  for_vectors([&](const Index& row, const Index& column) {
    when(kernel_.evaluate(row) >= first, [&] {
      kernel_.store(buffer_, corner_of(stage, row, column) + Index::lane(lanes), lanes,
                    kernel_.constant(buffer_.dtype, 0));
    });
  });
}

}  // namespace weft::codegen::gpu
