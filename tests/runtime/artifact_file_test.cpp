#define XXH_INLINE_ALL
#include <xxhash.h>

#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <fstream>

#include "runtime/fixture.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::string saved(const Executable& executable) {
  const TemporaryFolder folder;
  executable.save(folder / "model.weft");
  return files::read(folder / "model.weft");
}

Executable load(std::string_view bytes) {
  return Executable::load(TemporaryFolder().write("model.weft", bytes));
}

bool is_refused(const TemporaryFolder& folder, std::string_view bytes) try {
  Executable::load(folder.write("model.weft", bytes));
  return false;
} catch (const Error&) {
  return true;
}

/// A file that is short enough to damage in every place.
std::string small_file() {
  Model model;
  model.artifact.code[0].level = "future";
  model.artifact.code[0].image.resize(100);
  model.artifact.entries.push_back(control_flow().entries[0]);
  return saved(model.bind());
}

}  // namespace

TEST_CASE("save keeps only the prepared form of a weight that cannot change") {
  const Model model;
  const Executable executable = model.bind();
  Context live(executable);
  CHECK(packs(live) == 1);
  model.weight.set(ints({5, 6, 7, 8}));
  model.total.set(ints({1, 1, 1, 1}));

  const Executable loaded = load(saved(executable));
  CHECK(contents(loaded).prepares.empty());
  CHECK(contents(loaded).variables.size() == 2);
  Context first(loaded), second(loaded);
  CHECK(prepared(first) == Ints{10, 12, 14, 16});
  check_error("'weight' was folded away", [&] { first.variable("weight"); });
  check_error("x is negative", [&] { first.run("train", {ints({-1, 0, 0, 0})}); });
  first.run("train", {ints({1, 2, 3, 4})});
  CHECK(ints(first.variable("total").value()) == Ints{2, 3, 4, 5});
  CHECK(ints(second.variable("total").value()) == Ints{1, 1, 1, 1});
  CHECK(ints(model.total.value()) == Ints{1, 1, 1, 1});
}

TEST_CASE("a folded weight that is also read directly cannot be set apart from its prepared form") {
  Model model;
  Program& infer = model.artifact.entries[0];
  infer.steps.push_back(launch(add, {output(0), variable(Model::weight_index), output(0)}));
  infer.reads.push_back(Model::weight_index);
  Context context(load(saved(model.bind())));
  CHECK(prepared(context) == Ints{3, 6, 9, 12});
  check_error("'weight' was folded away", [&] { context.variable("weight"); });
}

TEST_CASE("loaded contexts share a writable weight") {
  const Executable loaded =
      load(saved(Model(Model::total_index, {.trainable = false, .writable = true}).bind()));
  Context first(loaded), second(loaded);
  CHECK(prepared(second) == Ints{2, 4, 6, 8});
  CHECK(!first.variable("weight").trainable());
  first.variable("weight").set(ints({0, 1, 0, 1}));
  CHECK(prepared(second) == Ints{0, 2, 0, 2});
}

TEST_CASE("loaded contexts each train their own weight") {
  const Executable loaded = load(saved(Model(Model::weight_index).bind()));
  Context first(loaded), second(loaded);
  first.run("train", {ints({1, 1, 1, 1})});
  CHECK(prepared(first) == Ints{4, 6, 8, 10});
  CHECK(prepared(second) == Ints{2, 4, 6, 8});
}

TEST_CASE("a file for another processor keeps its sources and prepare programs") {
  const Executable loaded = load(small_file());
  CHECK(contents(loaded).prepares.size() == 1);
  CHECK(contents(loaded).variables[0].role == Role::state);
}

TEST_CASE("nested steps survive a file") {
  Artifact artifact = control_flow();
  Steps& steps = artifact.entries[0].steps;
  for (int depth = 2; depth < max_nesting; ++depth) steps = {{Branch{input(2, 1), steps}}};
  Context context(load(saved(artifact::bind(artifact, {}))));
  CHECK(ints(context.run({ints({1, 2, 3, 4}), Tensor::scalar(2), Tensor::scalar(true)})[0]) ==
        Ints{3, 6, 9, 12});
}

