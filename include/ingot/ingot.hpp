// Ingot for C++11 and later: ownership and exceptions over ingot.h, whose comments say what each call does.
#ifndef INGOT_INGOT_HPP
#define INGOT_INGOT_HPP

#include <ingot/cxx/engine.hpp>
#include <ingot/cxx/generation.hpp>
#include <ingot/cxx/network.hpp>
#include <ingot/cxx/options.hpp>
#include <ingot/cxx/tensor.hpp>

#endif
