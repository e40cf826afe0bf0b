#include "file.h"

#include <llvm/Support/MathExtras.h>

#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::onnx::exporter {
namespace {

/// Protobuf's limit.
constexpr uint64_t max_model_bytes = INT32_MAX;
/// Smaller initializers stay in the model, where shape inference can read them.
constexpr size_t min_external_bytes = 1024;
/// Offsets are multiples of a page, so that a runtime can map the data.
constexpr uint64_t page_bytes = 4096;

bool fits_in_one_file(const Draft& draft) {
  constexpr uint64_t most_overhead = 64 + 10 * max_rank;  // tags, lengths and sizes
  uint64_t bytes = draft.model.ByteSizeLong();
  for (const auto& [name, tensor] : draft.initializers) bytes += name.size() + tensor.bytes() + most_overhead;
  return bytes <= max_model_bytes;
}

/// The file of external data.
class DataFile {
 public:
  explicit DataFile(const std::filesystem::path& path) : name_(path.filename()), file_(path) {}

  void append(const Tensor& tensor, proto::TensorProto& message) {
    const uint64_t offset = llvm::alignTo(size_, page_bytes);
    file_.write(std::string(offset - size_, '\0'));
    file_.write(tensor.raw_span());
    size_ = offset + tensor.bytes();

    const auto note = [&](const char* key, std::string value) {
      auto& entry = *message.add_external_data();
      entry.set_key(key);
      entry.set_value(std::move(value));
    };
    message.set_data_location(proto::TensorProto::EXTERNAL);
    note("location", name_);
    note("offset", std::to_string(offset));
    note("length", std::to_string(tensor.bytes()));
  }

  void commit() { file_.commit(); }

 private:
  std::string name_;
  files::AtomicWriter file_;
  uint64_t size_ = 0;
};

}  // namespace

void write_files(Draft draft, const std::filesystem::path& path, bool external_data) {
  files::AtomicWriter file(path);
  std::optional<DataFile> data;
  if (external_data || !fits_in_one_file(draft)) data.emplace(path.string() + ".data");
  for (const auto& [name, tensor] : draft.initializers) {
    proto::TensorProto& message = *draft.model.mutable_graph()->add_initializer();
    message.set_name(name);
    message.set_data_type(number_of(tensor.dtype()));
    message.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    if (data && tensor.bytes() >= min_external_bytes)
      data->append(tensor, message);
    else
      message.set_raw_data(tensor.raw(), tensor.bytes());
  }
  if (draft.model.ByteSizeLong() > max_model_bytes)
    fail("cannot write {}: even without its weights the model passes ONNX's limit of 2 GiB", path.string());
  // Neither file replaces an earlier one until both are written.
  file.write(draft.model.SerializeAsString());
  if (data) data->commit();
  file.commit();
}

}  // namespace weft::onnx::exporter
