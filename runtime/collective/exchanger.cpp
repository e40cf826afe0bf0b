#include "collective/exchanger.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/variable_state.h"
#include "collective/names.h"
#include "weft/context.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft {
namespace {

using artifact::Exchange;
using artifact::Program;
using Transfer = Communicator::Transfer;

void for_each_exchange(const Program& program, const auto& visit) {
  for_each_step(program.steps, [&](const artifact::Step& step, int depth) {
    const auto* exchange = std::get_if<Exchange>(&step.action);
    if (exchange != nullptr && exchange->kind != Exchange::Kind::membership) visit(*exchange, depth);
  });
}

std::string describe(const Exchange& exchange) {
  if (exchange.kind == Exchange::Kind::all_gather)
    return fmt::format("gathers {} bytes from {} ranks", exchange.input.bytes, exchange.ranks);
  if (exchange.kind == Exchange::Kind::broadcast)
    return fmt::format("broadcasts {} bytes from rank {}", exchange.input.bytes, exchange.root);
  return fmt::format("takes the {} of {} bytes", name_of(exchange.combine), exchange.input.bytes);
}

/// All that must be alike on the ranks. The sizes of inputs need not be.
std::string describe(const artifact::Artifact& artifact, const Program& entry) {
  std::string text = fmt::format("runs the {}entry '{}'\n", entry.graph_hash != 0 ? "data-parallel " : "",
                                 entry.signature.name);
  for (const artifact::VariableInfo& variable : artifact.variables)
    if (entry.graph_hash != 0 && variable.role == artifact::Role::state)
      text += fmt::format("has the variable '{}' of {}\n", variable.name, to_string(variable.type));
  int number = 0;
  for_each_exchange(entry, [&](const Exchange& exchange, int depth) {
    text += fmt::format("{} of {} in exchange {}{}\n", describe(exchange), name_of(exchange.dtype), ++number,
                        depth > 0 ? fmt::format(", {} deep in loops and branches", depth) : "");
  });
  return text;
}

}  // namespace

std::unique_ptr<Exchanger> Exchanger::make(const artifact::Artifact& artifact,
                                           const artifact::Bindings& variables,
                                           std::shared_ptr<Communicator> communicator) {
  for (const Program& entry : artifact.entries)
    if (has_exchanges(entry.steps))
      return std::make_unique<Exchanger>(
          artifact, variables,
          ranks_for(fmt::format("the entry '{}'", entry.signature.name), std::move(communicator)));
  return nullptr;
}

Exchanger::Exchanger(const artifact::Artifact& artifact, const artifact::Bindings& variables,
                     std::shared_ptr<Communicator> communicator)
    : artifact_(artifact), communicator_(std::move(communicator)) {
  for (size_t i = 0; i < variables.size(); ++i)
    if (const auto& variable = variables[i];
        variable && artifact.variables[i].role == artifact::Role::state) {
      state_.push_back(*variable);
      names_.push_back(artifact.variables[i].name);
    }
  for (const Program& program : artifact.entries) {
    Entry& entry = entries_.emplace_back();
    if (involves_others(program.steps)) entry.purpose.emplace(describe(artifact, program));
    entry.input_types = Meeting::Purpose(to_string(program.signature)).hash;
  }
}

Meeting& Exchanger::meeting() {
  if (!meeting_) fail("an exchange lies outside a run");
  return *meeting_;
}

template <class Failure>
void Exchanger::end_with(const Failure& error) {
  meeting().end();
  throw error;
}

uint32_t Exchanger::run(size_t entry, const std::function<uint32_t()>& steps) {
  const std::optional<Meeting::Purpose>& purpose = entries_[entry].purpose;
  if (!purpose) return steps();
  program_ = &artifact_.entries[entry];
  pending_.clear();
  const auto part = [](std::optional<Meeting>* meeting) { meeting->reset(); };
  const std::unique_ptr<std::optional<Meeting>, decltype(part)> parting(&meeting_);
  meeting_.emplace(*communicator_, *purpose);
  expect_enough_ranks();
  const bool is_data_parallel = program_->graph_hash != 0 && communicator_->size() > 1;
  const bool has_changes =
      is_data_parallel && !std::ranges::all_of(std::views::iota(size_t{0}, state_.size()),
                                               [&](size_t position) { return is_replicated(position); });
  const std::vector<Note> notes = meeting().gather(
      Note{offer_, entries_[entry].input_types, program_->graph_hash, program_->update_hash, has_changes});
  offers_.resize(notes.size());
  std::ranges::transform(notes, offers_.begin(), &Note::offer);
  if (is_data_parallel) replicate(notes);
  const uint32_t status = steps();
  if (is_data_parallel)
    for (const Variable& variable : state_) note_as_replicated(variable);
  meeting().end();
  return status;
}

void Exchanger::expect_enough_ranks() {
  const auto ranks = static_cast<uint32_t>(communicator_->size());
  for_each_exchange(*program_, [&](const Exchange& exchange, int) {
    if (exchange.root >= ranks || (exchange.kind == Exchange::Kind::all_gather && exchange.ranks != ranks))
      end_with(Error(fmt::format("{}: this {}, but the job has {}", exchange.source, describe(exchange),
                                 ranks == 1 ? "one rank" : fmt::format("{} ranks", ranks))));
  });
}

bool Exchanger::is_replicated(size_t position) const {
  const Variable& variable = state_[position];
  const VariableState::Replicated& last = VariableState::of(variable).replicated;
  return last.communicator == communicator_.get() && last.version == variable.version() &&
         (last.update_hash == 0 || last.update_hash == program_->update_hash ||
          !std::ranges::binary_search(program_->update_reads, names_[position]));
}

