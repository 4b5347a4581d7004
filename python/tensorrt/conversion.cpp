#include "conversion.hpp"

namespace nvinfer1::python {
namespace {

nb::object checked(PyObject* made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

void require_instance(nb::handle value, nb::handle type) {
  if (!nb::isinstance(value, type))
    nb::raise_type_error("expected %s, but found %s", nb::type_name(type).c_str(), nb::inst_name(value).c_str());
}

}  // namespace

nb::object helper(const char* name) {
  static const nb::handle values = nb::module_::import_("ingot.tensorrt._values").release();
  static const nb::handle interfaces = nb::module_::import_("ingot.tensorrt._interfaces").release();
  return nb::hasattr(values, name) ? values.attr(name) : interfaces.attr(name);
}

int64_t integer_from(nb::handle value) { return nb::cast<int64_t>(checked(PyNumber_Index(value.ptr()))); }

int64_t enumerator_from(nb::handle value, nb::handle type) {
  if (nb::isinstance<nb::str>(value)) return integer_from(type.attr(value));
  if (nb::isinstance(value, helper("Enumeration"))) require_instance(value, type);
  return integer_from(value);
}

void* address_from(nb::handle value) {
  // The pointers and streams of PyCUDA and cuda-python convert to int.
  return value.is_none() ? nullptr : reinterpret_cast<void*>(nb::cast<uintptr_t>(nb::int_(value)));
}

const char* text_from(nb::handle value, Call& call) {
  if (value.is_none()) return nullptr;
  const nb::object& text = call.temporary(checked(PyOS_FSPath(value.ptr())));
  return call.subject =
             nb::isinstance<nb::bytes>(text) ? nb::borrow<nb::bytes>(text).c_str() : nb::cast<const char*>(text);
}

Dims dims_from(nb::handle value) {
  Dims dims = {};
  for (const nb::handle size : value) {
    if (dims.nbDims == Dims::MAX_DIMS) throw nb::value_error("Dims hold at most 8 sizes");
    dims.d[dims.nbDims++] = integer_from(size);
  }
  return dims;
}

Permutation permutation_from(nb::handle value) {
  const Dims given = dims_from(value);
  Permutation permutation = {};
  for (int32_t axis = 0; axis < Dims::MAX_DIMS; ++axis)
    permutation.order[axis] = axis < given.nbDims ? static_cast<int32_t>(given.d[axis]) : axis;
  return permutation;
}

Weights weights_from(nb::handle value, Call& call) {
  if (value.is_none()) return {};
  const nb::object type = helper("Weights");
  const nb::object weights = nb::isinstance(value, type) ? nb::borrow(value) : type(value);
  call.keep(weights, weights);
  return {from_python<DataType>(weights.attr("dtype"), call), address_from(weights.attr("_address")),
          integer_from(weights.attr("size"))};
}

Bytes bytes_from(nb::handle value, Call& call) {
  if (value.is_none()) return {};
  const Py_buffer* view =
      PyMemoryView_GET_BUFFER(call.temporary(checked(PyMemoryView_GetContiguous(value.ptr(), PyBUF_READ, 'C'))).ptr());
  return {view->buf, static_cast<size_t>(view->len)};
}

const PluginFieldCollection* fields_from(nb::handle value, Call& call) {
  auto& fields = call.temporary(std::vector<PluginField>());
  for (const nb::handle field : value.is_none() ? nb::list() : nb::list(value)) {
    fields.emplace_back(text_from(field.attr("name"), call), bytes_from(field.attr("data"), call).data,
                        from_python<PluginFieldType>(field.attr("type"), call),
                        from_python<int32_t>(field.attr("size"), call));
  }
  return &call.temporary(PluginFieldCollection{static_cast<int32_t>(fields.size()), fields.data()});
}

void* object_from(nb::handle value, nb::handle type) {
  if (value.is_none()) return nullptr;
  require_instance(value, type);
  return address_from(value.attr("_address"));
}

nb::object text_to_python(const char* text) {
  // Names from a model need not be UTF-8.
  return text ? checked(PyUnicode_DecodeUTF8(text, std::ssize(std::string_view(text)), "replace")) : nb::none();
}

nb::object dims_to_python(const Dims& dims) {
  return dims.nbDims < 0 ? helper("InvalidDims")()
                         : helper("Dims")(to_python(std::vector(dims.d, dims.d + dims.nbDims)));
}

nb::object weights_to_python(const Weights& weights) {
  return helper("read_weights")(to_python(weights.type), to_python(weights.values), weights.count);
}

nb::object fields_to_python(const PluginFieldCollection* fields) {
  nb::object all = helper("PluginFieldCollection")();
  for (int32_t index = 0; fields && index < fields->nbFields; ++index) {
    const PluginField& field = fields->fields[index];
    all.attr("append")(
        helper("read_field")(to_python(field.name), to_python(field.data), to_python(field.type), field.length));
  }
  return all;
}

nb::object memory_to_python(std::unique_ptr<IHostMemory> memory) {
  if (!memory) return nb::none();
  return helper("IHostMemory")(checked(PyMemoryView_FromMemory(static_cast<char*>(memory->data()),
                                                               static_cast<Py_ssize_t>(memory->size()), PyBUF_READ)));
}

nb::object object_to_python(void* address, nb::handle type, nb::handle owner, void (*destroy)(void*) noexcept) {
  if (!address) return nb::none();
  return type.attr("_at")(to_python(address), owner, destroy ? nb::object(nb::capsule(address, destroy)) : nb::none());
}

}  // namespace nvinfer1::python
