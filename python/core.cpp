// ingot._core: the C++ API as it is. What makes it pleasant from Python is written in Python.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <ingot/ingot.hpp>

#include "bindings.hpp"

namespace nb = nanobind;
using namespace ingot;

namespace {

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using HostBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using AttributeValue = std::variant<int64_t, double, std::string, Tensor, std::vector<int64_t>, std::vector<double>,
                                    std::vector<std::string>>;
using AllocateOutput = std::function<uintptr_t(size_t output, const Shape& shape)>;

// Addresses and streams reach Python as integers, in PyTorch as here.
void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

nb::bytes bytes_of(const std::string& data) { return nb::bytes(data.data(), data.size()); }

/// A message may hold names from a model, which need not be UTF-8.
nb::str lenient(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("ingot._errors").attr("error_type")(error.status());
    PyErr_SetObject(type.ptr(), lenient(error.what()).ptr());
  }
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_static(
          "wrap",
          [](DataType type, const Shape& shape, const HostBytes& bytes) {
            return Tensor::wrap(type, shape, bytes.data());
          },
          nb::keep_alive<0, 3>())
      .def_prop_ro("type", &Tensor::type)
      .def_prop_ro("shape", &Tensor::shape)
      .def("view", [](const Tensor& tensor) {
        return nb::ndarray<nb::numpy, uint8_t>(tensor.data(), {tensor.bytes()}, nb::find(tensor));
      });
}

void bind_network(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def(nb::init<>())
      .def_prop_ro("name", &Value::name)
      .def_prop_ro("type", &Value::type)
      .def_prop_ro("shape", &Value::shape)
      .def_prop_ro("shape_text", &Value::shape_text);

  nb::class_<Attribute>(module, "Attribute")
      .def("__init__", [](Attribute* self, const std::string& name, const AttributeValue& value) {
        std::visit([&](const auto& held) { new (self) Attribute(name, held); }, value);
      });

  nb::class_<Network>(module, "Network")
      .def(nb::init<>())
      .def("parse_file", &Network::parse_file, WithoutGil())
      .def(
          "parse_memory",
          [](Network& network, const HostBytes& model, const std::string& folder) {
            network.parse_memory(model.data(), model.size(), folder);
          },
          nb::arg(), nb::arg() = "", WithoutGil())
      .def("connect", &Network::connect)
      .def("fix_input", &Network::fix_input)
      .def("allow_late_planning", &Network::allow_late_planning)
      .def("fix_rank", &Network::fix_rank)
      .def("add_input",
           [](Network& network, const std::string& name, DataType type,
              const std::vector<std::variant<int64_t, std::string>>& shape) {
             std::vector<Size> sizes;
             for (const auto& size : shape) std::visit([&](const auto& held) { sizes.emplace_back(held); }, size);
             return network.add_input(name, type, sizes);
           })
      .def("add_constant", &Network::add_constant)
      .def("add_weight", &Network::add_weight)
      .def("make_refittable", nb::overload_cast<>(&Network::make_refittable))
      .def("make_refittable", nb::overload_cast<const std::string&>(&Network::make_refittable))
      .def("add",
           [](Network& network, const std::string& domain, const std::string& type, const std::string& name,
              const std::vector<Value>& inputs, const std::vector<Attribute>& attributes, size_t results) {
             return network.add(Node(type, attributes).name(name).opset(domain, 0), inputs, results);
           })
      .def("add_output", &Network::add_output)
      .def("name_value", &Network::name_value)
      .def("inputs", &Network::inputs)
      .def("outputs", &Network::outputs)
      .def("result_names", &Network::result_names)
      .def("find", &Network::find)
      .def("describe_nodes", &Network::describe_nodes)
      .def("describe", &Network::describe);
}

void bind_options(nb::module_& module) {
  constexpr auto self = nb::rv_policy::none;
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("device", &Options::device, self)
      .def("threads", &Options::threads, self)
      .def("precision", &Options::precision, self)
      .def("weights", &Options::weights, self)
      .def("tuning", &Options::tuning, self)
      .def("generation_limits", &Options::generation_limits, self)
      .def("add_target", &Options::add_target, self)
      .def("shape", &Options::shape, self)
      .def("memory_limit", &Options::memory_limit, self)
      .def("samples", &Options::samples, self)
      .def("calibration_method", &Options::calibration_method, self)
      .def("calibration_cache",
           [](Options& options, const nb::bytes& text) { options.calibration_cache({text.c_str(), text.size()}); })
      .def("range", &Options::range, self)
      .def("default_range", &Options::default_range, self)
      .def("pin_precision", &Options::pin_precision, self)
      .def("max_error", &Options::max_error, self)
      .def("note", &Options::note, self)
      .def("replan", &Options::replan, self)
      .def("on_log", &Options::on_log, self)
      .def("on_progress", &Options::on_progress, self);
}

