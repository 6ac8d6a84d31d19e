# What `cmake --install` puts in place. The installed tree may be moved: the pkg-config file and the
# CMake package find it from their own location.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Only users of the static library link its dependencies, so they are given as flags. As packages to
# find, they would make users of the shared library install their headers too.
set(static_link_flags ${DEPS_LDFLAGS} -pthread -lm -ldl)
target_link_libraries(pennon_static INTERFACE "$<INSTALL_INTERFACE:${static_link_flags}>")

install(TARGETS pennon pennon_static EXPORT pennon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS pennon_cli)
install(DIRECTORY include/pennon TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pennon)
install(EXPORT pennon NAMESPACE pennon:: FILE pennon-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pennon-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pennon-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_link_flags " " pc_private_libraries)
configure_file(cmake/pennon.pc.in pennon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pennon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
