# Assembles the package in <build>/python/pennon: the extension, beside links to the Python sources.
set(package ${PROJECT_BINARY_DIR}/python/pennon)

file(GLOB extension_sources CONFIGURE_DEPENDS native/*.c)
add_library(pennon_python MODULE ${extension_sources})
set_target_properties(pennon_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(pennon_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(pennon_python PRIVATE pennon_static Python::Module m)
if(NOT APPLE)
  # Keeps our copy of the library apart from another one in the same process.
  target_link_options(pennon_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pennon
     pennon/*.py pennon/*.pyi pennon/py.typed)
foreach(file ${package_files})
  get_filename_component(folder ${file} DIRECTORY)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pennon/${file} ${package}/${file} SYMBOLIC)
  install(FILES pennon/${file} DESTINATION pennon/${folder} COMPONENT python EXCLUDE_FROM_ALL)
endforeach()

# As pip does when it installs. Python may be told to write no bytecode, and then compiles each time.
list(TRANSFORM package_files PREPEND pennon/ OUTPUT_VARIABLE package_sources)
add_custom_command(OUTPUT bytecode.stamp DEPENDS ${package_sources} COMMENT "Compiling the package"
  COMMAND ${Python_EXECUTABLE} -m compileall -q ${package}
  COMMAND ${CMAKE_COMMAND} -E touch bytecode.stamp)
add_custom_target(pennon_bytecode ALL DEPENDS bytecode.stamp)

install(TARGETS pennon_python DESTINATION pennon COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  install(TARGETS pennon_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
