cmake_minimum_required(VERSION 3.20)

file(STRINGS include/pennon/status.h version_line REGEX "define PENNON_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(pennon VERSION ${version} LANGUAGES C)

option(PENNON_TESTS "Build the C tests (needs cmocka)" OFF)
option(PENNON_PYTHON "Build the Python package, if Python's headers are found" ON)
option(PENNON_FUZZ "Build the fuzzers (needs clang); see make/fuzz.mk" OFF)
option(PENNON_WERROR "Treat warnings as errors" OFF)
set(PENNON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes)
if(PENNON_WERROR)
  add_compile_options(-Werror)
endif()
if(PENNON_SANITIZE)
  add_compile_options(-fsanitize=${PENNON_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PENNON_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET libzstd liblz4 jansson libpcre2-8 libutf8proc)
set(pennon_dependencies PkgConfig::DEPS Threads::Threads m ${CMAKE_DL_LIBS})

# libcurl is loaded at run time, so building takes only its headers. They are the same for every
# target, but Debian keeps them among this machine's own, which a cross-compiler must not see.
find_path(PENNON_CURL_HEADERS curl/curl.h
          PATHS /usr/include /usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu
          NO_CMAKE_FIND_ROOT_PATH)
if(NOT PENNON_CURL_HEADERS)
  message(FATAL_ERROR "libcurl's headers are missing; on Debian, install libcurl4-openssl-dev")
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/headers)
file(CREATE_LINK ${PENNON_CURL_HEADERS}/curl ${PROJECT_BINARY_DIR}/headers/curl SYMBOLIC)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/headers)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
add_library(pennon_objects OBJECT ${core_sources})
target_include_directories(pennon_objects PRIVATE include src)
target_link_libraries(pennon_objects PRIVATE ${pennon_dependencies})
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Lets the library's public functions be inlined into each other.
  target_compile_options(pennon_objects PRIVATE -fno-semantic-interposition)
endif()
include(cmake/optimization.cmake)

add_library(pennon SHARED $<TARGET_OBJECTS:pennon_objects>)
add_library(pennon_static STATIC $<TARGET_OBJECTS:pennon_objects>)
set_target_properties(pennon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(pennon_static PROPERTIES OUTPUT_NAME pennon EXPORT_NAME static)
foreach(library pennon pennon_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE "$<BUILD_INTERFACE:${pennon_dependencies}>")
endforeach()
if(NOT APPLE AND NOT PENNON_SANITIZE)
  target_link_options(pennon PRIVATE LINKER:--no-undefined)
endif()
add_library(pennon::pennon ALIAS pennon)
add_library(pennon::static ALIAS pennon_static)

add_subdirectory(cli)
add_subdirectory(spark/native EXCLUDE_FROM_ALL)
include(cmake/install.cmake)

if(PENNON_PYTHON)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  if(Python_FOUND)
    add_subdirectory(python)
  elseif(SKBUILD)
    message(FATAL_ERROR "Python's headers are missing; on Debian, install python3-dev")
  endif()
endif()

if(PENNON_TESTS OR PENNON_FUZZ)
  add_subdirectory(fuzz)
endif()

if(PENNON_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  add_subdirectory(tests/stress)
  # The benchmark and a test compile these themselves; here they meet the warnings and the linter.
  add_library(loose_sources OBJECT bench/limit.c examples/embed/embed.c)
  target_include_directories(loose_sources PRIVATE include)
endif()
