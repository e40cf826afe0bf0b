#include "gpu/exchanges.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "collective/alone.h"
#include "collective/names.h"
#include "weft/log.h"

namespace weft::gpu {
namespace {

using artifact::Exchange;
using Offers = std::vector<Exchanger::Offer>;

/// Why these devices cannot form a group, or nothing. NCCL would tell only the ranks that share a GPU, and
/// leave the others waiting.
std::string obstacle_among(const Offers& offers) {
  std::map<uint64_t, size_t> ranks;
  for (size_t rank = 0; rank < offers.size(); ++rank) {
    if (offers[rank].gpu == 0) return fmt::format("rank {} does not run on CUDA", rank);
    if (const auto [first, is_new] = ranks.emplace(offers[rank].gpu, rank); !is_new)
      return fmt::format("ranks {} and {} share a GPU", first->second, rank);
  }
  return {};
}

/// All of a job's contexts on the same GPUs share a group, since a rank may go on with an old context where
/// another has made a new one.
std::shared_ptr<void>& shared_group(const Offers& offers, Meeting& meeting) {
  std::string gpus;
  for (const Exchanger::Offer& offer : offers) gpus += fmt::format("{} ", offer.gpu);
  return meeting.kept(Meeting::Purpose(gpus).hash);
}

/// `kept` remembers the answer, even if that is null.
std::shared_ptr<Group> group_among(const Offers& offers, Meeting& meeting, Device& device,
                                   std::shared_ptr<void>& kept) {
  if (!kept) {
    std::string reason = obstacle_among(offers);
    const std::shared_ptr<Group> group = reason.empty() ? device.form_group(meeting, reason) : nullptr;
    kept = std::make_shared<std::shared_ptr<Group>>(group);
    const std::string& name = device.info().name;
    if (group)
      log_message(LogLevel::info, name + ": exchanges go through NCCL");
    else
      log_message(LogLevel::warning,
                  fmt::format("{}: exchanges go through the host, and not NCCL: {}", name, reason));
  }
  return *std::static_pointer_cast<std::shared_ptr<Group>>(kept);
}

}  // namespace

Exchanges::Exchanges(Exchanger& exchanger, Device& device, Stream& stream, bool captures)
    : exchanger_(exchanger), device_(device), stream_(stream), is_alone_(is_alone(exchanger.communicator())) {
  const int64_t place[] = {exchanger.communicator().rank(), exchanger.communicator().size()};
  membership_ = device.allocate(sizeof place, "the rank's number");
  device.write(std::as_bytes(std::span(place)), membership_->address());
  exchanger.set_offer({device.group_identity(), captures});
}

void Exchanges::begin_run() {
  Meeting& meeting = exchanger_.meeting();
  if (is_alone_ || exchanger_.offers()[meeting.rank()].gpu == 0) return;
  // Threads may use a job of one rank at once, so its contexts share nothing.
  group_ = group_among(exchanger_.offers(), meeting, device_,
                       meeting.size() == 1 ? own_group_ : shared_group(exchanger_.offers(), meeting));
  if (group_ && !second_stream_) second_stream_ = device_.open_stream();
}

void Exchanges::start_clock() {
  if (group_) group_->start_clock();
}

// NVIDIA does not say that a NaN wins a maximum or a minimum.
bool Exchanges::stays_on_device(const Exchange& exchange) const {
  const bool is_extreme = exchange.kind == Exchange::Kind::all_reduce && is_float(exchange.dtype) &&
                          (exchange.combine == Combine::max || exchange.combine == Combine::min);
  return exchange.kind == Exchange::Kind::membership || is_alone_ || (group_ && !is_extreme);
}

void Exchanges::start(const Exchange& exchange, Address input, Address result) {
  paths_[exchange.number] = Path::none;
  if (exchange.result.bytes == 0) return;
  if (exchange.kind == Exchange::Kind::membership)
    return stream_.copy(membership_->address(), result, exchange.result.bytes);
  if (stays_on_device(exchange)) return start_on_device(exchange, input, result);
  if (!group_) {
    paths_[exchange.number] = Path::host;
    return start_on_host(exchange, input, result);
  }
  if (!std::exchange(has_logged_extreme_, true))
    log_message(LogLevel::warning,
                fmt::format("{}: this {} of floats goes through the host, since NCCL may drop a NaN",
                            exchange.source, name_of(exchange.combine)));
  // A host that waits on one path drives nothing on the other, so the two never overlap.
  finish();
  start_on_host(exchange, input, result);
  wait_on_host(exchange.number);
}

void Exchanges::start_on_device(const Exchange& exchange, Address input, Address result) {
  const bool gathers = exchange.kind == Exchange::Kind::all_gather;
  const Address own = result + (gathers ? exchanger_.communicator().rank() * exchange.input.bytes : 0);
  if (own.buffer != input.buffer || own.offset != input.offset)
    stream_.copy(input, own, exchange.input.bytes);
  if (is_alone_) return;
  paths_[exchange.number] = Path::device;
  stream_.call_library([this, &exchange, result] {
    group_->start_clock();
    second_stream_->follow(*stream_.fence());
    group_->enqueue(exchange, result, *second_stream_);
    ends_[exchange.number] = second_stream_->fence();
  });
}

void Exchanges::start_on_host(const Exchange& exchange, Address input, Address result) {
  Staging& staging = staged_[exchange.number];
  if (staging.buffer.bytes() < exchange.result.bytes) {
    stream_.wait();  // it may still be uploading the smaller one
    staging.buffer = Tensor::uninitialized({u8, {static_cast<int64_t>(exchange.result.bytes)}});
  }
  staging.data = staging.buffer.raw_span().first(exchange.result.bytes);
  staging.result = result;
  // The device is computing this input, so the host has time to drive the earlier exchanges.
  exchanger_.wait_for_all();
  stream_.download(input, staging.data.first(exchange.input.bytes));
  stream_.wait();
  exchanger_.start(exchange, staging.data.data(), staging.data.data());
}

void Exchanges::wait(uint32_t number) {
  const Path path = paths_.at(number);
  if (path == Path::device) stream_.call_library([this, number] { stream_.follow(*ends_.at(number)); });
  if (path == Path::host) wait_on_host(number);
}

void Exchanges::wait_on_host(uint32_t number) {
  exchanger_.wait(number);
  const Staging& staging = staged_.at(number);
  stream_.upload(staging.data, staging.result);
}

void Exchanges::finish() {
  stream_.wait();
  if (!group_) return;
  second_stream_->wait();
  group_->settle();
}

void Exchanges::abandon() noexcept {
  if (!group_ || !second_stream_) return;
  second_stream_->drain();
  try {
    group_->settle();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the error that is on its way says more
  }
}

}  // namespace weft::gpu
