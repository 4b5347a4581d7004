#pragma once

#include "engine/file/container.hpp"
#include "plan/plan.hpp"

// Only the build that wrote a plan reads it, so this encoding may change freely: it is each struct's members in order.
namespace ingot {

std::string encode_plan_set(const PlanSet& set, BlobTable& blobs);
PlanSet decode_plan_set(std::string_view data, const Container& container);

}  // namespace ingot
