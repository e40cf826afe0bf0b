#pragma once

#include <map>

#include "collective/exchanger.h"
#include "gpu/device.h"
#include "weft/tensor.h"

namespace weft::gpu {

/// Passes the exchanges of a GPU's programs through buffers on the host.
class Exchanges {
 public:
  explicit Exchanges(Exchanger& exchanger) : exchanger_(exchanger) {}

  Exchanger& exchanger() const { return exchanger_; }

  void start(Stream& stream, const artifact::Exchange& exchange, Address input, Address result) {
    Staging& staging = by_number_[exchange.number];
    if (staging.buffer.bytes() < exchange.result.bytes) {
      stream.wait();  // it may still be uploading the smaller one
      staging.buffer = Tensor::uninitialized({u8, {static_cast<int64_t>(exchange.result.bytes)}});
    }
    staging.data = staging.buffer.raw_span().first(exchange.result.bytes);
    staging.result = result;
    // The device is computing this input, so the host has time to drive the earlier exchanges.
    exchanger_.wait_for_all();
    if (exchange.input.bytes > 0) stream.download(input, staging.data.first(exchange.input.bytes));
    stream.wait();
    exchanger_.start(exchange, staging.data.data(), staging.data.data());
  }

  void wait(Stream& stream, uint32_t number) {
    exchanger_.wait(number);
    if (const Staging& staging = by_number_.at(number); !staging.data.empty())
      stream.upload(staging.data, staging.result);
  }

 private:
  struct Staging {
    Tensor buffer;
    std::span<std::byte> data;
    Address result;
  };

  Exchanger& exchanger_;
  std::map<uint32_t, Staging> by_number_;
};

}  // namespace weft::gpu
