file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_cudnn SHARED ${sources})
ingot_unite_by_folder(ingot_cudnn)
add_library(ingot::cudnn ALIAS ingot_cudnn)
target_include_directories(ingot_cudnn PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ingot_cudnn PRIVATE ingot ingot_cuda_client ingot_warnings ${CMAKE_DL_LIBS})
# Little of a call's time is spent here, and more optimisation would double the time to compile.
target_compile_options(ingot_cudnn PRIVATE -O1)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ingot_cudnn PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
# Under cuDNN's name, the library is two folders below libingot.
set_target_properties(ingot_cudnn PROPERTIES SOVERSION 9 EXPORT_NAME cudnn LINK_DEPENDS ${exports}
                                             BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;$ORIGIN/../..")

# Only this folder has cuDNN's name, so the real library is hidden only from those who ask.
set(alias_folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ingot/cudnn)
file(MAKE_DIRECTORY ${alias_folder})
foreach(name libcudnn.so libcudnn.so.9)
  file(CREATE_LINK ../../libingot_cudnn.so.9 ${alias_folder}/${name} SYMBOLIC)
endforeach()
