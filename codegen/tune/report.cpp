#include <fmt/core.h>

#include "weft/tuning_report.h"

std::string weft::TuningReport::table() const {
  std::string text =
      fmt::format("{:>10} {:>10} {:>6}  {:<28} {}\n", "before, ms", "after, ms", "calls", "kernel", "choice");
  double before = 0, after = 0;
  for (const auto& [name, key, calls, candidates, winner] : work) {
    const double was = 1000 * calls * candidates[0].seconds, is = 1000 * calls * candidates[winner].seconds;
    before += was;
    after += is;
    if (is < was)
      text += fmt::format("{:10.4f} {:10.4f} {:6.0f}  {:<28} {}\n", was, is, calls, name,
                          candidates[winner].choice);
  }
  return text + fmt::format("{:10.4f} {:10.4f} {:6}  all steps\n", before, after, "");
}
