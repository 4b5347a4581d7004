#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <ingot/ingot.hpp>

#include "bindings.hpp"

namespace nb = nanobind;
using namespace ingot;

void bind_generation(nb::module_& module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  constexpr auto self = nb::rv_policy::none;
  nb::class_<Request>(module, "Request")
      .def(nb::init<const Tokens&, int64_t>())
      .def("sampling", &Request::sampling, self)
      .def("stop_tokens", &Request::stop_tokens, self)
      .def("input", &Request::input, self);

  nb::class_<TokenEvent>(module, "TokenEvent")
      .def_ro("request", &TokenEvent::request)
      .def_ro("token", &TokenEvent::token)
      .def_ro("finish", &TokenEvent::finish)
      .def_prop_ro("error", [](const TokenEvent& event) { return nb::bytes(event.error.data(), event.error.size()); });

  nb::class_<Generator>(module, "Generator")
      .def(nb::init<const Engine&, const Options&>(), WithoutGil())
      .def("submit", &Generator::submit)
      .def("cancel", &Generator::cancel)
      .def("step", &Generator::step, WithoutGil())
      .def("describe", &Generator::describe);
}
