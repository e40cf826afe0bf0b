#include "runtime/fixture.h"
#include "support/temporary.h"
#include "weft/dlpack.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr int64_t length = 4;

weft_tensor view(Ints& values) { return {values.data(), WEFT_I32, 1, &length}; }

void check_refused(std::string_view expected, weft_status status) {
  const std::string message = weft_last_error();
  INFO(message);
  CHECK(status == WEFT_ERROR);
  CHECK(message.find(expected) != std::string::npos);
}

struct Loaded : TemporaryFolder {
  Loaded() {
    Model(Model::weight_index).bind().save(file);
    REQUIRE(weft_executable_load(file.c_str(), 0, &executable) == WEFT_OK);
    REQUIRE(weft_context_create(executable, nullptr, &context) == WEFT_OK);
  }
  ~Loaded() {
    weft_executable_free(executable);
    weft_context_free(context);
  }

  weft_status train(Ints values) const {
    const weft_tensor input = view(values);
    return weft_context_run(context, "train", &input, 1, nullptr, 0);
  }
  Ints weight() const {
    Ints values(4);
    const weft_tensor destination = view(values);
    CHECK(weft_context_read(context, "weight", &destination) == WEFT_OK);
    return values;
  }

  std::filesystem::path file = path() / "model.weft";
  weft_executable* executable = nullptr;
  weft_context* context = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(Loaded, "C describes entries and variables") {
  CHECK(weft_api_version() == WEFT_API_VERSION);
  const weft_entry* entries = nullptr;
  size_t count = 0;
  REQUIRE(weft_executable_entries(executable, &entries, &count) == WEFT_OK);
  REQUIRE(count == 2);
  REQUIRE(entries[0].output_count == 2);
  const weft_port& y = entries[0].outputs[0];
  CHECK(fmt::format("{} {} {} {} {} '{}'", entries[0].name, y.name, y.rank, y.shape[0], y.bytes, y.axes[0]) ==
        "infer y 1 4 16 ''");
  CHECK(y.dtype == WEFT_I32);

  const weft_tensor input{nullptr, WEFT_I32, 1, &length};
  int64_t extent = 0;
  CHECK(weft_executable_output_shape(executable, "infer", &input, 1, 0, &extent) == WEFT_OK);
  CHECK(extent == 4);

  const weft_port* variables = nullptr;
  REQUIRE(weft_context_variables(context, &variables, &count) == WEFT_OK);
  CHECK(std::string(variables[0].name) == "weight");
}

TEST_CASE_FIXTURE(Loaded, "C trains, writes, saves and resets") {
  CHECK(train({1, 1, 1, 1}) == WEFT_OK);
  check_refused("x is negative", train({1, -1, 1, 1}));
  weft_context_cancel(context);
  CHECK(train({1, 1, 1, 1}) == WEFT_CANCELLED);
  CHECK(weight() == Ints{2, 3, 4, 5});

  Ints values = {9, 8, 7, 6};
  const weft_tensor source = view(values);
  CHECK(weft_context_write(context, "weight", &source) == WEFT_OK);
  CHECK(weft_context_save(context, file.c_str()) == WEFT_OK);
  CHECK(weft_context_reset(context, "weight") == WEFT_OK);
  CHECK(weight() == Ints{1, 2, 3, 4});

  const std::string bytes = files::read(file);
  weft_executable_free(executable);
  weft_context_free(context);
  CHECK(weft_executable_from_memory(bytes.data(), bytes.size(), WEFT_LOAD_COPY, &executable) == WEFT_ERROR);
  // Borrowed bytes must be aligned, and copied ones need not be.
  const std::string shifted = ' ' + bytes;
  CHECK(weft_executable_from_memory(&shifted[1], bytes.size(), WEFT_LOAD_BORROW, &executable) == WEFT_ERROR);
  REQUIRE(weft_executable_from_memory(&shifted[1], bytes.size(), 0, &executable) == WEFT_OK);
  int jobs = 0;
  const auto in_turn = [](void* user, int count, void (*job)(void*, int), void* argument) {
    for (int i = 0; i < count; ++i, ++*static_cast<int*>(user)) job(argument, i);
  };
  const weft_context_options options{sizeof options, 3, 0, in_turn, &jobs};
  REQUIRE(weft_context_create(executable, &options, &context) == WEFT_OK);
  CHECK(train({1, 1, 1, 1}) == WEFT_OK);
  CHECK(weight() == Ints{10, 9, 8, 7});
  CHECK(jobs == 3);
}

TEST_CASE_FIXTURE(Loaded, "C maps a file only on request") {
  const auto is_mapped = [&] { return files::read("/proc/self/maps").find(file) != std::string::npos; };
  for (const unsigned flags : {0U, unsigned{WEFT_LOAD_COPY}, unsigned{WEFT_LOAD_MAP}}) {
    weft_executable* other = nullptr;
    REQUIRE(weft_executable_load(file.c_str(), flags, &other) == WEFT_OK);
    CHECK(is_mapped() == (flags == WEFT_LOAD_MAP));
    weft_executable_free(other);
  }
  weft_executable* none = nullptr;
  check_refused("exclude each other",
                weft_executable_load(file.c_str(), WEFT_LOAD_COPY | WEFT_LOAD_MAP, &none));
}

TEST_CASE_FIXTURE(Loaded, "C gets a status and a message for each mistake") {
  weft_executable* other = nullptr;
  weft_context* another = nullptr;
  check_refused("No such file", weft_executable_load((path() / "none").c_str(), 0, &other));
  check_refused("null", weft_executable_load(nullptr, 0, &other));
  check_refused("flags", weft_executable_load(file.c_str(), 64, &other));
  check_refused("null", weft_context_create(nullptr, nullptr, &another));
  const weft_context_options unsized{};
  check_refused("size is 0", weft_context_create(executable, &unsized, &another));

  Ints values(5);
  const int64_t negative = -4;
  const std::pair<weft_tensor, const char*> inputs[] = {
      {{values.data(), WEFT_F32, 1, &length}, "expected i32[4], found f32[4]"},
      {{values.data(), 99, 1, &length}, "element type 99"},
      {{values.data(), WEFT_I32, -1, &length}, "rank is -1"},
      {{values.data(), WEFT_I32, 1, nullptr}, "shape"},
      {{values.data(), WEFT_I32, 1, &negative}, "-4"},
      {{nullptr, WEFT_I32, 1, &length}, "null or not aligned"},
      {{reinterpret_cast<char*>(values.data()) + 1, WEFT_I32, 1, &length}, "null or not aligned"},
  };
  for (const auto& [input, message] : inputs)
    check_refused(message, weft_context_run(context, "train", &input, 1, nullptr, 0));
  check_refused("name one of: infer, train", weft_context_run(context, nullptr, nullptr, 0, nullptr, 0));
  check_refused("but the tensor is f32[4]", weft_context_write(context, "weight", &inputs[0].first));
  check_refused("no variable 'bias'", weft_context_reset(context, "bias"));
  CHECK(weight() == Ints{1, 2, 3, 4});
}

TEST_CASE("DLPack shares the memory of every type, and keeps it alive") {
  for (const DType dtype : all_dtypes) {
    const Tensor tensor(dtype, {2, 3});
    const Tensor back = from_dlpack(to_dlpack(tensor));
    CHECK(back.type() == tensor.type());
    CHECK(back.raw() == tensor.raw());
  }
  float data[7] = {0, 1, 2, 3, 4, 5, 6};
  int64_t shape[] = {2, 3}, strides[] = {3, 1};
  int deleted = 0;
  DLManagedTensor managed{{data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, sizeof(float)},
                          &deleted,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  CHECK(from_dlpack(&managed).to_vector<float>() == std::vector<float>{1, 2, 3, 4, 5, 6});
  CHECK(deleted == 1);

  weft_tensor as_view;
  DLTensor again;
  REQUIRE(weft_tensor_from_dlpack(&managed.dl_tensor, &as_view) == WEFT_OK);
  REQUIRE(weft_tensor_to_dlpack(&as_view, &again) == WEFT_OK);
  CHECK(again.data == &data[1]);
  strides[1] = 2;
  check_error("not row-major", [&] { from_dlpack(&managed); });
  CHECK(deleted == 1);
  managed.dl_tensor.device.device_type = kDLCUDA;
  check_refused("on the CPU", weft_tensor_from_dlpack(&managed.dl_tensor, &as_view));
}

TEST_CASE("DLPack exports have strides") {
  const auto strides_of = [](const DLTensor& tensor) {
    REQUIRE(tensor.strides != nullptr);
    return Shape(tensor.strides, tensor.strides + tensor.ndim);
  };
  const Tensor tensor(f32, {2, 3, 4});
  DLManagedTensor* managed = to_dlpack(tensor);
  CHECK(strides_of(managed->dl_tensor) == Shape{12, 4, 1});
  managed->deleter(managed);

  const int64_t other_shape[] = {4, 6};
  const weft_tensor first{tensor.raw(), WEFT_F32, 3, tensor.shape().data()},
      second{tensor.raw(), WEFT_F32, 2, other_shape};
  DLTensor cube, matrix, again;
  REQUIRE(weft_tensor_to_dlpack(&first, &cube) == WEFT_OK);
  REQUIRE(weft_tensor_to_dlpack(&second, &matrix) == WEFT_OK);
  REQUIRE(weft_tensor_to_dlpack(&first, &again) == WEFT_OK);
  CHECK(strides_of(cube) == Shape{12, 4, 1});
  CHECK(strides_of(matrix) == Shape{6, 1});
  CHECK(again.strides == cube.strides);
}
