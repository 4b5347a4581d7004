#pragma once

#include <NvInfer.h>
#include <nanobind/nanobind.h>

#include <memory>
#include <type_traits>
#include <vector>

// Between Python's values and those of NvInfer.h. An object of the library is a Python object with its address: see
// Object in ingot/tensorrt/_values.py.
namespace nvinfer1::python {

namespace nb = nanobind;

/// A name from ingot.tensorrt._values or ._interfaces.
nb::object helper(const char* name);

/// The Python class of an enumeration or of an interface. It is never freed.
template <typename T>
inline nb::handle python_class;

/// The addresses of all layers are those of their ILayer.
template <typename T>
using Root = std::conditional_t<std::is_base_of_v<ILayer, T>, ILayer, std::remove_const_t<T>>;

/// What the arguments of one call need.
struct Call {
  /// Keeps a value alive as long as the library's object that is being called, in place of any with the same key.
  void keep(nb::handle key, nb::handle value) const { self.attr("_keep")(key, value); }

  template <typename T>
  T& temporary(T value) {
    return *static_cast<T*>(temporaries.emplace_back(std::make_shared<T>(std::move(value))).get());
  }

  nb::handle self;
  const char* name = "";
  /// The latest argument that was text.
  const char* subject = "";
  std::vector<std::shared_ptr<void>> temporaries = {};
};

/// Anything with Python's buffer protocol.
struct Bytes {
  const void* data = nullptr;
  size_t size = 0;
};

int64_t integer_from(nb::handle value);
/// From a name, a number, or a member of that enumeration and of no other.
int64_t enumerator_from(nb::handle value, nb::handle type);
void* address_from(nb::handle value);
const char* text_from(nb::handle value, Call& call);
Dims dims_from(nb::handle value);
Permutation permutation_from(nb::handle value);
Weights weights_from(nb::handle value, Call& call);
Bytes bytes_from(nb::handle value, Call& call);
const PluginFieldCollection* fields_from(nb::handle value, Call& call);
/// Raises TypeError unless it is of that class.
void* object_from(nb::handle value, nb::handle type);

nb::object text_to_python(const char* text);
nb::object dims_to_python(const Dims& dims);
nb::object weights_to_python(const Weights& weights);
nb::object fields_to_python(const PluginFieldCollection* fields);
nb::object memory_to_python(std::unique_ptr<IHostMemory> memory);
/// With a function to destroy it, the Python object owns it.
nb::object object_to_python(void* address, nb::handle type, nb::handle owner, void (*destroy)(void*) noexcept);
/// Of its own class, or of one whose `type` is still ILayer's.
nb::object layer_to_python(ILayer* layer, nb::handle owner);

/// Those that programs implement have specialisations: see callbacks.hpp.
template <typename Interface>
struct Implemented : std::false_type {};

template <typename T>
inline constexpr bool is_vector = false;
template <typename T>
inline constexpr bool is_vector<std::vector<T>> = true;

template <typename T>
inline constexpr bool is_address = std::is_same_v<T, void*> || std::is_same_v<T, const void*> ||
                                   std::is_same_v<T, cudaStream_t> || std::is_same_v<T, cudaEvent_t>;

/// Interfaces are passed by reference, and all else by value.
template <typename T>
using Passed = std::conditional_t<std::is_polymorphic_v<std::remove_cvref_t<T>>, T, std::remove_cvref_t<T>>;

template <typename T>
T from_python(nb::handle value, Call& call) {
  using Pointee = std::remove_const_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_reference_v<T>) {
    if (value.is_none()) nb::raise_type_error("%s needs an object, but was given None", call.name);
    return *from_python<std::remove_reference_t<T>*>(value, call);
  } else if constexpr (std::is_same_v<T, nb::handle>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(enumerator_from(value, python_class<T>));
  } else if constexpr (std::is_same_v<T, bool>) {
    return static_cast<bool>(nb::bool_(value));
  } else if constexpr (std::is_integral_v<T>) {
    const int64_t integer = integer_from(value);
    if (!std::in_range<T>(integer)) throw nb::value_error("the integer is out of range");
    return static_cast<T>(integer);
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(static_cast<double>(nb::float_(value)));
  } else if constexpr (is_address<T>) {
    return static_cast<T>(address_from(value));
  } else if constexpr (std::is_same_v<T, const char*>) {
    return text_from(value, call);
  } else if constexpr (std::is_same_v<T, DimsHW>) {
    const Dims dims = dims_from(value);
    if (dims.nbDims != 2) nb::raise_type_error("%s needs two sizes", call.name);
    return {dims.d[0], dims.d[1]};
  } else if constexpr (std::is_same_v<T, Dims>) {
    return dims_from(value);
  } else if constexpr (std::is_same_v<T, Permutation>) {
    return permutation_from(value);
  } else if constexpr (std::is_same_v<T, Weights>) {
    return weights_from(value, call);
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return bytes_from(value, call);
  } else if constexpr (std::is_same_v<Pointee, PluginFieldCollection>) {
    return fields_from(value, call);
  } else if constexpr (is_vector<T>) {
    T items;
    for (const nb::handle item : value) items.push_back(from_python<typename T::value_type>(item, call));
    return items;
  } else if constexpr (Implemented<Pointee>::value) {
    return value.is_none() ? nullptr : Implemented<Pointee>::adapt(value, call);
  } else {
    auto* root = static_cast<Root<Pointee>*>(object_from(value, python_class<Root<Pointee>>));
    if constexpr (std::is_same_v<Pointee, Root<Pointee>>) {
      return root;
    } else {
      // A program may assign any class to a layer.
      if (root && !dynamic_cast<T>(root)) nb::raise_type_error("this kind of layer has no %s", call.name);
      return static_cast<T>(root);
    }
  }
}

