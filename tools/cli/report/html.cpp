// The page is written whole, with every name escaped. Its script only shows, hides and sorts what is there.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "escape.h"
#include "page_assets.h"
#include "report/formats.h"
#include "report/pictures.h"
#include "report/words.h"

namespace weft::cli {
namespace {

using Role = Report::Data::Role;
using Space = Report::Operand::Space;

std::string tile(std::string_view label, const std::string& figure, const std::string& remark) {
  return fmt::format(R"(<div class="tile"><span>{0}</span><b>{1}</b><small title="{2}">{2}</small></div>)",
                     label, markup(figure), markup(remark));
}

std::string swatch(std::string_view kind) {
  return fmt::format(R"(<i class="swatch" style="background:{}"></i>)", colour_of(kind));
}

std::string cell(std::string_view text, std::string_view style = "") {
  return fmt::format(R"(<td class="{}">{}</td>)", style, markup(text));
}

std::string number_cell(double value, const std::string& text) {
  return fmt::format(R"(<td class="number" data-value="{}">{}</td>)", value, value > 0 ? text : "");
}

/// A title that starts with '>' is that of a column of numbers.
std::string table(const std::vector<std::string_view>& titles, const std::string& rows) {
  std::string head;
  for (const std::string_view title : titles)
    head += title.starts_with('>') ? fmt::format(R"(<th class="number">{}</th>)", title.substr(1))
                                   : fmt::format("<th>{}</th>", title);
  return fmt::format(
      R"(<div class="rows"><table class="sortable"><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      head, rows);
}

std::string card(std::string_view title, const std::string& beside, const std::string& contents,
                 std::string_view style = "") {
  return fmt::format(R"(<div class="card {}"><div class="bar"><h2>{}</h2>{}</div>{}</div>)"
                     "\n",
                     style, title, beside, contents);
}

std::string hint(std::string_view text) {
  return fmt::format(R"(<span class="hint">{}</span>)", markup(text));
}

std::string_view title_of(Stage stage) {
  switch (stage) {
    case Stage::fused: return "Primitives";
    case Stage::kernel: return "Loops";
    case Stage::cuda: return "CUDA C";
    case Stage::hip: return "HIP C++";
    case Stage::opencl: return "OpenCL C";
    default: return name_of(stage);
  }
}

std::string listing(const Report::Listing& each) {
  return fmt::format(R"(<pre data-title="{}">{}</pre>)", title_of(each.stage), markup_lines(each.text));
}

std::string axes_text(const Port& port) {
  std::vector<std::string> named;
  for (size_t axis = 0; axis < port.axes.size(); ++axis)
    if (!port.axes[axis].empty()) named.push_back(fmt::format("{}: {}", axis, port.axes[axis]));
  return fmt::format("{}", fmt::join(named, ", "));
}

/// Where each prepared variable is written, as the end of a link.
std::map<size_t, std::string> preparers_of(const Report& report) {
  std::map<size_t, std::string> preparers;
  for (size_t program = 0; program < report.prepares.size(); ++program)
    for (size_t number = 0; const Report::Step& step : report.prepares[program].steps) {
      for (const Report::Operand& operand : step.operands)
        if (operand.space == Space::variable && operand.access == Report::Operand::Access::write)
          preparers[operand.index] = fmt::format("{}/{}", report.entries.size() + program, number);
      ++number;
    }
  return preparers;
}

/// The part of the page for one entry or prepare program.
class Section {
 public:
  Section(const Report& report, const Report::Program& program, size_t position,
          const std::map<size_t, std::string>& preparers)
      : report_(report),
        program_(program),
        position_(position),
        preparers_(preparers),
        refusals_(refusals_of(program)) {}

  std::string html() const {
    std::string articles;
    for (size_t number = 0; number < program_.steps.size(); ++number) articles += article(number);
    const auto slowest =
        std::ranges::max_element(program_.steps, {}, &Report::Step::seconds) - program_.steps.begin();
    const std::string graph = card(
        report_.has_graph ? "Graph" : "Steps in order",
        legend() +
            R"(<input type="search" placeholder="Find" aria-label="Find an op, a node or a kernel">)"
            R"(<button data-zoom="0.8" aria-label="Zoom out">−</button><button data-zoom="1.25" aria-label="Zoom in">+</button>)",
        R"(<div class="canvas">)" + graph_picture(diagram_of(report_, program_)) + "</div>", "graph");
    const std::string memory =
        card(program_.seconds ? "Time and memory" : "Work and memory",
             hint(report_.has_graph
                      ? "Each step's cost, and below it each buffer of the arena for as long as it is in use"
                      : "Each step's cost, and below it the parts of the arena that it touches"),
             memory_picture(report_, program_), "memory");
    return fmt::format(R"(<section data-first="{}"{}><div class="tiles">{}</div><div class="workspace">{})"
                       R"(<div class="card details">{}<div class="code"></div></div></div>{}{}{}</section>)"
                       "\n",
                       slowest, position_ == 0 ? "" : " hidden", tiles(), graph, articles, memory,
                       step_table(), port_table());
  }

 private:
  std::string tiles() const {
    Totals weights(report_, Role::variable);
    std::set<std::string> distinct;
    for (const Report::Step& step : program_.steps)
      if (step.is_kernel()) distinct.insert(step.name);
    const auto port_tile = [](std::string_view label, const std::vector<Port>& ports) {
      if (ports.empty()) return std::string();
      return tile(fmt::format("{}{}", label, ports.size() == 1 ? "" : "s"), to_string(ports[0].type),
                  ports[0].name + (ports.size() > 1 ? fmt::format(" and {} more", ports.size() - 1) : ""));
    };
    // An artifact keeps most parameters only as the constants that were prepared from them.
    if (!report_.has_graph) weights += Totals(report_, Role::constant);
    return port_tile("Input", program_.signature.inputs) + port_tile("Output", program_.signature.outputs) +
           tile(report_.has_graph ? "Parameters" : "Stored elements", count_text(weights.elements),
                fmt::format("{} in {}", bytes_text(weights.bytes), counted(weights.tensors, "tensor"))) +
           tile(program_.work_varies ? "Work, which varies" : "Work", count_text(program_.flops, "FLOP"),
                bytes_text(program_.bytes) + " moved") +
           tile("Kernels", std::to_string(program_.kernels), fmt::format("{} distinct", distinct.size())) +
           tile("Arena", bytes_text(program_.arena_bytes),
                bytes_text(program_.live_bytes) + " in use at once") +
           (program_.seconds > 0 ? tile("Time in kernels", time_text(program_.seconds.value_or(0)), rate())
                                 : "");
  }

  std::string rate() const {
    double flops = 0;
    for (const Report::Step& step : program_.steps) flops += step.calls * step.flops;
    return count_text(flops / program_.seconds.value_or(1), "FLOP") + "/s";
  }

  std::string legend() const {
    std::map<std::string, size_t> counts;
    for (const Report::Step& step : program_.steps)
      if (step.is_kernel()) ++counts[kind_of(report_, step)];
    std::string text;
    for (const auto& [kind, count] : counts)
      text += fmt::format("<span>{}{} {}</span>", swatch(kind), count, markup(kind));
    return fmt::format(R"(<div class="legend">{}</div>)", text);
  }

  std::string link(size_t step) const {
    return fmt::format(R"(<a href="#{0}/{1}">#{1} {2}</a>)", position_, step,
                       markup(program_.steps[step].name));
  }

  std::string facts(const Report::Step& step) const {
    std::string rows;
    const auto add = [&](std::string_view label, const std::string& html) {
      if (!html.empty()) rows += fmt::format("<dt>{}</dt><dd>{}</dd>", label, html);
    };
    if (step.parent)
      add(program_.steps[*step.parent].name == "loop" ? "Inside"
          : step.is_else                              ? "If false"
                                                      : "If true",
          link(*step.parent));
    if (program_.seconds && step.is_kernel()) add("Time", speed_text(program_, step));
    if (step.bytes > 0)
      add("Work", fmt::format("{}, {} moved, {:.1f} FLOP per byte", count_text(step.flops, "FLOP"),
                              bytes_text(step.bytes), step.flops / step.bytes));
    if (step.kernel) {
      const Report::Kernel& kernel = report_.kernels[*step.kernel];
      add("Schedule",
          markup(grid_text(report_, kernel) + (kernel.schedule.empty() ? "" : "; " + kernel.schedule)));
    }
    return "<dl>" + rows + "</dl>";
  }

  std::string operand_row(const Report::Operand& operand) const {
    std::string from;
    if (operand.source)
      from = R"(<span class="faint">from</span> )" + link(*operand.source);
    else if (operand.space == Space::variable && operand.access == Report::Operand::Access::read &&
             preparers_.contains(operand.index))
      from = fmt::format(R"(<a href="#{}">(see how)</a>)", preparers_.at(operand.index));
    return fmt::format(R"(<tr>{}{}<td class="wide"><span class="faint">{}</span> {} {}</td></tr>)",
                       cell(verb_of(operand), "faint"),
                       cell(operand.type ? to_string(*operand.type) : bytes_text(operand.bytes)),
                       name_of(operand.space), markup(name_of(report_, program_, operand)), from);
  }

  /// One for each reason.
  std::string refusal_rows(size_t step) const {
    std::map<std::string, std::vector<std::string>> links;
    for (const auto& [other, reason] : refusals_[step]) links[reason].push_back(link(other));
    std::string rows;
    for (const auto& [reason, others] : links)
      rows += fmt::format(R"(<tr><td class="wide">{}: <span class="reason">{}</span></td></tr>)",
                          fmt::join(others, ", "), markup(reason));
    return rows;
  }

  std::string article(size_t number) const {
    const Report::Step& step = program_.steps[number];
    std::string ops, indexing, operands;
    const std::vector<const Report::Op*> main = main_ops(step);
    for (const Report::Op& op : step.ops)
      (std::ranges::count(main, &op) > 0 ? ops : indexing) += fmt::format(
          R"(<tr title="as {}">{}{}{}</tr>)", fmt::join(op.primitives, ", "), cell(op.origin.value, "faint"),
          cell(cli::title_of(op), "strong"), cell(place_of(op.origin), "wide"));
    for (const Report::Operand& operand : step.operands) operands += operand_row(operand);

    const auto part = [](std::string_view title, const std::string& rows) {
      return rows.empty() ? "" : fmt::format("<h4>{}</h4><table>{}</table>", title, rows);
    };
    if (!indexing.empty())
      indexing =
          fmt::format("<details><summary>and {} without arithmetic</summary><table>{}</table></details>",
                      counted(step.ops.size() - main.size(), "op"), indexing);
    return fmt::format(
        R"(<article data-step="{0}" data-kernel="{1}" hidden><h3>{2}#{0} {3} <small>{4}</small></h3>{5}{6}{7}{8}{9}</article>)"
        "\n",
        number, step.kernel ? std::to_string(*step.kernel) : "", swatch(kind_of(report_, step)),
        markup(cli::title_of(step)), markup(step.source), facts(step), part("Ops", ops), indexing,
        part("Not fused with", refusal_rows(number)), part("Operands", operands));
  }

  std::string step_table() const {
    std::vector<std::string_view> titles{">Step", "Kernel", "Source", ">Tasks", ">FLOP", ">Moved"};
    if (report_.has_graph) titles.insert(titles.begin() + 2, {"Result", "Ops"});
    if (program_.seconds) titles.insert(titles.end(), {">Time", ">Share", ">FLOP/s"});
    std::string rows;
    for (size_t number = 0; number < program_.steps.size(); ++number) {
      const Report::Step& step = program_.steps[number];
      const uint32_t tasks = step.kernel ? report_.kernels[*step.kernel].tasks : 0;
      rows += fmt::format(
          R"(<tr data-step="{0}"><td class="number" data-value="{0}">{0}</td><td>{1}<a href="#{2}/{0}">{3}</a></td>)",
          number, swatch(kind_of(report_, step)), position_, markup(cli::title_of(step)));
      if (report_.has_graph) rows += cell(result_text(step)) + cell(ops_text(step), "prose");
      rows += cell(step.source, "name") + number_cell(tasks, std::to_string(tasks)) +
              number_cell(step.flops, count_text(step.flops)) +
              number_cell(step.bytes, bytes_text(step.bytes));
      if (program_.seconds) {
        const double share = step.seconds > 0 ? 100 * step.seconds / *program_.seconds : 0;
        const double speed = step.seconds > 0 ? step.calls * step.flops / step.seconds : 0;
        rows += number_cell(step.seconds, time_text(step.seconds)) +
                number_cell(share, fmt::format("{:.1f}%", share)) + number_cell(speed, count_text(speed));
      }
      rows += "</tr>\n";
    }
    return card("Steps", hint("A column's title sorts by it"), table(titles, rows));
  }

  std::string port_table() const {
    std::string rows;
    for (const auto* ports : {&program_.signature.inputs, &program_.signature.outputs})
      for (const Port& port : *ports)
        rows += fmt::format(
            "<tr>{}{}{}{}{}</tr>", cell(ports == &program_.signature.inputs ? "input" : "output", "faint"),
            cell(port.name, "name"), cell(to_string(port.type)), cell(axes_text(port), "name"),
            number_cell(port.type.bytes(), bytes_text(port.type.bytes())));
    return rows.empty()
               ? ""
               : card("Inputs and outputs", "", table({"Port", "Name", "Type", "Axes", ">Size"}, rows));
  }

  const Report& report_;
  const Report::Program& program_;
  size_t position_;
  const std::map<size_t, std::string>& preparers_;
  std::vector<std::vector<Refusal>> refusals_;
};

std::string program_choices(const Report& report) {
  constexpr size_t max_columns = 80;
  std::string entries, prepares;
  for (const Report::Program& entry : report.entries)
    entries += fmt::format("<option>{}</option>", markup(fitted(to_string(entry.signature), max_columns)));
  for (size_t number = 0; number < report.prepares.size(); ++number) {
    std::string result;
    for (const Report::Step& step : report.prepares[number].steps)
      for (const Report::Operand& operand : step.operands)
        if (operand.space == Space::variable && report.variables[operand.index].role == Role::prepared)
          result = report.variables[operand.index].name;
    prepares +=
        fmt::format("<option>{}: {}</option>", number, markup(fitted(result, max_columns, Keep::end)));
  }
  return fmt::format(R"(<optgroup label="Entries">{}</optgroup>)", entries) +
         (prepares.empty() ? ""
                           : fmt::format(R"(<optgroup label="Prepare programs">{}</optgroup>)", prepares));
}

/// What all programs share.
std::string appendix(const Document& document) {
  const Report& report = document.report;
  std::string text, remarks, variables;
  for (const std::string& remark : report.remarks) remarks += fmt::format("<li>{}</li>", markup(remark));
  if (!remarks.empty())
    text += card("Remarks", hint("Optimisations that nearly applied"), "<ul>" + remarks + "</ul>");
  std::map<std::string, std::string_view> states;
  for (const Variable& variable : document.trainable) states[variable.name()] = "trainable";
  for (const Variable& variable : document.frozen) states[variable.name()] = "frozen";
  for (const auto& [name, type, role] : report.variables) {
    const std::string_view kind =
        role == Role::variable && states.contains(name) ? states[name] : name_of(role);
    variables += fmt::format("<tr>{}{}{}{}</tr>\n", cell(kind, "faint"), cell(name, "name"),
                             cell(to_string(type)), number_cell(type.bytes(), bytes_text(type.bytes())));
  }
  if (!variables.empty()) text += card("Variables", "", table({"Role", "Name", "Type", ">Size"}, variables));
  for (const Report::Code& code : report.code)
    text += card("Code for " + markup(code.level), hint(bytes_text(code.bytes)),
                 code.source ? listing(*code.source) : "");
  if (document.stage)
    text += card(fmt::format("Stage {}", name_of(document.stage->stage)), "", listing(*document.stage));
  for (size_t number = 0; number < report.kernels.size(); ++number) {
    text += fmt::format(R"(<template id="kernel-{}">)", number);
    for (const Report::Listing& each : report.kernels[number].listings) text += listing(each);
    text += "</template>\n";
  }
  return text;
}

}  // namespace

std::string to_html(const Document& document) {
  const Report& report = document.report;
  const std::map<size_t, std::string> preparers = preparers_of(report);
  std::string sections;
  size_t position = 0;
  for (const auto* programs : {&report.entries, &report.prepares})
    for (const Report::Program& program : *programs)
      sections += Section(report, program, position++, preparers).html();
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0} · weft</title>
<style>
{1}</style>
</head>
<body>
<header><span class="brand">weft</span><h1>{0}</h1><span class="target">{2}</span><select aria-label="Program">{3}</select></header>
<main>
{4}{5}</main>
<script>
{6}</script>
</body>
</html>
)",
                     markup(document.model), page_style, markup(targets_text(report)),
                     program_choices(report), sections, appendix(document), page_script);
}

}  // namespace weft::cli
