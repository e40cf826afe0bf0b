#include <fmt/format.h>

#include "escape.h"
#include "report/formats.h"

namespace weft::cli {
namespace {

// Graphviz refuses a string of more than 16 KiB.
constexpr size_t max_columns = 100;

/// For use between quotes. Graphviz also reads HTML's entities there.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : fitted(text, max_columns)) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return result;
}

std::string label_of(const Diagram::Node& node) {
  std::string label;
  const auto add = [&](const Diagram::Line& line) {
    const std::string_view gap = line.text.empty() || line.remark.empty() ? "" : "  ";
    if (!line.text.empty() || !line.remark.empty())
      label += fmt::format("{}{}{}\\l", escaped(line.text), gap, escaped(line.remark));
  };
  add(node.title);
  for (const Diagram::Line& line : node.lines) add(line);
  add(node.footer);
  return label;
}

/// A frame is a cluster, in which a node of its own takes the edges.
std::string statements(const Diagram& diagram, const std::string& prefix, const std::vector<size_t>& members,
                       const std::string& margin) {
  std::string text;
  for (const size_t number : members) {
    const Diagram::Node& node = diagram.nodes[number];
    const std::string box = fmt::format(R"({0}{1} [label="{2}", color="{3}", fillcolor="{3}1a"];)", prefix,
                                        number, label_of(node), colour_of(node.kind));
    if (!diagram.is_frame(number)) {
      text += margin + box + "\n";
    } else {
      text +=
          fmt::format("{0}subgraph cluster_{1}{2} {{\n{0}  label=\"\"; style=\"dashed,rounded\";\n{0}  {3}\n",
                      margin, prefix, number, box);
      for (const bool is_else : {false, true}) {
        const std::vector<size_t> inner = diagram.members(number, is_else);
        text += statements(diagram, prefix, inner, margin + "  ");
        const std::string_view side = !node.has_sides ? "" : is_else ? "false" : "true";
        for (const size_t member : inner)
          if (diagram.nodes[member].sources.empty())
            text += fmt::format("{0}  {1}{2} -> {1}{3} [style=dotted, label=\"{4}\"];\n", margin, prefix,
                                number, member, side);
      }
      text += margin + "}\n";
    }
  }
  // After the clusters, since an edge would draw its ends into the one that it stands in.
  for (const size_t number : members)
    for (const size_t source : diagram.nodes[number].sources)
      text += fmt::format("{0}{1}{2} -> {1}{3};\n", margin, prefix, source, number);
  return text;
}

}  // namespace

std::string to_dot(const std::vector<Diagram>& diagrams) {
  std::string text = R"(digraph weft {
  graph [fontname="monospace", fontsize=11, labeljust=l, color="#94a3b8"];
  node [fontname="monospace", fontsize=10, shape=box, style="filled,rounded"];
  edge [fontname="monospace", fontsize=9, color="#64748b"];
)";
  for (size_t i = 0; i < diagrams.size(); ++i)
    text +=
        fmt::format("  subgraph cluster_e{} {{\n    label=\"{}\";\n{}  }}\n", i, escaped(diagrams[i].title),
                    statements(diagrams[i], fmt::format("e{}n", i), diagrams[i].members({}, false), "    "));
  return text + "}\n";
}

}  // namespace weft::cli
