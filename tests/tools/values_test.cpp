// Intermediate values: those that `run` writes, and those that `check` blames.

#include "sandbox.h"

namespace weft::testing {
namespace {

TEST_CASE_FIXTURE(Sandbox, "run writes values by their names in the text and by module path") {
  save_npy(path() / "ones.npy", Tensor::full({f32, {4, 16}}, 1));
  save_npy(path() / "halves.npy", Tensor::full({f32, {16, 16}}, 0.5));
  output_of(
      "run --value %2 network.mlir --input x=ones.npy --input w=halves.npy --output-dir out --value "
      "body.first "
      "--value body --value /head/Softmax --value %2 --value y");
  for (const auto& [file, element] :
       {std::pair{"body.first", 8.0F}, {"2", 64}, {"body", 72}, {"%2Fhead%2FSoftmax", 0.0625}, {"y", 0.0625}})
    CHECK(load_npy(path() / fmt::format("out/{}.npy", file)).to_vector<float>() ==
          std::vector<float>(64, element));
}

TEST_CASE_FIXTURE(Sandbox, "run writes a value of an entry with named axes") {
  save_npy(path() / "row.npy", Tensor::from<float>({1, 2, 3}, Shape{1, 3}));
  output_of("run buckets.mlir --input x=row.npy --output-dir out --value %0");
  CHECK(load_npy(path() / "out/0.npy").item<float>() == 6);
}

TEST_CASE_FIXTURE(Sandbox, "each command takes a size within a bound") {
  const std::string model = "'" MODELS "/../../formats/v4/bounded.mlir'";
  save_npy(path() / "few.npy", Tensor::full({f32, {5, 4}}, std::numeric_limits<double>::quiet_NaN()));
  output_of("run " + model + " --input x=few.npy --output-dir out --value %7");
  CHECK(load_npy(path() / "out/derived.npy").shape() == Shape{10, 32});
  CHECK(load_npy(path() / "out/7.npy").shape() == Shape{24, 4});
  check_parts(output_of("check " + model + " --input x=few.npy"), {"first NaN: input 'x'"});
  check_parts(output_of("check " + model + " --dim rows=3"), {"derived f32[6,32]", "0 failed"});
  const std::string whole = output_of("inspect " + model);
  check_parts(whole, {"rows is from 0 to 24"});
  CHECK(output_of("inspect " + model + " --at rows=3") != whole);
  check_parts(run("inspect " + model + " --at rows=25").err, {"'rows' that may be 25"});
}

TEST_CASE_FIXTURE(Sandbox, "check names the value where a difference begins") {
  const Outcome plain = run("check last_bits.mlir");
  check_parts(plain.out,
              {"first difference: %1 = bitcast, i32[4096], at last_bits.mlir:5", "!fusion", "!first NaN"});
  const Outcome fused = run("check fused_fault.mlir");
  CHECK(fused.status == 1);
  check_parts(fused.out,
              {"first difference: %6 = mul, f32[64,1], at fused_fault.mlir:11", "fusion or a rewrite"});
}

TEST_CASE_FIXTURE(Sandbox, "check names the value where a NaN begins") {
  save_npy(path() / "nan.npy", Tensor::full({f32, {2, 2}}, std::numeric_limits<double>::quiet_NaN()));
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {"masked --input x=x.npy",
       {"first NaN: %4 = sqrt, f32[2,2], at net.cpp:52 (head)\n  1 of 4 elements", "0 failed"}},
      {"masked --input x=nan.npy", {"first NaN: input 'x', f32[2,2]"}},
      {"backward --input x=x.npy", {"first NaN: div in the gradient of %1 = sqrt, f32[2,2], at net.cpp:60"}},
  };
  for (const auto& [arguments, parts] : cases)
    check_parts(output_of("check faults.mlir --entry " + arguments), parts);
  check_parts(output_of("check network.mlir"), {"!first"});
}

}  // namespace
}  // namespace weft::testing
