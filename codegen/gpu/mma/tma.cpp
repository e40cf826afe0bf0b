#include "gpu/mma/tma.h"

#include "gpu/mma/wgmma.h"
#include "gpu/ops/ops.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

/// Where an operand holds an element, if it is only moved from there, and not by indices or with padding.
std::optional<Access> stored_at(Access element) {
  while (mlir::Operation* op = element.value.getDefiningOp()) {
    if (!has<trait::Movement>(op)) return std::nullopt;
    bool has_indices = false;
    const auto sources = sources_of(op, element.position, [&](const Access&, int64_t) {
      has_indices = true;
      return Index(0);
    });
    if (has_indices || sources.size() != 1 || sources[0].guard) return std::nullopt;
    element = {sources[0].value, sources[0].position};
  }
  return element;
}

/// Where an operand holds a matrix.
struct Placement {
  mlir::Value operand;
  int64_t pitch;
  Index origin;  ///< in 16 bytes
};

/// `row` and `column` are variables for all of the matrix.
std::optional<Placement> placement_of(const Matrix& matrix, const Index& row, const Index& column) {
  if (matrix.rows < 2 || std::max(matrix.rows, matrix.columns) > INT32_MAX / 2) return std::nullopt;
  const auto at = [&](const Index& i, const Index& j) {
    return stored_at({matrix.value, matrix.position(i, j)});
  };
  const std::optional<Access> any = at(row, column), first = at(0, 0), below = at(1, 0);
  if (!any || !first || !below) return std::nullopt;
  const int64_t lanes = 16 / size_of(dtype_of(matrix.value)),
                pitch = (below->position - first->position).constant();
  const Index origin = first->position / lanes;
  if (any->position != origin * lanes + row * pitch + column || pitch % lanes != 0 ||
      pitch < matrix.columns || origin.min() < 0 || origin.max() >= INT32_MAX ||
      any->position.max() >= size_of(any->value))
    return std::nullopt;
  return Placement{any->value, pitch, origin};
}

}  // namespace

bool TmaMatrix::suits(const Matrix& matrix) {
  return placement_of(matrix, Index::variable(0, matrix.rows), Index::variable(1, matrix.columns))
      .has_value();
}

std::optional<TmaMatrix> TmaMatrix::of(KernelBuilder& kernel, const Matrix& matrix, int box_rows) {
  const Number unknown = kernel.constant(i32, 0);
  const Index row = kernel.bind(unknown, matrix.rows), column = kernel.bind(unknown, matrix.columns);
  const std::optional<Placement> placement = placement_of(matrix, row, column);
  if (!placement) return std::nullopt;
  auto& b = kernel.builder();
  TmaMatrix map;
  map.map_ = ops::TensorMapOp::create(b, b.getI64Type(),
                                      llvm::cast<mlir::BlockArgument>(placement->operand).getArgNumber(),
                                      matrix.rows, matrix.columns, placement->pitch,
                                      placement->origin.max() + 1, box_rows, size_of(dtype_of(matrix.value)));
  map.origin_ = placement->origin;
  return map;
}

void TmaMatrix::load(KernelBuilder& kernel, const Corner& corner, const Place& to,
                     const Place& mbarrier) const {
  const auto numbers =
      llvm::map_to_vector(llvm::ArrayRef{to.position, mbarrier.position, corner.column, corner.row, origin_},
                          [&](const Index& index) { return kernel.evaluate(index).value(); });
  ops::TmaLoadOp::create(kernel.builder(), to.buffer.memref, numbers[0], mbarrier.buffer.memref, numbers[1],
                         map_, numbers[2], numbers[3], numbers[4]);
}

Mbarriers::Mbarriers(const Block& block, llvm::StringRef name, int stages, int arrivals)
    : kernel_(block.kernel), mbarriers_(block.shared(name, u64, stages)) {
  block.within(block.thread, 1, [&](const Index&) {
    const Number count = block.word(arrivals);
    for (int stage = 0; stage < stages; ++stage)
      ops::MbarrierInitOp::create(kernel_.builder(), mbarriers_.memref, block.word(stage).value(),
                                  count.value());
  });
}

Place Mbarriers::expect(const Index& stage, int bytes) const {
  const Number offset = kernel_.evaluate(stage), size = kernel_.constant(i32, bytes);
  ops::MbarrierExpectOp::create(kernel_.builder(), mbarriers_.memref, offset.value(), size.value());
  return {mbarriers_, stage};
}

void Mbarriers::arrive(const Index& stage) const {
  ops::MbarrierArriveOp::create(kernel_.builder(), mbarriers_.memref, kernel_.evaluate(stage).value());
}

void Mbarriers::await_copies(const Index& stage) const {
  ops::CpAsyncArriveOp::create(kernel_.builder(), mbarriers_.memref, kernel_.evaluate(stage).value());
}

void Mbarriers::wait(const Index& stage, Number lap) const {
  const Number offset = kernel_.evaluate(stage), parity = lap & 1;
  ops::MbarrierWaitOp::create(kernel_.builder(), mbarriers_.memref, offset.value(), parity.value());
}

void share_mbarriers(const Block& block) {
  block.within(block.thread, 1, [&](const Index&) { proxy_fence(block.kernel); });

  block.barrier();
}

}  // namespace weft::codegen::gpu
