#pragma once

// The runtime for C and for other languages' bindings. executable.h and context.h say more of each function.
//
// A function that can fail returns a status, and `weft_last_error` the reason. Strings and shapes that weft
// returns last as long as the object that they came from. Later versions only add functions, and fields at
// the end of a struct that has a `size`.

// NOLINTBEGIN(modernize-use-using): this is C
#include <stddef.h>
#include <stdint.h>

#define WEFT_API_VERSION 2
#ifdef __GNUC__
#define WEFT_API __attribute__((visibility("default")))
#else
#define WEFT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// How a call ended. `WEFT_CANCELLED` is for a run that `weft_context_cancel` stopped.
typedef enum weft_status { WEFT_OK, WEFT_ERROR, WEFT_CANCELLED } weft_status;

/// The type of a tensor's elements, as in dtype.h. A `WEFT_BOOL` is one byte, 0 or 1.
enum weft_dtype {
  WEFT_BOOL,
  WEFT_U8,
  WEFT_U16,
  WEFT_U32,
  WEFT_U64,
  WEFT_I8,
  WEFT_I16,
  WEFT_I32,
  WEFT_I64,
  WEFT_F8E4M3FN,
  WEFT_F8E5M2,
  WEFT_F16,
  WEFT_BF16,
  WEFT_F32,
  WEFT_F64
};

/// The bits of a loader's `flags`; 0 for the defaults.
enum weft_load_flags {
  WEFT_LOAD_COPY = 1,                ///< copy a file's weights, which is the default
  WEFT_LOAD_SKIP_WEIGHT_CHECKS = 2,  ///< do not read the weights to verify their checksums
  WEFT_LOAD_BORROW = 4,              ///< use weights in memory where they lie, instead of copying them
  WEFT_LOAD_MAP = 8,                 ///< map a file, which nobody may then write into; since version 2
};

/// The `level` that a log callback gets.
enum weft_log_level { WEFT_LOG_INFO, WEFT_LOG_WARNING };

/// Dense row-major memory of the caller's on the host, aligned for its element type.
typedef struct weft_tensor {
  void* data;            ///< the first element
  int32_t dtype;         ///< a `weft_dtype`
  int32_t rank;          ///< the number of axes, at most 32
  const int64_t* shape;  ///< `rank` extents, outermost first; it may be null for rank 0
} weft_tensor;

/// What the function of a custom kernel gets. The shapes are those of this run.
typedef struct weft_kernel_call {
  const weft_tensor* inputs;   ///< which it must not change
  const weft_tensor* outputs;  ///< which overlap nothing, and of which its tasks must write every element
  int32_t input_count;         ///< of `inputs`
  int32_t output_count;        ///< of `outputs`
  int64_t task;                ///< which task to do, from 0
  int64_t tasks;               ///< how many there are; they may run in any order, or at once
  void* scratch;               ///< the bytes that it asked for, 64-byte aligned and not initialised
} weft_kernel_call;

/// A custom kernel for the CPU. It must not throw. In an object or a shared library, its symbol is
/// `weft_custom_NAME`.
typedef void (*weft_kernel)(const weft_kernel_call* call);

/// What a column of a matrix means; a vector is one column. With categories, an element is a position among
/// them. In an input it may also be NaN for a missing value, or -1 for any other text.
typedef struct weft_column {
  const char* name;               ///< as in a table's header
  size_t category_count;          ///< 0 for a column of numbers
  const char* const* categories;  ///< the text that each position stands for
} weft_column;

/// An input, an output or a variable.
typedef struct weft_port {
  const char* name;      ///< as in the graph
  int32_t dtype;         ///< a `weft_dtype`
  int32_t rank;          ///< the number of axes
  const int64_t* shape;  ///< `rank` extents, as compiled
  size_t bytes;          ///< of all elements, at that shape
  /// A name for each axis: "" if its size is fixed, "batch", or one that may be shorter.
  const char* const* axes;
  size_t column_count;         ///< 0 if the columns have no names
  const weft_column* columns;  ///< `column_count` of them
} weft_port;

/// How an entry is called.
typedef struct weft_entry {
  const char* name;                   ///< entries that differ only in their shapes may share one
  size_t input_count, output_count;   ///< the lengths of the two lists
  const weft_port *inputs, *outputs;  ///< in the order of a run's tensors
} weft_entry;

/// Calls `job(argument, i)` for each `i` below `count`, in any order and on any threads.
/// It returns when all have.
typedef void (*weft_parallel_for)(void* user, int count, void (*job)(void* argument, int i), void* argument);

/// Where and how a context runs.
typedef struct weft_context_options {
  size_t size;                     ///< `sizeof(weft_context_options)`; zero the rest for the defaults
  int32_t threads;                 ///< 0 for as many as the process may use
  int32_t flush_subnormals;        ///< not 0 to treat subnormal floats as zero; a GPU refuses it
  weft_parallel_for parallel_for;  ///< your own threads, or null
  void* user;                      ///< the first argument of `parallel_for`
  const char* device;              ///< such as "cuda:1", or null for the executable's own choice
  /// Not 0 to put all of the context's work on `stream`; since version 2.
  int32_t use_stream;
  void* stream;  ///< a `cudaStream_t`, `hipStream_t` or `cl_command_queue`, to outlive the context
} weft_context_options;

/// Threads may share one.
typedef struct weft_executable weft_executable;
/// Use one from one thread at a time. It keeps its executable alive.
typedef struct weft_context weft_context;
/// A tensor that knows its device, which is a GPU or "cpu"; since version 2, like all that takes one.
typedef struct weft_device_tensor weft_device_tensor;

