# The programs need clang's libFuzzer. Other builds only list the sources, for the linter.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
set(sandbox harness/bundle.c harness/check.c harness/files.c harness/machine.c
            harness/network.c harness/read.c)
set(mutators harness/mutate.c harness/mutate_json.c harness/mutate_message.c)
include_directories(. ../include ../src ../cli)
add_compile_definitions(FUZZ_SEEDS="${PROJECT_SOURCE_DIR}/build/fuzz/seeds")
if(NOT PENNON_FUZZ)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${targets} ${sandbox} ${mutators}
                                                   harness/command.c damage.c)
  return()
endif()

# The harness's own branches would slow a fuzzer and teach it nothing.
set(unguided -fno-sanitize=fuzzer-no-link)
add_library(fuzz_sandbox OBJECT ${sandbox})
add_library(fuzz_mutators OBJECT ${mutators})
target_compile_options(fuzz_sandbox PRIVATE ${unguided})
target_compile_options(fuzz_mutators PRIVATE ${unguided})

file(GLOB command_parsers CONFIGURE_DEPENDS ../cli/parse/*.c)
add_library(fuzz_command OBJECT ${command_parsers} ../cli/text.c)
target_compile_definitions(fuzz_command PRIVATE free=release)

# The sandbox defines all that local*.c, curl.c, crypto.c and machine.c of src/storage do. If one
# of them were still taken from the library, the link would fail.
function(add_program name)
  add_executable(${name} ${ARGN} $<TARGET_OBJECTS:fuzz_sandbox>)
  target_link_libraries(${name} PRIVATE pennon_static ${pennon_dependencies})
  target_link_options(${name} PRIVATE LINKER:--wrap=nanosleep,--wrap=pn_cpu_count)
  add_dependencies(fuzzers ${name})
endfunction()

add_custom_target(fuzzers)
if(PENNON_SANITIZE)
  add_program(damage damage.c)
endif()
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_program(${name} ${source} $<TARGET_OBJECTS:fuzz_mutators>)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(small PRIVATE harness/command.c $<TARGET_OBJECTS:fuzz_command>)
