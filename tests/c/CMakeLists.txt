pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_*.c is a program. It links the static library, so it may call internal functions.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE pennon_static PkgConfig::CMOCKA ${pennon_dependencies})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

add_library(compute MODULE ../filter/compute.c)
target_include_directories(compute PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(compute PRIVATE pennon_static ${pennon_dependencies})
