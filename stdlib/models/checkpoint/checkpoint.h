#pragma once

#include "models/checkpoint/source.h"
#include "weft/models/model.h"

namespace weft::models {

/// The tensors of a source, which a model takes one by one. It remembers them, for saving.
///
/// Names are those of a model with a head. The file of a base model lacks their `prefix`.
class Checkpoint {
 public:
  Checkpoint(Source& source, std::string prefix, std::optional<DType> dtype);

  bool has(const std::string& name) const { return source_.tensors.contains(key(name)); }
  /// Throws unless there is such a tensor of floats, or such a matrix of blocks if it `may_be_packed`.
  Weight take(const std::string& name, const Shape& shape, bool may_be_packed = true);
  Variable floats(const std::string& name, const Shape& shape) { return take(name, shape, false).data(); }
  /// One that the file lacks, normal with this deviation.
  Weight create(const std::string& name, const Shape& shape, double deviation);
  /// As `take`, except that a file may keep a table that `is_tied` under the name of the head.
  Weight take_table(const std::string& name, const Shape& shape, const std::string& head, bool is_tied);
  /// The matrix that gives the logits. It is `table` itself if that `is_tied` and the file has no other.
  Weight take_head(const std::string& name, const Weight& table, bool is_tied);

  /// Forgets the tensors that have any of these parts in their names. With `is_saved` they are saved as they
  /// came.
  void pass_over(const std::vector<std::string>& parts, bool is_saved = false);
  /// Throws if a tensor is left: the model would not be the file's.
  void expect_all_taken() const;

  const std::map<std::string, Weight>& taken() const { return taken_; }

 private:
  std::string key(const std::string& name) const {
    return name.starts_with(prefix_) ? name.substr(prefix_.size()) : name;
  }

  Source& source_;
  std::string prefix_;
  std::optional<DType> dtype_;
  Converter convert_;
  std::map<std::string, Weight> taken_;
};

}  // namespace weft::models
