// The extension module. It is private: the package in ../ingot gives it a Python face.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "conversions.h"
#include "ingot/ingot.h"
#include "options.h"
#include "vision.h"

namespace ingot::python {
namespace {

void bind_errors_and_log(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& failure) {
          PyErr_SetObject(static_cast<PyObject*>(type), to_text(failure.what()).ptr());
        }
      },
      error.ptr());

  set_log_sink([](Severity severity, std::string_view message) {
    const nb::gil_scoped_acquire lock;
    const char* level = severity == Severity::warning ? "warning"
                        : severity == Severity::note  ? "info"
                                                      : "debug";
    try {
      nb::module_::import_("logging").attr("getLogger")("ingot").attr(level)(to_text(message));
    } catch (nb::python_error& failure) {
      failure.discard_as_unraisable("Ingot's log");
    }
  });
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { set_log_sink(nullptr); }, WithoutGil()));
}

auto described(const std::vector<Binding>& bindings) {
  std::vector<std::tuple<std::string, std::string_view, Shape, Shape>> list;
  for (const Binding& binding : bindings)
    list.emplace_back(binding.name, to_string(binding.type), binding.shape, binding.default_shape);
  return list;
}

void bind_engine(nb::module_& module) {
  nb::class_<Engine>(module, "Engine")
      .def_static("open",
                  [](const std::filesystem::path& model, const nb::dict& keywords) {
                    return without_gil([&, options = to_options(keywords)] {
                      return Engine::open(model, options);
                    });
                  })
      .def_static("deserialize",
                  [](const nb::bytes& plan, const nb::dict& keywords) {
                    return without_gil([bytes = contents(plan), options = to_options(keywords)] {
                      return Engine::deserialize(bytes.data(), bytes.size(), options);
                    });
                  })
      .def_static("from_onnx",
                  [](const nb::bytes& model, const nb::dict& keywords) {
                    return without_gil([bytes = contents(model), options = to_options(keywords)] {
                      return Engine::build(Network::from_onnx(bytes), options);
                    });
                  })
      .def("serialize",
           [](const Engine& engine) {
             const std::string plan = without_gil([&] { return engine.serialize(); });
             return nb::bytes(plan.data(), plan.size());
           })
      .def(
          "save",
          [](const Engine& engine, const std::filesystem::path& path) {
            vision::Settings::stored_in(engine).check_against(engine);
            engine.save(path);
          },
          WithoutGil())
      .def("metadata",
           [](const Engine& engine) {
             nb::dict entries;
             for (const auto& [key, value] : engine.metadata())
               entries[to_text(key)] = to_text(value);
             return entries;
           })
      .def("create_context", &Engine::create_context, WithoutGil())
      .def("inputs", [](const Engine& engine) { return described(engine.inputs()); })
      .def("outputs", [](const Engine& engine) { return described(engine.outputs()); })
      .def("device", [](const Engine& engine) { return to_string(engine.device()); })
      .def("device_name", &Engine::device_name)
      .def("precision", [](const Engine& engine) { return to_string(engine.precision()); })
      .def("from_cache", &Engine::from_cache);
}

void bind_context(nb::module_& module) {
  module.def(
      "locate",
      [](const std::string& name, nb::handle array, bool must_write) {
        ReadableArray readable;
        WritableArray writable;
        if (must_write ? !nb::try_cast(array, writable, false)
                       : !nb::try_cast(array, readable, false))
          throw Error("the array for '" + name +
                      "' must be dense and row-major, and for an output writable");
        const Tensor view = view_of(name, must_write ? ReadableArray(writable) : readable);
        return std::tuple(reinterpret_cast<uintptr_t>(view.data()), view.bytes(),
                          to_string(view.type()), view.shape());
      },
      "The address, bytes, type and shape of an array or a DLPack capsule.");

  nb::class_<Context>(module, "Context")
      .def("run",
           [](Context& context, const ByName<ReadableArray>& inputs) {
             ByName<NumpyArray> outputs;
             for (const auto& [name, tensor] :
                  without_gil([&] { return context.run(views_of(inputs)); }))
               outputs[name] = to_numpy(tensor);
             return outputs;
           })
      .def("bind", [](Context& context, const std::string& name,
                      uintptr_t address) { context.bind(name, reinterpret_cast<void*>(address)); })
      .def("set_shape", &Context::set_shape)
      .def("shape", &Context::shape, WithoutGil())
      .def("max_shape", &Context::max_shape, WithoutGil())
      .def("result_shape", &Context::result_shape, WithoutGil())
      .def(
          "enqueue",
          [](Context& context, uintptr_t stream) {
            context.enqueue(reinterpret_cast<void*>(stream));
          },
          WithoutGil())
      .def(
          "synchronize",
          [](Context& context, uintptr_t stream) {
            context.synchronize(reinterpret_cast<void*>(stream));
          },
          WithoutGil());
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) {
  using namespace ingot::python;
  // A daemon thread may still hold an engine when the interpreter ends.
  nb::set_leak_warnings(false);
  module.def("version", &ingot::version);
  module.def("cuda_device_count", &ingot::cuda_device_count, WithoutGil());
  bind_errors_and_log(module);
  bind_context(module);
  bind_engine(module);
  bind_vision(module);
}
