// The stand-in runs what a GPU would, and finds what a GPU would get wrong.

#include <bit>
#include <csignal>

#include "cuda/fixture.h"
#include "gpu/cuda/api.h"

using namespace weft;
using namespace weft::testing;

namespace {

Executable kernel_of(std::string_view body, uint32_t threads, uint32_t blocks = 1) {
  return one_kernel({"k", blocks, 0, threads},
                    fmt::format("struct __align__(16) Four {{ int at[4]; }};\n"
                                "KERNEL __launch_bounds__({}) k(int* y, uint* status) {{\n"
                                "const uint t = threadIdx.x;\n{}\n}}",
                                threads, body),
                    threads * blocks);
}

Ints run(std::string_view body, uint32_t threads, uint32_t blocks = 1) {
  return ints(Context(kernel_of(body, threads, blocks)).run({})[0]);
}

constexpr std::string_view block_sum = R"(
  __shared__ __align__(16) double partial[4];
  double sum = t + blockIdx.x;
  #pragma unroll
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, lanes);
  if (t % 32 == 0) partial[t / 32] = sum;
  __syncthreads();
  y[blockIdx.x * 128 + t] = partial[0] + partial[1] + partial[2] + partial[3];)";

constexpr std::string_view intrinsics = R"(
  unsigned short bits;
  float value = 1.00146484375f;  // halfway between two values of f16
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  asm volatile("cvt.f32.f16 %0, %1;"
               : "=f"(value) : "h"((unsigned short)(bits + 1)));
  if (t != 0) return;
  y[0] = bits;
  y[1] = __float_as_uint(value);
  y[2] = __double_as_longlong(sqrt(__longlong_as_double(0x4010000000000000))) >> 32;
  y[3] = sizeof sqrt(1.0f) + fmaf(__uint_as_float(0x40000000), 3, sqrtf(256));
  atomicCAS((uint*)y + 3, 0, 1);)";

}  // namespace

TEST_CASE("shuffles, shared memory and barriers make a block's sum") {
  if (lacks_stand_in()) return;
  const Ints sums = run(block_sum, 128, 3);
  for (int i = 0; i < 3 * 128; ++i) REQUIRE(sums[i] == 127 * 64 + i / 128 * 128);
}

TEST_CASE("inline PTX, casts of bits and math functions work") {
  if (lacks_stand_in()) return;
  CHECK(run(intrinsics, 4) == Ints{0x3c02, std::bit_cast<int>(1 + 3 / 1024.0F), 0x40000000, 26});
}

TEST_CASE("aligned structs are copied whole") {
  if (lacks_stand_in()) return;
  CHECK(run(R"(
    __shared__ __align__(16) int s[4];
    if (t == 0) *(Four*)s = {{1, 2, 3, sizeof(Four)}};
    __syncthreads();
    const Four four = *(const Four*)s;
    if (t == 1) *(Four*)y = four;)",
            4) == Ints{1, 2, 3, 16});
}

TEST_CASE("a kernel that runs for long is optimised, with the same results") {
  if (lacks_stand_in()) return;
  const Ints values = run(R"(
    float x = 1;
    for (int i = 0; i < 20000; ++i) x = x * 0.9999f + 0.37f;
    __syncthreads();
    y[blockIdx.x * 32 + t] = __float_as_uint(x);)",
                          32, 400);
  CHECK(std::ranges::count(values, values[0]) == std::ssize(values));
  CHECK(std::bit_cast<float>(values[0]) == doctest::Approx(3199.5).epsilon(1e-3));
}

TEST_CASE("memory starts poisoned, and shared memory in each block") {
  if (lacks_stand_in()) return;
  CHECK(run("", 2) == Ints{-1, -1});
  CHECK(run("__shared__ int s[1]; y[blockIdx.x] = s[0] * 2; s[0] = 5;", 1, 3) == Ints{-2, -2, -2});
}

TEST_CASE("a missing barrier gives a wrong result, whichever thread writes") {
  if (lacks_stand_in()) return;
  for (const int writer : {0, 63}) {
    const Ints values =
        run(fmt::format("__shared__ int s[1]; if (t == {}) s[0] = 7; y[blockIdx.x * 64 + t] = s[0];", writer),
            64, 4);
    CHECK(std::ranges::count(values, -1) > 0);
  }
}

TEST_CASE("a kernel's mistakes are errors") {
  if (lacks_stand_in()) return;
  const std::pair<const char*, const char*> cases[] = {
      {"divergent barrier", "if (t < 32) __syncthreads();"},
      {"divergent barrier", "if (t < 32) __syncthreads();\nelse __syncthreads();"},
      {"divergent shuffle", "if (t % 2 == 0) y[t] = __shfl_xor_sync(0xffffffffu, t, 2);"},
      {"takes no part", "y[t] = __shfl_xor_sync(0xffffffffu, t, 16);"},
      {"misaligned", "Four four = *(const Four*)(y + 1); y[0] = four.at[0];"},
      {"misaligned", "*(Four*)(y + 2) = Four{};"},
      {"beyond its bounds", "__shared__ int s[8]; s[t] = 1;"},
      {"wrote outside an allocation", "y[t + 1] = 1;"},
      {"wrote outside an allocation", "y[(int)t - 1] = 1;"},
      {"outside any allocation", "y[t] = y[t + 1000];"},
      {"by zero", "y[t] = 1 / t;"},
      {"cvt_rz_f16_f32", R"(unsigned short h; asm("cvt.rz.f16.f32 %0, %1;" : "=h"(h) : "f"(1.0f));)"},
  };
  for (const auto& test : cases) check_error(test.first, [&] { run(test.second, 40); });
}

