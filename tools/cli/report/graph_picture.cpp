#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "escape.h"
#include "report/formats.h"
#include "report/layout.h"
#include "report/pictures.h"

namespace weft::cli {
namespace {

// Text is monospaced, so that it can be measured without a font.
constexpr std::string_view font =
    R"(font-family="ui-monospace,Menlo,'DejaVu Sans Mono',monospace" font-size="11" fill="#1e293b")";
constexpr double letter_width = 6.65, line_height = 15, title_height = 22, padding = 9, margin = 16;
constexpr size_t min_columns = 16, max_columns = 38, gap_columns = 2;

/// SVG elements with their top left at the origin.
struct Drawing {
  Size size;
  std::string elements;
};

std::string moved(const std::string& elements, Point to) {
  return fmt::format(R"svg(<g transform="translate({:.1f} {:.1f})">{}</g>)svg"
                     "\n",
                     to.x, to.y, elements);
}

bool is_empty(const Diagram::Line& line) { return line.text.empty() && line.remark.empty(); }

size_t columns_for(const Diagram::Line& line) {
  return columns_of(printable(line.text)) + gap_columns + columns_of(printable(line.remark));
}

double width_of(size_t columns) { return 2 * std::ceil(columns * letter_width / 2 + padding); }

/// A remark loses its start where there is no room, since paths differ at their ends.
std::string draw_line(const Diagram::Line& line, size_t columns, double baseline, std::string_view text_style,
                      std::string_view remark_style) {
  const size_t kept_for_remark = std::min(columns_of(printable(line.remark)) + gap_columns, columns / 3);
  const std::string text = fitted(line.text, columns - (line.remark.empty() ? 0 : kept_for_remark));
  const size_t rest = columns - std::min(columns, columns_of(text) + (text.empty() ? 0 : gap_columns));
  std::string elements;
  if (!text.empty())
    elements +=
        fmt::format(R"(<text x="{}" y="{}" {}>{}</text>)", padding, baseline, text_style, markup(text));
  if (!line.remark.empty())
    elements +=
        fmt::format(R"(<text x="{}" y="{}" text-anchor="end" {}>{}</text>)", width_of(columns) - padding,
                    baseline, remark_style, markup(fitted(line.remark, rest, Keep::end)));
  return elements;
}

std::string group_of(const Diagram::Node& node, const std::string& elements) {
  std::string tip = markup(node.title.text);
  for (const Diagram::Line& line : node.lines)
    tip += fmt::format("\n{}  {}", markup(line.text), markup(line.remark));
  return fmt::format(R"(<g class="node"{}><title>{}</title>{}</g>)",
                     node.step ? fmt::format(R"( data-step="{}")", *node.step) : "", tip, elements);
}

Drawing draw_box(const Diagram::Node& node) {
  constexpr std::string_view faint = R"(fill="#5b6779")";
  size_t columns = std::max({min_columns, columns_for(node.title), columns_for(node.footer)});
  for (const Diagram::Line& line : node.lines) columns = std::max(columns, columns_for(line));
  columns = std::min(columns, max_columns);
  const double width = width_of(columns);
  const std::string_view colour = colour_of(node.kind);

  std::string text =
      draw_line(node.title, columns, 15, R"(fill="#fff" font-weight="bold")", R"(fill="#fff")");
  double y = title_height;
  for (const Diagram::Line& line : node.lines) text += draw_line(line, columns, y += line_height, "", faint);
  if (!node.lines.empty()) y += 7;
  if (!is_empty(node.footer)) {
    text += fmt::format(R"(<path d="M0 {}h{}v14q0 5 -5 5H5q-5 0 -5 -5z" fill="{}" fill-opacity=".09"/>)", y,
                        width, colour);
    text += draw_line(node.footer, columns, y + 13, R"(fill="#3d4859")", faint);
    y += 19;
  }
  const double height = std::max(y, title_height + 5);
  const std::string shape =
      fmt::format(R"(<rect class="edge-of-box" width="{0}" height="{1}" rx="5" fill="#fff" stroke="{2}"/>)"
                  R"(<path d="M0 {3}V5q0 -5 5 -5H{4}q5 0 5 5V{3}z" fill="{2}"/>)",
                  width, height, colour, title_height, width - 5);
  return {{width, height}, group_of(node, shape + text)};
}

std::string draw_edge(const std::vector<Point>& route, const Diagram::Node& from, const Diagram::Node& to) {
  constexpr double tip = 6;
  std::string path = fmt::format("M{:.1f} {:.1f}", route[0].x, route[0].y);
  for (size_t i = 1; i < route.size(); ++i) {
    const Point start = route[i - 1], end{route[i].x, route[i].y - (i + 1 == route.size() ? tip : 0)};
    if (start.x != end.x)
      path += fmt::format("C{0:.1f} {2:.1f} {1:.1f} {2:.1f} {1:.1f} {3:.1f}", start.x, end.x,
                          (start.y + end.y) / 2, end.y);
    else if (i + 1 == route.size() || route[i + 1].x != end.x)
      path += fmt::format("V{:.1f}", end.y);
  }
  const auto number = [](const Diagram::Node& node) { return node.step ? std::to_string(*node.step) : ""; };
  return fmt::format(R"(<g class="edge" data-from="{}" data-to="{}" color="#8592a6">)"
                     R"(<path d="{}" fill="none" stroke="currentColor" stroke-width="1.3"/>)"
                     R"(<path d="M{:.1f} {:.1f}l-3.5 -7h7z" fill="currentColor"/></g>)"
                     "\n",
                     number(from), number(to), path, route.back().x, route.back().y);
}

Drawing draw_members(const Diagram& diagram, const std::vector<size_t>& members);

/// A loop around its body, or a branch around its two sides.
Drawing draw_frame(const Diagram& diagram, size_t number) {
  const Diagram::Node& node = diagram.nodes[number];
  const double top = title_height + (node.has_sides ? line_height + 12 : 8);
  double x = margin, height = 0;
  std::string contents;
  for (const bool is_else : {false, true}) {
    if (is_else && !node.has_sides) continue;
    const Drawing side = draw_members(diagram, diagram.members(number, is_else));
    if (node.has_sides)
      contents += fmt::format(R"(<text x="{}" y="{}" fill="#5b6779">if {}</text>)", x, top - 9, !is_else);
    contents += moved(side.elements, {x, top});
    x += std::max(side.size.width, width_of(min_columns)) + margin;
    height = std::max(height, side.size.height);
  }
  const auto columns = std::max(static_cast<size_t>((x - 2 * padding) / letter_width) + 1,
                                std::min(max_columns, columns_for(node.title)));
  const Size size{width_of(columns), top + height + margin};
  const std::string frame = fmt::format(
      R"(<rect class="edge-of-box" width="{0}" height="{1}" rx="8" fill="{2}" fill-opacity=".07" stroke="{2}" stroke-dasharray="5 3"/>)",
      size.width, size.height, colour_of(node.kind));
  return {size,
          group_of(node, frame + draw_line(node.title, columns, 17, R"(font-weight="bold")", "")) + contents};
}

Drawing draw_members(const Diagram& diagram, const std::vector<size_t>& members) {
  std::vector<Drawing> drawings;
  std::vector<Size> sizes;
  std::vector<Edge> edges;
  std::map<size_t, size_t> positions;
  for (const size_t member : members) {
    for (const size_t source : diagram.nodes[member].sources)
      edges.push_back({positions.at(source), sizes.size()});
    positions[member] = sizes.size();
    drawings.push_back(diagram.is_frame(member) ? draw_frame(diagram, member)
                                                : draw_box(diagram.nodes[member]));
    sizes.push_back(drawings.back().size);
  }
  const Layout layout = lay_out(sizes, edges);
  Drawing whole{layout.size};
  for (size_t i = 0; i < edges.size(); ++i)
    whole.elements += draw_edge(layout.routes[i], diagram.nodes[members[edges[i].from]],
                                diagram.nodes[members[edges[i].to]]);
  for (size_t i = 0; i < drawings.size(); ++i)
    whole.elements += moved(drawings[i].elements, layout.corners[i]);
  return whole;
}

std::string svg_of(const Drawing& drawing, std::string_view background) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" {2}>)"
      "\n{3}{4}</svg>\n",
      std::ceil(drawing.size.width + 2 * margin), std::ceil(drawing.size.height + 2 * margin), font,
      background, moved(drawing.elements, {margin, margin}));
}

}  // namespace

std::string graph_picture(const Diagram& diagram) {
  return svg_of(draw_members(diagram, diagram.members({}, false)), "");
}

std::string to_svg(const std::vector<Diagram>& diagrams) {
  constexpr double caption_height = 30, gap = 48;
  Drawing all;
  for (const Diagram& diagram : diagrams) {
    const Drawing one = draw_members(diagram, diagram.members({}, false));
    const double x = all.elements.empty() ? 0 : all.size.width + gap,
                 width = std::max(one.size.width, width_of(max_columns));
    all.elements += fmt::format(R"(<text x="{}" y="11" font-weight="bold">{}</text>)", x,
                                markup(fitted(diagram.title, static_cast<size_t>(width / letter_width))));
    all.elements += moved(one.elements, {x, caption_height});
    all.size = {x + width, std::max(all.size.height, caption_height + one.size.height)};
  }
  return svg_of(all, R"(<rect width="100%" height="100%" fill="#fff"/>)");
}

}  // namespace weft::cli
