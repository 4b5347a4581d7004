include(FetchContent)
find_package(Threads REQUIRED)

# Makes the target ingot::NAME for a library that is used through its headers alone: the system's copy if there is one,
# else a download at a pinned tag.
function(ingot_header_library name header repository tag include_folder)
  find_path(INGOT_${name}_INCLUDE ${header})
  set(folder ${INGOT_${name}_INCLUDE})
  if(NOT folder AND CMAKE_CROSSCOMPILING AND EXISTS /usr/include/${header})
    # The host's copy serves any target, but the C library beside it must stay out of sight.
    string(REGEX MATCH "^[^/]+" entry ${header})
    set(folder ${PROJECT_BINARY_DIR}/host_headers)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK /usr/include/${entry} ${folder}/${entry} SYMBOLIC)
  elseif(NOT folder)
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON
                         SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${include_folder})
  endif()
  add_library(ingot::${name} INTERFACE IMPORTED)
  target_include_directories(ingot::${name} INTERFACE ${folder})
endfunction()

ingot_header_library(fmt fmt/core.h fmtlib/fmt 9.1.0 include)
ingot_header_library(xxhash xxhash.h Cyan4973/xxHash v0.8.1 .)
ingot_header_library(protozero protozero/pbf_reader.hpp mapbox/protozero v1.7.1 include)
ingot_header_library(highway hwy/highway.h google/highway 1.0.3 .)
ingot_header_library(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2 include)
ingot_header_library(json nlohmann/json.hpp nlohmann/json v3.11.2 include)
ingot_header_library(utfcpp utf8/checked.h nemtrif/utfcpp v3.2.3 source)

# The command line reads .npz files with zlib, linked statically so that it needs nothing where it is copied.
find_path(INGOT_zlib_INCLUDE zlib.h)
find_library(INGOT_zlib_LIBRARY libz.a)
if(INGOT_zlib_INCLUDE AND INGOT_zlib_LIBRARY)
  add_library(ingot::zlib STATIC IMPORTED)
  set_target_properties(ingot::zlib PROPERTIES IMPORTED_LOCATION ${INGOT_zlib_LIBRARY})
  target_include_directories(ingot::zlib INTERFACE ${INGOT_zlib_INCLUDE})
else()
  FetchContent_Declare(zlib GIT_REPOSITORY https://github.com/madler/zlib.git GIT_TAG v1.3.1 GIT_SHALLOW ON
                       SOURCE_SUBDIR sources-only)
  FetchContent_MakeAvailable(zlib)
  set(inflate_sources adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
  list(TRANSFORM inflate_sources PREPEND ${zlib_SOURCE_DIR}/)
  add_library(ingot_zlib STATIC ${inflate_sources})
  target_include_directories(ingot_zlib SYSTEM PUBLIC ${zlib_SOURCE_DIR})
  add_library(ingot::zlib ALIAS ingot_zlib)
endif()
