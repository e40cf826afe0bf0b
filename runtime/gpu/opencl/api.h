#pragma once

// The part of OpenCL 1.2 that weft calls. A test compares it with the Khronos header.

#include <cstddef>
#include <cstdint>

#include "gpu/driver.h"

namespace weft::gpu::opencl {

struct PlatformId;
struct DeviceId;
struct Context;
struct CommandQueue;
struct Memory;
struct Program;
struct Kernel;
struct Event;
using Status = int32_t;

/// X(name, the header's name, value)
#define WEFT_OPENCL_CONSTANTS(X)                                 \
  X(context_platform, CL_CONTEXT_PLATFORM, 0x1084)               \
  X(platform_name, CL_PLATFORM_NAME, 0x0902)                     \
  X(platform_version, CL_PLATFORM_VERSION, 0x0901)               \
  X(type_gpu, CL_DEVICE_TYPE_GPU, 4)                             \
  X(type_all, CL_DEVICE_TYPE_ALL, 0xffffffff)                    \
  X(device_type, CL_DEVICE_TYPE, 0x1000)                         \
  X(device_group_size, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)    \
  X(device_item_sizes, CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005)    \
  X(device_address_bits, CL_DEVICE_ADDRESS_BITS, 0x100d)         \
  X(device_allocation, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)     \
  X(device_parameters, CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017)     \
  X(device_single_config, CL_DEVICE_SINGLE_FP_CONFIG, 0x101b)    \
  X(device_memory, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f)            \
  X(device_local_memory, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)       \
  X(device_little_endian, CL_DEVICE_ENDIAN_LITTLE, 0x1026)       \
  X(device_available, CL_DEVICE_AVAILABLE, 0x1027)               \
  X(device_has_compiler, CL_DEVICE_COMPILER_AVAILABLE, 0x1028)   \
  X(device_name, CL_DEVICE_NAME, 0x102b)                         \
  X(driver_version, CL_DRIVER_VERSION, 0x102d)                   \
  X(device_version, CL_DEVICE_VERSION, 0x102f)                   \
  X(device_extensions, CL_DEVICE_EXTENSIONS, 0x1030)             \
  X(exact_divide_sqrt, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) \
  X(read_write, CL_MEM_READ_WRITE, 1)                            \
  X(memory_size, CL_MEM_SIZE, 0x1102)                            \
  X(memory_context, CL_MEM_CONTEXT, 0x1106)                      \
  X(queue_context, CL_QUEUE_CONTEXT, 0x1090)                     \
  X(queue_properties, CL_QUEUE_PROPERTIES, 0x1093)               \
  X(out_of_order, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1)     \
  X(program_binary_sizes, CL_PROGRAM_BINARY_SIZES, 0x1165)       \
  X(program_binaries, CL_PROGRAM_BINARIES, 0x1166)               \
  X(build_log, CL_PROGRAM_BUILD_LOG, 0x1183)                     \
  X(kernel_group_size, CL_KERNEL_WORK_GROUP_SIZE, 0x11b0)        \
  X(kernel_local_memory, CL_KERNEL_LOCAL_MEM_SIZE, 0x11b2)

#define WEFT_OPENCL_CONSTANT(name, symbol, value) inline constexpr uint32_t name = value;
WEFT_OPENCL_CONSTANTS(WEFT_OPENCL_CONSTANT)
#undef WEFT_OPENCL_CONSTANT

/// X(the header's name, value), for those that these calls can give
#define WEFT_OPENCL_ERRORS(X)             \
  X(CL_DEVICE_NOT_AVAILABLE, -2)          \
  X(CL_COMPILER_NOT_AVAILABLE, -3)        \
  X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  X(CL_OUT_OF_RESOURCES, -5)              \
  X(CL_OUT_OF_HOST_MEMORY, -6)            \
  X(CL_MEM_COPY_OVERLAP, -8)              \
  X(CL_BUILD_PROGRAM_FAILURE, -11)        \
  X(CL_INVALID_VALUE, -30)                \
  X(CL_INVALID_COMMAND_QUEUE, -36)        \
  X(CL_INVALID_MEM_OBJECT, -38)           \
  X(CL_INVALID_BINARY, -42)               \
  X(CL_INVALID_BUILD_OPTIONS, -43)        \
  X(CL_INVALID_PROGRAM_EXECUTABLE, -45)   \
  X(CL_INVALID_KERNEL_NAME, -46)          \
  X(CL_INVALID_ARG_INDEX, -49)            \
  X(CL_INVALID_ARG_VALUE, -50)            \
  X(CL_INVALID_ARG_SIZE, -51)             \
  X(CL_INVALID_KERNEL_ARGS, -52)          \
  X(CL_INVALID_WORK_GROUP_SIZE, -54)      \
  X(CL_INVALID_WORK_ITEM_SIZE, -55)       \
  X(CL_INVALID_BUFFER_SIZE, -61)          \
  X(CL_INVALID_GLOBAL_WORK_SIZE, -63)

/// X(name, symbol, signature)
#define WEFT_OPENCL_FUNCTIONS(X)                                                                             \
  X(platforms, clGetPlatformIDs, Status(uint32_t, PlatformId**, uint32_t*))                                  \
  X(platform_info, clGetPlatformInfo, Status(PlatformId*, uint32_t, size_t, void*, size_t*))                 \
  X(devices, clGetDeviceIDs, Status(PlatformId*, uint64_t, uint32_t, DeviceId**, uint32_t*))                 \
  X(device_info, clGetDeviceInfo, Status(DeviceId*, uint32_t, size_t, void*, size_t*))                       \
  X(create_context, clCreateContext,                                                                         \
    Context*(const intptr_t*, uint32_t, DeviceId* const*, void (*)(const char*, const void*, size_t, void*), \
             void*, Status*))                                                                                \
  X(create_queue, clCreateCommandQueue, CommandQueue*(Context*, DeviceId*, uint64_t, Status*))               \
  X(queue_info, clGetCommandQueueInfo, Status(CommandQueue*, uint32_t, size_t, void*, size_t*))              \
  X(release_queue, clReleaseCommandQueue, Status(CommandQueue*))                                             \
  X(create_buffer, clCreateBuffer, Memory*(Context*, uint64_t, size_t, void*, Status*))                      \
  X(buffer_info, clGetMemObjectInfo, Status(Memory*, uint32_t, size_t, void*, size_t*))                      \
  X(release_buffer, clReleaseMemObject, Status(Memory*))                                                     \
  X(program_from_source, clCreateProgramWithSource,                                                          \
    Program*(Context*, uint32_t, const char**, const size_t*, Status*))                                      \
  X(program_from_binary, clCreateProgramWithBinary,                                                          \
    Program*(Context*, uint32_t, DeviceId* const*, const size_t*, const unsigned char**, Status*, Status*))  \
  X(build_program, clBuildProgram,                                                                           \
    Status(Program*, uint32_t, DeviceId* const*, const char*, void (*)(Program*, void*), void*))             \
  X(program_info, clGetProgramInfo, Status(Program*, uint32_t, size_t, void*, size_t*))                      \
  X(build_info, clGetProgramBuildInfo, Status(Program*, DeviceId*, uint32_t, size_t, void*, size_t*))        \
  X(release_program, clReleaseProgram, Status(Program*))                                                     \
  X(create_kernel, clCreateKernel, Kernel*(Program*, const char*, Status*))                                  \
  X(kernel_info, clGetKernelWorkGroupInfo, Status(Kernel*, DeviceId*, uint32_t, size_t, void*, size_t*))     \
  X(set_argument, clSetKernelArg, Status(Kernel*, uint32_t, size_t, const void*))                            \
  X(release_kernel, clReleaseKernel, Status(Kernel*))                                                        \
  X(write, clEnqueueWriteBuffer,                                                                             \
    Status(CommandQueue*, Memory*, uint32_t, size_t, size_t, const void*, uint32_t, Event* const*, Event**)) \
  X(read, clEnqueueReadBuffer,                                                                               \
    Status(CommandQueue*, Memory*, uint32_t, size_t, size_t, void*, uint32_t, Event* const*, Event**))       \
  X(copy, clEnqueueCopyBuffer,                                                                               \
    Status(CommandQueue*, Memory*, Memory*, size_t, size_t, size_t, uint32_t, Event* const*, Event**))       \
  X(launch, clEnqueueNDRangeKernel,                                                                          \
    Status(CommandQueue*, Kernel*, uint32_t, const size_t*, const size_t*, const size_t*, uint32_t,          \
           Event* const*, Event**))                                                                          \
  X(fill, clEnqueueFillBuffer,                                                                               \
    Status(CommandQueue*, Memory*, const void*, size_t, size_t, size_t, uint32_t, Event* const*, Event**))   \
  X(marker, clEnqueueMarkerWithWaitList, Status(CommandQueue*, uint32_t, Event* const*, Event**))            \
  X(barrier, clEnqueueBarrierWithWaitList, Status(CommandQueue*, uint32_t, Event* const*, Event**))          \
  X(wait_for_events, clWaitForEvents, Status(uint32_t, Event* const*))                                       \
  X(release_event, clReleaseEvent, Status(Event*))                                                           \
  X(flush, clFlush, Status(CommandQueue*))                                                                   \
  X(finish, clFinish, Status(CommandQueue*))

struct Api {
  SharedLibrary library;
  WEFT_OPENCL_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

/// As the header has it.
std::string name_of(Status status);

/// Loads the ICD loader, the first time. Throws if it cannot.
const Api& api();

}  // namespace weft::gpu::opencl
