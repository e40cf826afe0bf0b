#include <doctest/doctest.h>

#include "ops/table.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("compiled ops agree with the interpreter") {
  std::vector<Case> cases;
  for (size_t turn = 0; const Op& op : table()) {
    const auto add = [&](DType type, const Layout& layout) {
      INFO(op.name, " of ", name_of(type));
      CHECK_NOTHROW(cases.push_back(
          op.against_interpreter(name_of(type), op.function(type), op.operands(type, layout))));
    };
    for (size_t i = 0; i < op.layouts.size(); ++i) {
      if (i == 0 || op.is_crossed)
        for (const DType type : op.types) add(type, op.layouts[i]);
      else
        add(op.types[turn++ % op.types.size()], op.layouts[i]);
    }
  }
  MESSAGE(cases.size(), " cases");
  check_dealt(cases);
}
