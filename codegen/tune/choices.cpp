#include "tune/choices.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/xxhash.h>

#include "cpu/kernels.h"
#include "gpu/kernels.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/runtime/json.h"
#include "weft/runtime/steps.h"

namespace weft::codegen {
namespace {

constexpr int64_t format_version = 1;
// A large model's file has some hundreds of KB.
constexpr uint64_t most_bytes = 64 << 20;
// The libraries offer their algorithms best first, and a later one is hardly ever the fastest.
constexpr int algorithms = 8;

std::string key_from(llvm::StringRef kind, llvm::StringRef text) {
  return fmt::format("{} {:016x}", kind.str(), llvm::xxh3_64bits(llvm::arrayRefFromStringRef(text)));
}

/// As in "plain_map lanes=4 threads=256".
std::string text_of(mlir::DictionaryAttr schedule) {
  std::string text = schedule.getAs<mlir::StringAttr>("algorithm").str();
  llvm::raw_string_ostream stream(text);
  for (const mlir::NamedAttribute field : schedule) {
    if (field.getName() == "algorithm") continue;
    stream << ' ' << field.getName().getValue() << '=';
    if (const auto word = llvm::dyn_cast<mlir::StringAttr>(field.getValue()))
      stream << word.getValue();
    else
      field.getValue().print(stream, /*elideType=*/true);
  }
  return text;
}

std::vector<mlir::DictionaryAttr> schedules_for(const KernelView& view, const Target& target) {
  return (target.is_gpu() ? gpu::schedules_for : cpu::schedules_for)(view, target);
}

Choices parse(const files::Reader& reader) {
  if (reader.size() > most_bytes) fail("a tuning file has at most {} MiB", most_bytes >> 20);
  const Json json = Json::parse(reader.read(0, reader.size()), "the tuning file");
  if (json["weft_tuning"].size() != format_version)
    fail("this weft reads only version {} of tuning files; update it, or tune again", format_version);
  Choices choices;
  for (const auto& [key, choice] : json["choices"].members()) choices.by_key[key] = choice.text();
  return choices;
}

void report_outdated(int count) {
  if (count > 0)
    log_message(LogLevel::warning, fmt::format("{} of the tuning file's choices cannot be made by this "
                                               "version of weft, and get the defaults; tune again",
                                               count));
}

}  // namespace

std::string key_of(ir::KernelOp kernel, const Target& target) {
  const mlir::OwningOpRef<ir::Function> holder = kernel->getParentOfType<ir::Function>().clone();
  holder.get().setName("kernel");
  holder.get().walk([](ir::KernelOp each) { each.removeScheduleAttr(); });
  std::string text;
  llvm::raw_string_ostream stream(text);
  holder.get().print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  return (target.is_gpu() ? "" : target.base_level() + " ") +
         key_from(ir::stringifyKernelKind(kernel.getKind()), text);
}

std::string key_of(const artifact::Call& call) {
  std::string text;
  for (const artifact::StridedTensor& tensor :
       llvm::concat<const artifact::StridedTensor>(call.inputs, call.results))
    text += fmt::format("{}{}{}{} ", name_of(tensor.dtype), to_string(tensor.shape),
                        to_string(tensor.strides), tensor.first);
  for (const auto& [name, numbers] : call.attributes)
    if (name != "declined" && name != "algorithm") text += name + to_string(numbers);
  return key_from(call.function, text);
}

std::vector<std::string> candidates_for(ir::KernelOp kernel, const Target& target) {
  std::vector<std::string> all;
  llvm::transform(schedules_for(KernelView(kernel), target), std::back_inserter(all), text_of);
  return all;
}

std::vector<std::string> candidates_for(const artifact::Call& call) {
  const int count = call.function.ends_with("_gemm") ? 1 : algorithms;
  std::vector<std::string> all;
  all.reserve(count);
  for (int rank = 0; rank < count; ++rank) all.push_back(fmt::format("algorithm {}", rank));
  return all;
}

std::vector<ir::KernelOp> kernels_of(mlir::ModuleOp kernels) {
  std::vector<ir::KernelOp> all;
  for (ir::Function holder : kernels.getOps<ir::Function>())
    all.push_back(*holder.getOps<ir::KernelOp>().begin());
  return all;
}

Choices Choices::read(const std::filesystem::path& path) {
  return path.empty() ? Choices() : files::parse(path, parse);
}

void Choices::write(const std::filesystem::path& path) const {
  llvm::json::Object choices;
  for (const auto& [key, choice] : by_key) choices[key] = choice;
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream(stream, 2).value(
      llvm::json::Object{{"weft_tuning", format_version}, {"choices", std::move(choices)}});
  files::write(path, text + "\n");
}

void Choices::apply_to(mlir::ModuleOp kernels, const Target& target) const {
  if (by_key.empty()) return;
  int outdated = 0;
  for (ir::KernelOp kernel : kernels_of(kernels)) {
    const auto chosen = by_key.find(key_of(kernel, target));
    if (chosen == by_key.end()) continue;
    const KernelView view(kernel);
    const auto offered = schedules_for(view, target);
    const auto found = llvm::find_if(
        offered, [&](mlir::DictionaryAttr schedule) { return text_of(schedule) == chosen->second; });
    if (found == offered.end())
      ++outdated;
    else
      target.is_gpu() ? gpu::set_schedule(view, *found, target) : kernel.setScheduleAttr(*found);
  }
  // A GPU's choices also meet the code for older architectures, which cannot make them all.
  if (!target.is_gpu()) report_outdated(outdated);
}

void Choices::apply_to(artifact::Artifact& artifact) const {
  int outdated = 0;
  const auto apply = [&](artifact::Step& step, int) {
    auto* call = std::get_if<artifact::Call>(&step.action);
    const auto chosen = call == nullptr ? by_key.end() : by_key.find(key_of(*call));
    if (chosen == by_key.end()) return;
    const std::vector<std::string> all = candidates_for(*call);
    const auto found = llvm::find(all, chosen->second);
    if (found == all.end() && chosen->second != generated_kernels) return void(++outdated);
    std::erase_if(call->attributes,
                  [](const artifact::Call::Attribute& attribute) { return attribute.name == "declined"; });
    call->attributes.push_back(found == all.end()
                                   ? artifact::Call::Attribute{"declined"}
                                   : artifact::Call::Attribute{"algorithm", {found - all.begin()}});
  };
  if (by_key.empty()) return;
  for (artifact::Program& entry : artifact.entries) for_each_step(entry.steps, apply);
  report_outdated(outdated);
}

}  // namespace weft::codegen
