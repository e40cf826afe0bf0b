#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "weft/jit.h"

namespace weft::ml {

/// The names of the axes of a port with a row for each sample.
std::vector<std::string> row_axes(int64_t rank);

/// The compiled forms of one function that treats each row on its own. There are at most three, whatever the
/// numbers of rows: the runtime splits a call and pads its end. Any threads may use it at once.
class RowPrograms {
 public:
  using Function = std::function<std::vector<Value>(const Value& rows)>;

  /// `function`, the width of `x` and the other arguments must be the same in each call.
  std::vector<Tensor> run(const Function& function, const Tensor& x, int64_t block_rows,
                          const JitOptions& options);

 private:
  struct Program {
    std::optional<Executable> executable;
    std::list<Context> idle;
  };
  std::mutex mutex_;
  std::map<int64_t, Program> by_rows_;
};

}  // namespace weft::ml
