#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "base/variable_state.h"
#include "c/boundary.h"
#include "weft/kernels.h"
#include "weft/log.h"

using namespace weft;
using c::guarded;
using c::required;
using c::type_of;

static_assert(WEFT_F64 == static_cast<int>(f64) && WEFT_F64 + 1 == std::size(all_dtypes));

namespace {

thread_local std::array<char, 2048> last_error;

/// Ports as C sees them. The originals must outlive it.
class Ports {
 public:
  explicit Ports(const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      std::vector<const char*>& axes = texts_.emplace_back(port.type.shape.size(), "");
      std::ranges::transform(port.axes, axes.begin(), c_text);
      std::vector<weft_column>& columns = columns_.emplace_back();
      for (const ColumnInfo& column : port.columns) {
        std::vector<const char*>& categories = texts_.emplace_back(column.categories.size());
        std::ranges::transform(column.categories, categories.begin(), c_text);
        columns.push_back({column.name.c_str(), categories.size(), categories.data()});
      }
      list.push_back({port.name.c_str(), static_cast<int32_t>(port.type.dtype),
                      static_cast<int32_t>(axes.size()), port.type.shape.data(), port.type.bytes(),
                      axes.data(), columns.size(), columns.data()});
    }
  }

  std::vector<weft_port> list;

 private:
  static const char* c_text(const std::string& text) { return text.c_str(); }

  std::deque<std::vector<const char*>> texts_;
  std::deque<std::vector<weft_column>> columns_;
};

/// Whether `flags` has `choice`, the one that this loader takes, and whether weights are verified.
std::pair<bool, bool> read_load_flags(unsigned flags, unsigned choice) {
  if ((flags & ~(choice | WEFT_LOAD_SKIP_WEIGHT_CHECKS)) != 0)
    fail("the flags {:#x} are unknown to this loader", flags);
  return {(flags & choice) != 0, (flags & WEFT_LOAD_SKIP_WEIGHT_CHECKS) == 0};
}

LoadOptions load_options(unsigned flags) {
  const auto [map, verify_weights] = read_load_flags(flags & ~unsigned{WEFT_LOAD_COPY}, WEFT_LOAD_MAP);
  if (map && (flags & WEFT_LOAD_COPY) != 0) fail("WEFT_LOAD_COPY and WEFT_LOAD_MAP exclude each other");
  return {!map, verify_weights};
}

ContextOptions context_options(const weft_context_options* given) {
  if (given == nullptr) return {};
  const bool is_version_1 = given->size == offsetof(weft_context_options, use_stream);
  if (given->size != sizeof *given && !is_version_1)
    fail("the options' size is {}, but version {} of the API expects {}", given->size, WEFT_API_VERSION,
         sizeof *given);
  ContextOptions options{given->threads, given->flush_subnormals != 0};
  if (given->device != nullptr) options.device = given->device;
  if (!is_version_1 && given->use_stream != 0) options.stream = given->stream;
  if (given->parallel_for == nullptr) return options;
  options.parallel_for = [parallel_for = given->parallel_for, user = given->user](
                             int count, const std::function<void(int)>& job) {
    using Job = std::function<void(int)>;
    parallel_for(
        user, count, [](void* argument, int i) { (*static_cast<const Job*>(argument))(i); },
        const_cast<Job*>(&job));
  };
  return options;
}

std::vector<Port> variables_of(const Context& context) {
  std::vector<Port> ports;
  for (const Variable& variable : context.variables()) ports.push_back({variable.name(), variable.type()});
  return ports;
}

void convert(const weft_tensor* tensors, size_t count, std::vector<TensorView>& views) {
  views.clear();
  for (size_t i = 0; i < count; ++i) views.push_back(c::view_of(required(tensors, "the list of tensors")[i]));
}

std::vector<Tensor> tensors_of(weft_device_tensor* const* handles, size_t count) {
  std::vector<Tensor> tensors;
  tensors.reserve(count);
  for (size_t i = 0; i < count; ++i)
    tensors.push_back(required(required(handles, "the list of tensors")[i], "a tensor")->tensor);
  return tensors;
}

