#pragma once

#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "callbacks.hpp"

// Every function has the same type in nanobind's eyes, which keeps several hundred of them quick to compile.
namespace nvinfer1::python {

using Invoke = std::function<nb::object(Call& call, std::span<const nb::handle> arguments)>;

/// `parameters` are names between spaces. "name=" defaults to None, and "name=X" to a number or an enumerator.
nb::object make_method(const char* name, std::string_view parameters, Invoke invoke);

/// Makes a class of the module. `base` may be one that the module has already, or a helper.
nb::handle make_class(nb::module_& module, const char* name, const char* base);

/// `names` are C++'s, between commas, and count from 0 unless they say otherwise.
nb::handle make_enumeration(nb::handle scope, const char* name, const char* names);

template <typename Enum>
void bind_enumeration(nb::handle scope, const char* name, const char* names = listEnumerators(Enum())) {
  python_class<Enum> = make_enumeration(scope, name, names);
}

template <typename Self, typename Result, typename... Parameters>
struct Signature {
  template <typename Function>
  static Invoke wrap(Function function, bool blocks) {
    return [=](Call& call, std::span<const nb::handle> given) {
      if (given.size() != sizeof...(Parameters)) nb::raise("%s is bound with the wrong names", call.name);
      auto arguments = convert(call, given, std::index_sequence_for<Parameters...>());
      const auto invoke = [&]() -> Result {
        std::optional<nb::gil_scoped_release> released;
        if (blocks) released.emplace();
        return std::apply(function, arguments);
      };
      if constexpr (std::is_void_v<Result>) {
        return invoke(), nb::none();
      } else {
        return to_python(invoke(), call.self);
      }
    };
  }

  template <size_t... places>
  static std::tuple<Self&, Passed<Parameters>...> convert(Call& call,
                                                          [[maybe_unused]] std::span<const nb::handle> given,
                                                          std::index_sequence<places...>) {
    return {from_python<Self&>(call.self, call), from_python<Passed<Parameters>>(given[places], call)...};
  }
};

template <typename Self, typename Result, typename Base, typename... Parameters>
Signature<Self, Result, Parameters...> signature_of(Result (Base::*)(Parameters...));
template <typename Self, typename Result, typename Base, typename... Parameters>
Signature<Self, Result, Parameters...> signature_of(Result (Base::*)(Parameters...) const);
template <typename Self, typename Result, typename... Parameters>
Signature<Self, Result, Parameters...> signature_of(Result (*)(Self&, Parameters...));

/// A function is a member of `Self`, or a pointer to one that takes a `Self&` first.
template <typename Self>
class Class {
 public:
  Class(nb::module_& module, const char* name, const char* base = "Object")
      : type_(python_class<Self> = make_class(module, name, base)) {}

  template <typename Function>
  Class& method(const char* name, Function function, const char* parameters = "") {
    return set(name, make_method(name, parameters, wrap(function, false)));
  }

  /// Other Python threads run meanwhile.
  template <typename Function>
  Class& blocking(const char* name, Function function, const char* parameters = "") {
    return set(name, make_method(name, parameters, wrap(function, true)));
  }

  template <typename Getter>
  Class& property(const char* name, Getter get) {
    return set(name, nb::builtins()["property"](make_method(name, "", wrap(get, false))));
  }

  template <typename Getter, typename Setter>
  Class& property(const char* name, Getter get, Setter put) {
    return set(name, nb::builtins()["property"](make_method(name, "", wrap(get, false)),
                                                make_method(name, "value", wrap(put, false))));
  }

  Class& set(const char* name, nb::handle value) {
    nb::setattr(type_, name, value);
    return *this;
  }

 private:
  template <typename Function>
  static Invoke wrap(Function function, bool blocks) {
    return decltype(signature_of<Self>(function))::wrap(function, blocks);
  }

  nb::handle type_;
};

/// The getter and the setter of a property.
#define INGOT_ACCESSORS(Type, Name) &Type::get##Name, &Type::set##Name

void bind_layers(nb::module_& module);
void bind_network(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_refitter(nb::module_& module);
void bind_plugins(nb::module_& module);

}  // namespace nvinfer1::python
