// ingot.tensorrt._native: NvInfer.h under the names that TensorRT has in Python.

#include <sstream>

#include "binding.hpp"

namespace nvinfer1::python {
namespace {

struct Parameter {
  std::string name;
  std::optional<std::string> otherwise;
};

nb::object default_of(const std::string& text) {
  if (text.empty()) return nb::none();
  return std::isdigit(text[0]) ? nb::object(nb::int_(std::stoi(text))) : nb::str(text.c_str());
}

}  // namespace

nb::object make_method(const char* name, std::string_view parameters, Invoke invoke) {
  std::vector<Parameter> all;
  std::istringstream words{std::string(parameters)};
  for (std::string word; words >> word;) {
    const size_t sign = word.find('=');
    all.push_back(
        {word.substr(0, sign), sign == std::string::npos ? std::nullopt : std::optional(word.substr(sign + 1))});
  }
  const auto method = [name, all, invoke = std::move(invoke)](nb::handle self, const nb::args& positional,
                                                              const nb::kwargs& named) {
    Call call = {self, name};
    std::vector<nb::handle> arguments(positional.begin(), positional.end());
    size_t used = 0;
    for (size_t place = arguments.size(); place < all.size(); ++place) {
      const auto& [parameter, otherwise] = all[place];
      const bool is_named = named.contains(parameter.c_str());
      if (!is_named && !otherwise) nb::raise_type_error("%s() needs the argument %s", name, parameter.c_str());
      arguments.push_back(call.temporary(is_named ? nb::object(named[parameter.c_str()]) : default_of(*otherwise)));
      used += is_named;
    }
    if (arguments.size() > all.size() || used < named.size())
      nb::raise_type_error("%s() was given an argument that it does not take", name);
    nb::object result = invoke(call, arguments);
    raise_from_callbacks();
    return result;
  };
  return nb::cpp_function(method, nb::name(name), nb::is_method());
}

nb::handle make_class(nb::module_& module, const char* name, const char* base) {
  const nb::object type = helper("make_class")(name, nb::hasattr(module, base) ? module.attr(base) : helper(base));
  module.attr(name) = type;
  return type.inc_ref();
}

nb::handle make_enumeration(nb::handle scope, const char* name, const char* names) {
  const nb::object type = helper("make_enumeration")(name, names);
  scope.attr(name) = type;
  return type.inc_ref();
}

}  // namespace nvinfer1::python

NB_MODULE(_native, module) {
  using namespace nvinfer1::python;
  // Daemon threads and interactive sessions leave objects alive at exit, which is no fault.
  nb::set_leak_warnings(false);
  bind_runtime(module);
  bind_layers(module);
  bind_network(module);
  bind_builder(module);
  bind_refitter(module);
  bind_plugins(module);
}
