# All but main() is a library, which ingot-trtexec shares.
ingot_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
if(WIN32)
  # These follow glibc's loader, with its header.
  list(FILTER sources EXCLUDE REGEX "/doctor/(elf|loader|program)\\.cpp$")
endif()
if(TARGET ingot::codecs)
  list(FILTER sources EXCLUDE REGEX "/pictures/no_codecs\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/pictures/(jpeg|png)\\.cpp$")
endif()
add_library(ingot_commands STATIC ${sources})
ingot_unite_by_folder(ingot_commands)
target_include_directories(ingot_commands PUBLIC .)
target_link_libraries(ingot_commands PUBLIC ingot ingot::fmt ingot_warnings
                                     PRIVATE ingot::cli11 ingot::json ingot::utfcpp ingot::zlib ${CMAKE_DL_LIBS}
                                             $<TARGET_NAME_IF_EXISTS:ingot::codecs>)
# These two spend their time compiling and none running.
set_source_files_properties(arguments.cpp descriptions.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_executable(ingot_cli main.cpp)
target_link_libraries(ingot_cli PRIVATE ingot_commands)
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot)
