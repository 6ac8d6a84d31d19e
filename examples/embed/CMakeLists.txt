# Builds against an installed Pennon: cmake -S examples/embed -B build/embed -DCMAKE_PREFIX_PATH=...
cmake_minimum_required(VERSION 3.20)
project(embed LANGUAGES C)

find_package(pennon REQUIRED)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE pennon::pennon)

add_executable(embed_static embed.c)
target_link_libraries(embed_static PRIVATE pennon::static)
