#pragma once

// What the models of the domain ai.onnx.ml share.

#include "ops/common.h"

namespace weft::onnx {

/// The first input as floats of [rows, features].
Value features_of(const Node& node);

/// Numbers that are given as a list, or as a tensor in the attribute with "_as_tensor" after this name.
std::vector<double> numbers_or_tensor(const Node& node, const std::string& attribute);

enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };
PostTransform post_transform_of(const Node& node);
Value transformed(const Value& scores, PostTransform transform);

/// A classifier's labels. Strings are replaced by their positions.
Shape labels_of(const Node& node, const std::string& integer_attribute);

/// The label and the f32 scores of each row. One column for two labels scores the second: against 1 minus
/// itself if it `is_probability`, and else against its negative.
Results classified(const Node& node, Value scores, const Shape& labels, bool is_probability);

/// The results of a classifier, the first of which is text if its labels are strings.
Data with_text_labels(const Node& node, const Lowering& classifier);

// The parts of `ml_ops` that have files of their own.
Ops encoder_ops();
Ops svm_ops();

}  // namespace weft::onnx
