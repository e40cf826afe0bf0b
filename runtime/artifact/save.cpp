#include <algorithm>
#include <cstring>

#include "artifact/layout.h"
#include "artifact/snapshot.h"
#include "base/memory.h"
#include "weft/runtime/files.h"

namespace weft {
namespace {

using namespace artifact;
using flatbuffers::Offset;

/// Lays out one file. Each table's parts are built in statements of their own, because the order of a call's
/// arguments is the compiler's choice and would show in the bytes.
class Encoder {
 public:
  explicit Encoder(const Snapshot& snapshot) {
    const Artifact& artifact = snapshot.artifact;
    const auto code = list(artifact.code);
    std::vector<Offset<metadata::Variable>> tables;
    tables.reserve(artifact.variables.size());
    for (size_t i = 0; i < artifact.variables.size(); ++i)
      tables.push_back(encode(artifact.variables[i], snapshot.bindings[i]));
    const auto variables = builder_.CreateVector(tables);
    const auto entries = list(artifact.entries);
    const auto prepares = list(artifact.prepares);
    const auto omitted = list(artifact.omitted);
    builder_.Finish(metadata::CreateArtifact(builder_, code, variables, entries, prepares, omitted,
                                             artifact.graph_capture, artifact.pinned_staging,
                                             artifact.capture_libraries, layout::version));
    header_.metadata = add_section(std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize())));
  }

  /// Gives `write` the file's bytes, a span at a time.
  void emit(const auto& write) const {
    static constexpr std::byte zeros[layout::alignment] = {};
    for (std::span<const std::byte> bytes : parts_) {
      write(bytes);
      write(std::span(zeros, layout::padded(bytes.size()) - bytes.size()));
    }
  }

 private:
  metadata::Section add_section(std::span<const std::byte> bytes) {
    const metadata::Section section(end_, bytes.size(), layout::checksum(bytes));
    parts_.push_back(bytes);
    end_ += layout::padded(bytes.size());
    return section;
  }

  static metadata::Operand encode(const Operand& operand) {
    return {operand.offset, operand.bytes, operand.index, static_cast<uint8_t>(operand.space)};
  }

  Offset<flatbuffers::String> encode(const std::string& text) { return builder_.CreateString(text); }

  Offset<metadata::TmaDescriptor> encode(const TmaDescriptor& map) {
    return metadata::CreateTmaDescriptor(builder_, map.operand, map.rows, map.columns, map.pitch, map.origins,
                                         map.box_rows, map.element_bytes);
  }

  Offset<metadata::Kernel> encode(const Kernel& kernel) {
    return metadata::CreateKernel(builder_, encode(kernel.symbol), kernel.tasks, kernel.scratch_bytes,
                                  kernel.threads, kernel.phases, kernel.is_cooperative, kernel.cuts,
                                  kernel.has_dynamic_scratch, kernel.source_offset, kernel.awaits_predecessor,
                                  kernel.tensor_maps.empty() ? 0 : list(kernel.tensor_maps),
                                  kernel.is_persistent, kernel.custom.empty() ? 0 : encode(kernel.custom));
  }

  Offset<metadata::Code> encode(const Code& code) {
    const auto level = encode(code.level);
    const metadata::Section image = add_section(code.image);
    return metadata::CreateCode(builder_, level, list(code.kernels), &image, code.needs_f64,
                                code.architecture);
  }

  Offset<metadata::Column> encode(const ColumnInfo& column) {
    const auto name = encode(column.name);
    return metadata::CreateColumn(builder_, name, list(column.categories));
  }

  Offset<metadata::Port> encode(const Port& port) {
    const auto name = encode(port.name);
    const auto shape = builder_.CreateVector(port.type.shape);
    const auto axes = list(port.axes);
    return metadata::CreatePort(builder_, name, static_cast<uint8_t>(port.type.dtype), shape, axes,
                                port.pad_value.bits(port.type.dtype),
                                port.columns.empty() ? decltype(list(port.columns))() : list(port.columns));
  }

