include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ingot_cli ingot_trtexec PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS ingot_cli ingot_trtexec)
install(TARGETS ingot EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ingot TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS ingot_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS ingot_triton LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/triton/ingot)

# The name trtexec stays out of bin/, so that it hides TensorRT's own only from those who put this folder on their PATH.
set(alias_folder ${CMAKE_INSTALL_LIBEXECDIR}/ingot/tensorrt)
file(RELATIVE_PATH alias_to_bin ${CMAKE_INSTALL_FULL_LIBEXECDIR}/ingot/tensorrt ${CMAKE_INSTALL_FULL_BINDIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/to_install)
file(CREATE_LINK ${alias_to_bin}/ingot-trtexec ${PROJECT_BINARY_DIR}/to_install/trtexec SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/to_install/trtexec DESTINATION ${alias_folder})

# So do the names of TensorRT's headers and libraries.
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
ingot_make_tensorrt_folder(${PROJECT_BINARY_DIR}/to_install/tensorrt ${lib_to_bin})
install(DIRECTORY ${PROJECT_BINARY_DIR}/to_install/tensorrt DESTINATION ${CMAKE_INSTALL_LIBDIR} USE_SOURCE_PERMISSIONS)
install(TARGETS ingot_tensorrt EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_LIBDIR}/tensorrt/8.6/include)

# cuDNN's names, for the header and the library, have folders of their own too.
install(TARGETS ingot_cudnn EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingot/cudnn)
install(FILES compat/cudnn/include/cudnn.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingot/cudnn)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ingot/cudnn DESTINATION ${CMAKE_INSTALL_LIBDIR}/ingot)

# The library needs no other package, so the exported target is the whole configuration. Its ABI only grows, so any
# later release serves.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION ${package_folder})

# Paths are relative to the file, so that the prefix can be chosen when installing, or moved later.
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ingot.pc.in ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
