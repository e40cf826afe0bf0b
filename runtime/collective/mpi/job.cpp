#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <exception>

#include "transport.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/meeting.h"

namespace weft::mpi {
namespace {

constexpr size_t least_message_bytes = 512;

std::atomic<bool> has_job = false;

/// Open MPI's `mpirun` sets the first, and launchers such as `srun` one of the others.
bool was_launched() {
  constexpr const char* marks[] = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  return std::ranges::any_of(marks, [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Each process would otherwise take itself for rank 0, and do all of the work.
void expect_not_left_alone() {
  if (const auto [launcher, processes] = launched(); processes > 1)
    fail(
        "mpi::Job: {} started {} processes, but gave MPI no way to join them; start the job with mpirun, or "
        "with srun --mpi=pmix",
        launcher, processes);
}

int rank_on_this_machine(MPI_Comm group) {
  MPI_Comm machine = MPI_COMM_NULL;
  int rank = 0;
  expect(MPI_Comm_split_type(group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine), "MPI_Comm_split_type");
  expect(MPI_Comm_rank(machine, &rank), "MPI_Comm_rank");
  expect(MPI_Comm_free(&machine), "MPI_Comm_free");
  return rank;
}

}  // namespace

Job::Job(const JobOptions& options) : exceptions_at_start_(std::uncaught_exceptions()) {
  if (!(options.timeout_seconds > 0))
    fail("mpi::Job: expected a timeout_seconds above 0, found {}", options.timeout_seconds);
  if (options.message_bytes < least_message_bytes || options.message_bytes > INT_MAX)
    fail("mpi::Job: expected a message_bytes from {} to {}, found {}", least_message_bytes, INT_MAX,
         options.message_bytes);
  int is_initialized = 0, is_finalized = 0;
  expect(MPI_Initialized(&is_initialized), "MPI_Initialized");
  expect(MPI_Finalized(&is_finalized), "MPI_Finalized");
  if (is_finalized != 0) fail("mpi::Job: MPI has been finalised, and cannot start twice in one process");
  if (is_initialized == 0 && !was_launched()) {
    communicator_ = Communicator::world();
    if (communicator_->size() == 1) expect_not_left_alone();
    return;
  }
  if (has_job.exchange(true)) fail("mpi::Job: this process has joined its job already");
  uses_mpi_ = true;
  owns_mpi_ = is_initialized == 0;
  if (int level = 0; owns_mpi_)
    expect(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "MPI_Init_thread");
  expect_thread_may_call();
  int size = 0;
  expect(MPI_Comm_size(MPI_COMM_WORLD, &size), "MPI_Comm_size");
  if (size == 1) expect_not_left_alone();
  MPI_Comm group = MPI_COMM_NULL;
  expect(MPI_Comm_dup(MPI_COMM_WORLD, &group), "MPI_Comm_dup");
  expect(MPI_Comm_set_errhandler(group, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  local_rank_ = rank_on_this_machine(group);
  communicator_ = make_transport(group, options);
  Communicator::set_world(communicator_);
}

// `MPI_Finalize` waits for all ranks, and `MPI_Abort` would end the process before it has printed its error.
// So after a failure this calls neither, and `mpirun` takes the exit for the failure that it is.
Job::~Job() {
  if (!uses_mpi_) return;
  Communicator::set_world(nullptr);
  if (std::uncaught_exceptions() > exceptions_at_start_) communicator_->close("an exception ended its job");
  if (communicator_->is_closed()) return;
  try {
    communicator_->leave();
    if (owns_mpi_) expect(MPI_Finalize(), "MPI_Finalize");
    has_job = false;
  } catch (const std::exception& error) {
    log_message(LogLevel::warning, error.what());
  }
}

}  // namespace weft::mpi
