#pragma once

#include "cpu/builder.hpp"

// The injective ops that a term cannot express. Each adds the passes that fill `to`.
namespace ingot::cpu {

void concat(Builder& builder, const std::vector<Lazy>& parts, int64_t axis, const Array& to);
/// Negative amounts crop, and the sizes of `to` imply the amounts at the far ends.
void pad(Builder& builder, const Lazy& x, const Lazy& filler, const Ints& before, const Array& to);
/// `to` is dense, and holds its elements as `data` does.
void gather(Builder& builder, const Array& data, const Lazy& indices, int64_t axis, const Array& to);

}  // namespace ingot::cpu