// A run has made sure only of the variables that reach its own updates. Any other that it wrote may be a
// rank's own, which another function's updates must not take for shared.
void Exchanger::note_as_replicated(const Variable& variable) const {
  VariableState::Replicated& last = VariableState::of(variable).replicated;
  if (last.communicator == communicator_.get() && last.version == variable.version()) return;
  last = {communicator_.get(), variable.version(), variable.trainable() ? 0 : program_->update_hash};
}

// A variable that anything but this data-parallel function has changed, on any rank, becomes rank 0's.
void Exchanger::replicate(const std::vector<Note>& notes) {
  // Another number of examples makes another graph, so only ranks with equal inputs can be compared.
  for (auto note = notes.begin(); note != notes.end(); ++note)
    if (const auto peer = std::ranges::find(notes, note->input_types, &Note::input_types);
        peer->graph != note->graph)
      end_with(Error(fmt::format(
          "the ranks differ: in '{}', rank {} and rank {} have other ops, constants or precision options for "
          "the same input types",
          program_->signature.name, peer - notes.begin(), note - notes.begin())));
  for (auto note = notes.begin(); note != notes.end(); ++note)
    if (note->update != notes[0].update)
      end_with(
          Error(fmt::format("the ranks differ: in '{}', rank 0 and rank {} update their weights with other "
                            "constants, such as the number of their own examples",
                            program_->signature.name, note - notes.begin())));
  if (std::ranges::none_of(notes, &Note::has_changes)) return;

  std::vector<int32_t> changed(state_.size());
  for (size_t i = 0; i < state_.size(); ++i) changed[i] = !is_replicated(i);
  meeting().complete(
      {Transfer::Kind::all_reduce, std::as_writable_bytes(std::span(changed)), i32, Combine::max});
  for (size_t i = 0; i < state_.size(); ++i) {
    if (changed[i] == 0) continue;
    // Through a copy, so that a transfer that fails leaves no variable half written.
    const Tensor value = state_[i].value();
    meeting().broadcast(value.raw_span(), 0);
    if (communicator_->rank() != 0) state_[i].set(value);
    VariableState::of(state_[i]).replicated = {communicator_.get(), state_[i].version()};
  }
}

void Exchanger::start(const Exchange& exchange, const std::byte* input, std::byte* result) {
  if (exchange.kind == Exchange::Kind::membership) {
    const int64_t place[] = {communicator_->rank(), communicator_->size()};
    std::memcpy(result, place, sizeof place);
    return;
  }
  const bool gathers = exchange.kind == Exchange::Kind::all_gather;
  std::byte* own = result + (gathers ? communicator_->rank() * exchange.input.bytes : 0);
  if (own != input && exchange.input.bytes > 0) std::memmove(own, input, exchange.input.bytes);
  Transfer transfer{static_cast<Transfer::Kind>(exchange.kind),
                    {result, exchange.result.bytes},
                    exchange.dtype,
                    exchange.combine,
                    static_cast<int>(exchange.root)};
  std::function<void()> finish;
  // Code for CUDA leaves sums of f16 and bf16 as they are, for NCCL.
  if (exchange.kind == Exchange::Kind::all_reduce && !Communicator::can_reduce(exchange.dtype)) {
    const auto count = static_cast<int64_t>(exchange.result.bytes / size_of(exchange.dtype));
    const Tensor narrow = Tensor::borrow({exchange.dtype, {count}}, result), wide = narrow.to(f32);
    transfer.data = wide.raw_span();
    transfer.dtype = f32;
    finish = [narrow, wide] {
      const Tensor rounded = wide.to(narrow.dtype());
      std::ranges::copy(rounded.raw_span(), narrow.raw());
    };
  }
  // It is noted first, since it holds memory that a transfer which fails may go on using.
  Pending& pending = pending_.emplace_back(Pending{exchange.number, 0, std::move(finish)});
  pending.request = meeting().start(transfer);
}

void Exchanger::poll() {
  if (!pending_.empty()) meeting().poll();
}

void Exchanger::wait(uint32_t number) {
  const auto found = std::ranges::find(pending_, number, &Pending::number);
  if (found == pending_.end()) return;
  meeting().wait(found->request);
  if (found->finish) found->finish();
  pending_.erase(found);
}

void Exchanger::wait_for_all() {
  while (!pending_.empty()) wait(pending_.front().number);
}

void Exchanger::agree(uint32_t status, bool is_cancelled, bool condition) {
  struct Vote {
    uint32_t status, is_cancelled, condition;
  };
  wait_for_all();
  const std::vector<Vote> votes = meeting().gather(Vote{status, is_cancelled, condition});
  const auto first = [&](const auto& holds) {
    return static_cast<int>(std::ranges::find_if(votes, holds) - votes.begin());
  };
  const std::string& name = program_->signature.name;
  const int ranks = communicator_->size();
  if (const int rank = first(&Vote::status); rank < ranks) {
    const bool is_known = status > 0 && status <= program_->checks.size();
    const std::string message = meeting().broadcast(
        is_known ? program_->checks[status - 1] : name + ": an unknown check failed", rank);
    end_with(Error(ranks == 1 ? message : fmt::format("on rank {}: {}", rank, message)));
  }
  if (const int rank = first(&Vote::is_cancelled); rank < ranks)
    end_with(Cancelled(fmt::format("{}: the run was cancelled on rank {}", name, rank)));
  if (const int rank = first([&](const Vote& vote) { return vote.condition != votes[0].condition; });
      rank < ranks)
    end_with(Error(fmt::format(
        "{}: ranks 0 and {} differ on the condition of a loop or a branch that holds a collective "
        "op; compute it from values that all ranks share",
        name, rank)));
}

}  // namespace weft
