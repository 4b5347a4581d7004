#pragma once

#include "base/error.hpp"
#include "graph/dim.hpp"

namespace ingot {

/// Thrown where a number is needed for a size that is free, so that a caller who can fix that size may try again.
struct FreeSizeError : Error {
  Dim size;

  explicit FreeSizeError(const Dim& free)
      : Error(Fault::unsupported, text("expected a fixed size, but found {}", free)), size(free) {}
};

}  // namespace ingot
