#include "weft/communicator.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "collective/alone.h"
#include "collective/names.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/meeting.h"

namespace weft {
namespace {

/// A job of one rank, whose transport is never called.
class Alone : public Communicator {
 public:
  Alone() : Communicator(0, 1) {}

 private:
  Request start(const Transfer& /*transfer*/) override { return 0; }
  void poll() override {}
  void wait(Request /*request*/) override {}
};

std::mutex world_mutex;
std::shared_ptr<Communicator> joined;

std::shared_ptr<Communicator> joined_job() {
  const Lock lock(world_mutex);
  return joined;
}

}  // namespace

bool is_alone(const Communicator& communicator) {
  return dynamic_cast<const Alone*>(&communicator) != nullptr;
}

Communicator::Communicator(int rank, int size) : rank_(rank), size_(size) {
  if (rank < 0 || rank >= size) fail("Communicator: there is no rank {} among {}", rank, size);
}

std::shared_ptr<Communicator> Communicator::world() {
  const std::shared_ptr<Communicator> job = joined_job();
  return job ? job : std::make_shared<Alone>();
}

void Communicator::set_world(std::shared_ptr<Communicator> communicator) {
  const Lock lock(world_mutex);
  std::swap(joined, communicator);
}

Launched launched() {
  // The innermost launcher comes first. SLURM_NTASKS would not do, since a batch script has it too.
  constexpr std::pair<const char*, const char*> marks[] = {
      {"OMPI_COMM_WORLD_SIZE", "mpirun"}, {"PMI_SIZE", "a launcher"}, {"SLURM_STEP_NUM_TASKS", "srun"}};
  for (const auto& [variable, launcher] : marks)
    if (const char* count = std::getenv(variable)) return {launcher, std::strtoll(count, nullptr, 10)};
  return {};
}

std::shared_ptr<Communicator> ranks_for(std::string_view user, std::shared_ptr<Communicator> given) {
  if (given) return given;
  if (const auto [launcher, processes] = launched(); !joined_job() && processes > 1)
    fail(
        "{} involves all ranks, and {} started {}, but this process has not joined them: link weft::mpi and "
        "create an mpi::Job first",
        user, launcher, processes);
  return Communicator::world();
}

Tensor Communicator::all_reduce(const Tensor& tensor, Combine combine) {
  const DType dtype = tensor.dtype();
  if (!tensor.is_on_host()) return all_reduce(tensor.to("cpu"), combine).to(tensor.device());
  Tensor result = can_reduce(dtype) ? tensor.clone() : tensor.to(is_float(dtype) ? f32 : i32);
  Meeting meeting(*this, Meeting::Purpose(fmt::format("takes the {} of {} over the ranks", name_of(combine),
                                                      to_string(tensor.type()))));
  meeting.complete({Transfer::Kind::all_reduce, result.raw_span(), result.dtype(), combine});
  meeting.end();
  return can_reduce(dtype) ? result : result.to(dtype);
}

Tensor Communicator::all_gather(const Tensor& tensor) {
  if (!tensor.is_on_host()) return all_gather(tensor.to("cpu")).to(tensor.device());
  TensorType stacked = tensor.type();
  stacked.shape.insert(stacked.shape.begin(), size());
  Tensor result = Tensor::uninitialized(std::move(stacked));
  std::ranges::copy(tensor.raw_span(), result.rows(rank(), rank() + 1).raw());
  Meeting meeting(*this, Meeting::Purpose("gathers " + to_string(tensor.type())));
  meeting.complete({Transfer::Kind::all_gather, result.raw_span()});
  meeting.end();
  return result;
}

Tensor Communicator::broadcast(const Tensor& tensor, int root) {
  if (root < 0 || root >= size()) fail("broadcast: there is no rank {} among {}", root, size());
  if (!tensor.is_on_host()) return broadcast(tensor.to("cpu"), root).to(tensor.device());
  Tensor result = tensor.clone();
  Meeting meeting(
      *this, Meeting::Purpose(fmt::format("broadcasts {} from rank {}", to_string(tensor.type()), root)));
  meeting.broadcast(result.raw_span(), root);
  meeting.end();
  return result;
}

void Communicator::barrier() { Meeting(*this, Meeting::Purpose("waits at a barrier")).end(); }

void Communicator::close(std::string reason) {
  if (!is_closed()) closed_because_ = reason.empty() ? "it was closed" : std::move(reason);
}

void Communicator::leave() {
  const Meeting::Purpose leaving("has left the job");
  // Each meeting that fails has told the others so, and they will come again.
  while (!is_closed()) {
    try {
      Meeting(*this, leaving).end();
      close("it has left the job");
    } catch (const Error&) {
      if (is_closed() || is_in_use_) throw;
    }
  }
}

}  // namespace weft