/// The `WEFT_API_VERSION` of the library, which serves programs built for that version or an earlier one.
WEFT_API int weft_api_version(void);
/// Why this thread's last call failed.
WEFT_API const char* weft_last_error(void);
/// With null, which is the default, weft says nothing.
WEFT_API weft_status weft_set_log_callback(void (*callback)(void* user, int level, const char* message),
                                           void* user);

/// Validates and opens a `.weft` file. `flags` are `weft_load_flags`. On failure `*executable` is null.
WEFT_API weft_status weft_executable_load(const char* path, unsigned flags, weft_executable** executable);
/// With `WEFT_LOAD_BORROW` the bytes must be 64-byte aligned, and outlive the executable and its contexts.
WEFT_API weft_status weft_executable_from_memory(const void* bytes, size_t size, unsigned flags,
                                                 weft_executable** executable);
/// Takes null too. Its contexts stay usable.
WEFT_API void weft_executable_free(weft_executable* executable);
/// Points `*entries` at a list of `*count`, which the executable owns.
WEFT_API weft_status weft_executable_entries(const weft_executable* executable, const weft_entry** entries,
                                             size_t* count);
/// Writes the extents of one output for these inputs, whose data is not read. `shape` has room for the
/// output's rank.
WEFT_API weft_status weft_executable_output_shape(const weft_executable* executable, const char* entry,
                                                  const weft_tensor* inputs, size_t input_count,
                                                  size_t output, int64_t* shape);

/// Makes one stream of runs. `options` may be null. On failure `*context` is null.
WEFT_API weft_status weft_context_create(const weft_executable* executable,
                                         const weft_context_options* options, weft_context** context);
/// Takes null too.
WEFT_API void weft_context_free(weft_context* context);
/// Runs an entry into the caller's outputs. `entry` may be null if all entries have one name. After the first
/// call with these shapes on a CPU it allocates nothing.
WEFT_API weft_status weft_context_run(weft_context* context, const char* entry, const weft_tensor* inputs,
                                      size_t input_count, const weft_tensor* outputs, size_t output_count);
/// Writes the extents that an output had in the last run. Where a size depends on data,
/// `weft_executable_output_shape` gives its bound, and a run fills the first bytes of that much memory with a
/// dense tensor of this shape. `shape` has room for the output's rank. Since version 2.
WEFT_API weft_status weft_context_result_shape(const weft_context* context, size_t output, int64_t* shape);
/// Queues a run on a GPU, without waiting for it unless an output is on the host. A failed check changes no
/// variable, stops the runs behind it, and is the error of the next call that waits.
WEFT_API weft_status weft_context_enqueue(weft_context* context, const char* entry,
                                          weft_device_tensor* const* inputs, size_t input_count,
                                          weft_device_tensor* const* outputs, size_t output_count);
/// Waits for the queued runs, and returns the error of one that has failed; since version 2.
WEFT_API weft_status weft_context_wait(weft_context* context);
/// Makes the run in progress, or else the next, return `WEFT_CANCELLED`.
/// Any thread or signal handler may call it.
WEFT_API void weft_context_cancel(weft_context* context);

/// Points `*variables` at a list of `*count`, which the context owns.
WEFT_API weft_status weft_context_variables(const weft_context* context, const weft_port** variables,
                                            size_t* count);
/// Copies a variable's elements to `destination`, which must have its type and shape.
WEFT_API weft_status weft_context_read(const weft_context* context, const char* variable,
                                       const weft_tensor* destination);
/// The reverse. A variable that no entry assigns changes for all contexts of the executable.
WEFT_API weft_status weft_context_write(weft_context* context, const char* variable,
                                        const weft_tensor* source);
/// Gives a variable that entries assign, or with null all of them, the value in the file.
WEFT_API weft_status weft_context_reset(weft_context* context, const char* variable);
/// Writes an artifact with this context's variables.
WEFT_API weft_status weft_context_save(const weft_context* context, const char* path);

/// Gives the custom kernel of this name its function, for the rest of the process.
WEFT_API weft_status weft_register_kernel(const char* name, weft_kernel function);
/// Loads a shared library of custom kernels, for the rest of the process.
WEFT_API weft_status weft_load_kernels(const char* path);

/// Makes a tensor on a device, such as "cuda:0", with the type, the shape and a copy of the elements of
/// `source`. If its `data` is null, the elements are not initialised. On failure `*tensor` is null.
WEFT_API weft_status weft_device_tensor_create(const char* device, const weft_tensor* source,
                                               weft_device_tensor** tensor);
/// Uses the caller's memory on a device: `memory->data` is a device pointer of CUDA or HIP, or a `cl_mem`,
/// and the elements begin `offset` bytes into it. It must outlast the tensor, and the wait for the runs that
/// use it.
WEFT_API weft_status weft_device_tensor_borrow(const char* device, const weft_tensor* memory, size_t offset,
                                               weft_device_tensor** tensor);
/// Takes null too. Queued runs keep what they need of it.
WEFT_API void weft_device_tensor_free(weft_device_tensor* tensor);
/// Gives a tensor's type and shape, with null for the `data`, and the name of its device.
WEFT_API weft_status weft_device_tensor_describe(const weft_device_tensor* tensor, weft_tensor* type,
                                                 const char** device);
/// Waits for the run that writes a tensor, and copies its elements to `destination`, which must have its type
/// and shape.
WEFT_API weft_status weft_device_tensor_read(const weft_device_tensor* tensor,
                                             const weft_tensor* destination);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
