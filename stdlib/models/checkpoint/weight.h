#pragma once

#include <map>
#include <string_view>

#include "weft/jit.h"
#include "weft/ops.h"

namespace weft::models {

/// A tensor of a model as its file holds it: floats, or the rows of a matrix in GGUF's blocks.
class Weight {
 public:
  Weight(const Variable& data, Shape shape, std::string_view blocks = {}, bool is_transposed = false)
      : shape(std::move(shape)),
        blocks(blocks),
        is_transposed(is_transposed),
        data_(std::make_shared<Variable>(data)) {}

  const Variable& data() const { return *data_; }
  /// For all copies of this one, so that what a layer computes with is what is saved.
  void replace(const Variable& data) const { *data_ = data; }

  /// Floats, or a formula of the blocks' bytes which the compiler keeps packed.
  Value value() const { return blocks.empty() ? Value(data()) : decode_blocks(data(), blocks); }

  /// From u8[rows, blocks, bytes].
  static Value decode_blocks(const Value& bytes, std::string_view type);

  Shape shape;
  std::string_view blocks;  ///< such as "Q4_K", or empty
  /// Whether it is the transpose of the tensor of its name in a Hugging Face folder.
  bool is_transposed;

 private:
  std::shared_ptr<Variable> data_;
};

/// Copies weights into one float type. A model has few shapes, and each compiles once.
class Converter {
 public:
  explicit Converter(DType dtype) : dtype_(dtype) {}
  Tensor operator()(const Weight& weight);

 private:
  using Function = std::function<Value(Value)>;
  DType dtype_;
  std::map<std::string_view, Jit<Function>> by_type_;
};

}  // namespace weft::models