TEST_CASE("ldmatrix and mma multiply matrices that cp.async brought to shared memory") {
  if (lacks_stand_in()) return;
  const RealNvrtc real(has_real_nvrtc() ? "80,90" : "");
  // A is 16x16 and B 16x8, both by rows, in bf16 with a pitch of 24. They pass through y.
  const Ints found = run(R"(
    __shared__ __align__(16) unsigned short s[32 * 24];
    unsigned short* global = (unsigned short*)y;
    for (int part = 0; part < 3; ++part) {
      for (int k = 0; k < 8; ++k) global[t * 8 + k] = __float_as_uint((t * 5 + (part * 8 + k) * t / 3) % 7) >> 16;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 16;"
                   : : "r"((uint)__cvta_generic_to_shared(s + t * 24 + part * 8)), "l"(global + t * 8));
      asm volatile("cp.async.wait_all;");
    }
    __syncthreads();
    uint a[4], b[4];
    float c[4] = {};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                 : "r"((uint)__cvta_generic_to_shared(s + t % 16 * 24 + t / 16 * 8)));
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"((uint)__cvta_generic_to_shared(s + (16 + t % 16) * 24)));
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    for (int i = 0; i < 4; ++i) y[(t / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = c[i];)",
                         32, 4);
  const auto element = [](int row, int column) { return (row * 5 + column * row / 3) % 7; };
  Ints expected(16 * 8);
  for (int i = 0; i < 16 * 8; ++i)
    for (int k = 0; k < 16; ++k) expected[i] += element(i / 8, k) * element(16 + k, i % 8);
  CHECK(found == expected);
}

TEST_CASE("a copy to shared memory has not arrived until it is waited for") {
  if (lacks_stand_in()) return;
  const RealNvrtc real(has_real_nvrtc() ? "80,90" : "");
  CHECK(run(R"(
    __shared__ __align__(16) int s[4];
    if (t != 0) return;
    y[0] = y[1] = s[0] = 7;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 4;" : : "r"((uint)__cvta_generic_to_shared(s)), "l"(y));
    y[2] = s[0];
    asm volatile("cp.async.wait_all;");
    y[0] = s[0], y[1] = y[3] = s[1];)",
            4) == Ints{7, 0, -1, 0});
}

TEST_CASE("mistakes with matrices and shared memory are errors") {
  if (lacks_stand_in()) return;
  const RealNvrtc real("");
  const auto load = [](std::string_view condition, std::string_view address) {
    return fmt::format(
        R"(if ({}) asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{%0, %1, %2, %3}}, [%4];"
                          : "=r"(m), "=r"(m), "=r"(m), "=r"(m) : "r"({}));)",
        condition, address);
  };
  const auto copy = [](std::string_view to, std::string_view from) {
    return fmt::format(
        R"(asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 16;" : : "r"({}), "l"({}));)", to, from);
  };
  const std::pair<const char*, std::string> cases[] = {
      {"misaligned row", load("true", "t * 16 + 8")},
      {"reads outside shared memory", load("true", "t * 16 + 4096")},
      {"bank conflict", load("true", "t * 32")},
      {"divergent matrix instruction", load("t < 31", "t * 16")},
      {"misaligned copy", copy("8", "y")},
      {"misaligned copy", copy("0", "y + 1")},
      {"outside shared memory", copy("4096", "y")},
      {"bytes of shared memory", "__shared__ int more[12000]; more[t] = 1;"},
      {"divergent barrier", R"(asm volatile("bar.sync 1, 64;");)"},
  };
  for (const auto& test : cases)
    check_error(test.first,
                [&] { run("__shared__ __align__(16) int s[1024]; uint m;\n" + test.second, 32); });
}

TEST_CASE("the driver wants a current context, hides its memory, and works only when waited for") {
  if (lacks_stand_in()) return;
  using namespace gpu::cuda;
  const DriverApi& cu = driver();
  gpu::cuda::Context* context = nullptr;
  Pointer pointer = 0;
  CuStream* stream = nullptr;
  run("", 1);
  CHECK(cu.allocate(&pointer, 4) == 201);  // the runtime has left none
  REQUIRE(cu.retain_context(&context, 0) + cu.push_context(context) == 0);
  REQUIRE(cu.allocate(&pointer, 4) + cu.create_stream(&stream, 0) == 0);
  CHECK(!holds_in_child([&] {
    std::signal(SIGSEGV, [](int) { _exit(1); });
    return *std::bit_cast<volatile int*>(pointer) != 12345;
  }));
  int value = 0;
  CHECK(cu.download(&value, pointer + 1, 4, stream) != 0);
  CHECK(cu.download(&value, pointer, 4, stream) == 0);
  CHECK(value == 0);
  CHECK(cu.synchronize(stream) == 0);
  CHECK(value == -1);
  CHECK(cu.destroy_stream(stream) + cu.free(pointer) == 0);
  CHECK(cu.pop_context(&context) == 0);
}

TEST_CASE("the real NVRTC takes the runtime's options and these kernels, and can refuse one") {
  if (lacks_stand_in()) return;
  if (!has_real_nvrtc()) {
    MESSAGE("skipped: the CUDA toolkit was not found");
    return;
  }
  const char* only_for_clang = "y[t] = sizeof(stand_in::Index);";
  const RealNvrtc real("75,80,90");
  CHECK(run(block_sum, 128)[0] == 127 * 64);
  CHECK(run(intrinsics, 4)[3] == 26);
  check_error("the real NVRTC, with --gpu-architecture=sm_75", [&] { run(only_for_clang, 1); });
}
