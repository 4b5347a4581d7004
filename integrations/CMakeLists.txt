# Plug-ins for programs that serve models. Each declares what it uses of its host's C interface, and links no part of it.
ingot_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/common)
add_library(ingot_integration STATIC ${sources})
ingot_unite_by_folder(ingot_integration)
target_include_directories(ingot_integration PUBLIC .)
target_link_libraries(ingot_integration PUBLIC ingot ingot_warnings PRIVATE ingot_cuda_client ingot::json ${CMAKE_DL_LIBS})
# Little of a run's time is spent here, and more optimisation would double the time to compile.
target_compile_options(ingot_integration PUBLIC -O1)

# Makes the module ingot_HOST, in a file called `name`, from the folder HOST. The other arguments are what it uses.
function(ingot_integration host name)
  ingot_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/${host})
  add_library(ingot_${host} MODULE ${sources})
  ingot_unite_by_folder(ingot_${host})
  target_link_libraries(ingot_${host} PRIVATE ingot_integration ${ARGN})
  set_target_properties(ingot_${host} PROPERTIES OUTPUT_NAME ${name})
  if(NOT WIN32)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    target_link_options(ingot_${host} PRIVATE LINKER:--version-script=${exports})
    # libingot may lie beside it, or in lib/ when this is in lib/triton/ingot/.
    set_target_properties(ingot_${host} PROPERTIES LINK_DEPENDS ${exports} BUILD_WITH_INSTALL_RPATH ON
                                                   INSTALL_RPATH "$ORIGIN;$ORIGIN/../..")
  endif()
endfunction()

ingot_integration(onnxruntime onnxruntime_ep_ingot ingot::protozero ingot::xxhash)

if(WIN32)
  set_target_properties(ingot_onnxruntime PROPERTIES PREFIX ""
                                                     LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
else()
  set_target_properties(ingot_onnxruntime PROPERTIES INSTALL_RPATH $ORIGIN)
  # Triton looks for NAME/libtriton_NAME.so under its folder of back ends.
  ingot_integration(triton triton_ingot ingot::json Threads::Threads)
  set_target_properties(ingot_triton PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/triton/ingot)
endif()
