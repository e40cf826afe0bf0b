#pragma once

// A call of a small function that a CUDA source defines, which is how a kernel has an instruction of PTX.

#include "emit/kernel_builder.h"

namespace weft::codegen::gpu {

/// The attribute of a call that holds the CUDA C of its function, unless source/intrinsics.cpp has that.
inline constexpr llvm::StringLiteral definition_marker = "weft.definition";

/// An element of a buffer, which is passed as a pointer.
struct Place {
  const Buffer& buffer;
  Index position;
};

class Call {
 public:
  explicit Call(KernelBuilder& kernel) : kernel_(kernel) {}

  Call& with(const Numbers& numbers);
  Call& with(const Place& place);
  /// `text` is what follows the function's name: its parameters and its body. It returns nothing.
  Call& defined_as(const std::string& text);
  /// Adds the call. A function with several results takes them first, by reference.
  Numbers to(const std::string& name, size_t results = 0, DType dtype = u32);

 private:
  KernelBuilder& kernel_;
  llvm::SmallVector<mlir::Value> operands_;
  mlir::NamedAttrList attributes_;
};

}  // namespace weft::codegen::gpu
