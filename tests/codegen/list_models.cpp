// For tools/compare-code: writes the code of the benchmarks' models to WEFT_CODE_LISTINGS.

#include "bench/gpu/rows.h"
#include "support/code_listing.h"

int main() try {
  using namespace weft::bench;
  if (!weft::testing::lists_code()) throw weft::Error("WEFT_CODE_LISTINGS names no folder");
  for (const std::vector<Row>& rows : {kernel_rows(Scale::full), model_rows(Scale::full)})
    for (const Row& row : rows) {
      const Workload workload = row.make();
      weft::testing::list_code(row.name, workload.graph, workload.options("cpu"));
    }
} catch (const std::exception& error) {
  std::fprintf(stderr, "list-models: %s\n", error.what());
  return 1;
}
