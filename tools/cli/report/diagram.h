#pragma once

// What a picture of a program shows, whatever draws it.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/report.h"

namespace weft::cli {

struct Diagram {
  /// Text at the left of a box, and a remark at its right.
  struct Line {
    std::string text, remark;
  };

  struct Node {
    std::string kind;  ///< which decides its colour
    Line title;
    std::vector<Line> lines;
    Line footer;
    std::vector<size_t> sources;   ///< earlier nodes beside it, with the same parent and side
    std::optional<size_t> parent;  ///< the node that is a frame around it
    bool is_else = false;          ///< whether it is on the second side of that
    bool has_sides = false;        ///< whether it is a branch
    std::optional<size_t> step;    ///< that it stands for
  };

  /// The nodes on one side of a frame, or the outermost.
  std::vector<size_t> members(std::optional<size_t> parent, bool is_else) const;
  bool is_frame(size_t node) const;

  std::string title;
  std::vector<Node> nodes;  ///< each frame just before its members
};

/// A box for each step, with its ops. An artifact's steps are joined in their order.
Diagram diagram_of(const Report& report, const Report::Program& program);
/// A box for each op.
Diagram diagram_of(const Outline& outline);

/// As "#rrggbb".
std::string_view colour_of(std::string_view kind);

}  // namespace weft::cli
