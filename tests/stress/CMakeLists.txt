# Programs that the tests in tests/safety and tests/remote run on tables of their own making.
foreach(name faults peak threads writes)
  add_executable(stress_${name} ${name}.c request.c answer.c)
  target_include_directories(stress_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(stress_${name} PRIVATE pennon_static ${pennon_dependencies})
  set_target_properties(stress_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()

# The linker sends the library's calls of each function that injection.c wraps to the wrapper.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS injection.c)
file(READ injection.c injection)
string(REGEX MATCHALL "\nWRAP\\([^,]+, [A-Za-z0-9_]+" wrapped "${injection}")
list(TRANSFORM wrapped REPLACE ".*, " "LINKER:--wrap=")
foreach(name faults writes)
  target_sources(stress_${name} PRIVATE injection.c)
  target_link_options(stress_${name} PRIVATE ${wrapped})
endforeach()
target_sources(stress_writes PRIVATE table_change.c)
