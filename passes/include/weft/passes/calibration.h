#pragma once

// The graphs that quantising by samples runs, and the one that it gives. Each has stored ops only.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "weft/ir/module.h"

namespace weft::passes {

class Calibration {
 public:
  /// A layer or an output, in all entries that have it.
  struct Place {
    std::string name, source;
    bool is_output = false;
  };

  /// Throws if the graph takes gradients, if a name to keep is no layer's, or if no layer is left.
  Calibration(ir::Module module, const std::vector<std::string>& keep_float);

  const std::vector<Place>& places() const { return places_; }

  /// An entry without inputs that gives the codes and the scales of each weight.
  ir::Module weights() const;
  void set_weights(const std::vector<Tensor>& results);

  /// The float graph, whose last output is f32[places, 3]: the negated least and the largest of each layer's
  /// input, and 1. Other places have zeros.
  ir::Module ranges() const;
  /// The largest of each over all samples, and at least 0.
  void set_ranges(const Tensor& ranges);

  ir::Module quantized() const;
  /// Both graphs side by side. The last output is f64[places, 3]: the sums of squares of each place's float
  /// value, of its own error and of its total error.
  ir::Module errors() const;

 private:
  struct Weight {
    Variable codes, scales;
  };

  size_t place_of(const std::string& name, bool is_output = false) const;
  ir::Module with_rewrites(bool measures) const;

  ir::Module module_;
  std::set<std::string> kept_;
  std::vector<Place> places_;
  std::map<std::pair<std::string, bool>, size_t> positions_;
  std::vector<Weight> weights_;  // of each layer of each entry, in order
  Tensor ranges_;
};

}  // namespace weft::passes