TEST_CASE("the same input gives the same bytes") {
  const std::string bytes = saved(Model().bind());
  CHECK((saved(Model().bind()) == bytes));
  CHECK((saved(load(bytes)) == bytes));
}

TEST_CASE("a file that is cut or has a flipped bit anywhere is refused") {
  const TemporaryFolder folder;
  const std::string bytes = small_file();
  REQUIRE(!is_refused(folder, bytes));
  for (size_t i = 0; i < bytes.size(); ++i) {
    CAPTURE(i);
    std::string flipped = bytes;
    flipped[i] ^= 1 << i % 8;
    CHECK(is_refused(folder, flipped));
    CHECK(is_refused(folder, bytes.substr(0, i)));
  }
}

TEST_CASE("the error says what is wrong with a file") {
  const std::string bytes = small_file();
  const auto with = [&](size_t offset, char byte) { return std::string(bytes).replace(offset, 1, 1, byte); };
  const std::pair<std::string, const char*> cases[] = {
      {"", "model.weft: not a weft artifact"},
      {"func.func @main() {}", "not a weft artifact"},
      {bytes.substr(0, 20), "truncated"},
      {bytes.substr(0, 500), "truncated"},
      {bytes + "more", "damaged"},
      {with(8, 5), "format version is 5, and this runtime reads versions 1 to 4: update weft"},
      {with(8, 2), "differ in their version"},
      {with(64, 0), "checksum of the code for future"},
      {with(192, 9), "checksum of variable 'weight'"},
      {with(320, 1), "checksum of the metadata"},
  };
  for (const auto& test : cases) check_error(test.second, [&] { load(test.first); });
}

TEST_CASE("bad metadata under a right checksum is refused or harmless") {
  const TemporaryFolder folder;
  const std::string bytes = small_file();
  uint64_t section[2];
  std::memcpy(section, &bytes[16], sizeof section);
  const auto [offset, size] = section;
  uint64_t refused = 0;
  for (size_t i = offset; i < offset + size; ++i) {
    std::string changed = bytes;
    changed[i] ^= 0xc0;
    const uint64_t checksum = XXH3_64bits(&changed[offset], size);
    std::memcpy(&changed[32], &checksum, sizeof checksum);
    refused += is_refused(folder, changed);
  }
  // The rest are names, messages, padding and sizes that are still in range.
  CHECK(refused > size / 2);
  CHECK(refused < size);
}

TEST_CASE("a file loads mapped, copied or from memory, and is never changed") {
  const TemporaryFolder folder;
  const std::string bytes = saved(Model(Model::total_index, {.writable = true}).bind());
  const std::filesystem::path path = folder.write("model.weft", bytes);
  const Tensor aligned = Tensor::from(std::vector<uint8_t>(bytes.begin(), bytes.end()));
  const auto is_mapped = [&] { return files::read("/proc/self/maps").find(path) != std::string::npos; };
  const auto use = [&](const Executable& executable) {
    Context context(executable);
    context.run("train", {ints({1, 1, 1, 1})});
    CHECK(prepared(context) == Ints{2, 4, 6, 8});
    context.variable("weight").set(ints({0, 0, 0, 1}));
    CHECK(prepared(context) == Ints{0, 0, 0, 2});
    return is_mapped();
  };
  CHECK(use(Executable::load(path, {.copy = false})));
  CHECK(!use(Executable::load(path)));
  use(Executable::from_memory(aligned.raw_span(), {.borrow = true}));
  const std::string shifted = " " + bytes;
  use(Executable::from_memory(std::as_bytes(std::span(shifted).subspan(1))));
  CHECK((files::read(path) == bytes));
  CHECK(std::ranges::equal(aligned.raw_span(), std::as_bytes(std::span(bytes))));
  check_error("64",
              [&] { Executable::from_memory(std::span(aligned.raw_span()).subspan(1), {.borrow = true}); });
}

