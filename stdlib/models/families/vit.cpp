#include "models/family.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

StackSpec stack_of(const Json& config) {
  StackSpec spec = bert_settings(config, /*usual_dropout=*/0);
  spec.prefix = "vit.encoder.layer.";
  spec.self = {"layernorm_before", "attention.attention.query", "attention.attention.key",
               "attention.attention.value", "attention.output.dense"};
  spec.mlp = {.norm = "layernorm_after", .up = "intermediate.dense", .down = "output.dense"};
  spec.bias.query = spec.bias.key = spec.bias.value = config["qkv_bias"].flag(true);
  return spec;
}

/// Rows and columns, from one number or two.
Shape sides_of(const Json& size, int64_t otherwise) {
  if (!size.is_array()) return {size.size(otherwise), size.size(otherwise)};
  const std::vector<Json> both = size.items();
  if (both.size() != 2) size.fail("expected one size or two");
  return {both[0].size(), both[1].size()};
}

struct Vit : Backbone {
  Vit(const Request& request, const StackSpec& spec)
      : image(sides_of(request.config["image_size"], 224)),
        patch(sides_of(request.config["patch_size"], 16)),
        filter(embedding(request, "patch_weight", "patch_embeddings.projection.weight",
                         {spec.width, request.config["num_channels"].size(3), patch[0], patch[1]})),
        bias(embedding(request, "patch_bias", "patch_embeddings.projection.bias", {spec.width})),
        first(embedding(request, "class_token", "cls_token", {1, 1, spec.width})),
        places(embedding(request, "positions", "position_embeddings",
                         {1, 1 + image[0] / patch[0] * (image[1] / patch[1]), spec.width})),
        drop(child("dropout", nn::Dropout(spec.dropout.mlp))),
        stack(child("layers", Stack(request.file, spec))),
        norm(child("norm", Norm(request.file, "vit.layernorm", spec.width, spec.eps))) {
    takes = {&Inputs::pixel_values};
    width = spec.width;
    positions = places.shape()[1];
  }

  Variable embedding(const Request& request, const char* own_name, const std::string& name,
                     const Shape& shape) const {
    return own(own_name, request.file.floats("vit.embeddings." + name, shape));
  }

  Value states(const Inputs& inputs) const override {
    const Value& pixels = given(inputs.pixel_values);
    const auto scope = enter(pixels);
    if (!is_float(pixels.dtype()) || pixels.rank() != 4 ||
        pixels.shape() != Shape{pixels.shape(0), filter.shape()[1], image[0], image[1]})
      fail("the model takes normalised pixel_values of [batch,{},{},{}], but got {}", filter.shape()[1],
           image[0], image[1], to_string(pixels.type()));
    const Value patches = transpose(flatten(
        conv2d(widened(pixels), widened(filter), {.bias = widened(bias), .stride = {patch[0], patch[1]}}),
        2));
    const Value x = concat({expand_as(widened(first), slice(patches, 1, 0, 1)), patches}, 1) + places;
    return norm(stack(drop(x), {}));
  }

  Shape image, patch;
  Variable filter, bias, first, places;
  nn::Dropout drop;
  Stack stack;
  Norm norm;
};

}  // namespace

Parts load_vit(const Request& request) {
  const auto vit = std::make_shared<Vit>(request, stack_of(request.config));
  Parts parts{vit, "ViTModel"};
  if (request.task == Task::image_classification) {
    parts.architecture = "ViTForImageClassification";
    parts.pooled = Pooled::first_token;
    parts.head.append("logits", request.head_layer("classifier", vit->width, request.labels));
  } else if (request.task != Task::features) {
    request.refuse_task();
  }
  request.file.pass_over({"pooler"}, /*is_saved=*/request.task == Task::features);
  request.file.pass_over({"classifier"});
  return parts;
}

}  // namespace weft::models
