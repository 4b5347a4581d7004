find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS trtexec/*.cpp)
add_executable(ingot_trtexec ${sources})
ingot_unite_by_folder(ingot_trtexec)
target_link_libraries(ingot_trtexec PRIVATE ingot_commands ingot_cuda_client Threads::Threads)
target_include_directories(ingot_trtexec PRIVATE include)
set_target_properties(ingot_trtexec PROPERTIES OUTPUT_NAME ingot-trtexec)

# The same folder as is installed, for those who want the program under TensorRT's name.
set(alias_folder ${PROJECT_BINARY_DIR}/libexec/ingot/tensorrt)
file(MAKE_DIRECTORY ${alias_folder})
file(CREATE_LINK ../../../bin/ingot-trtexec ${alias_folder}/trtexec SYMBOLIC)

ingot_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/library)
add_library(ingot_tensorrt SHARED ${sources})
ingot_unite_by_folder(ingot_tensorrt)
add_library(ingot::tensorrt ALIAS ingot_tensorrt)
target_include_directories(ingot_tensorrt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE library)
target_compile_definitions(ingot_tensorrt PRIVATE INGOT_TENSORRT_VERSION=10)
target_link_libraries(ingot_tensorrt PRIVATE ingot ingot_cuda_client ingot::json ingot::protozero ingot_warnings Threads::Threads ${CMAKE_DL_LIBS})
# Little of a call's time is spent here, and more optimisation would double the time to compile.
target_compile_options(ingot_tensorrt PRIVATE -O1)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
target_link_options(ingot_tensorrt PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
# Programs record this name, not TensorRT's, so neither library is ever loaded for the other. The version must rise
# with any change to the members or the virtual functions of a class in include/.
set_target_properties(ingot_tensorrt PROPERTIES SOVERSION 2 EXPORT_NAME tensorrt LINK_DEPENDS ${exports}
                                                BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

# trtexec opens it for plugins.
add_dependencies(ingot_trtexec ingot_tensorrt)

include(prefixes.cmake)
ingot_make_tensorrt_folder(${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tensorrt ../bin)
