#pragma once

#include "weft/value.h"

namespace weft::detail {

/// Non-maximum suppression in each of some groups, for `boxes` of [groups, count, 4] and `scores` and
/// `is_candidate` of [groups, count]. A group keeps at most `limit` boxes, which is no more than `bound`. It
/// returns a pair of i64s for each, the group and the position.
Value suppress(const Value& boxes, const Value& scores, const Value& is_candidate, const Value& threshold,
               const Value& limit, int64_t bound);

}  // namespace weft::detail
