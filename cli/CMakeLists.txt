file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot_cli ${sources})
ingot_unite_by_folder(ingot_cli)
target_include_directories(ingot_cli PRIVATE .)
target_link_libraries(ingot_cli PRIVATE ingot ingot::cli11 ingot::fmt ingot::json ingot::zlib ingot_warnings
                                        ${CMAKE_DL_LIBS})
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot)
# These two spend their time compiling and none running.
set_source_files_properties(arguments.cpp descriptions.cpp PROPERTIES COMPILE_OPTIONS -O1)
