// The names that the manual's fragments take for granted, by page and by section, and then the fragments.

#include <fmt/core.h>
#include <weft/checkpoint.h>
#include <weft/data.h>
#include <weft/ml.h>
#include <weft/nn.h>
#include <weft/optim.h>
#include <weft/progress.h>
#include <weft/tune.h>
#include <weft/weft.h>

#include <iostream>
#include <vector>

using namespace weft;

using TrainingFunction = Value (*)(Value x, Value y);
using Step = Jit<TrainingFunction>;

namespace convolution_and_attention_md {
extern Value x, q, k, v, position;
extern Variable weight, bias, mean, variance, gamma, beta, keys, values;
}  // namespace convolution_and_attention_md

namespace custom_kernels_md {
extern Value x;
extern CustomKernel kernel;
}  // namespace custom_kernels_md

namespace data_md {
extern Step step;
}

namespace distributed_md {
extern data::Dataset images;
extern nn::Sequential model;
extern optim::Adam adam;
}  // namespace distributed_md

namespace generation_md {
extern nn::Linear query, key, value;
}

namespace tuning_md {
extern TrainingFunction train;
extern Tensor images, labels;
}  // namespace tuning_md

namespace gpu_md {
extern TrainingFunction train;
extern Graph graph;
extern Step step;
extern std::vector<Tensor> images, labels;
extern data::DataLoader loader;
extern void *stream, *pixels, *scores;
}  // namespace gpu_md

namespace graphs_md {
extern Variable w, b;
extern Value x, y, v, loss, cotangent, h0, xs;
namespace on_three_ways_to_run {
extern Tensor a, b, x;
extern std::vector<Tensor> inputs, outputs;
}  // namespace on_three_ways_to_run
}  // namespace graphs_md

namespace int8_md {
extern Value codes;
extern Variable filter, filter_scales;
extern Graph graph;
extern Tensor images;
}  // namespace int8_md

namespace migrating_md {
extern nn::Sequential model;
extern data::DataLoader loader;
extern Tensor images, ids, mask, scores;
extern Graph graph;
extern Executable executable;
extern Context context;
extern void *device_pixels, *host_logits;
}  // namespace migrating_md

namespace ml_md {
extern Tensor x, y, new_x;
extern nn::Sequential network;
}  // namespace ml_md

namespace nn_md {
extern nn::Sequential model;
}

namespace onnx_export_md {
extern nn::Sequential model;
}

namespace sizes_md {
extern nn::Sequential encoder;
extern Value x, counts;
}  // namespace sizes_md

namespace precision_md {
extern Graph graph;
extern nn::Sequential model;
extern TrainingFunction train;
extern Tensor ids;
}  // namespace precision_md

namespace runtime_md {
extern Tensor images, labels;
extern std::vector<Tensor> inputs, outputs;
extern Graph graph;
extern Context context;
Value encoder(Value ids, Value mask);
}  // namespace runtime_md

namespace training_md {
extern nn::Sequential model;
extern data::DataLoader loader;
extern int64_t epochs;
}  // namespace training_md

namespace trees_md {
extern Tensor x, y, new_x;
namespace on_the_op {
extern Value x;
}
}  // namespace trees_md

#include "fragments.inc"
