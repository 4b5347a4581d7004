# The programs that test_wine.py runs. GoogleTest is built from the sources that Debian's package brings.
set(googletest /usr/src/googletest/googletest)
file(GLOB cases CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/devices/*.cpp)
add_executable(devices_tests ${cases} ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
set_target_properties(devices_tests PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${cases} PROPERTIES UNITY_GROUP cases)
target_include_directories(devices_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests ${googletest} ${googletest}/include)
target_link_libraries(devices_tests PRIVATE ingot_engine)
target_compile_options(devices_tests PRIVATE -O0)

add_executable(windows_client client.cpp)
set_target_properties(windows_client PROPERTIES CXX_STANDARD 11)
target_link_libraries(windows_client PRIVATE ingot::ingot ingot_warnings)
