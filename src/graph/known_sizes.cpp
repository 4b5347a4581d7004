#include "graph/known_sizes.hpp"

namespace ingot {

std::optional<Shape> known_sizes(Value /*value*/) { return std::nullopt; }

Value fold_sizes(const Op& /*op*/, const Values& /*inputs*/) { return {}; }

}  // namespace ingot