void enqueue(Context& context, const std::vector<Shape>& shapes, const std::vector<uintptr_t>& addresses,
             const AllocateOutput& allocate, uintptr_t stream, bool waits) {
  std::vector<const void*> inputs;
  for (size_t input = 0; input < shapes.size(); ++input) {
    context.set_input_shape(input, shapes[input]);
    inputs.push_back(pointer(addresses.at(input)));
  }
  // The context keeps only a reference, which the next call replaces before it is used.
  context.set_output_allocator(
      [&](size_t output, const Shape& shape, size_t) { return pointer(allocate(output, shape)); });
  const std::vector<void*> outputs(ingot_engine_output_count(context.engine().handle()));
  (context.*(waits ? &Context::execute : &Context::enqueue))(inputs, outputs, pointer(stream));
}

void make_context(Context* self, const Engine& engine, const Options::Log& log) {
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  const auto main_id = nb::cast<unsigned long>(main_thread.attr("ident"));
  Context context(engine);
  // Python runs signal handlers on its main thread alone, so the others need not take the GIL to look.
  context.on_log(log).cancel_if([main_id] {
    if (PyThread_get_thread_ident() != main_id) return false;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return false;
  });
  new (self) Context(std::move(context));
}

void bind_engine(nb::module_& module) {
  nb::class_<Engine>(module, "Engine")
      .def_static("build", &Engine::build, WithoutGil())
      .def_static("load", &Engine::load, WithoutGil())
      .def_static(
          "load_memory",
          [](const HostBytes& file, const Options& options) {
            return Engine::load_memory(file.data(), file.size(), options);
          },
          WithoutGil())
      .def("save", &Engine::save, WithoutGil())
      .def("rebuild", &Engine::rebuild, WithoutGil())
      .def("weights", &Engine::weights)
      .def("weight",
           [](const Engine& engine, const std::string& name) {
             const Tensor value = engine.weight(name);
             return value ? std::optional(value) : std::nullopt;
           })
      .def("refit", &Engine::refit, WithoutGil())
      .def("refit_file", &Engine::refit_file, WithoutGil())
      .def(
          "refit_memory",
          [](const Engine& engine, const HostBytes& file) { engine.refit_memory(file.data(), file.size()); },
          WithoutGil())
      .def("without_weights", &Engine::without_weights, WithoutGil())
      .def("serialize", [](const Engine& engine) { return bytes_of(engine.serialize()); })
      .def("calibration_cache", [](const Engine& engine) { return bytes_of(engine.calibration_cache()); })
      .def(
          "synchronize", [](const Engine& engine, uintptr_t stream) { engine.synchronize(pointer(stream)); },
          WithoutGil())
      .def("inputs", &Engine::inputs)
      .def("outputs", &Engine::outputs)
      .def("default_shape", &Engine::default_shape)
      .def("note", &Engine::note)
      .def("device", &Engine::device)
      .def("is_deferred", &Engine::is_deferred)
      .def("describe", &Engine::describe);

  nb::class_<Context>(module, "Context")
      .def("__init__", make_context, nb::arg(), nb::arg().none() = nb::none())
      .def("run", &Context::run, WithoutGil())
      .def("set_input_shape", &Context::set_input_shape)
      .def("output_shape", &Context::output_shape)
      .def("enqueue", enqueue, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg() = false, WithoutGil())
      .def("wait", &Context::wait, WithoutGil())
      .def("check", &Context::check, WithoutGil())
      .def("time", &Context::time, WithoutGil())
      .def("profile", &Context::profile, WithoutGil());
}

}  // namespace

NB_MODULE(_core, module) {
  // Daemon threads and interactive sessions leave objects alive at exit, which is no fault.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.def("version", version);
  module.def("type_name", type_name);
  module.def("is_engine_file", is_engine_file);
  module.def(
      "address_in_dlpack",
      [](const nb::ndarray<nb::ro, nb::c_contig>& array) { return reinterpret_cast<uintptr_t>(array.data()); },
      nb::arg().noconvert());
  bind_tensor(module);
  bind_network(module);
  bind_options(module);
  bind_engine(module);
  bind_operators(module);
  bind_generation(module);
}
