# Libraries come from the distribution. scripts/setup puts those that it lacks in .deps/.
set(DEPS ${CMAKE_SOURCE_DIR}/.deps)

find_package(PkgConfig REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(edit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.85)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)

# A library that pkg-config knows as `package`, else one built from `sources`.
function(packaged_or_built name package headers)
  pkg_check_modules(${name}_package QUIET IMPORTED_TARGET GLOBAL ${package})
  if(${name}_package_FOUND)
    add_library(${name} ALIAS PkgConfig::${name}_package)
  else()
    add_library(${name} STATIC ${ARGN})
    target_include_directories(${name} SYSTEM PUBLIC ${headers})
    target_compile_options(${name} PRIVATE -O2 -fPIE -fstack-protector-strong)
  endif()
endfunction()

packaged_or_built(yyjson yyjson ${DEPS}/yyjson/src ${DEPS}/yyjson/src/yyjson.c)

file(GLOB blake3_dir /usr/share/cargo/registry/blake3-*/c)
set(blake3_sources ${blake3_dir}/blake3.c ${blake3_dir}/blake3_dispatch.c ${blake3_dir}/blake3_portable.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(GLOB blake3_vector ${blake3_dir}/*_x86-64_unix.S)
else()
  set(blake3_vector ${blake3_dir}/blake3_neon.c)
endif()
packaged_or_built(blake3 libblake3 "${blake3_dir}" ${blake3_sources} ${blake3_vector})

# llama.cpp: the prefix that the user names, else the set-up's, else the system's. Its headers are
# searched last, because a conda prefix also holds other versions of the libraries above.
if(LLAMA_PREFIX)
  set(llama_search PATHS ${LLAMA_PREFIX} NO_DEFAULT_PATH)
else()
  set(llama_search HINTS ${DEPS}/llama)
endif()
add_library(llama INTERFACE)
find_path(llama_headers llama.h ${llama_search} PATH_SUFFIXES include NO_CACHE REQUIRED)
target_compile_options(llama INTERFACE -idirafter${llama_headers})
foreach(name llama ggml ggml-base ggml-cpu)
  unset(library)
  find_library(library lib${name}.so ${llama_search} PATH_SUFFIXES lib lib64 NO_CACHE)
  if(library)
    target_link_libraries(llama INTERFACE ${library})
  elseif(NOT name STREQUAL ggml-cpu) # Some builds load the CPU back end at run time.
    message(FATAL_ERROR "lib${name}.so was not found: build llama.cpp with -DBUILD_SHARED_LIBS=ON")
  endif()
endforeach()
target_link_options(llama INTERFACE -rdynamic -Wl,--allow-shlib-undefined)
