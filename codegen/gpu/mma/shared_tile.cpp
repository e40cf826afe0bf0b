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
      buffer_(block.shared(name, storage_type(dtype), int64_t{stages} * rows * columns, tile_alignment)) {
  if (dtype_of(unrounded(matrix_.value)) == dtype) return;
  words_ = block.reuse(buffer_, "words", u32, buffer_.size / 2);
  vector_ = block.registers("vector", u32, lanes / 2);
}

Index SharedTile::place_of(const Index& stage, const Index& row, const Index& column) const {
  const Number vector = kernel_.evaluate(column % panel / lanes) ^ kernel_.evaluate(row % 8);
  return corner_of(stage, row, column / panel * panel) + kernel_.bind(vector, panel / lanes) * lanes;
}

Index SharedTile::corner_of(const Index& stage, const Index& row, const Index& column) const {
  return ((stage * (columns_ / panel) + column / panel) * rows_ + row) * panel + column % panel;
}

void SharedTile::for_vectors(bool unrolls, llvm::function_ref<void(const Index&, const Index&)> body) const {
  const int per_row = columns_ / lanes, vectors = rows_ * per_row, threads = block_.grid.threads;
  (block_.*(unrolls ? &Block::unrolled : &Block::rolled))(
      llvm::divideCeil(vectors, threads), [&](const Index& turn) {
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
  for_vectors(/*unrolls=*/true, [&](const Index& row, const Index& column) {
    load_vector(stage, corner, {row, column}, limit);
  });
}

void SharedTile::load_frugally(const Index& stage, const Corner& corner, Number limit) const {
  for_vectors(/*unrolls=*/false, [&](const Index& row, const Index& column) {
    load_vector(stage, corner, {row, column}, limit);
  });
}

Number SharedTile::has_row(const Index& row, Number limit) const {
  return limit ? kernel_.evaluate(row) < limit : block_.is_below(row, matrix_.rows);
}

SharedTile::Vector SharedTile::vector_at(const Index& stage, const Corner& corner, const Corner& in_tile,
                                         Number limit) const {
  const Index row = corner.row + in_tile.row, column = corner.column + in_tile.column;
  return {matrix_.position(row.clamped(matrix_.rows),
                           (column / lanes).clamped(matrix_.columns / lanes) * lanes + Index::lane(lanes)),
          place_of(stage, in_tile.row, in_tile.column),
          both(has_row(row, limit), block_.is_below(column, matrix_.columns))};
}

void SharedTile::load_vector(const Index& stage, const Corner& corner, const Corner& in_tile,
                             Number limit) const {
  const auto store = [&](const Vector& vector) {
    const Number bits = bits_at(vector.from, lanes);
    kernel_.store(buffer_, vector.to + Index::lane(lanes), lanes,
                  vector.is_inside ? select(vector.is_inside, bits, 0) : bits);
  };
  if (matrix_.columns % lanes != 0) {
    const Index row = corner.row + in_tile.row, each = corner.column + in_tile.column + Index::lane(lanes);
    return store({matrix_.position(row.clamped(matrix_.rows), each.clamped(matrix_.columns)),
                  place_of(stage, in_tile.row, in_tile.column),
                  both(has_row(row, limit), block_.is_below(each, matrix_.columns))});
  }
  const Vector vector = vector_at(stage, corner, in_tile, limit);
  Elements elements(kernel_, lanes);
  if (codes_) {
    if (const std::optional<Access> codes = codes_of(vector.from))
      cp_async_8(kernel_,
                 {kernel_.input(llvm::cast<mlir::BlockArgument>(codes_).getArgNumber()),
                  codes->position.first_lane()},
                 {bytes_, vector.to * 2});
    return;
  }
  if (words_.memref)
    store_rounded(elements, vector);
  else if (!try_cp_async(kernel_, elements, {matrix_.value, vector.from}, {buffer_, vector.to},
                         vector.is_inside))
    store(vector);
}

void SharedTile::store_rounded(Elements& elements, const Vector& vector) const {
  const Number wide = convert(elements.get(unrounded(matrix_.value), vector.from), f32).splat(lanes);
  for (int i = 0; i < lanes / 2; ++i) {
    const Number word = round_pair(kernel_, dtype_, wide.lane(2 * i), wide.lane(2 * i + 1));
    kernel_.store(vector_, i, 1, vector.is_inside ? select(vector.is_inside, word, 0) : word);
  }
  const Index each = Index::lane(lanes / 2);
  kernel_.store(words_, vector.to / 2 + each, lanes / 2, kernel_.load(vector_, each, lanes / 2));
}

// The operand is chosen for all vectors at once. What is known of one vector may only show that it needs
// none.
void SharedTile::try_late_decoding() {
  if (!words_.memref || matrix_.columns % lanes != 0) return;
  const Index row = kernel_.bind(block_.word(0), matrix_.rows),
              vector = kernel_.bind(block_.word(0), matrix_.columns / lanes);
  const std::vector<Access> loads =
      loads_for(Access{matrix_.value, matrix_.position(row, vector * lanes + Index::lane(lanes))});
  const auto codes = llvm::find_if(loads, [&](const Access& load) {
    const auto& [value, position] = load;
    return size_of(dtype_of(value)) == 1 && dtype_of(value) != boolean && position.lane_stride() == 1 &&
           position.first_lane() % lanes == 0 && position.min() >= 0 && position.max() < size_of(value) &&
           std::ranges::count(loads, value, &Access::value) == 1;
  });
  if (codes == loads.end()) return;
  codes_ = codes->value;
  bytes_ = block_.reuse(buffer_, "codes", u8, 2 * buffer_.size);
}

std::optional<Access> SharedTile::codes_of(const Index& from) const {
  const std::vector<Access> loads = loads_for(Access{matrix_.value, from});
  const auto found = std::ranges::find(loads, codes_, &Access::value);
  return found == loads.end() ? std::nullopt : std::optional(*found);
}

void SharedTile::decode(const Index& stage, const Corner& corner, Number limit) const {
  if (!codes_) return;
  // All loads come before the first store, which the compiler must assume to change them.
  const int per_row = columns_ / lanes, threads = block_.grid.threads;
  std::vector<std::pair<Vector, Elements>> vectors;
  for (int first = 0; first < rows_ * per_row; first += threads) {
    const Index number = (block_.thread + first).clamped(rows_ * per_row);
    const Vector vector = vector_at(stage, corner, {number / per_row, number % per_row * lanes}, limit);
    Elements elements(kernel_, lanes);
    if (const std::optional<Access> codes = codes_of(vector.from))
      elements.remember_bits(*codes, bitcast(kernel_.load(bytes_, vector.to * 2 + Index::lane(lanes), lanes),
                                             storage_type(dtype_of(codes->value))));
    vectors.emplace_back(vector, elements);
  }
  for (size_t turn = 0; turn < vectors.size(); ++turn)
    block_.within(block_.thread + turn * threads, rows_ * per_row,
                  [&](const Index&) { store_rounded(vectors[turn].second, vectors[turn].first); });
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
  for_vectors(/*unrolls=*/true, [&](const Index& row, const Index& column) {
    when(kernel_.evaluate(row) >= first, [&] {
      kernel_.store(buffer_, corner_of(stage, row, column) + Index::lane(lanes), lanes,
                    kernel_.constant(buffer_.dtype, 0));
    });
  });
}

}  // namespace weft::codegen::gpu
