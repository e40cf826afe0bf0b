#pragma once

// What finalised descriptors of cuDNN describe, and the engines that compute it.

#include <array>
#include <map>
#include <vector>

#include "cuda/stand_in/machine.h"
#include "weft/dtype.h"
#include "weft/shape.h"

namespace stand_in::dnn {

using weft::DType;
using weft::Shape;

/// [batch or feature channels, channels, spatial axes...], packed with the channels last.
struct Tensor {
  int64_t uid, alignment;
  DType dtype;
  Shape shape;
  bool is_virtual;

  bool operator==(const Tensor&) const = default;
};

struct Window {
  DType sums;
  Shape padding, strides, dilations;
};

enum Role : uint8_t { image, filter, features };

struct Convolution {
  Window window;
  std::array<Tensor, 3> tensors;  ///< by role
  Role result;

  int64_t groups() const { return tensors[image].shape[1] / tensors[filter].shape[1]; }
};

struct Pointwise {
  int mode;
  DType math;
};

struct Map {
  Pointwise function;
  std::vector<Tensor> inputs;
  Tensor result;
};

struct OperationGraph {
  Convolution convolution;
  std::vector<Map> epilogue;          ///< in an order in which they can run
  std::map<int64_t, Tensor> tensors;  ///< by UID

  /// Of the factors.
  DType dtype() const { return convolution.tensors[filter].dtype; }
};

/// Each throws what finalising its descriptor would give.
void check(const Convolution& convolution);
void check(const Map& map);
OperationGraph link(const Convolution& convolution, std::vector<Map> maps);

struct Engine {
  std::vector<int> notes;
  int64_t workspace_bytes = 0;
  bool can_be_planned = true;
};

/// What a mode of the heuristics offers.
std::vector<Engine> engines_for(const OperationGraph& graph, int mode, int architecture);

/// `memory` has the tensors that are not virtual, by UID.
void compute(const OperationGraph& graph, const Engine& engine, const std::map<int64_t, std::byte*>& memory);

}  // namespace stand_in::dnn
