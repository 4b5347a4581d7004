#pragma once

#include "descriptors.hpp"
#include "formula.hpp"

namespace ingot::cudnn {

Term activated(Term x, const cudnnActivationStruct& activation);

}  // namespace ingot::cudnn