TEST_CASE("writing into a loaded file, as cp does, changes nothing") {
  const TemporaryFolder folder;
  const std::string bytes = saved(Model().bind());
  for (const std::string& other : {std::string(bytes.size(), 7), std::string()}) {
    const std::filesystem::path path = folder.write("model.weft", bytes);
    const Executable executable = Executable::load(path);
    std::ofstream(path) << other;
    Context context(executable);
    CHECK(prepared(context) == Ints{2, 4, 6, 8});
  }
}

TEST_CASE("a mapped file may be saved over and removed") {
  const TemporaryFolder folder;
  Model().bind().save(folder / "model.weft");
  Context context(Executable::load(folder / "model.weft", {.copy = false}));
  context.run("train", {ints({1, 2, 3, 4})});
  context.save(folder / "model.weft");
  CHECK(ints(Context(Executable::load(folder / "model.weft")).variable("total").value()) == Ints{1, 2, 3, 4});
  std::filesystem::remove(folder / "model.weft");
  context.reset();
  CHECK(ints(context.variable("total").value()) == Ints{0, 0, 0, 0});
  CHECK(prepared(context) == Ints{2, 4, 6, 8});
}

TEST_CASE("only the checksums of weights can be skipped") {
  const auto load_damaged = [](size_t offset) {
    const std::string bytes = small_file().replace(offset, 1, 1, 9);
    return Executable::from_memory(std::as_bytes(std::span(bytes)), {.verify_weights = false});
  };
  CHECK(load_damaged(192).entries().size() == 3);
  check_error("checksum of the code", [&] { load_damaged(64); });
  check_error("checksum of the metadata", [&] { load_damaged(320); });
}

TEST_CASE("a full disk leaves the old file") {
  const TemporaryFolder folder;
  const Executable executable = Model().bind();
  const std::filesystem::path path = folder.write("model.weft", "old");
  check_error("No space left", [&] { executable.save("/dev/full"); });
  CHECK(holds_in_child([&] {
    const rlimit limit{1000, 1000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    return error_of([&] { executable.save(path); }).find("File too large") != std::string::npos;
  }));
  CHECK(files::read(path) == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("borrowed weights are neither copied nor written, and others do not need their memory") {
  Model model;
  model.artifact.entries = {{.signature = {"main", {}, {{"y", four()}}},
                             .steps = {copy(variable(Model::weight_index), output(0))},
                             .reads = {Model::weight_index}}};
  model.artifact.prepares.clear();
  model.artifact.variables.resize(1);
  const std::string bytes = saved(artifact::bind(model.artifact, {model.weight}));
  const Tensor memory = Tensor::from(std::vector<uint8_t>(bytes.begin(), bytes.end()));
  Context borrowing(Executable::from_memory(memory.raw_span(), {.borrow = true}));
  Context copying(Executable::from_memory(memory.raw_span(), {.verify_weights = false}));
  check_error("writable", [&] { borrowing.variable("weight"); });
  std::ranges::fill(memory.raw_span(), std::byte{0});
  CHECK(ints(borrowing.run({})[0]) == Ints{0, 0, 0, 0});
  CHECK(ints(copying.run({})[0]) == Ints{1, 2, 3, 4});
}

TEST_CASE("a large variable of zeros takes no room") {
  const Variable cache("cache", Tensor(f32, {100'000}), {.writable = true});
  const Executable executable = artifact::bind({.variables = {{"cache", cache.type()}}}, {cache});
  for (const double last : {0.0, -0.0}) {
    cache.storage().set(99'999, last);
    const std::string bytes = saved(executable);
    CHECK((bytes.size() < 1000) == !std::signbit(last));
    CHECK(identical(Context(load(bytes)).variable("cache").value(), cache.value()));
  }
}