  Offset<metadata::Bound> encode(const Bound& bound) {
    return metadata::CreateBound(builder_, encode(bound.axis), bound.least, bound.most,
                                 static_cast<uint8_t>(bound.kind));
  }

  Offset<metadata::Variable> encode(const VariableInfo& info, const std::optional<Variable>& binding) {
    const auto port = encode(Port{info.name, info.type});
    const auto role = static_cast<uint8_t>(info.role);
    if (!binding) return metadata::CreateVariable(builder_, port, role);
    // Optimisers' moments and caches are often large and empty.
    const std::span<const std::byte> bytes = binding->storage().raw_span();
    if (bytes.size() >= 4096 && is_all_zero(bytes))
      return metadata::CreateVariable(builder_, port, role, binding->trainable(), binding->writable(),
                                      nullptr, /*is_zero=*/true);
    const metadata::Section data = add_section(bytes);
    return metadata::CreateVariable(builder_, port, role, binding->trainable(), binding->writable(), &data);
  }

  Offset<metadata::Launch> encode(const Launch& launch) {
    std::vector<metadata::Operand> operands;
    operands.reserve(launch.operands.size());
    for (const Operand& operand : launch.operands) operands.push_back(encode(operand));
    std::vector<Offset<flatbuffers::String>> live;
    live.reserve(launch.live.size());
    for (const std::string& formula : launch.live) live.push_back(encode(formula));
    return metadata::CreateLaunchDirect(
        builder_, launch.kernel, &operands, launch.source.c_str(), launch.flops, launch.bytes,
        launch.scalars.empty() ? nullptr : &launch.scalars, live.empty() ? nullptr : &live, launch.whole);
  }

  Offset<metadata::StridedTensor> encode(const StridedTensor& tensor) {
    const metadata::Operand operand = encode(tensor.operand);
    return metadata::CreateStridedTensorDirect(builder_, &operand, static_cast<uint8_t>(tensor.dtype),
                                               &tensor.shape, &tensor.strides, tensor.first);
  }

  Offset<metadata::Attribute> encode(const Call::Attribute& attribute) {
    return metadata::CreateAttributeDirect(builder_, attribute.name.c_str(), &attribute.numbers);
  }

  Offset<metadata::Call> encode(const Call& call) {
    const auto function = encode(call.function);
    const auto inputs = list(call.inputs);
    const auto results = list(call.results);
    const auto attributes = list(call.attributes);
    return metadata::CreateCall(builder_, function, inputs, results, attributes, encode(call.source),
                                call.flops);
  }

  Offset<metadata::Choice> encode(const Choice& choice) {
    const auto preferred = list(choice.preferred);
    return metadata::CreateChoice(builder_, preferred, list(choice.fallback));
  }

  Offset<metadata::Copy> encode(const Copy& copy) {
    const metadata::Operand from = encode(copy.from), to = encode(copy.to);
    return metadata::CreateCopy(builder_, &from, &to);
  }

  Offset<metadata::Loop> encode(const Loop& loop) {
    const metadata::Operand condition = encode(loop.condition);
    return metadata::CreateLoop(builder_, &condition, list(loop.body), loop.trips);
  }

  Offset<metadata::Branch> encode(const Branch& branch) {
    const metadata::Operand condition = encode(branch.condition);
    const auto if_true = list(branch.if_true);
    return metadata::CreateBranch(builder_, &condition, if_true, list(branch.if_false));
  }

  Offset<metadata::Exchange> encode(const Exchange& exchange) {
    const metadata::Operand input = encode(exchange.input), result = encode(exchange.result);
    return metadata::CreateExchange(builder_, static_cast<uint8_t>(exchange.kind), exchange.number,
                                    static_cast<uint8_t>(exchange.dtype),
                                    static_cast<uint8_t>(exchange.combine), exchange.root, exchange.ranks,
                                    &input, &result, encode(exchange.source));
  }

