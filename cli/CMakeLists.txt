file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
add_executable(pennon_cli ${cli_sources})
target_include_directories(pennon_cli PRIVATE .)
# The command itself calls utf8proc, for the widths of characters.
target_link_libraries(pennon_cli PRIVATE pennon_static ${pennon_dependencies})
set_target_properties(pennon_cli PROPERTIES OUTPUT_NAME pennon
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
