# The Python package. pip builds it into a wheel; `make test` builds it for the Python in .venv.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND OR NOT nanobind_ROOT)
    return()
  endif()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are not written to be joined.
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(ingot_python NB_SUPPRESS_WARNINGS core.cpp generation.cpp operators.cpp)
target_link_libraries(ingot_python PRIVATE ingot::ingot ingot_warnings)
set_target_properties(ingot_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

# The package's folder is laid out as a prefix, so the command finds the library as it does elsewhere.
set(package COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ingot_python LIBRARY DESTINATION ingot ${package})
install(TARGETS ingot LIBRARY DESTINATION ingot/${CMAKE_INSTALL_LIBDIR} ${package} NAMELINK_SKIP)
install(TARGETS ingot_cli RUNTIME DESTINATION ingot/bin ${package})
install(DIRECTORY ingot DESTINATION . ${package} PATTERN __pycache__ EXCLUDE)

if(TARGET ingot_triton)
  add_dependencies(ingot_python ingot_onnxruntime ingot_triton)
  install(TARGETS ingot_onnxruntime LIBRARY DESTINATION ingot/${CMAKE_INSTALL_LIBDIR} ${package})
  install(TARGETS ingot_triton LIBRARY DESTINATION ingot/${CMAKE_INSTALL_LIBDIR}/triton/ingot ${package})
endif()

if(TARGET ingot_tensorrt)
  file(GLOB sources CONFIGURE_DEPENDS tensorrt/*.cpp)
  nanobind_add_module(ingot_python_tensorrt NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
  target_link_libraries(ingot_python_tensorrt PRIVATE ingot::tensorrt ingot_warnings)
  target_compile_definitions(ingot_python_tensorrt PRIVATE INGOT_TENSORRT_VERSION=10)
  # Optimising so many small functions would treble the time to compile, and save only a little of each call.
  target_compile_options(ingot_python_tensorrt PRIVATE -O0 -Wno-subobject-linkage)
  set_target_properties(ingot_python_tensorrt PROPERTIES OUTPUT_NAME _native UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                                                         INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
  add_dependencies(ingot_python ingot_python_tensorrt)
  install(TARGETS ingot_python_tensorrt LIBRARY DESTINATION ingot/tensorrt ${package})
  install(TARGETS ingot_tensorrt LIBRARY DESTINATION ingot/${CMAKE_INSTALL_LIBDIR} ${package} NAMELINK_SKIP)
endif()
