#pragma once

// The formats of `weft inspect`.

#include <optional>
#include <string>
#include <vector>

#include "report/diagram.h"
#include "weft/report.h"
#include "weft/variable.h"

namespace weft::cli {

/// A report, and what the command line asks to see with it.
struct Document {
  std::string model;  ///< the name of its file
  Report report;
  std::string kernel;                    ///< if not empty, only the steps with this name are wanted
  std::optional<Report::Listing> stage;  ///< the text of the stage that was asked for
  std::vector<Outline> outlines;         ///< of that stage, if it is before fusion
  /// The graph's variables that an optimiser would update, and its others. An artifact keeps no graph.
  std::vector<Variable> trainable, frozen;
};

/// For a terminal. `has_details` adds all that is known of each step, and every variable.
std::string to_text(const Document& document, bool has_details);
std::string to_json(const Document& document);
/// One page that needs no other file.
std::string to_html(const Document& document);

std::string to_dot(const std::vector<Diagram>& diagrams);
/// The diagrams side by side.
std::string to_svg(const std::vector<Diagram>& diagrams);

}  // namespace weft::cli
