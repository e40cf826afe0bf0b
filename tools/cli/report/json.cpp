#include <nlohmann/json.hpp>

#include "report/formats.h"
#include "report/words.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class Item>
Json list_of(const std::vector<Item>& items, const auto& convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json json_of(const std::optional<size_t>& number) { return number ? Json(*number) : Json(); }

Json json_of(const TensorType& type) {
  return {{"dtype", name_of(type.dtype)},
          {"shape", std::vector<int64_t>(type.shape.begin(), type.shape.end())}};
}

Json json_of(const std::vector<Port>& ports) {
  return list_of(ports, [](const Port& port) {
    return Json{{"name", port.name}, {"type", json_of(port.type)}, {"axes", port.axes}};
  });
}

Json json_of(const Origin& origin, const std::string& op, bool is_backward) {
  return {{"op", op},
          {"value", origin.value},
          {"name", origin.name},
          {"file", origin.file},
          {"line", origin.line > 0 ? Json(origin.line) : Json()},
          {"backward", is_backward}};
}

Json json_of(const Report& report, const Report::Program& program, const Report::Operand& operand) {
  Json json{{"access", verb_of(operand)}, {"space", name_of(operand.space)}};
  if (operand.space == Report::Operand::Space::arena)
    json["buffer"] = operand.index;
  else
    json["name"] = name_of(report, program, operand);
  json["bytes"] = operand.bytes;
  if (operand.type) json["type"] = json_of(*operand.type);
  if (operand.source) json["from_step"] = *operand.source;
  if (!operand.refusal.empty()) json["not_fused"] = operand.refusal;
  return json;
}

Json json_of(const Report& report, const Report::Program& program, const Report::Step& step) {
  Json json{{"step", &step - program.steps.data()},
            {"name", step.name},
            {"kind", kind_of(report, step)},
            {"source", step.source},
            {"flops", step.flops},
            {"bytes", step.bytes}};
  if (step.parent) json.update({{"parent", *step.parent}, {"else", step.is_else}});
  if (step.trips > 0) json["trips"] = step.trips;
  if (program.seconds && step.is_kernel()) json.update({{"ms", 1000 * step.seconds}, {"calls", step.calls}});
  json["ops"] = list_of(step.ops, [](const Report::Op& op) {
    Json each = json_of(op.origin, op.name, op.is_backward);
    each["primitives"] = op.primitives;
    return each;
  });
  json["operands"] = list_of(
      step.operands, [&](const Report::Operand& operand) { return json_of(report, program, operand); });
  return json;
}

Json json_of(const Document& document, const Report::Program& program) {
  Json json{{"name", program.signature.name},
            {"inputs", json_of(program.signature.inputs)},
            {"outputs", json_of(program.signature.outputs)},
            {"kernels", program.kernels},
            {"flops", program.flops},
            {"bytes", program.bytes},
            {"work_varies", program.work_varies},
            {"arena_bytes", program.arena_bytes},
            {"live_bytes", program.live_bytes},
            {"prepares", program.prepares}};
  json["bounds"] = list_of(program.signature.bounds, [](const Bound& bound) {
    return Json{{"axis", bound.axis},
                {"least", bound.least},
                {"most", bound.most},
                {"kind", std::array{"given", "derived", "data"}[static_cast<size_t>(bound.kind)]}};
  });
  if (program.seconds) json["ms"] = 1000 * *program.seconds;
  json["steps"] = Json::array();
  for (const Report::Step& step : program.steps)
    if (document.kernel.empty() || step.name == document.kernel)
      json["steps"].push_back(json_of(document.report, program, step));
  json["buffers"] = list_of(program.buffers, [](const Report::Buffer& buffer) {
    return Json{{"offset", buffer.offset},
                {"bytes", buffer.bytes},
                {"first_step", buffer.first},
                {"last_step", buffer.last}};
  });
  return json;
}

Json json_of(const Report::Kernel& kernel) {
  Json json{{"name", kernel.name}, {"kind", kernel.kind}, {"tasks", kernel.tasks}};
  if (kernel.threads > 0) json.update({{"threads", kernel.threads}, {"phases", kernel.phases}});
  json.update({{"scratch_bytes", kernel.scratch_bytes}, {"schedule", kernel.schedule}});
  return json;
}

Json json_of(const Outline& outline) {
  const auto convert = [](const Outline::Node& node) {
    Json json = json_of(node.origin, node.origin.op, node.is_backward);
    json.update({{"types", list_of(node.types, [](const TensorType& type) { return json_of(type); })},
                 {"operands", node.operands},
                 {"parent", json_of(node.parent)},
                 {"else", node.is_else}});
    return json;
  };
  return {{"name", outline.signature.name}, {"nodes", list_of(outline.nodes, convert)}};
}

}  // namespace

std::string to_json(const Document& document) {
  const Report& report = document.report;
  const auto program = [&](const Report::Program& each) { return json_of(document, each); };
  const Totals parameters(report, Report::Data::Role::variable);
  Json json{{"model", document.model},
            {"target", report.target},
            {"parameters", report.has_graph ? Json(parameters.elements) : Json()},
            {"parameter_bytes", report.has_graph ? Json(parameters.bytes) : Json()},
            {"entries", list_of(report.entries, program)},
            {"prepares", list_of(report.prepares, program)},
            {"kernels", Json::array()}};
  for (const Report::Kernel& kernel : report.kernels)
    if (document.kernel.empty() || kernel.name == document.kernel) json["kernels"].push_back(json_of(kernel));
  json["variables"] = list_of(report.variables, [](const Report::Data& data) {
    return Json{{"name", data.name}, {"role", name_of(data.role)}, {"type", json_of(data.type)}};
  });
  const auto name = [](const Variable& variable) { return variable.name(); };
  json["trainable"] = report.has_graph ? list_of(document.trainable, name) : Json();
  json["frozen"] = report.has_graph ? list_of(document.frozen, name) : Json();
  json["code"] = list_of(report.code, [](const Report::Code& code) {
    return Json{{"level", code.level}, {"bytes", code.bytes}};
  });
  json["remarks"] = report.remarks;
  if (document.stage)
    json["stage"] = {
        {"name", name_of(document.stage->stage)},
        {"text", document.stage->text},
        {"entries", list_of(document.outlines, [](const Outline& each) { return json_of(each); })}};
  // In ASCII no name can steer a terminal.
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace weft::cli
