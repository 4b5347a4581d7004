find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS trtexec/*.cpp)
add_executable(ingot_trtexec ${sources})
ingot_unite_by_folder(ingot_trtexec)
target_link_libraries(ingot_trtexec PRIVATE ingot_commands Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ingot_trtexec PROPERTIES OUTPUT_NAME ingot-trtexec)

# The same folder as is installed, for those who want the program under TensorRT's name.
set(alias_folder ${PROJECT_BINARY_DIR}/libexec/ingot/tensorrt)
file(MAKE_DIRECTORY ${alias_folder})
file(CREATE_LINK ../../../bin/ingot-trtexec ${alias_folder}/trtexec SYMBOLIC)
