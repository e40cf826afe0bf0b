#pragma once

#include <mpi.h>

#include <memory>
#include <span>
#include <string_view>

#include "weft/mpi.h"

namespace weft::mpi {

/// Throws unless a call's `code` is `MPI_SUCCESS`.
void expect(int code, std::string_view call);

/// Throws unless the thread level that MPI has granted lets this thread call it.
void expect_thread_may_call();

/// Moves messages along, without blocking, and returns whether all are complete.
bool are_done(std::span<MPI_Request> messages);

/// The ranks of `group`, which must return its errors and carry no other traffic.
std::shared_ptr<Communicator> make_transport(MPI_Comm group, const JobOptions& options);

}  // namespace weft::mpi
