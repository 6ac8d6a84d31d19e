# Keeps a Release build of the library small. Code that runs for each value stays at -O3, as does
# any file that is not listed here. A path below src stands for every one that begins with it.

# These have no loop that gains from being unrolled or vectorised.
set(sources_at_O2
    arrow/export arrow/ipc base/wire/protobuf exec/operators exec/prefetch exec/search/fusion
    exec/search/hit_rows exec/search/text_binding expr/bind/bounds expr/bind/logic expr/bind/steps
    expr/bind/term expr/eval/call expr/functions expr/json expr/number expr/time expr/value
    file/container file/v0_1 file/v2_1/leaves format index/list index/reuse index/scalar/agreement
    index/scalar/report index/summary index/vector/choice index/vector/legacy plan runtime storage
    table/blob table/column_path table/fragment_list table/lineage table/manifest table/schema
    table/snapshot table/versions write/change write/commit write/fragments write/index/segment
    write/index/update write/index/vector/settings write/operations)

# These run once for a request, a commit or a connection.
set(sources_at_Os
    api arrow/convert_check arrow/ipc/schema arrow/schema_json arrow/type_parse base/limits
    base/wire/json catalog expr/bind/bind expr/bind/coerce expr/bind/lambda expr/bind/resolve
    expr/bind/result_type expr/computed expr/functions/cast/arrow_type expr/json/path_parse
    expr/syntax expr/time/tzif plan/descriptor plan/explain plan/kinds plan/labels plan/narrow
    plan/text_request storage/cloud storage/http storage/known_options storage/local_write
    storage/options storage/remote storage/settings table/field_audit table/logical_type
    table/mem_wal table/refs table/schema_write text/query text/settings verify write/branches
    write/change/add_columns write/change/project write/directory_editor write/job
    write/maintenance write/publish write/rebase write/ref_file write/tags write/target)

file(GLOB_RECURSE tunable RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
# Within those folders, these do run for each value or byte.
list(FILTER tunable EXCLUDE REGEX "/functions/text/|/lexer|/checksums|_(avx2|neon)")
foreach(level O2 Os)
  list(JOIN sources_at_${level} "|" paths)
  set(chosen ${tunable})
  list(FILTER chosen INCLUDE REGEX "^src/(${paths})")
  set_source_files_properties(${chosen} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-${level}>)
endforeach()

# Nothing unwinds through the library. For stack traces, build with -g.
set(compact -fno-asynchronous-unwind-tables -fno-unwind-tables)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # The walks over a schema would otherwise be inlined into themselves, eight deep.
  list(APPEND compact --param=max-inline-recursive-depth-auto=0)
endif()
target_compile_options(pennon_objects PRIVATE "$<$<CONFIG:Release>:${compact}>")
