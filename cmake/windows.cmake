# What a Windows build has in the place of install.cmake: ingot.dll, ingot.exe, the import libraries and the headers.
set_target_properties(ingot PROPERTIES PREFIX "" ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# The manifest makes UTF-8 the command's code page, for its arguments and for the files that it opens itself.
enable_language(RC)
file(CONFIGURE OUTPUT ingot.rc CONTENT "1 24 \"${PROJECT_SOURCE_DIR}/cli/ingot.manifest\"\n")
target_sources(ingot_cli PRIVATE ${PROJECT_BINARY_DIR}/ingot.rc)
# A thread has 8 MiB of stack on Linux, and the limits on nesting count on it.
target_link_options(ingot_cli PRIVATE LINKER:--stack,8388608)

# LLVM writes an import library in the form that Microsoft's own tools write. GNU's is for MinGW programs.
find_program(INGOT_DLLTOOL NAMES llvm-dlltool llvm-dlltool-19 llvm-dlltool-14 REQUIRED)
set(definitions ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ingot.def)
set(import_library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ingot.lib)
target_link_options(ingot PRIVATE LINKER:--output-def,${definitions})
add_custom_command(
  OUTPUT ${import_library}
  COMMAND ${INGOT_DLLTOOL} -m i386:x86-64 -D ingot.dll -d ${definitions} -l ${import_library}
  DEPENDS ingot
  VERBATIM)
add_custom_target(ingot_import_library ALL DEPENDS ${import_library})

if(EXISTS /usr/src/googletest)
  add_subdirectory(tests/windows EXCLUDE_FROM_ALL)
endif()

install(TARGETS ingot ingot_cli)
if(TARGET ingot_onnxruntime)
  install(TARGETS ingot_onnxruntime LIBRARY DESTINATION bin)
endif()
install(FILES ${import_library} TYPE LIB)
install(DIRECTORY include/ingot TYPE INCLUDE)
install(FILES LICENSE DESTINATION .)
set(CPACK_GENERATOR ZIP)
set(CPACK_STRIP_FILES ON)
include(CPack)
