#pragma once

#include "weft/ir/module.h"

namespace weft::passes {

/// The attributes that become the `update_hash`, the `update_reads` and the `trains_alone` of an entry's
/// program.
inline constexpr llvm::StringLiteral update_marker = "weft.update", update_reads_marker = "weft.update_reads",
                                     alone_marker = "weft.trains_alone";

/// As `AveragingOptions` describes them.
struct Averaging {
  int64_t bucket_bytes;
  int batch_input, batch_axis;
  bool loss_is_sum;
};

/// Does what `differentiate` does, and makes each entry one rank's part of a job: gradients with respect to
/// variables are combined over the ranks, and random numbers depend on the rank. `precision` names the
/// options by which later passes change the numbers, for the ranks to compare along with their graphs.
void differentiate_over_ranks(ir::Module& module, const Averaging& averaging, std::string_view precision);

/// Does what `differentiate` does, and marks the entries that train on their own inputs.
void differentiate_alone(ir::Module& module);

}  // namespace weft::passes
