#include "emit/schedule.h"

namespace weft::codegen {

ScheduleFields::ScheduleFields(ir::KernelOp kernel)
    : context_(kernel.getContext()), read_from_(kernel), fields_(kernel.getScheduleAttr()) {}

template <class Attribute>
Attribute ScheduleFields::exchange(llvm::StringRef name, Attribute written) {
  if (!read_from_) fields_.set(name, written);
  const auto found = llvm::dyn_cast_or_null<Attribute>(fields_.get(name));
  if (!found)
    ir::fail_at(read_from_.getLoc(), "the kernel's schedule lacks '{}', or has it in another type",
                name.str());
  if (read_from_) fields_.erase(name);
  return found;
}

void ScheduleFields::expect(bool holds, std::string_view what) const {
  if (!holds && read_from_) ir::fail_at(read_from_->getLoc(), "the kernel's schedule must have {}", what);
}

void ScheduleFields::expect_no_more() const {
  if (!fields_.empty())
    ir::fail_at(read_from_->getLoc(), "the kernel's algorithm has no '{}'", fields_.begin()->getName().str());
}

void ScheduleFields::operator()(llvm::StringRef name, int64_t& value) {
  value = exchange(name, mlir::Builder(context_).getI64IntegerAttr(value)).getInt();
  expect(value >= 0, "no negative number");
}

void ScheduleFields::operator()(llvm::StringRef name, int& value) {
  int64_t wide = value;
  (*this)(name, wide);
  expect(wide <= INT32_MAX, "sizes of 32 bits");
  value = static_cast<int>(wide);
}

void ScheduleFields::operator()(llvm::StringRef name, bool& value) {
  value = exchange(name, mlir::BoolAttr::get(context_, value)).getValue();
}

void ScheduleFields::operator()(llvm::StringRef name, Shape& values) {
  values = exchange(name, mlir::DenseI64ArrayAttr::get(context_, values)).asArrayRef().vec();
}

void ScheduleFields::operator()(llvm::StringRef name, std::string& text) {
  text = exchange(name, mlir::StringAttr::get(context_, text)).str();
}

size_t ScheduleFields::choice(llvm::StringRef name, size_t number, llvm::ArrayRef<llvm::StringRef> names) {
  const llvm::StringRef text = exchange(name, mlir::StringAttr::get(context_, names[number]));
  const size_t found = llvm::find(names, text) - names.begin();
  if (found == names.size())
    ir::fail_at(read_from_.getLoc(), "a schedule's '{}' cannot be '{}'", name.str(), text.str());
  return found;
}

}  // namespace weft::codegen