template <typename T>
void destroy_object(void* address) noexcept {
  if constexpr (std::is_same_v<T, IPluginV3>) {
    delete static_cast<T*>(address);
  } else {
    static_cast<T*>(address)->destroy();
  }
}

/// An object that the library gives is kept valid by keeping `owner` alive.
template <typename T>
nb::object to_python(const T& value, nb::handle owner = nb::none()) {
  using Pointee = std::remove_const_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_base_of_v<nb::handle, T>) {
    return nb::borrow(value);
  } else if constexpr (std::is_enum_v<T>) {
    return python_class<T>(static_cast<int32_t>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (is_address<T>) {
    return nb::int_(reinterpret_cast<uintptr_t>(value));
  } else if constexpr (std::is_same_v<T, const char*>) {
    return text_to_python(value);
  } else if constexpr (std::is_base_of_v<Dims, T>) {
    return dims_to_python(value);
  } else if constexpr (std::is_same_v<T, Permutation>) {
    return helper("Permutation")(to_python(std::vector(std::begin(value.order), std::end(value.order))));
  } else if constexpr (std::is_same_v<T, Weights>) {
    return weights_to_python(value);
  } else if constexpr (std::is_same_v<Pointee, PluginFieldCollection>) {
    return fields_to_python(value);
  } else if constexpr (is_vector<T>) {
    nb::list items;
    for (const auto& item : value) items.append(to_python(item, owner));
    return items;
  } else if constexpr (std::is_same_v<Pointee, IHostMemory>) {
    return memory_to_python(std::unique_ptr<IHostMemory>(value));
  } else if constexpr (std::is_same_v<Pointee, ILayer>) {
    return layer_to_python(value, owner);
  } else if constexpr (Implemented<Pointee>::value) {
    return value ? Implemented<Pointee>::original(value) : nb::none();
  } else {
    // The library hands over what the program is to destroy through a pointer that is not const.
    constexpr bool is_handed_over =
        std::is_same_v<T, Pointee*> && (requires { value->destroy(); } || std::is_same_v<Pointee, IPluginV3>);
    Root<Pointee>* root = const_cast<Pointee*>(value);
    if constexpr (is_handed_over) return object_to_python(root, python_class<Pointee>, owner, destroy_object<Pointee>);
    return object_to_python(root, python_class<Pointee>, owner, nullptr);
  }
}

}  // namespace nvinfer1::python
