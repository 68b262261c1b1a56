# An object library, so that the definitions which replace ggml's always reach the executable.
# A CPU back end that is loaded at run time, in the best variant for the processor, is left alone.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR NOT LLAMA_LINKS_CPU)
  add_library(tacet_kernels OBJECT library_only.c)
  target_link_libraries(tacet_kernels PUBLIC llama m)
  return()
endif()

file(GLOB set_sources CONFIGURE_DEPENDS set/*.c)
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -DAVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)

function(kernel_set name)
  add_library(${name} STATIC ${set_sources})
  # Fusing only where the source says so keeps a token's result the same in every size of tile.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -fstrict-overflow
    -ftrivial-auto-var-init=uninitialized $<$<BOOL:${TACET_SANITIZE}>:-g1> ${ARGN})
  target_link_libraries(${name} PRIVATE tacet_share llama m)
endfunction()

add_library(tacet_share STATIC share.c)
target_link_libraries(tacet_share PRIVATE llama)
kernel_set(tacet_avx2 ${avx2_flags})
kernel_set(tacet_avx512 ${avx512_flags})
add_library(tacet_kernels OBJECT kernels.c)
target_link_libraries(tacet_kernels PUBLIC tacet_avx2 tacet_avx512 llama m)

# The same source over SIMDe's portable AVX-512, so that any machine can test it.
if(NOT TACET_SANITIZE)
  kernel_set(tacet_avx512_emulated ${avx2_flags} -DAVX512 -O1 -g0 -w -Wno-psabi
    "-DEMULATED_AVX512=\"${CMAKE_SOURCE_DIR}/tests/unit/emulated_avx512.h\"")
  add_library(tacet_kernels_emulated OBJECT kernels.c)
  target_compile_definitions(tacet_kernels_emulated PRIVATE EMULATED_AVX512)
  target_link_libraries(tacet_kernels_emulated PUBLIC tacet_avx2 tacet_avx512_emulated llama m)
  set_target_properties(tacet_avx512_emulated tacet_kernels_emulated PROPERTIES
    EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endif()
