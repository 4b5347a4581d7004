include(FetchContent)
find_package(Threads REQUIRED)

# Makes the target ingot::NAME for a library that is used through its headers alone: the system's copy if there is one,
# else a download at a pinned tag.
function(ingot_header_library name header repository tag include_folder)
  find_path(INGOT_${name}_INCLUDE ${header})
  set(folder ${INGOT_${name}_INCLUDE})
  if(NOT folder)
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
