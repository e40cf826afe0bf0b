// The rules for cuDNN's operations, and for a graph of them.

#include "cuda/stand_in/dnn_graph.h"

#include <algorithm>
#include <set>

#include "gpu/cuda/dnn_api.h"

namespace stand_in::dnn {

void check(const Convolution& convolution) {
  const auto& [x, w, y] = convolution.tensors;
  const auto& [sums, padding, strides, dilations] = convolution.window;
  const size_t axes = strides.size() + 2;
  require(x.shape.size() == axes && w.shape.size() == axes && y.shape.size() == axes, dnn_bad_parameter,
          "the numbers of axes differ");
  require(axes == 4 || axes == 5, dnn_not_supported, "a convolution has 4 or 5 axes");
  require(x.dtype == w.dtype && (y.is_virtual || y.dtype == w.dtype), dnn_bad_parameter,
          "the element types differ");
  require(w.dtype != weft::boolean && sums == (w.dtype == weft::f64 ? weft::f64 : weft::f32),
          dnn_not_supported, "that compute type is not supported");
  require(x.shape[0] == y.shape[0] && x.shape[1] % w.shape[1] == 0 && y.shape[1] == w.shape[0] &&
              y.shape[1] % convolution.groups() == 0,
          dnn_bad_parameter, "the batches or the channels do not match");
  for (size_t i = 2; i < axes; ++i) {
    const int64_t room = x.shape[i] + 2 * padding[i - 2] - (w.shape[i] - 1) * dilations[i - 2] - 1;
    require(room >= 0, dnn_bad_parameter, "the filter is larger than the padded image");
    require(y.shape[i] == room / strides[i - 2] + 1, dnn_bad_parameter, "the result has another size");
  }
}

void check(const Map& map) {
  const int mode = map.function.mode;
  const size_t arity = mode == dnn_relu ? 1 : mode == dnn_select ? 3 : 2;
  require(map.inputs.size() == arity, dnn_bad_parameter, "the mode takes another number of inputs");
  const Shape& shape = map.result.shape;
  Shape channels(shape.size(), 1);
  channels[1] = shape[1];
  for (size_t i = 0; i < arity; ++i) {
    require(map.inputs[i].shape == shape || (i == 1 && map.inputs[i].shape == channels), dnn_bad_parameter,
            "only the second input is broadcast, and only from one element for each channel");
    require((map.inputs[i].dtype == weft::boolean) == (i == 2), dnn_bad_parameter,
            "a condition is boolean, and no other input is");
  }
  require((map.result.dtype == weft::boolean) == (mode == dnn_less_equal), dnn_bad_parameter,
          "a comparison gives a boolean, and no other mode does");
}

// The order of a graph's operations means nothing: UIDs connect them.
OperationGraph link(const Convolution& convolution, std::vector<Map> maps) {
  OperationGraph graph{convolution};
  std::set<int64_t> read, written;
  const auto note = [&](const Tensor& tensor, bool is_result) {
    require(graph.tensors.emplace(tensor.uid, tensor).first->second == tensor, dnn_bad_parameter,
            "two tensors that differ have one UID");
    require(!is_result || (!read.contains(tensor.uid) && !written.contains(tensor.uid)), dnn_bad_parameter,
            "a tensor is written after it was read or written");
    (is_result ? written : read).insert(tensor.uid);
  };
  const auto is_ready = [&](const Tensor& tensor) {
    return tensor.is_virtual == written.contains(tensor.uid);
  };
  for (const Role role : {image, filter, features}) {
    const Tensor& tensor = convolution.tensors[role];
    require(role == convolution.result || !tensor.is_virtual, dnn_not_supported,
            "the stand-in has no prologues");
    note(tensor, role == convolution.result);
  }
  while (!maps.empty()) {
    const auto next =
        std::ranges::find_if(maps, [&](const Map& map) { return std::ranges::all_of(map.inputs, is_ready); });
    require(next != maps.end(), dnn_bad_parameter,
            "nothing writes a virtual tensor, or one between two operations is not virtual");
    require(next->function.math == convolution.window.sums, dnn_not_supported,
            "a pointwise operation computes in another type than the sums'");
    for (const Tensor& input : next->inputs) note(input, false);
    note(next->result, true);
    graph.epilogue.push_back(*next);
    maps.erase(next);
  }
  for (const auto& [uid, tensor] : graph.tensors)
    require(!tensor.is_virtual || read.contains(uid), dnn_bad_parameter, "nothing reads a virtual tensor");
  return graph;
}

}  // namespace stand_in::dnn
