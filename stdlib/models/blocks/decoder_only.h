#pragma once

#include "models/blocks/rotary.h"
#include "models/family.h"

namespace weft::models {

/// A transformer that is one causal stack. Its positions are learned or rotary.
class DecoderOnly : public Generative {
 public:
  struct Spec {
    std::string stem;                  ///< of its classes in `transformers`
    std::string tokens, places, norm;  ///< the names of its tensors; without `places` it needs `rotary`
    StackSpec stack;
    int64_t positions;
    std::optional<Rotary> rotary;
    double dropout = 0;  ///< of the embeddings
    bool is_tied;
  };

  /// With the head that is asked for.
  static Parts load(const Request& request, const Spec& spec);

  DecoderOnly(const Request& request, const Spec& spec);
  Value states(const Inputs& inputs) const override;
  Value decode(const Value& ids, const Value& places, int64_t keys, Pass pass) const override;
  const Stack& decoder() const override { return stack_; }

 private:
  Table tokens_;
  std::optional<Table> places_;
  std::optional<Rotary> rotary_;
  nn::Dropout drop_;
  Stack stack_;
  Norm norm_;
};

}  // namespace weft::models
