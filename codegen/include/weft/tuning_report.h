#pragma once

#include <string>
#include <vector>

namespace weft {

/// What `tune` has measured.
struct TuningReport {
  /// One way to do a piece of work.
  struct Candidate {
    std::string choice;  ///< a schedule or a library's algorithm, as the tuning file has it
    double seconds = 0;  ///< of one call
  };
  /// A kernel or a library call, with all that are equal to it.
  struct Work {
    std::string name;                   ///< as in a profile
    std::string key;                    ///< what the tuning file knows it by
    double calls = 0;                   ///< in one run
    std::vector<Candidate> candidates;  ///< the first is what a compile takes without tuning
    size_t winner = 0;                  ///< a position among those
  };

  /// What ran, with the most time first.
  std::vector<Work> work;

  /// A line for each piece of work that has become faster, and the time of a run's steps before and after.
  std::string table() const;
};

}  // namespace weft
