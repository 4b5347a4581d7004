// Custom operators, as operators.h has them. ingot/_operators.py keeps their users from the raw addresses.

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <ingot/operators.hpp>

#include "bindings.hpp"

namespace nb = nanobind;
using namespace ingot;

namespace {

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
ingot_rule* rule_at(uintptr_t address) { return reinterpret_cast<ingot_rule*>(address); }

nb::tuple describe_array(const ingot_array& array) {
  return nb::make_tuple(array.dtype, Array(array).shape(), address_of(array.data), array.bytes);
}

nb::list describe_arrays(const ingot_array* arrays, size_t count) {
  nb::list described;
  for (size_t index = 0; index < count; ++index) described.append(describe_array(arrays[index]));
  return described;
}

/// `user` is a Python object with a method for each callback, which gets the attributes, the inputs and `more`.
template <typename More>
const char* call_method(void* user, const char* name, const ingot_call& call, const More& more) {
  static thread_local std::string message;
  const nb::gil_scoped_acquire gil;
  try {
    nb::dict attributes;
    for (size_t index = 0; index < call.attribute_count; ++index) {
      attributes[call.attributes[index].name] = describe_array(call.attributes[index].value);
    }
    const nb::handle self(static_cast<PyObject*>(user));
    self.attr(name)(attributes, describe_arrays(call.inputs, call.input_count), *more());
    return nullptr;
  } catch (const nb::python_error& error) {
    // Ctrl-C and the like come out as themselves. Anything else becomes an error that names the node.
    if (!error.matches(PyExc_Exception)) detail::pending_exception() = std::current_exception();
    return (message = error.what()).c_str();
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

const char* call_infer(void* user, const ingot_call* call, ingot_rule* rule) {
  return call_method(user, "infer", *call, [&] { return nb::make_tuple(call->output_count, address_of(rule)); });
}

const char* call_host(void* user, const ingot_call* call) {
  return call_method(user, "host", *call,
                     [&] { return nb::make_tuple(describe_arrays(call->outputs, call->output_count)); });
}

const char* call_launch(void* user, const ingot_call* call) {
  return call_method(user, "launch", *call, [&] {
    return nb::make_tuple(describe_arrays(call->outputs, call->output_count), address_of(call->stream));
  });
}

void release_callbacks(void* user) {
  const nb::gil_scoped_acquire gil;
  Py_DECREF(static_cast<PyObject*>(user));
}

void register_callbacks(const std::string& domain, const std::string& type, nb::handle callbacks, bool host,
                        bool launch) {
  const ingot_operator table = {.struct_size = sizeof table,
                                .domain = domain.c_str(),
                                .type = type.c_str(),
                                .user = callbacks.ptr(),
                                .infer = call_infer,
                                .host = host ? call_host : nullptr,
                                .launch = launch ? call_launch : nullptr,
                                .release = release_callbacks};
  detail::check(ingot_operator_register(&table));
  callbacks.inc_ref();
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("register_operator", register_callbacks);
  module.def("unregister_operator", unregister_operator);
  module.def("load_plugin", load_plugin);
  module.def("rule_combine", [](uintptr_t rule, ingot_size_operation operation, ingot_size left, ingot_size right) {
    ingot_size result = 0;
    detail::check(ingot_rule_combine(rule_at(rule), operation, left, right, &result));
    return result;
  });
  module.def("rule_require_equal", [](uintptr_t rule, ingot_size left, ingot_size right, const char* meaning) {
    detail::check(ingot_rule_require_equal(rule_at(rule), left, right, meaning));
  });
  module.def("rule_add_output", [](uintptr_t rule, DataType type, const Shape& shape) {
    detail::check(ingot_rule_add_output(rule_at(rule), type, shape.data(), shape.size()));
  });
  module.def("rule_set_kernel",
             [](uintptr_t rule, const char* source, ingot_size blocks, int threads, const Shape& sizes) {
               detail::check(ingot_rule_set_kernel(rule_at(rule), source, blocks, threads, sizes.data(), sizes.size()));
             });
}
