#include "collective/verify.h"

#include <algorithm>
#include <set>

#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft::artifact {
namespace {

void verify_exchange(const Exchange& exchange) {
  using Kind = Exchange::Kind;
  const Operand &input = exchange.input, &result = exchange.result;
  if (exchange.kind > Kind::membership || exchange.combine > Combine::min || exchange.dtype > f64 ||
      exchange.root > INT32_MAX)
    fail("an exchange is of an unknown kind");
  if (result.space != Space::arena) fail("the result of an exchange lies outside the arena");
  const __uint128_t expected = exchange.kind == Kind::membership   ? 2 * sizeof(int64_t)
                               : exchange.kind == Kind::all_gather ? __uint128_t{exchange.ranks} * input.bytes
                                                                   : input.bytes;
  if (result.bytes != expected) fail("an exchange makes {} bytes from {}", result.bytes, input.bytes);
  const bool adds_halves =
      exchange.combine == Combine::sum && (exchange.dtype == f16 || exchange.dtype == bf16);
  if (exchange.kind == Kind::all_reduce && (!(Communicator::can_reduce(exchange.dtype) || adds_halves) ||
                                            (result.offset | result.bytes) % size_of(exchange.dtype) != 0))
    fail("an exchange cannot combine {} bytes at offset {} as {}", result.bytes, result.offset,
         name_of(exchange.dtype));
}

void verify_list(std::span<const Step> steps, std::set<uint32_t>& numbers) {
  std::set<uint32_t> pending;
  for (const Step& step : steps) {
    if (const auto* exchange = std::get_if<Exchange>(&step.action)) {
      verify_exchange(*exchange);
      if (!numbers.insert(exchange->number).second)
        fail("two exchanges have the number {}", exchange->number);
      pending.insert(exchange->number);
    } else if (const auto* wait = std::get_if<Wait>(&step.action)) {
      if (pending.erase(wait->number) == 0) fail("exchange {} is not under way at its wait", wait->number);
    } else if (const auto* loop = std::get_if<Loop>(&step.action)) {
      verify_list(loop->body, numbers);
    } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
      verify_list(branch->if_true, numbers);
      verify_list(branch->if_false, numbers);
    }
  }
  if (!pending.empty()) fail("no step waits for exchange {}", *pending.begin());
}

}  // namespace

void verify_exchanges(const Program& program) {
  const std::span steps(program.steps);
  const size_t before =
      program.writes.empty() ? steps.size() : std::min<size_t>(program.first_write, steps.size());
  std::set<uint32_t> numbers;
  verify_list(steps.first(before), numbers);
  if (has_exchanges(steps.subspan(before))) fail("an exchange follows a write to a variable");
  verify_list(steps.subspan(before), numbers);
}

}  // namespace weft::artifact
