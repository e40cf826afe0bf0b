// Matmuls and embeddings whose weights have a few bits each.

#include "ops/blocked_weight.h"
#include "ops/contrib/common.h"

namespace weft::onnx {
namespace {

int bits_of(const Node& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("bits is {}, but must be 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

/// An input as a matrix of this shape, however the file has cut it.
Value matrix_of(const Node& node, size_t input, std::string_view name, int64_t rows, int64_t columns) {
  if (node[input].size() != element_count(Shape{rows, columns}))
    fail("expected {} times {} elements in its input '{}', found {}", rows, columns, name,
         weft::to_string(node[input].type()));
  return reshape(node[input], {rows, columns});
}

/// The first `count` fields of each row.
Value fields_of(const Node& node, size_t input, std::string_view name, int64_t rows, int64_t count) {
  const int bits = bits_of(node);
  return slice(bit_fields(matrix_of(node, input, name, rows, (count * bits + 7) / 8), bits), 1, 0, count);
}

/// The order of the depth in which the members of each group of `g_idx` make a block.
Shape order_by_group(const Node& node, int64_t depth, int64_t block) {
  const Shape groups = node.constant(4).to_vector<int64_t>();
  if (std::ssize(groups) < depth) fail("g_idx has {} elements, but K is {}", groups.size(), depth);
  Shape order = count_up(0, depth);
  std::ranges::sort(order, {}, [&](int64_t k) { return std::pair(groups[k], k); });
  for (int64_t k = 0; k < depth; ++k)
    if (groups[order[k]] != k / block) fail("weft lacks a g_idx whose groups are not of block_size elements");
  return order;
}

// The sums are in f32, which serves every accuracy_level.
Value matmul_of_bits(const Node& node) {
  refuse_unless(node, "weight_prepacked", 0);
  const int64_t depth = positive(node, "K"), channels = positive(node, "N"),
                block = positive(node, "block_size"), blocks = (depth + block - 1) / block;
  const int bits = bits_of(node);
  if (block * bits % 8 != 0) fail("a block of {} is not whole bytes", block);
  Value x = widened(node[0]);
  BlockedWeight weight{slice(fields_of(node, 1, "B", channels, blocks * block), 1, 0, depth),
                       bits,
                       1,
                       block,
                       matrix_of(node, 2, "scales", channels, blocks),
                       {},
                       1 << (bits - 1)};
  if (node.has_input(3))
    weight.zero_points = is_float(node[3].dtype()) ? matrix_of(node, 3, "zero_points", channels, blocks)
                                                   : fields_of(node, 3, "zero_points", channels, blocks);
  if (const Shape order = node.has_input(4) ? order_by_group(node, depth, block) : Shape();
      !std::ranges::is_sorted(order)) {
    if (of_rank(x, 1, true).shape(-1) != depth)
      fail("K is {}, but its input is {}", depth, weft::to_string(x.type()));
    const Value places = constant(Tensor::from(order));
    x = index_select(x, -1, places);
    weight.codes = index_select(weight.codes, 1, places);
  }
  return as(with_bias(matmul(x, transpose(weight.decoded())), node, 5), node[0].dtype());
}

/// The entry of a code book that the low bits of each code pick, by a tree of selects. A gather would be
/// slower, and would need checks.
Operand looked_up(std::span<const float> book, const Value& codes) {
  if (book.size() == 1) return book[0];
  const int half = static_cast<int>(book.size() / 2);
  const Operand low = looked_up(book.first(half), codes), high = looked_up(book.last(half), codes);
  return where((codes & half) == 0, low, high);
}

// The two formats of bitsandbytes. FP4 is a sign and a small float; NF4 has quantiles of a normal
// distribution.
constexpr std::array<std::array<float, 16>, 2> code_books{{
    {0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 1.F / 2, 1.F / 6, 1.F / 4, -0.F, -1.F / 192, -2.F / 3, -1, -1.F / 3,
     -1.F / 2, -1.F / 6, -1.F / 4},
    {-1, -0.6961928010F, -0.5250730515F, -0.3949174881F, -0.2844413817F, -0.1847734302F, -0.09105003625F, 0,
     0.07958029956F, 0.1609302014F, 0.2461123019F, 0.3379152417F, 0.4407098293F, 0.5626170039F, 0.7229568362F,
     1},
}};

Value matmul_of_code_book(const Node& node) {
  const int64_t kind = node.integer("quant_type");
  if (kind != 0 && kind != 1) fail("quant_type is {}, but must be 0 or 1", kind);
  const int64_t depth = positive(node, "K"), channels = positive(node, "N"),
                block = positive(node, "block_size"), size = channels * depth,
                blocks = (size + block - 1) / block;
  // The blocks run on from one channel to the next, and a byte has its first code in its high half.
  const Value pairs = reshape(bit_fields(matrix_of(node, 1, "B", 1, (size + 1) / 2), 4), {-1, 2});
  const Value codes = pad_axis(slice(flatten(flip(pairs, 1)), 0, 0, size), 0, 0, blocks * block - size);
  const int64_t rows = depth % block == 0 ? channels : blocks;
  const Value levels = centred_levels(bitcast(reshape(codes, {rows, -1}), i8), 4);
  const Value numbers = looked_up(code_books[kind], cast(levels, i32)).value();
  const Value scaled =
      numbers * over_blocks(matrix_of(node, 2, "absmax", rows, blocks / rows), block, levels);
  const Value weight = reshape(slice(flatten(scaled), 0, 0, size), {channels, depth});
  return as(matmul(widened(node[0]), node.integer("transB", 1) != 0 ? transpose(weight) : weight),
            node[0].dtype());
}

Value gather_of_bits(const Node& node) {
  const Value data = node[0];
  const int narrow_bits = Invocation::of(node).input(0).packed_bits,
            bits = narrow_bits > 0 ? narrow_bits : bits_of(node);
  if (narrow_bits == 0 && data.dtype() != u8)
    fail("weft lacks this op for data of {}", name_of(data.dtype()));
  BlockedWeight weight{data,
                       bits,
                       axis_in(data.rank(), node.integer("quantize_axis", 1)),
                       positive(node, "block_size", 128),
                       node[2],
                       node.optional(3)};
  if (narrow_bits == 0) {
    weight.codes = bit_fields(data, bits);
    if (node.has_input(3))
      weight.zero_points = slice(bit_fields(node[3], bits), -1, 0, of_rank(node[2], 1, true).shape(-1));
    weight.usual_zero_point = 1 << (bits - 1);
  }
  // An index outside the table gives zeros.
  const int64_t axis = axis_in(data.rank(), node.integer("gather_axis", 0)),
                extent = weight.codes.shape(axis);
  const Value given = as(node[1], i64), indices = where(given < 0, given + extent, given);
  Value is_inside = (indices >= 0) & (indices < extent);
  const Value rows = index_select(weight.decoded(), axis, where(is_inside, indices, 0));
  for (int64_t i = axis + 1; i < data.rank(); ++i) is_inside = unsqueeze(is_inside, -1);
  return as(where(is_inside, rows, 0), node[2].dtype());
}

}  // namespace

Ops contrib_packed_ops() {
  return {
      {"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked", matmul_of_bits},
      {"com.microsoft.MatMulBnb4", "K N block_size quant_type training_mode transB", matmul_of_code_book},
      {"com.microsoft.GatherBlockQuantized", "bits block_size gather_axis quantize_axis", gather_of_bits},
  };
}

}  // namespace weft::onnx