/// The caller's memory for a variable.
std::span<std::byte> memory_for(const Variable& variable, const weft_tensor* tensor) {
  const TensorView view = c::view_of(*required(tensor, "the tensor"));
  if (view.dtype != variable.dtype() || !std::ranges::equal(view.shape, variable.shape()))
    fail("variable '{}' is {}, but the tensor is {}", variable.name(), to_string(variable.type()),
         to_string(type_of(view)));
  const size_t bytes = variable.type().bytes();
  return {static_cast<std::byte*>(bytes > 0 ? required(view.data, "the tensor's data") : view.data), bytes};
}

std::string_view name_or_none(const char* name) { return name == nullptr ? "" : name; }

}  // namespace

weft_status c::report(weft_status status, const char* message) noexcept {
  last_error[std::string_view(message).copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

TensorView c::view_of(const weft_tensor& tensor) {
  if (tensor.dtype < 0 || tensor.dtype > WEFT_F64) fail("element type {} is unknown", tensor.dtype);
  if (tensor.rank < 0 || std::cmp_greater(tensor.rank, max_rank))
    fail("a tensor's rank is {}, but must be from 0 to {}", tensor.rank, max_rank);
  if (tensor.rank > 0) required(tensor.shape, "a tensor's shape");
  const std::span<const int64_t> shape(tensor.shape, tensor.rank);
  element_count(shape);
  return {static_cast<DType>(tensor.dtype), shape, tensor.data};
}

struct weft_executable {
  explicit weft_executable(Executable loaded) : executable(std::move(loaded)) {
    for (const Signature& entry : executable.entries()) {
      const weft_port* inputs = ports.emplace_back(entry.inputs).list.data();
      entries.push_back({entry.name.c_str(), entry.inputs.size(), entry.outputs.size(), inputs,
                         ports.emplace_back(entry.outputs).list.data()});
    }
  }

  Executable executable;
  std::deque<Ports> ports;
  std::vector<weft_entry> entries;
};

struct weft_context {
  Context context;
  std::vector<Port> variables = variables_of(context);
  Ports ports{variables};
  std::vector<TensorView> inputs, outputs;
};

int weft_api_version() { return WEFT_API_VERSION; }

const char* weft_last_error() { return last_error.data(); }

weft_status weft_set_log_callback(void (*callback)(void*, int, const char*), void* user) {
  const auto forward = [=](LogLevel level, std::string_view message) {
    callback(user, static_cast<int>(level), std::string(message).c_str());
  };
  return guarded([&] { set_log_callback(callback == nullptr ? LogCallback() : forward); });
}

weft_status weft_executable_load(const char* path, unsigned flags, weft_executable** executable) {
  return guarded([&] {
    *required(executable, "the place for the executable") = nullptr;
    *executable =
        std::make_unique<weft_executable>(Executable::load(required(path, "the path"), load_options(flags)))
            .release();
  });
}

weft_status weft_executable_from_memory(const void* bytes, size_t size, unsigned flags,
                                        weft_executable** executable) {
  return guarded([&] {
    *required(executable, "the place for the executable") = nullptr;
    const std::span memory(static_cast<const std::byte*>(required(bytes, "the memory")), size);
    const auto [borrow, verify_weights] = read_load_flags(flags, WEFT_LOAD_BORROW);
    *executable = std::make_unique<weft_executable>(Executable::from_memory(memory, {borrow, verify_weights}))
                      .release();
  });
}

void weft_executable_free(weft_executable* executable) { delete executable; }

weft_status weft_executable_entries(const weft_executable* executable, const weft_entry** entries,
                                    size_t* count) {
  return guarded([&] {
    *required(entries, "the place for the entries") = required(executable, "the executable")->entries.data();
    *required(count, "the place for the count") = executable->entries.size();
  });
}

weft_status weft_executable_output_shape(const weft_executable* executable, const char* entry,
                                         const weft_tensor* inputs, size_t input_count, size_t output,
                                         int64_t* shape) {
  return guarded([&] {
    std::vector<TensorView> views;
    convert(inputs, input_count, views);
    std::vector<TensorType> types(views.size());
    std::ranges::transform(views, types.begin(), type_of);
    types = required(executable, "the executable")->executable.output_types(name_or_none(entry), types);
    if (output >= types.size()) fail("there is no output {}; the entry has {}", output, types.size());
    if (!types[output].shape.empty())
      std::ranges::copy(types[output].shape, required(shape, "the place for the shape"));
  });
}

weft_status weft_context_create(const weft_executable* executable, const weft_context_options* options,
                                weft_context** context) {
  return guarded([&] {
    *required(context, "the place for the context") = nullptr;
    Context created(required(executable, "the executable")->executable, context_options(options));
    *context =
        new weft_context{std::move(created)};  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` does
  });
}

void weft_context_free(weft_context* context) { delete context; }

weft_status weft_context_run(weft_context* context, const char* entry, const weft_tensor* inputs,
                             size_t input_count, const weft_tensor* outputs, size_t output_count) {
  return guarded([&] {
    convert(inputs, input_count, required(context, "the context")->inputs);
    convert(outputs, output_count, context->outputs);
    context->context.run_views(name_or_none(entry), context->inputs, context->outputs);
  });
}

weft_status weft_context_result_shape(const weft_context* context, size_t output, int64_t* shape) {
  return guarded([&] {
    const std::span<const int64_t> found = required(context, "the context")->context.result_shape(output);
    if (!found.empty()) std::ranges::copy(found, required(shape, "the place for the shape"));
  });
}

weft_status weft_context_enqueue(weft_context* context, const char* entry, weft_device_tensor* const* inputs,
                                 size_t input_count, weft_device_tensor* const* outputs,
                                 size_t output_count) {
  return guarded([&] {
    required(context, "the context")
        ->context.enqueue_into(name_or_none(entry), tensors_of(inputs, input_count),
                               tensors_of(outputs, output_count));
  });
}

weft_status weft_context_wait(weft_context* context) {
  return guarded([&] { required(context, "the context")->context.wait(); });
}

void weft_context_cancel(weft_context* context) {
  if (context != nullptr) context->context.cancel();
}

weft_status weft_context_variables(const weft_context* context, const weft_port** variables, size_t* count) {
  return guarded([&] {
    *required(variables, "the place for the variables") = required(context, "the context")->ports.list.data();
    *required(count, "the place for the count") = context->variables.size();
  });
}

weft_status weft_context_read(const weft_context* context, const char* variable,
                              const weft_tensor* destination) {
  return guarded([&] {
    const Variable found = required(context, "the context")->context.variable(required(variable, "the name"));
    std::ranges::copy(found.storage().raw_span(), memory_for(found, destination).begin());
  });
}

weft_status weft_context_write(weft_context* context, const char* variable, const weft_tensor* source) {
  return guarded([&] {
    const Variable found = required(context, "the context")->context.variable(required(variable, "the name"));
    std::ranges::copy(memory_for(found, source), VariableState::of(found).storage.raw());
    found.touch();
  });
}

weft_status weft_context_reset(weft_context* context, const char* variable) {
  return guarded([&] {
    Context& own = required(context, "the context")->context;
    variable == nullptr ? own.reset() : own.reset(variable);
  });
}

weft_status weft_context_save(const weft_context* context, const char* path) {
  return guarded([&] { required(context, "the context")->context.save(required(path, "the path")); });
}

weft_status weft_register_kernel(const char* name, weft_kernel function) {
  return guarded([&] { register_kernel(required(name, "the name"), function); });
}

weft_status weft_load_kernels(const char* path) {
  return guarded([&] { load_kernels(required(path, "the path")); });
}
