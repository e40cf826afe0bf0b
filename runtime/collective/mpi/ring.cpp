#include "ring.h"

#include "transport.h"

namespace weft::mpi {

Ring::Ring(Place place, Elements elements, std::vector<std::byte> room)
    : place_(place), elements_(elements), room_(std::move(room)) {
  const size_t largest_part = elements.data.size() / place.ranks + elements.width;
  if (room_.size() < largest_part) room_.resize(largest_part);
  start_round();
}

std::span<std::byte> Ring::part_of(int round) const {
  const size_t ranks = place_.ranks, number = (place_.rank + 2 * ranks - round) % ranks;
  const size_t count = elements_.data.size() / elements_.width;
  const size_t first = count * number / ranks, end = count * (number + 1) / ranks;
  return elements_.data.subspan(first * elements_.width, (end - first) * elements_.width);
}

void Ring::start_round() {
  const auto [group, rank, ranks, tag] = place_;
  const std::span<std::byte> outgoing = part_of(round_), incoming = part_of(round_ + 1);
  expect(MPI_Irecv(is_combining() ? room_.data() : incoming.data(), count_of(incoming), elements_.type,
                   (rank + ranks - 1) % ranks, tag, group, &messages_.front()),
         "MPI_Irecv");
  expect(MPI_Isend(outgoing.data(), count_of(outgoing), elements_.type, (rank + 1) % ranks, tag, group,
                   &messages_.back()),
         "MPI_Isend");
}

bool Ring::advance() {
  const int rounds = 2 * (place_.ranks - 1);
  while (round_ < rounds) {
    if (!are_done(messages_)) return false;
    if (const std::span<std::byte> own = part_of(round_ + 1); is_combining())
      expect(MPI_Reduce_local(room_.data(), own.data(), count_of(own), elements_.type, elements_.op),
             "MPI_Reduce_local");
    if (++round_ < rounds) start_round();
  }
  return true;
}

}  // namespace weft::mpi
