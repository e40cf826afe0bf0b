// libcudnn_graph.so.9: the descriptors of the graph API, for one convolution and the pointwise operations
// after it. It knows only the attributes that weft may use, and so none that is deprecated.

#include <algorithm>
#include <any>
#include <bit>
#include <memory>
#include <set>
#include <utility>

#include "cuda/stand_in/dnn_graph.h"
#include "cuda/stand_in/memory.h"
#include "gpu/cuda/dnn_api.h"

using namespace stand_in;
using namespace stand_in::dnn;

struct weft::gpu::cuda::Dnn : Counted {
  const Context* context = &current_context();
  CuStream* stream = nullptr;
};

WEFT_CUDNN_FUNCTIONS(STAND_IN_DECLARE)

namespace {

constexpr int64_t most_axes = 8, any_number = INT32_MAX;
constexpr size_t workspace_alignment = 16;

/// An attribute that can be set.
struct Rule {
  int kind, name, type;
  int64_t most = 1;
  bool is_optional = false;
};

constexpr int scale_type = -1;  // double for sums of f64, and else float

#define CONVOLUTION_RULES(kind)                                                                   \
  {kind, kind##_alpha, scale_type}, {kind, kind##_beta, scale_type},                              \
      {kind, kind##_convolution, dnn_type_descriptor}, {kind, kind##_image, dnn_type_descriptor}, \
      {kind, kind##_filter, dnn_type_descriptor}, {                                               \
    kind, kind##_features, dnn_type_descriptor                                                    \
  }

constexpr Rule rules[] = {
    {dnn_tensor, dnn_tensor_uid, dnn_type_int64},
    {dnn_tensor, dnn_tensor_type, dnn_type_data_type},
    {dnn_tensor, dnn_tensor_alignment, dnn_type_int64},
    {dnn_tensor, dnn_tensor_shape, dnn_type_int64, most_axes},
    {dnn_tensor, dnn_tensor_strides, dnn_type_int64, most_axes},
    {dnn_tensor, dnn_tensor_is_virtual, dnn_type_bool, 1, true},
    {dnn_convolution, dnn_convolution_type, dnn_type_data_type},
    {dnn_convolution, dnn_convolution_mode, dnn_type_convolution_mode},
    {dnn_convolution, dnn_convolution_axes, dnn_type_int64},
    {dnn_convolution, dnn_convolution_dilations, dnn_type_int64, most_axes - 2},
    {dnn_convolution, dnn_convolution_strides, dnn_type_int64, most_axes - 2},
    {dnn_convolution, dnn_convolution_padding_before, dnn_type_int64, most_axes - 2},
    {dnn_convolution, dnn_convolution_padding_after, dnn_type_int64, most_axes - 2},
    {dnn_pointwise, dnn_pointwise_mode, dnn_type_pointwise_mode},
    {dnn_pointwise, dnn_pointwise_type, dnn_type_data_type},
    CONVOLUTION_RULES(dnn_forward),
    CONVOLUTION_RULES(dnn_backward_data),
    CONVOLUTION_RULES(dnn_backward_filter),
    {dnn_map, dnn_map_pointwise, dnn_type_descriptor},
    {dnn_map, dnn_map_first, dnn_type_descriptor},
    {dnn_map, dnn_map_second, dnn_type_descriptor, 1, true},
    {dnn_map, dnn_map_condition, dnn_type_descriptor, 1, true},
    {dnn_map, dnn_map_result, dnn_type_descriptor},
    {dnn_graph, dnn_graph_operations, dnn_type_descriptor, any_number},
    {dnn_device, dnn_device_handle, dnn_type_handle},
    {dnn_heuristics, dnn_heuristics_mode, dnn_type_heuristics_mode},
    {dnn_heuristics, dnn_heuristics_graph, dnn_type_descriptor},
    {dnn_heuristics, dnn_heuristics_device, dnn_type_descriptor},
    {dnn_plan, dnn_plan_config, dnn_type_descriptor},
    {dnn_plan, dnn_plan_device, dnn_type_descriptor},
    {dnn_pack, dnn_pack_uids, dnn_type_int64, any_number},
    {dnn_pack, dnn_pack_pointers, dnn_type_pointer, any_number},
    {dnn_pack, dnn_pack_workspace, dnn_type_pointer},
};

struct Config {
  std::shared_ptr<const OperationGraph> graph;
  Engine engine;
  const Context* device;
};

struct Plan {
  Config config;
};

struct Pack {
  std::map<int64_t, Pointer> pointers;
  Pointer workspace;
};

template <class Type>
const Type& as(const std::any& value) {
  require(value.has_value(), dnn_bad_parameter, "a descriptor is not finalised");
  const Type* found = std::any_cast<Type>(&value);
  require(found != nullptr, dnn_bad_parameter, "a descriptor or an attribute has another type");
  return *found;
}

struct Descriptor : Counted {
  explicit Descriptor(int kind) : kind(kind) {}

  template <class Type>
  const Type& one(int name) const {
    return as<Type>(attributes.at(name)[0]);
  }
  template <class Type>
  std::vector<Type> all(int name) const {
    std::vector<Type> elements;
    for (const std::any& element : attributes.at(name)) elements.push_back(as<Type>(element));
    return elements;
  }

  int kind;
  /// An element that was a descriptor is a copy of its `meaning`.
  std::map<int, std::vector<std::any>> attributes;
  std::any meaning;  ///< empty until it is finalised
};

std::set<void*>& live_descriptors() {
  static auto* const all = new std::set<void*>;
  return *all;
}

Descriptor& descriptor_at(void* address) {
  require(live_descriptors().contains(address), dnn_bad_parameter, "a descriptor is null or destroyed");
  return *static_cast<Descriptor*>(address);
}

std::any element_of(int type, const void* elements, int64_t i) {
  switch (type) {
    case dnn_type_bool: return static_cast<const bool*>(elements)[i];
    case dnn_type_int64: return static_cast<const int64_t*>(elements)[i];
    case dnn_type_float: return static_cast<const float*>(elements)[i];
    case dnn_type_double: return static_cast<const double*>(elements)[i];
    case dnn_type_pointer: return std::bit_cast<Pointer>(static_cast<void* const*>(elements)[i]);
    case dnn_type_handle: {
      const Dnn* dnn = static_cast<Dnn* const*>(elements)[i];
      require(dnn != nullptr, dnn_bad_parameter, "the handle is null");
      return dnn->context;
    }
    case dnn_type_descriptor: {
      const std::any& meaning = descriptor_at(static_cast<void* const*>(elements)[i]).meaning;
      require(meaning.has_value(), dnn_bad_parameter, "a descriptor is not finalised");
      return meaning;
    }
    default: return static_cast<const int*>(elements)[i];
  }
}

DType dtype_of(int type) {
  switch (type) {
    case dnn_f16: return weft::f16;
    case dnn_bf16: return weft::bf16;
    case dnn_f32: return weft::f32;
    case dnn_f64: return weft::f64;
    case dnn_boolean: return weft::boolean;
    default: throw Failure(dnn_bad_parameter, "the element type is not supported");
  }
}

Tensor tensor_of(const Descriptor& d) {
  Tensor tensor{d.one<int64_t>(dnn_tensor_uid), d.one<int64_t>(dnn_tensor_alignment),
                dtype_of(d.one<int>(dnn_tensor_type)), d.all<int64_t>(dnn_tensor_shape),
                d.attributes.contains(dnn_tensor_is_virtual) && d.one<bool>(dnn_tensor_is_virtual)};
  const Shape &shape = tensor.shape, strides = d.all<int64_t>(dnn_tensor_strides);
  require(shape.size() >= 3 && strides.size() == shape.size(), dnn_bad_parameter,
          "a tensor needs 3 axes or more, and a stride for each");
  require(std::ranges::min(shape) > 0, dnn_bad_parameter, "an extent is not positive");
  require(weft::element_count(shape) <= INT32_MAX, dnn_not_supported, "a tensor is too large");
  require(std::has_single_bit(static_cast<uint64_t>(tensor.alignment)) &&
              std::cmp_greater_equal(tensor.alignment, size_of(tensor.dtype)),
          dnn_bad_parameter, "the alignment is no power of 2, or less than an element");
  bool is_packed = strides[1] == 1 && strides.back() == shape[1] && strides[0] == strides[2] * shape[2];
  for (size_t i = 2; i + 1 < shape.size(); ++i) is_packed &= strides[i] == strides[i + 1] * shape[i + 1];
  require(is_packed, dnn_not_supported, "the stand-in takes only packed tensors with the channels last");
  return tensor;
}

Window window_of(const Descriptor& d) {
  Window window{dtype_of(d.one<int>(dnn_convolution_type)), d.all<int64_t>(dnn_convolution_padding_before),
                d.all<int64_t>(dnn_convolution_strides), d.all<int64_t>(dnn_convolution_dilations)};
  for (const Shape* numbers : {&window.padding, &window.strides, &window.dilations})
    require(std::ssize(*numbers) == d.one<int64_t>(dnn_convolution_axes), dnn_bad_parameter,
            "an attribute lacks an element for each spatial axis");
  require(d.one<int>(dnn_convolution_mode) == dnn_correlation &&
              d.all<int64_t>(dnn_convolution_padding_after) == window.padding,
          dnn_not_supported, "the stand-in has only correlations, with equal padding at both ends");
  require(std::ranges::min(window.padding) >= 0 && std::ranges::min(window.strides) > 0 &&
              std::ranges::min(window.dilations) > 0,
          dnn_bad_parameter, "a padding is negative, or a stride or a dilation is not positive");
  return window;
}

Pointwise pointwise_of(const Descriptor& d) {
  const int mode = d.one<int>(dnn_pointwise_mode);
  require(std::ranges::count(std::array{dnn_add, dnn_relu, dnn_less_equal, dnn_select}, mode) > 0,
          dnn_not_supported, "the stand-in lacks that pointwise mode");
  return {mode, dtype_of(d.one<int>(dnn_pointwise_type))};
}

Convolution convolution_of(const Descriptor& d, Role result) {
  // Its rules come in one order for all three kinds.
  const Rule* rule = std::ranges::find(rules, d.kind, &Rule::kind);
  const auto& window = d.one<Window>(rule[2].name);
  const auto scale = [&](int name) {
    return window.sums == weft::f64 ? d.one<double>(name) : d.one<float>(name);
  };
  require(scale(rule[0].name) == 1 && scale(rule[1].name) == 0, dnn_not_supported,
          "the stand-in scales nothing, and adds to no earlier result");
  Convolution convolution{
      window,
      {d.one<Tensor>(rule[3].name), d.one<Tensor>(rule[4].name), d.one<Tensor>(rule[5].name)},
      result};
  check(convolution);
  return convolution;
}

Map map_of(const Descriptor& d) {
  Map map{d.one<Pointwise>(dnn_map_pointwise), {}, d.one<Tensor>(dnn_map_result)};
  for (const int name : {dnn_map_first, dnn_map_second, dnn_map_condition})
    if (d.attributes.contains(name)) map.inputs.push_back(d.one<Tensor>(name));
  check(map);
  return map;
}

std::shared_ptr<const OperationGraph> graph_of(const Descriptor& d) {
  std::vector<Convolution> convolutions;
  std::vector<Map> maps;
  for (const std::any& operation : d.attributes.at(dnn_graph_operations))
    operation.type() == typeid(Map) ? maps.push_back(as<Map>(operation))
                                    : convolutions.push_back(as<Convolution>(operation));
  require(convolutions.size() == 1, dnn_not_supported, "the stand-in takes only graphs with one convolution");
  return std::make_shared<OperationGraph>(link(convolutions[0], std::move(maps)));
}

std::vector<Config> configs_of(const Descriptor& d) {
  const int mode = d.one<int>(dnn_heuristics_mode);
  require(mode == dnn_mode_a || mode == dnn_mode_fallback, dnn_not_supported, "the stand-in lacks that mode");
  const auto& graph = d.one<std::shared_ptr<const OperationGraph>>(dnn_heuristics_graph);
  const Context* device = d.one<const Context*>(dnn_heuristics_device);
  std::vector<Config> configs;
  for (Engine& engine : engines_for(*graph, mode, device->architecture))
    configs.push_back({graph, std::move(engine), device});
  return configs;
}

// A real plan may compile a kernel and load it.
Plan plan_of(const Descriptor& d) {
  expect_thread_not_capturing();
  ++counters().convolution_plans;
  const auto& config = d.one<Config>(dnn_plan_config);
  require(config.device == d.one<const Context*>(dnn_plan_device) && config.device == &current_context(),
          dnn_bad_parameter, "the configuration is for another device");
  require(config.engine.can_be_planned && !is_refused("plans"), dnn_not_supported,
          "the engine does not support the graph");
  return {config};
}

Pack pack_of(const Descriptor& d) {
  const std::vector<int64_t> uids = d.all<int64_t>(dnn_pack_uids);
  const std::vector<Pointer> pointers = d.all<Pointer>(dnn_pack_pointers);
  require(uids.size() == pointers.size(), dnn_bad_parameter, "the numbers of UIDs and of pointers differ");
  Pack pack{{}, d.one<Pointer>(dnn_pack_workspace)};
  for (size_t i = 0; i < uids.size(); ++i)
    require(pack.pointers.emplace(uids[i], pointers[i]).second, dnn_bad_parameter, "a UID comes twice");
  return pack;
}

std::any meaning_of(const Descriptor& d) {
  switch (d.kind) {
    case dnn_tensor: return tensor_of(d);
    case dnn_convolution: return window_of(d);
    case dnn_pointwise: return pointwise_of(d);
    case dnn_forward: return convolution_of(d, features);
    case dnn_backward_data: return convolution_of(d, image);
    case dnn_backward_filter: return convolution_of(d, filter);
    case dnn_map: return map_of(d);
    case dnn_graph: return graph_of(d);
    case dnn_device: return d.one<const Context*>(dnn_device_handle);
    case dnn_heuristics: return configs_of(d);
    case dnn_plan: return plan_of(d);
    case dnn_pack: return pack_of(d);
    default: throw Failure(dnn_not_supported, "the stand-in's engines come only from its heuristics");
  }
}

/// The caller's room for an attribute that it gets.
struct Room {
  template <class Element>
  void fill(int expected_type, const std::vector<Element>& all, int kind = -1) const {
    require(type == expected_type, dnn_bad_parameter, "the attribute has another type");
    require(size >= 0 && found != nullptr && (size == 0 || elements != nullptr), dnn_bad_parameter,
            "there is no room for the attribute");
    *found = size == 0 ? std::ssize(all) : std::min(size, std::ssize(all));
    for (int64_t i = 0; i < std::min(size, *found); ++i)
      if constexpr (std::is_arithmetic_v<Element>) {
        static_cast<Element*>(elements)[i] = all[i];
      } else {
        Descriptor& empty = descriptor_at(static_cast<void**>(elements)[i]);
        require(empty.kind == kind && !empty.meaning.has_value(), dnn_bad_parameter,
                "a descriptor to fill is of another kind, or finalised");
        empty.meaning = all[i];
      }
  }

  int type;
  int64_t size, *found;
  void* elements;
};

std::byte* place(Pointer pointer, size_t bytes, size_t alignment) {
  require(pointer != 0, dnn_bad_parameter, "a pointer is null");
  require(pointer % alignment == 0, dnn_bad_parameter, "a pointer is misaligned");
  return resolve(pointer, bytes);
}

void enqueue(CuStream& stream, const Config& config, const Pack& pack) {
  std::map<int64_t, std::byte*> memory;
  for (const auto& [uid, tensor] : config.graph->tensors) {
    if (tensor.is_virtual) continue;
    require(pack.pointers.contains(uid), dnn_bad_parameter, "the variant pack lacks a tensor");
    memory[uid] = place(pack.pointers.at(uid), weft::element_count(tensor.shape) * size_of(tensor.dtype),
                        tensor.alignment);
  }
  require(memory.size() == pack.pointers.size(), dnn_bad_parameter,
          "the variant pack has a tensor that is virtual or unknown");
  const size_t bytes = config.engine.workspace_bytes;
  std::byte* scratch = bytes == 0 ? nullptr : place(pack.workspace, bytes, workspace_alignment);
  stream.enqueue([config, memory, scratch, bytes] {
    std::fill_n(scratch, bytes, std::byte{poison});
    compute(*config.graph, config.engine, memory);
  });
  ++counters().convolutions;
}

}  // namespace

extern "C" {

const char* cudnnGetErrorString(Status) { return last_reason(); }

size_t cudnnGetVersion() { return is_refused("version") ? 90701 : 91900; }

// No machine has a cuBLASLt of CUDA 2.
size_t cudnnGetCudartVersion() {
  return is_refused("driver") ? 14000 : is_refused("dependency") ? 2000 : 13000;
}

Status cudnnCreate(Dnn** dnn) {
  return guarded([&] {
    expect_thread_not_capturing();
    require(!is_refused("cudnn"), dnn_not_initialized, "it does not support this device");
    *dnn = new Dnn;
  });
}

Status cudnnDestroy(Dnn* dnn) {
  return guarded([&] { delete dnn; });
}

Status cudnnSetStream(Dnn* dnn, CuStream* stream) {
  return guarded([&] { dnn->stream = &stream_of(stream); });
}

Status cudnnBackendCreateDescriptor(int kind, DnnDescriptor* descriptor) {
  return guarded([&] {
    require(kind == dnn_config || kind == dnn_engine || std::ranges::count(rules, kind, &Rule::kind) > 0,
            dnn_not_supported, "the stand-in lacks that kind of descriptor");
    *descriptor = *live_descriptors().insert(new Descriptor(kind)).first;
  });
}

Status cudnnBackendDestroyDescriptor(DnnDescriptor descriptor) {
  return guarded([&] {
    const std::unique_ptr<Descriptor> owned(&descriptor_at(descriptor));
    live_descriptors().erase(descriptor);
  });
}

Status cudnnBackendSetAttribute(DnnDescriptor descriptor, int name, int type, int64_t count,
                                const void* elements) {
  return guarded([&] {
    Descriptor& d = descriptor_at(descriptor);
    require(!d.meaning.has_value(), dnn_not_initialized, "the descriptor is finalised already");
    const Rule* rule = std::ranges::find(rules, name, &Rule::name);
    require(rule != std::end(rules) && rule->kind == d.kind, dnn_bad_parameter,
            "the descriptor has no such attribute to set");
    require(rule->type == scale_type ? type == dnn_type_float || type == dnn_type_double : type == rule->type,
            dnn_bad_parameter, "the attribute has another type");
    require(count >= 1 && count <= rule->most && elements != nullptr, dnn_bad_parameter,
            "the attribute has another number of elements");
    std::vector<std::any> all(count);
    for (int64_t i = 0; i < count; ++i) all[i] = element_of(type, elements, i);
    d.attributes[name] = std::move(all);
  });
}

Status cudnnBackendFinalize(DnnDescriptor descriptor) {
  return guarded([&] {
    Descriptor& d = descriptor_at(descriptor);
    require(!d.meaning.has_value(), dnn_bad_parameter, "the descriptor is finalised already");
    for (const Rule& rule : rules)
      require(rule.kind != d.kind || rule.is_optional || d.attributes.contains(rule.name), dnn_bad_parameter,
              "a required attribute is not set");
    d.meaning = meaning_of(d);
  });
}

Status cudnnBackendGetAttribute(DnnDescriptor descriptor, int name, int type, int64_t size, int64_t* found,
                                void* elements) {
  return guarded([&] {
    const std::any& meaning = descriptor_at(descriptor).meaning;
    const Room room{type, size, found, elements};
    switch (name) {
      case dnn_heuristics_results:
        room.fill(dnn_type_descriptor, as<std::vector<Config>>(meaning), dnn_config);
        // The real count includes those that turn out not to support the graph.
        if (size == 0) *found += 2;
        break;
      case dnn_config_engine:
        room.fill(dnn_type_descriptor, std::vector{as<Config>(meaning).engine}, dnn_engine);
        break;
      case dnn_engine_notes: room.fill(dnn_type_note, as<Engine>(meaning).notes); break;
      case dnn_plan_workspace_bytes:
        room.fill(dnn_type_int64, std::vector{as<Plan>(meaning).config.engine.workspace_bytes});
        break;
      default: throw Failure(dnn_not_supported, "the stand-in does not give that attribute");
    }
  });
}

Status cudnnBackendExecute(Dnn* dnn, DnnDescriptor plan, DnnDescriptor pack) {
  return guarded([&] {
    const Config& config = as<Plan>(descriptor_at(plan).meaning).config;
    require(dnn != nullptr && dnn->context == &current_context() && dnn->context == config.device,
            dnn_bad_parameter, "the handle is null, or it or the plan is of another context");
    enqueue(stream_of(dnn->stream), config, as<Pack>(descriptor_at(pack).meaning));
  });
}

}  // extern "C"
