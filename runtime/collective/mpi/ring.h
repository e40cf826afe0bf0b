#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace weft::mpi {

/// An all-reduce in place that passes parts of the data around the ranks: once to combine each part on one
/// rank, and once to hand the results out. A rank sends 2 (ranks - 1) / ranks times the data. Open MPI's own
/// `MPI_Iallreduce` in place sends all of it up and down a tree instead, and allocates a copy each time.
class Ring {
 public:
  struct Place {
    MPI_Comm group;
    int rank, ranks;
    int tag;  ///< that of no other ring under way
  };
  struct Elements {
    std::span<std::byte> data;
    size_t width;
    MPI_Datatype type;
    MPI_Op op;
  };

  /// `room` is for the parts that arrive, and grows as needed.
  Ring(Place place, Elements elements, std::vector<std::byte> room);

  /// Goes on as far as it can without blocking, and returns whether it is done.
  bool advance();
  /// Once it is done.
  std::vector<std::byte> take_room() { return std::move(room_); }

 private:
  bool is_combining() const { return round_ < place_.ranks - 1; }
  /// The part that this rank sends in a round, and that it received in the one before.
  std::span<std::byte> part_of(int round) const;
  int count_of(std::span<std::byte> part) const { return static_cast<int>(part.size() / elements_.width); }
  void start_round();

  Place place_;
  Elements elements_;
  std::vector<std::byte> room_;
  int round_ = 0;
  std::array<MPI_Request, 2> messages_{};
};

}  // namespace weft::mpi
