#include <algorithm>
#include <utility>

#include "artifact/decode.h"
#include "artifact/layout.h"
#include "artifact/migrate.h"
#include "artifact/verify.h"
#include "execute/executable_state.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft {
namespace {

using namespace artifact;

// Metadata to artifact. The FlatBuffers verifier has vouched for the required fields; `verify` checks the
// values.

using artifact::decode;
Kernel decode(const metadata::Kernel* kernel);
Step decode(const metadata::Step* step);
Program decode(const metadata::Program* program);
Bound decode(const metadata::Bound* bound);
Code decode(const metadata::Code* code);  // without its image

std::string decode(const flatbuffers::String* text) { return text->str(); }

TmaDescriptor decode(const metadata::TmaDescriptor* map) {
  return {map->operand(), map->rows(),     map->columns(),      map->pitch(),
          map->origins(), map->box_rows(), map->element_bytes()};
}

IndexCheck decode(const metadata::IndexCheck* each) {
  return {each->check(), each->input(), each->bound(),
          each->has_ignored() ? std::optional(each->ignored()) : std::nullopt};
}

StridedTensor decode(const metadata::StridedTensor* tensor) {
  return {decode(tensor->operand()), static_cast<DType>(tensor->dtype()), decode(tensor->shape()),
          decode(tensor->strides()), tensor->first()};
}

Call::Attribute decode(const metadata::Attribute* attribute) {
  return {attribute->name()->str(), decode(attribute->numbers())};
}

Port decode(const metadata::Port* port) {
  Port result{port->name()->str(), {static_cast<DType>(port->dtype()), decode(port->shape())}};
  for (const flatbuffers::String* name : *port->axes()) result.axes.push_back(name->str());
  if (port->dtype() < std::size(all_dtypes))
    result.pad_value = Scalar::from_bits(result.type.dtype, port->pad_value());
  if (port->columns() == nullptr) return result;
  for (const metadata::Column* column : *port->columns()) {
    ColumnInfo& info = result.columns.emplace_back(ColumnInfo{column->name()->str()});
    for (const flatbuffers::String* category : *column->categories())
      info.categories.push_back(category->str());
  }
  return result;
}

Bound decode(const metadata::Bound* bound) {
  return {bound->axis()->str(), bound->least(), bound->most(), static_cast<Bound::Kind>(bound->kind())};
}

VariableInfo decode(const metadata::Variable* variable) {
  Port port = decode(variable->port());
  return {std::move(port.name), std::move(port.type), static_cast<Role>(variable->role())};
}

template <class T>
auto decode_list(const flatbuffers::Vector<T>* items) {
  expect_aligned<std::remove_pointer_t<T>>(items);
  std::vector<decltype(decode(items->Get(0)))> list;
  list.reserve(items->size());
  for (const auto* item : *items) list.push_back(decode(item));
  return list;
}

Code decode(const metadata::Code* code) {
  return {code->level()->str(), decode_list(code->kernels()), {}, code->needs_f64(), code->architecture()};
}

Call decode(const metadata::Call* call) {
  return {call->function()->str(),         decode_list(call->inputs()), decode_list(call->results()),
          decode_list(call->attributes()), call->source()->str(),       call->flops()};
}

Kernel decode(const metadata::Kernel* kernel) {
  return {
      kernel->symbol()->str(),
      kernel->tasks(),
      kernel->scratch_bytes(),
      kernel->threads(),
      kernel->phases(),
      kernel->is_cooperative(),
      kernel->cuts(),
      kernel->has_dynamic_scratch(),
      kernel->source_offset(),
      kernel->awaits_predecessor(),
      kernel->tensor_maps() == nullptr ? std::vector<TmaDescriptor>() : decode_list(kernel->tensor_maps()),
      kernel->is_persistent(),
      flatbuffers::GetString(kernel->custom())};
}

Step decode(const metadata::Step* step) {
  if (const auto* launch = step->action_as_Launch())
    return {Launch{launch->kernel(), decode_list(launch->operands()), launch->source()->str(),
                   launch->flops(), launch->bytes(),
                   launch->scalars() != nullptr ? decode(launch->scalars()) : std::vector<uint32_t>(),
                   launch->live() != nullptr ? decode_list(launch->live()) : std::vector<std::string>(),
                   launch->whole()}};
  if (const auto* call = step->action_as_Call()) return {decode(call)};
  if (std::optional<Call> call = migrate_call(*step)) return {*std::move(call)};
  if (const auto* choice = step->action_as_Choice())
    return {Choice{decode_list(is_withdrawn(*choice) ? choice->fallback() : choice->preferred()),
                   decode_list(choice->fallback())}};
  if (const auto* copy = step->action_as_Copy()) return {Copy{decode(copy->from()), decode(copy->to())}};
  if (const auto* loop = step->action_as_Loop())
    return {Loop{decode(loop->condition()), decode_list(loop->body()), loop->trips()}};
  if (const auto* branch = step->action_as_Branch())
    return {
        Branch{decode(branch->condition()), decode_list(branch->if_true()), decode_list(branch->if_false())}};
  if (const auto* exchange = step->action_as_Exchange())
    return {Exchange{static_cast<Exchange::Kind>(exchange->kind()), exchange->number(),
                     static_cast<DType>(exchange->dtype()), static_cast<Combine>(exchange->combine()),
                     exchange->root(), exchange->ranks(), decode(exchange->input()),
                     decode(exchange->result()), exchange->source()->str()}};
  if (const auto* wait = step->action_as_Wait()) return {Wait{wait->number()}};
  fail("invalid artifact: step kind {} is unknown", static_cast<int>(step->action_type()));
}

Program decode(const metadata::Program* program) {
  return {
      .signature = {program->name()->str(), decode_list(program->inputs()), decode_list(program->outputs()),
                    program->bounds() != nullptr ? decode_list(program->bounds()) : std::vector<Bound>()},
      .arena_bytes = program->arena_bytes(),
      .steps = decode_list(program->steps()),
      .checks = decode_list(program->checks()),
      .reads = decode(program->reads()),
      .writes = decode(program->writes()),
      .prepares = decode(program->prepares()),
      .first_write = program->first_write(),
      .live_bytes = program->live_bytes(),
      .graph_hash = program->graph_hash(),
      .update_hash = program->update_hash(),
      .update_reads = program->update_reads() != nullptr ? decode_list(program->update_reads())
                                                         : std::vector<std::string>(),
      .trains_alone = program->trains_alone(),
      .split_refusal = flatbuffers::GetString(program->split_refusal()),
      .index_checks = program->index_checks() != nullptr ? decode_list(program->index_checks())
                                                         : std::vector<IndexCheck>(),
      .refreshes = program->refreshes() != nullptr ? decode(program->refreshes()) : std::vector<uint32_t>(),
      .formulas =
          program->formulas() != nullptr ? decode_list(program->formulas()) : std::vector<std::string>()};
}

Artifact decode(const metadata::Artifact* root) {
  return {decode_list(root->code()),     decode_list(root->variables()), decode_list(root->entries()),
          decode_list(root->prepares()), decode_list(root->omitted()),   root->graph_capture(),
          root->pinned_staging(),        root->capture_libraries()};
}

// The file.

/// All of an artifact's bytes, at a multiple of the alignment.
struct Image {
  std::shared_ptr<std::byte> start;
  uint64_t size;
  bool is_writable;