  Offset<metadata::Wait> encode(const Wait& wait) { return metadata::CreateWait(builder_, wait.number); }

  Offset<metadata::Step> encode(const Step& step) {
    const auto wrap = [this]<class Table>(Offset<Table> action) {
      return metadata::CreateStep(builder_, metadata::ActionTraits<Table>::enum_value, action.Union());
    };
    return std::visit([&](const auto& action) { return wrap(encode(action)); }, step.action);
  }

  Offset<metadata::IndexCheck> encode(const IndexCheck& each) {
    return metadata::CreateIndexCheck(builder_, each.check, each.input, each.bound, each.ignored.has_value(),
                                      each.ignored.value_or(0));
  }

  Offset<metadata::Program> encode(const Program& program) {
    const auto name = encode(program.signature.name);
    const auto inputs = list(program.signature.inputs);
    const auto outputs = list(program.signature.outputs);
    const auto steps = list(program.steps);
    const auto checks = list(program.checks);
    const auto reads = builder_.CreateVector(program.reads);
    const auto writes = builder_.CreateVector(program.writes);
    const auto prepares = builder_.CreateVector(program.prepares);
    const auto refusal =
        program.split_refusal.empty() ? Offset<flatbuffers::String>() : encode(program.split_refusal);
    const auto update_reads = list(program.update_reads);
    const auto index_checks = list(program.index_checks);
    const auto refreshes = builder_.CreateVector(program.refreshes);
    const auto bounds = list(program.signature.bounds);
    const auto formulas = list(program.formulas);
    return metadata::CreateProgram(builder_, name, inputs, outputs, program.arena_bytes, steps, checks, reads,
                                   writes, prepares, program.first_write, program.live_bytes,
                                   program.graph_hash, program.update_hash, update_reads,
                                   program.trains_alone, refusal, index_checks, refreshes, bounds, formulas);
  }

  template <class T>
  auto list(const std::vector<T>& items) -> Offset<flatbuffers::Vector<decltype(this->encode(items[0]))>> {
    std::vector<decltype(encode(items[0]))> offsets;
    offsets.reserve(items.size());
    for (const T& item : items) offsets.push_back(encode(item));
    return builder_.CreateVector(offsets);
  }

  flatbuffers::FlatBufferBuilder builder_;
  layout::Header header_{layout::magic, layout::version, {}};
  std::vector<std::span<const std::byte>> parts_ = {std::as_bytes(std::span(&header_, 1))};
  uint64_t end_ = layout::padded(sizeof header_);
};

}  // namespace

void artifact::expect_savable(const Artifact& artifact) {
  for (const Program& entry : artifact.entries)
    if (!entry.save_error.empty()) throw Error(entry.save_error);
}

void save_artifact(ExecutableState& state, Bindings bindings, const std::filesystem::path& path) {
  expect_savable(state.artifact);
  Snapshot snapshot = take_snapshot(state, std::move(bindings));
  std::vector<Code> code;
  for (const std::string& level : state.source.levels) {
    const auto own = std::ranges::find(snapshot.artifact.code, level, &Code::level);
    code.push_back(own == snapshot.artifact.code.end() ? state.source.generate(level) : *own);
  }
  if (!code.empty()) snapshot.artifact.code = std::move(code);
  const Encoder encoder(snapshot);
  files::AtomicWriter file(path);
  encoder.emit([&](std::span<const std::byte> bytes) { file.write(bytes); });
  file.commit();
}

std::string artifact::serialize(const Snapshot& snapshot) {
  std::string file;
  Encoder(snapshot).emit([&](std::span<const std::byte> bytes) {
    file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return file;
}

void Executable::save(const std::filesystem::path& path) const {
  save_artifact(*state_, state_->bindings, path);
}

}  // namespace weft
