// weft's side of the check of published models in tools/check-language-models.
//
//     run-model MODEL INPUTS.safetensors OUTPUT.npy FOLDER    also saves the model to the folder

#include <iostream>

#include "pretrained/inputs.h"
#include "weft/weft.h"

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 5) throw Error("usage: run-model MODEL INPUTS.safetensors OUTPUT.npy FOLDER");
  const models::Model model = models::load(argv[1]);
  const TensorMap tensors = load_safetensors(argv[2]);
  save_npy(argv[3], evaluate([&] { return model(testing::inputs_among(tensors)); }));
  model.save(argv[4]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
