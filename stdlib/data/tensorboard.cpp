// An event file is a TFRecord file of TensorFlow's protobuf message `Event`. The few fields are spelled here,
// so that a program which logs needs no protobuf.

#include "weft/tensorboard.h"

#include <fcntl.h>
#include <unicode/ustring.h>
#include <unistd.h>

#include "weft/runtime/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr int histogram_buckets = 30;

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

// A field of a message is its number, its wire type and its value.
std::string field(uint64_t number, int64_t value) { return varint(number << 3) + varint(value); }
std::string field(uint64_t number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
std::string field(uint64_t number, float value) { return varint(number << 3 | 5) + bytes_of(value); }
std::string field(uint64_t number, std::string_view bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + std::string(bytes);
}

/// CRC-32C, rotated and offset as TFRecord asks.
std::string checksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
  }
  return bytes_of(std::rotr(~crc, 15) + 0xa282ead8U);
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// `Event.summary` with one value. TensorBoard stops reading a file at a tag that is not UTF-8.
std::string summary(std::string_view tag, const std::string& value) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, tag.data(), static_cast<int32_t>(tag.size()), &status);
  if (tag.empty() || status == U_INVALID_CHAR_FOUND)
    fail("SummaryWriter: the tag {:?} is empty or not UTF-8", tag);
  return field(5, field(1, field(1, tag) + value));
}

/// A `HistogramProto`. Each bucket has its upper limit, and the first starts at the least element.
std::string histogram(std::span<const double> values) {
  const auto [least, most] = std::ranges::minmax(values);
  const int buckets = least < most ? histogram_buckets : 1;
  const double width = most / buckets - least / buckets;
  std::vector<double> counts(buckets);
  double sum = 0, squares = 0;
  for (const double value : values) {
    ++counts[width > 0
                 ? static_cast<size_t>(std::clamp<double>(value / width - least / width, 0, buckets - 1))
                 : 0];
    sum += value;
    squares += value * value;
  }
  std::string limits, sizes;
  for (int i = 0; i < buckets; ++i) {
    limits += bytes_of(std::lerp(least, most, (i + 1.0) / buckets));
    sizes += bytes_of(counts[i]);
  }
  return field(1, least) + field(2, most) + field(3, static_cast<double>(values.size())) + field(4, sum) +
         field(5, squares) + field(6, limits) + field(7, sizes);
}

}  // namespace

class SummaryWriter::File {
 public:
  explicit File(const fs::path& folder) {
    if (std::error_code error; !fs::create_directories(folder, error) && error)
      fail("cannot make the folder {}: {}", folder.string(), error.message());
    // TensorBoard reads a folder's files in the order of their names.
    do {
      path = folder / fmt::format("events.out.tfevents.{:.6f}.{}", seconds_now(), getpid());
      descriptor_ = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor_ < 0 && errno == EEXIST);
    if (descriptor_ < 0) refuse();
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  /// `what` is the field of `Event` that says what happened.
  void add(int64_t step, const std::string& what) {
    const std::string event = field(1, seconds_now()) + field(2, step) + what;
    const std::string length = bytes_of(uint64_t{event.size()});
    const std::string record = length + checksum(length) + event + checksum(event);
    // After a failure, as on a full disk, the next record replaces what there is of this one.
    const std::scoped_lock lock(mutex_);
    for (size_t done = 0; done < record.size();) {
      const ssize_t count = pwrite(descriptor_, record.data() + done, record.size() - done, end_ + done);
      if (count < 0 && errno != EINTR) refuse();
      done += std::max<ssize_t>(count, 0);
    }
    end_ += record.size();
  }

  fs::path path;

 private:
  [[noreturn]] void refuse() const {
    const int reason = errno;
    fail("cannot write {}: {}", path.string(), std::generic_category().message(reason));
  }

  int descriptor_ = -1;
  off_t end_ = 0;
  std::mutex mutex_;
};

SummaryWriter::SummaryWriter(const fs::path& folder, const SummaryWriterOptions& options)
    : file_(std::make_shared<File>(folder)) {
  file_->add(0, field(3, "brain.Event:2"));  // file_version
  if (!options.purge_step) return;
  // session_log: START. TensorBoard's reader in Python ignores the first one of a run.
  for (int i = 0; i < 2; ++i) file_->add(*options.purge_step, field(7, field(1, int64_t{1})));
}

void SummaryWriter::add_scalar(std::string_view tag, double value, int64_t step) const {
  file_->add(step, summary(tag, field(2, static_cast<float>(value))));
}

void SummaryWriter::add_histogram(std::string_view tag, const Tensor& values, int64_t step) const {
  const Tensor wide = values.to("cpu").to(f64);
  const std::span<const double> elements = wide.span<double>();
  if (elements.empty() || !std::ranges::all_of(elements, [](double value) { return std::isfinite(value); }))
    fail("SummaryWriter: the histogram {:?} at step {} has no elements, or one that is not finite", tag,
         step);
  file_->add(step, summary(tag, field(5, histogram(elements))));
}

const fs::path& SummaryWriter::path() const { return file_->path; }

}  // namespace weft
