# It reaches inside the library, for what the public API does not offer.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gpu_bench ${sources})
ingot_unite_by_folder(gpu_bench)
target_link_libraries(gpu_bench PRIVATE ingot_engine ingot_warnings)
target_compile_options(gpu_bench PRIVATE -O0)