  std::span<std::byte> part(uint64_t offset, uint64_t bytes) const { return {start.get() + offset, bytes}; }
};

void expect_padding(const Image& image, uint64_t end) {
  if (std::ranges::any_of(image.part(end, layout::padded(end) - end),
                          [](std::byte each) { return each != std::byte(); }))
    fail("the file is damaged: the padding at offset {} is not zero", end);
}

layout::Header read_header(const Image& image) {
  layout::Header header{};
  std::copy_n(image.start.get(), std::min<uint64_t>(image.size, sizeof header),
              reinterpret_cast<std::byte*>(&header));
  if (header.magic != layout::magic) fail("not a weft artifact: it does not start as one");
  if (image.size < layout::padded(sizeof header)) fail("the file is truncated: it ends within the header");
  if (header.version < layout::oldest_version || header.version > layout::version)
    fail("the format version is {}, and this runtime reads versions {} to {}: {}", header.version,
         layout::oldest_version, layout::version,
         header.version > layout::version ? "update weft" : "compile the model again");
  expect_padding(image, sizeof header);
  const uint64_t offset = header.metadata.offset(), bytes = header.metadata.bytes();
  if (offset % layout::alignment != 0 || offset > UINT64_MAX / 2 || bytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail("the file is damaged: its header is invalid");
  if (const uint64_t size = offset + layout::padded(bytes); size != image.size)
    fail("the file is {}: expected {} bytes, found {}",
         size > image.size ? "truncated or damaged" : "damaged", size, image.size);
  return header;
}

/// A section that lies within the image.
std::span<std::byte> read_section(const Image& image, const metadata::Section& section, std::string_view what,
                                  bool is_verified) {
  const std::span<std::byte> bytes = image.part(section.offset(), section.bytes());
  if (is_verified && layout::checksum(bytes) != section.checksum())
    fail("the file is damaged: the checksum of {} is wrong", what);
  expect_padding(image, section.offset() + section.bytes());
  return bytes;
}

Executable read_executable(const Image& image, bool verify_weights) {
  const layout::Header header = read_header(image);
  const std::span<std::byte> buffer = read_section(image, header.metadata, "the metadata", true);
  // A level of nesting is two tables deep, and a table takes at least four bytes.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(buffer.data()), buffer.size(),
                                 2 * max_nesting + 8, buffer.size() / 4);
  if (!metadata::VerifyArtifactBuffer(verifier)) fail("invalid artifact: the metadata is malformed");
  const metadata::Artifact* root = metadata::GetArtifact(buffer.data());
  if (root->version() != (header.version < 3 ? 0 : header.version))
    fail("the file is damaged: its header and its metadata differ in their version");
  Artifact artifact = decode(root);
  verify(artifact);

  // Sections follow one another, so none overlaps another.
  uint64_t cursor = layout::padded(sizeof header);
  const auto next_section = [&](const metadata::Section& section, const std::string& what, bool is_verified) {
    const uint64_t end = header.metadata.offset();
    if (section.offset() != cursor || cursor > end || section.bytes() > end - cursor)
      fail("invalid artifact: {} is misplaced", what);
    cursor += layout::padded(section.bytes());
    return read_section(image, section, what, is_verified);
  };
  for (size_t i = 0; i < artifact.code.size(); ++i) {
    Code& code = artifact.code[i];
    const std::span<std::byte> bytes =
        next_section(*root->code()->Get(i)->image(), "the code for " + code.level, true);
    code.image.assign(bytes.begin(), bytes.end());
  }
  Bindings bindings(artifact.variables.size());
  for (size_t i = 0; i < bindings.size(); ++i) {
    VariableInfo& info = artifact.variables[i];
    if (info.role == Role::prepared) continue;
    const metadata::Variable& stored = *root->variables()->Get(i);
    const VariableOptions options{stored.trainable(), stored.writable()};
    if (stored.is_zero() && stored.data() == nullptr) {
      bindings[i] = Variable::adopt(info.name, Tensor(info.type.dtype, info.type.shape), options);
      continue;
    }
    if (stored.data() == nullptr || stored.data()->bytes() != info.type.bytes())
      fail("invalid artifact: the data of variable '{}' is not that of {}", info.name, to_string(info.type));
    const Tensor data = Tensor::borrow(
        info.type, next_section(*stored.data(), "variable '" + info.name + "'", verify_weights).data(),
        image.start);
    bindings[i] =
        Variable::adopt(info.name, options.writable && !image.is_writable ? data.clone() : data, options);
    // Contexts copy what they assign. Nobody else may write to the caller's memory.
    const auto assigns = [&](const Program& entry) { return std::ranges::count(entry.writes, i) > 0; };
    if (!image.is_writable && info.role == Role::state && !options.writable &&
        std::ranges::none_of(artifact.entries, assigns)) {
      info.role = Role::constant;
      artifact.omitted.push_back(info.name);
    }
  }
  return ExecutableState::handle(std::make_shared<ExecutableState>(std::move(artifact), std::move(bindings),
                                                                   ExecutableState::Assigned::copied));
}

}  // namespace

Executable Executable::load(const std::filesystem::path& path, const LoadOptions& options) {
  return files::parse(path, [&](const files::Reader& file) {
    return read_executable({options.copy ? file.copy() : file.map(), file.size(), true},
                           options.verify_weights);
  });
}

Executable Executable::from_memory(std::span<const std::byte> bytes, const MemoryOptions& options) {
  Image image{{std::shared_ptr<void>(), const_cast<std::byte*>(bytes.data())}, bytes.size(), !options.borrow};
  if (!options.borrow)
    std::ranges::copy(bytes, (image.start = allocate(bytes.size())).get());
  else if (reinterpret_cast<uintptr_t>(bytes.data()) % layout::alignment != 0)
    fail("an artifact that is used where it lies must be {}-byte aligned; align it, or let it be copied",
         layout::alignment);
  return read_executable(image, options.verify_weights);
}

}  // namespace weft
