#include "common/resnet.h"

#include <fmt/core.h>
#include <weft/weft.h>

using namespace weft;

namespace example {
namespace {

nn::Conv2d convolution(int64_t inputs, int64_t outputs, int64_t size, int64_t stride = 1) {
  const nn::Conv2d layer(inputs, outputs, size, {.stride = stride, .padding = size / 2, .bias = false});
  nn::init::kaiming_normal(layer.weight, {.mode = nn::init::Fan::out});
  return layer;
}

struct Block : nn::Layer {
  Block(int64_t inputs, int64_t outputs)
      : conv1(child("conv1", convolution(inputs, outputs, 3, outputs / inputs))),
        conv2(child("conv2", convolution(outputs, outputs, 3))),
        bn1(child("bn1", nn::BatchNorm2d(outputs))),
        bn2(child("bn2", nn::BatchNorm2d(outputs))) {
    if (inputs != outputs)
      downsample =
          child("downsample", nn::Sequential(convolution(inputs, outputs, 1, 2), nn::BatchNorm2d(outputs)));
  }
  Value forward(Value x) const override { return relu(bn2(conv2(relu(bn1(conv1(x))))) + downsample(x)); }

  nn::Conv2d conv1, conv2;
  nn::BatchNorm2d bn1, bn2;
  nn::Sequential downsample;
};

}  // namespace

nn::Sequential resnet18(int64_t channels, int64_t stem, int64_t classes) {
  if (stem != 3 && stem != 7) throw Error("the stem must be 3 or 7");
  nn::Sequential model;
  model.append("conv1", convolution(channels, 64, stem, stem == 7 ? 2 : 1));
  model.append("bn1", nn::BatchNorm2d(64));
  model.append("relu", nn::ReLU());
  if (stem == 7) model.append("maxpool", nn::MaxPool2d(3, {.stride = 2, .padding = 1}));
  for (int64_t stage = 1, width = 64; stage <= 4; ++stage, width *= 2)
    model.append(fmt::format("layer{}", stage),
                 nn::Sequential(Block(stage == 1 ? width : width / 2, width), Block(width, width)));
  model.append("avgpool", nn::AdaptiveAvgPool2d(1));
  model.append("flatten", nn::Flatten());
  model.append("fc", nn::Linear(512, classes));
  return model;
}

}  // namespace example
