#include "stream.h"
#include "weft/data/readers.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

namespace fs = std::filesystem;

// A record is a label, then a plane of 32 by 32 bytes for each of red, green and blue.
constexpr int64_t pixels = 3 * 32 * 32, record_bytes = 1 + pixels, classes = 10;
constexpr size_t max_file_bytes = 1 << 30;  // 35 times a published one

fs::path find_batch(const fs::path& folder, const std::string& stem) {
  std::error_code error;
  for (const fs::path& place : {folder, folder / "cifar-10-batches-bin"})
    for (const char* suffix : {".bin", ".bin.gz"})
      if (is_regular_file(place / (stem + suffix), error)) return place / (stem + suffix);
  const bool is_pickled = exists(folder / stem, error) || exists(folder / "cifar-10-batches-py", error);
  fail("cannot find {}.bin in {}{}: unpack cifar-10-binary.tar.gz there", stem, folder.string(),
       is_pickled ? ", which holds the Python version" : "");
}

std::string read_batch(const fs::path& path) try {
  std::string records = Stream(path).read_all(max_file_bytes);
  if (records.empty() || records.size() % record_bytes != 0)
    fail("expected whole records of {} bytes, found {} bytes", record_bytes, records.size());
  for (size_t start = 0; start < records.size(); start += record_bytes)
    if (const auto label = static_cast<uint8_t>(records[start]); label >= classes)
      fail("record {} has the label {}, but there are {} classes", start / record_bytes + 1, label, classes);
  return records;
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

}  // namespace

Dataset load_cifar10(const fs::path& folder, Split split) {
  std::string records;
  for (int batch = 1; batch <= (split == Split::train ? 5 : 1); ++batch)
    records += read_batch(
        find_batch(folder, split == Split::train ? fmt::format("data_batch_{}", batch) : "test_batch"));
  const int64_t count = std::ssize(records) / record_bytes;
  Dataset dataset{Tensor::uninitialized({f32, {count, 3, 32, 32}}), Tensor(i64, {count})};
  for (int64_t i = 0; i < count; ++i) {
    const auto* record = reinterpret_cast<const uint8_t*>(&records[i * record_bytes]);
    dataset.targets.data<int64_t>()[i] = record[0];
    std::transform(record + 1, record + record_bytes, dataset.inputs.data<float>() + i * pixels,
                   [](uint8_t level) { return level / 255.0F; });
  }
  return dataset;
}

}  // namespace weft::data
