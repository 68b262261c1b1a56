# Each target is a fuzzer under TACET_FUZZ. Otherwise it replays the files that it is given.
add_custom_target(fuzzers)
add_dependencies(checks fuzzers)
add_library(fuzz_support STATIC fuzz.c $<$<NOT:$<BOOL:${TACET_FUZZ}>>:replay.c>)
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC tacet_base)
target_link_options(fuzz_support INTERFACE $<$<BOOL:${TACET_FUZZ}>:-fsanitize=fuzzer>)

function(fuzz_target name)
  add_executable(fuzz_${name} targets/${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

fuzz_target(actions tacet_agent)
fuzz_target(ledger tacet_ledger)
fuzz_target(patches tacet_workspace)
fuzz_target(proxy tacet_proxy)
fuzz_target(stream)
target_sources(fuzz_stream PRIVATE ${PROJECT_SOURCE_DIR}/src/engine/stream.c) # without llama.cpp
fuzz_target(vault tacet_corpus)
fuzz_target(workers tacet_session)
