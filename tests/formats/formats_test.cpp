// What earlier releases stored still opens, and gives what it gave then.

#include "cuda/stand_in.h"
#include "formats/uses.h"
#include "frontend/expect.h"

namespace weft::testing {
namespace {

#ifdef __x86_64__
constexpr bool is_x86 = true;
#else
constexpr bool is_x86 = false;
#endif

struct Samples {
  std::filesystem::path folder;
  TensorMap expected = load_safetensors(folder / "expected.safetensors");
  Tensor x = expected.at("x"), y = expected.at("y");

  void check(const std::string& sample, const TensorMap& results) const {
    int compared = 0;
    for (const auto& [name, tensor] : expected) {
      if (!name.starts_with(sample + "/")) continue;
      INFO(folder.filename().string(), ": ", std::string(name));
      const Tensor& found = results.at(name.substr(sample.size() + 1));
      CHECK(found.dtype() == tensor.dtype());
      check_values(found, tensor, is_float(tensor.dtype()) ? 1e-4 : 0);
      ++compared;
    }
    CHECK(compared > 0);
  }
};

std::vector<Samples> all_samples() {
  std::vector<Samples> all;
  for (const auto& entry : std::filesystem::directory_iterator(SAMPLES))
    if (entry.is_directory()) all.push_back({entry.path()});
  REQUIRE(!all.empty());
  return all;
}

void check_artifact(const std::string& kind, bool can_run) {
  for (const Samples& samples : all_samples()) {
    const Executable executable = Executable::load(samples.folder / (kind + ".weft"));
    CHECK(executable.entries().at(1).inputs.at(0).columns.at(3) == ColumnInfo{"d", {"no", "yes"}});
    if (can_run) samples.check("program", use_program(executable, samples.x, samples.y));
  }
  if (!can_run) MESSAGE("skipped: the code of ", kind, ".weft cannot run here");
}

TEST_CASE("stored artifacts") {
  check_artifact("cpu", is_x86);
  check_artifact("opencl", find_device("opencl").problem.empty());
  use_cuda_stand_in();
  check_artifact("cuda", find_device("cuda").problem.empty());
}

TEST_CASE("stored graph text") {
  for (const Samples& samples : all_samples())
    samples.check("program",
                  use_program(compile(Graph::load(samples.folder / "graph.mlir")), samples.x, samples.y));
}

TEST_CASE("stored bounds") {
  for (const Samples& samples : all_samples()) {
    if (!exists(samples.folder / "bounded.mlir")) continue;  // they came with version 4
    samples.check("bounded", use_bounded(compile(Graph::load(samples.folder / "bounded.mlir")), samples.x));
    if (is_x86)
      samples.check("bounded", use_bounded(Executable::load(samples.folder / "bounded.weft"), samples.x));
  }
}

TEST_CASE("stored checkpoints") {
  for (const Samples& samples : all_samples()) {
    const Training training(samples.x, samples.y);
    training.checkpoint(samples.folder / "checkpoint.safetensors").load();
    samples.check("checkpoint", training.pass());
  }
}

TEST_CASE("stored estimators") {
  for (const Samples& samples : all_samples()) {
    int count = 0;
    for (const auto& file : std::filesystem::directory_iterator(samples.folder / "estimators")) {
      samples.check(file.path().stem(), use_estimator(*ml::load(file), samples.x, samples.y));
      ++count;
    }
    CHECK(count >= 41);
  }
}

}  // namespace
}  // namespace weft::testing
