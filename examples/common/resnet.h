#pragma once

#include <weft/nn.h>

namespace example {

/// ResNet-18, whose parameters have torchvision's names. A stem of 7 is ImageNet's, with a stride and a pool.
/// One of 3 keeps the size of the image.
weft::nn::Sequential resnet18(int64_t channels, int64_t stem, int64_t classes);

}  // namespace example
