// The exit status and the message of each mistake.

#include "sandbox.h"

namespace weft::testing {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

void check_failures(const Sandbox& sandbox, int status, const Cases& cases) {
  for (const auto& each : cases) {
    INFO("weft ", each.first);
    const Outcome outcome = sandbox.run(each.first);
    CHECK(outcome.status == status);
    CHECK(outcome.out.empty());
    check_parts(outcome.err, {each.second});
    CHECK_FALSE(exists(sandbox / "out"));
  }
}

TEST_CASE_FIXTURE(Sandbox, "wrong usage gives status 2") {
  const Cases cases{
      {"", "Subcommands"},
      {"train", "no subcommand named 'train'; expected one of: inspect, compile"},
      {"insepct layer.mlir", "did you mean 'inspect'?"},
      {"run layer.mlir --ouput-dir=out", "run has no option --ouput-dir; did you mean '--output-dir'?"},
      {"bench layer.mlir -json", "did you mean '--json'?"},
      {"inspect layer.mlir --stage optimised", "did you mean 'optimized'?"},
      {"inspect layer.mlir --format htm", "did you mean 'html'?"},
      {"compile layer.mlir -o out.onnx", "no name for the form artifact"},
      {"compile layer.mlir -o out.onnx --emit onnx --weights int8", "no effect on --emit onnx"},
      {"compile layer.mlir -o out --emit objet", "did you mean 'object'?"},
      {"inspect layer.mlir --kernel map_0 --format svg", "it needs the format text or json"},
      {"inspect layer.mlir --profile --stage asm", "no place for times"},
      {"inspect layer.mlir --seconds 1", "requires --profile"},
      {"inspect layer.mlir --target cuda --gpu cudn=off", "did you mean 'cudnn'?"},
      {"inspect layer.mlir --target cuda --gpu tf32", "expected tf32=on or tf32=off"},
      {"inspect layer.mlir --target cuda --gpu block_threads=6x", "expected a whole number"},
      {"bench layer.mlir --gpu tf32=on", "it needs cuda, hip or opencl"},
      {"compile layer.mlir -o m.weft --target cuda --tune ./m.weft", "another file"},

      {"compile layer.mlir -o m.weft --target cuda --input x=x.npy", "--tune"},
      {"inspect", "MODEL is required"},
      {"inspect layer.mlir --stage ptx", "ptx"},
      {"inspect layer.mlir --colour", "--colour"},
      {"inspect layer.mlir -o ''", "the path is empty"},
      {"inspect layer.mlir --shape x=2x", "expected INPUT=1x128, found 'x=2x'"},
      {"inspect layer.mlir --shape x=2,2", "expected INPUT=1x128"},
      {"inspect layer.mlir --shape x=-1", "expected INPUT=1x128"},
      {"compile layer.mlir", "-o is required"},
      {"run layer.mlir --input x=x.npy", "--output-dir is required"},
      {"run layer.mlir --input x.npy --output-dir out", "expected NAME=FILE"},
      {"check layer.mlir --input x=x.npy --input x=x.npy", "'x' is given twice"},
      {"bench layer.mlir --threads -1", "--threads"},
      {"bench layer.mlir --seconds 0", "--seconds"},
      {"bench layer.mlir --seconds nan", "--seconds"},
  };
  check_failures(*this, 2, cases);
}

TEST_CASE_FIXTURE(Sandbox, "bad input gives status 1 and writes nothing") {
  output_of("compile layer.mlir -o layer.weft");
  write("cut.weft", files::read(path() / "layer.weft").substr(0, 500));
  save_npy(path() / "f64.npy", Tensor::full({f64, {2, 2}}, 1e300));
  save_npy(path() / "halves.npy", Tensor::full({f32, {64}}, 0.5));
  save_npy(path() / "huge.npy", Tensor::full({u64, {64}}, UINT64_MAX));
  save_npy(path() / "labels.npy", Tensor::full({i64, {64}}, 3));
  save_safetensors(path() / "two.safetensors", {{"a", Tensor()}, {"b", Tensor()}});
  const std::string weights = files::read(path() / "layer.safetensors"),
                    input = files::read(path() / "x.npy");
  write("y.npy", input);
  const Cases cases{
      {"inspect absent.mlir", "absent.mlir"},
      {"inspect .", "directory"},
      {"inspect x.npy", "x.npy:1: expected graph text"},
      {"inspect cut.weft", "cut.weft: "},
      {"inspect layer.weft --stage asm", "--stage needs graph text"},
      {"inspect layer.weft --grad", "--grad needs graph text"},
      {"inspect step.mlir --grad", "nothing to differentiate"},
      {"inspect layer.mlir -o out/text", "out/text"},
      {"inspect layer.mlir >/dev/full", "cannot write to standard output"},
      {"inspect layer.mlir -o ./layer.mlir", "layer.mlir: an output would replace this input"},
      {"compile layer.mlir -o layer.safetensors", "would replace this input"},
      {"inspect layer.mlir --input x=y.npy -o y.npy", "y.npy: an output would replace this input"},
      {"run layer.mlir --input x=y.npy --output-dir .", "would replace this input"},
      {"run layer.mlir --input x=y.npy --output-dir out/..", "would replace this input"},
      {"bench layer.mlir --input x=y.npy --trace y.npy", "would replace this input"},
      {"compile layer.weft -o out", "compile needs graph text"},
      {"compile layer.mlir -o out --cpu z80", "'z80' is not an x86-64 processor"},
      {"compile layer.mlir -o out --target abacus", "no target named 'abacus'"},
      {"bench layer.weft --device abacus",
       "no device named 'abacus'; expected one of: cpu, cuda, hip, opencl"},
      {"bench layer.weft --device cuda", "cannot run on 'cuda'"},
      {"check layer.mlir --device opncl:1", "did you mean 'opencl'?"},
      {"inspect layer.mlir --kernel contraction0", "did you mean 'contraction_0'?"},
      {"inspect layer.mlir --kernel contraction0 --stage asm", "did you mean 'contraction_0'?"},
      {"inspect layer.mlir --kernel contraction_0 --stage graph", "no kernels before the stage fused"},
      {"run layer.mlir --output-dir out --input x=x.npy --value layr", "did you mean 'layer'?"},
      {"run layer.weft --output-dir out --input x=x.npy --value %1", "--value needs graph text"},
      {"bench layer.weft --no-optimize", "already compiled"},
      {"bench layer.weft --threads 1000000", "threads: expected"},
      {"check layer.weft", "check needs graph text"},
      {"check entries.mlir", "choose an entry with --entry, --shape or --dim"},
      {"check entries.mlir --entry tow", "no entry named 'tow'; did you mean 'two'?"},
      {"bench step.mlir --input lables=labels.npy", "no input named 'lables'; did you mean 'labels'?"},
      {"inspect layer.weft --shape X=2x2", "did you mean 'x'?"},
      {"check entries.mlir --entry three", "is not named 'three'"},
      {"check entries.mlir --shape x=scalar", "does not take 'x' as []"},
      {"check entries.mlir --shape y=1x2", "has no input 'y'"},
      {"bench entries.mlir --entry two --check-finite --input x=x.npy", "sqrt made a NaN"},
      {"bench last_bits.mlir --input x=x.npy", "has no input 'x'"},
      {"run layer.mlir --output-dir out", "needs the input 'x', f32[2,2]"},
      {"run layer.mlir --output-dir out --input x=absent.npy", "absent.npy"},
      {"run layer.mlir --output-dir out --input x=f64.npy",
       "'x' is f32, which cannot hold the 1e+300 at position 0"},
      {"run step.mlir --output-dir out --input labels=halves.npy", "is i64, which cannot hold the 0.5"},
      {"run step.mlir --output-dir out --input labels=huge.npy", "cannot hold the 18446744073709551615"},
      {"run layer.mlir --output-dir out --input x=two.safetensors", "one named 'x'"},
      {"run layer.mlir --output-dir x.npy --input x=x.npy", "cannot create the folder"},
      {"run step.mlir --output-dir out --input labels=labels.npy", "step.mlir:8: a label is out of range"},
  };
  check_failures(*this, 1, cases);
  CHECK(files::read(path() / "layer.safetensors") == weights);
  CHECK(files::read(path() / "y.npy") == input);
}

TEST_CASE_FIXTURE(Sandbox, "a graph file is checked against its version and its weights") {
  const std::string layer = files::read(path() / "layer.mlir");
  const auto with_version = [&](const std::string& version) {
    return std::string(layer).replace(layer.find("1 : i64"), 7, version);
  };
  write("empty.mlir", "");
  write("newer.mlir", with_version("3 : i64") + "weft.invention");
  write("older.mlir", with_version("0"));
  write("string.mlir", with_version("\"1\""));
  for (const char* name : {"alone.mlir", "lacking.mlir", "mistyped.mlir"}) write(name, layer);
  save_safetensors(path() / "lacking.safetensors", {{"bias", Tensor()}});
  save_safetensors(path() / "mistyped.safetensors", {{"weight", Tensor()}});
  output_of("inspect layer.mlir --stage optimized -o dump.mlir");
  const Cases cases{
      {"inspect empty.mlir", "holds no entry"},
      {"inspect newer.mlir", "version 3, from a newer weft"},
      {"inspect older.mlir", "expected weft.version = 1"},
      {"inspect string.mlir", "expected weft.version = 1"},
      {"inspect alone.mlir", "alone.safetensors"},
      {"inspect lacking.mlir", "no tensor named 'weight'"},
      {"inspect mistyped.mlir", "expected 'weight' to be f32[2,32], found f32[0]"},
      {"inspect dump.mlir", "a dump of an optimised graph"},
  };
  check_failures(*this, 1, cases);
}

}  // namespace
}  // namespace weft::testing
