file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot SHARED ${sources})
ingot_unite_by_folder(ingot)
add_library(ingot::ingot ALIAS ingot)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(ingot PRIVATE INGOT_BUILDING_LIBRARY INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot PRIVATE ingot_generation ingot::json ingot_warnings)

if(WIN32)
  return()
endif()

# Hidden visibility alone would still export the standard library's templates.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ingot PRIVATE LINKER:--version-script=${exports})
# Clang leaves its sanitizers' symbols for the program to bring.
if(NOT INGOT_FUZZ)
  target_link_options(ingot PRIVATE LINKER:--no-undefined)
endif()
# The ABI only grows, so its version stays 1 whatever the release.
set_target_properties(ingot PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports})
