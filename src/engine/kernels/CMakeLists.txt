# An object library, so that the definitions which replace ggml's always reach the executable.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(tacet_kernels OBJECT library_only.c)
  target_link_libraries(tacet_kernels PUBLIC llama m)
  return()
endif()

file(GLOB set_sources CONFIGURE_DEPENDS set/*.c)
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)

add_library(tacet_kernels OBJECT kernels.c)
add_library(tacet_kernels_share STATIC share.c)
target_link_libraries(tacet_kernels_share PRIVATE llama)
target_link_libraries(tacet_kernels PUBLIC llama m)
foreach(name avx2 avx512)
  add_library(tacet_${name} STATIC ${set_sources})
  # Fusing only where the source says so keeps a token's result the same in every size of tile.
  target_compile_options(tacet_${name} PRIVATE ${${name}_flags} -ffp-contract=off -fno-math-errno
    -ftrivial-auto-var-init=uninitialized -fstrict-overflow $<$<BOOL:${TACET_SANITIZE}>:-g1>)
  target_link_libraries(tacet_${name} PRIVATE tacet_kernels_share llama m)
  target_link_libraries(tacet_kernels PUBLIC tacet_${name})
endforeach()
