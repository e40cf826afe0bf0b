#pragma once

#include "weft/models.h"

namespace weft::testing {

/// Those of some tensors that are named as a model's inputs, as constants of the graph.
inline models::Inputs inputs_among(const TensorMap& tensors) {
  const auto find = [&](const char* name) {
    return tensors.contains(name) ? std::optional(constant(tensors.at(name))) : std::nullopt;
  };
  return {find("input_ids"),    find("attention_mask"), find("token_type_ids"),
          find("pixel_values"), find("input_features"), find("decoder_input_ids")};
}

}  // namespace weft::testing
