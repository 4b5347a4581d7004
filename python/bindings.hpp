#pragma once

#include <nanobind/nanobind.h>

// The parts of ingot._core that have files of their own.
void bind_operators(nanobind::module_& module);
void bind_generation(nanobind::module_& module);
