#include <algorithm>
#include <utility>

#include "execute/executable_state.h"
#include "execute/verify.h"
#include "file/layout.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft {
namespace {

using namespace artifact;

// Metadata to artifact. The FlatBuffers verifier has vouched for the required fields; `verify` checks the
// values.

/// The verifier checks the alignment of a vector's length, but not of wider elements.
template <class Element, class T>
void expect_aligned(const flatbuffers::Vector<T>* items) {
  if (items->size() > 0 && reinterpret_cast<uintptr_t>(items->Data()) % alignof(Element) != 0)
    fail("invalid artifact: the metadata is misaligned");
}

Step decode(const metadata::Step* step);
Program decode(const metadata::Program* program);
Code decode(const metadata::Code* code);  // without its image

std::string decode(const flatbuffers::String* text) { return text->str(); }

Kernel decode(const metadata::Kernel* kernel) {
  return {kernel->symbol()->str(), kernel->tasks(), kernel->scratch_bytes()};
}

Operand decode(const metadata::Operand* operand) {
  return {static_cast<Space>(operand->space()), operand->index(), operand->offset(), operand->bytes()};
}

template <std::integral T>
std::vector<T> decode(const flatbuffers::Vector<T>* numbers) {
  expect_aligned<T>(numbers);
  return {numbers->begin(), numbers->end()};
}

Port decode(const metadata::Port* port) {
  return {port->name()->str(), {static_cast<DType>(port->dtype()), decode(port->shape())}};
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

Code decode(const metadata::Code* code) { return {code->level()->str(), decode_list(code->kernels())}; }

Step decode(const metadata::Step* step) {
  if (const auto* launch = step->action_as_Launch())
    return {Launch{launch->kernel(), decode_list(launch->operands())}};
  if (const auto* copy = step->action_as_Copy()) return {Copy{decode(copy->from()), decode(copy->to())}};
  if (const auto* loop = step->action_as_Loop())
    return {Loop{decode(loop->condition()), decode_list(loop->body())}};
  if (const auto* branch = step->action_as_Branch())
    return {
        Branch{decode(branch->condition()), decode_list(branch->if_true()), decode_list(branch->if_false())}};
  fail("invalid artifact: step kind {} is unknown", static_cast<int>(step->action_type()));
}

Program decode(const metadata::Program* program) {
  return {
      .signature = {program->name()->str(), decode_list(program->inputs()), decode_list(program->outputs())},
      .arena_bytes = program->arena_bytes(),
      .steps = decode_list(program->steps()),
      .checks = decode_list(program->checks()),
      .reads = decode(program->reads()),
      .writes = decode(program->writes()),
      .prepares = decode(program->prepares())};
}

Artifact decode(const metadata::Artifact* root) {
  return {decode_list(root->code()), decode_list(root->variables()), decode_list(root->entries()),
          decode_list(root->prepares()), decode_list(root->omitted())};
}

// The file.

void expect_padding(const files::Reader& file, uint64_t end) {
  if (file.read(end, layout::padded(end) - end).find_first_not_of('\0') != std::string::npos)
    fail("the file is damaged: the padding at offset {} is not zero", end);
}

layout::Header read_header(const files::Reader& file) {
  layout::Header header{};
  file.read(
      0, std::as_writable_bytes(std::span(&header, 1)).first(std::min<uint64_t>(file.size(), sizeof header)));
  if (header.magic != layout::magic) fail("not a weft artifact: it does not start as one");
  if (file.size() < layout::padded(sizeof header)) fail("the file is truncated: it ends within the header");
  if (header.version != layout::version)
    fail("the format version is {}, and this runtime reads version {}: {}", header.version, layout::version,
         header.version > layout::version ? "update weft" : "compile the model again");
  expect_padding(file, sizeof header);
  const uint64_t offset = header.metadata.offset(), bytes = header.metadata.bytes();
  if (offset % layout::alignment != 0 || offset > UINT64_MAX / 2 || bytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail("the file is damaged: its header is invalid");
  if (const uint64_t size = offset + layout::padded(bytes); size != file.size())
    fail("the file is {}: expected {} bytes, found {}",
         size > file.size() ? "truncated or damaged" : "damaged", size, file.size());
  return header;
}

/// Reads a section that lies within the file.
Tensor read_section(const files::Reader& file, const metadata::Section& section, std::string_view what) {
  Tensor bytes = Tensor::uninitialized({u8, {static_cast<int64_t>(section.bytes())}});
  file.read(section.offset(), bytes.raw_span());
  if (layout::checksum(bytes.raw_span()) != section.checksum())
    fail("the file is damaged: the checksum of {} is wrong", what);
  expect_padding(file, section.offset() + section.bytes());
  return bytes;
}

Executable read_executable(const files::Reader& file) {
  const layout::Header header = read_header(file);
  const Tensor buffer = read_section(file, header.metadata, "the metadata");
  // A level of nesting is two tables deep, and a table takes at least four bytes.
  flatbuffers::Verifier verifier(buffer.data<uint8_t>(), buffer.bytes(), 2 * max_nesting + 8,
                                 buffer.bytes() / 4);
  if (!metadata::VerifyArtifactBuffer(verifier)) fail("invalid artifact: the metadata is malformed");
  const metadata::Artifact* root = metadata::GetArtifact(buffer.raw());
  Artifact artifact = decode(root);
  verify(artifact);

  // Sections follow one another, so together they ask for no more memory than the file is long.
  uint64_t cursor = layout::padded(sizeof header);
  const auto next_section = [&](const metadata::Section& section, const std::string& what) {
    const uint64_t end = header.metadata.offset();
    if (section.offset() != cursor || cursor > end || section.bytes() > end - cursor)
      fail("invalid artifact: {} is misplaced", what);
    cursor += layout::padded(section.bytes());
    return read_section(file, section, what);
  };
  for (size_t i = 0; i < artifact.code.size(); ++i) {
    Code& code = artifact.code[i];
    const Tensor image = next_section(*root->code()->Get(i)->image(), "the code for " + code.level);
    code.image.assign(image.raw(), image.raw() + image.bytes());
  }
  Bindings bindings(artifact.variables.size());
  for (size_t i = 0; i < bindings.size(); ++i) {
    const VariableInfo& info = artifact.variables[i];
    if (info.role == Role::prepared) continue;
    const metadata::Variable& stored = *root->variables()->Get(i);
    if (stored.data() == nullptr || stored.data()->bytes() != info.type.bytes())
      fail("invalid artifact: the data of variable '{}' is not that of {}", info.name, to_string(info.type));
    const auto data = std::make_shared<Tensor>(next_section(*stored.data(), "variable '" + info.name + "'"));
    bindings[i] = Variable::adopt(info.name, Tensor::borrow(info.type, data->raw(), data),
                                  {stored.trainable(), stored.writable()});
  }
  using State = Executable::State;
  return Executable(
      std::make_shared<State>(std::move(artifact), std::move(bindings), State::Assigned::copied));
}

}  // namespace

Executable Executable::load(const std::filesystem::path& path) { return files::parse(path, read_executable); }

}  // namespace weft
