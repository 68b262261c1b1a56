cmake_minimum_required(VERSION 3.22)
project(tacet VERSION 0.1.0 LANGUAGES C CXX ASM)

option(TACET_WERROR "Treat warnings as errors" OFF)
option(TACET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(LLAMA_PREFIX "" CACHE STRING "Where llama.cpp is installed")

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/hardening.cmake)
include(cmake/fuzz.cmake)
add_compile_definitions(_GNU_SOURCE TACET_VERSION="${PROJECT_VERSION}")
include_directories(src)

# One library for each folder of src/. A folder may use only those that it names here.
function(tacet_folder name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(tacet_${name} STATIC ${sources})
  target_link_libraries(tacet_${name} PUBLIC ${ARGN})
endfunction()

tacet_folder(base yyjson PkgConfig::sodium PkgConfig::utf8proc)
tacet_folder(os tacet_base PkgConfig::seccomp)
tacet_folder(config tacet_base)
tacet_folder(ledger tacet_os tacet_config blake3 PkgConfig::crypto)
tacet_folder(vault tacet_ledger)
tacet_folder(context tacet_ledger)
tacet_folder(model tacet_os tacet_config PkgConfig::curl PkgConfig::crypto)
tacet_folder(corpus tacet_model tacet_vault ${stemmer} m)
tacet_folder(session tacet_corpus tacet_context)
tacet_folder(workspace tacet_os PkgConfig::git2 PkgConfig::pcre2)
tacet_folder(sandbox tacet_workspace m)
tacet_folder(agent tacet_session tacet_sandbox)
tacet_folder(http tacet_os PkgConfig::microhttpd)
tacet_folder(proxy tacet_http tacet_context tacet_vault PkgConfig::relay ${http_parser})
tacet_folder(server tacet_agent tacet_http)
include(cmake/web.cmake)
tacet_folder(cli tacet_proxy tacet_server PkgConfig::edit)

tacet_folder(engine tacet_os llama m)
file(GLOB import_sources CONFIGURE_DEPENDS src/engine/import/*.c)
target_sources(tacet_engine PRIVATE ${import_sources})
if(EXISTS ${CMAKE_SOURCE_DIR}/src/engine/kernels)
  add_subdirectory(src/engine/kernels)
  target_link_libraries(tacet_engine PUBLIC tacet_kernels $<TARGET_OBJECTS:tacet_kernels>)
endif()

tacet_folder(warden tacet_os)

tacet_folder(extract tacet_os PkgConfig::documents m)
set_target_properties(tacet_extract PROPERTIES CXX_STANDARD 20) # for Poppler's headers
set_source_files_properties(src/extract/versions.c PROPERTIES COMPILE_DEFINITIONS
  TACET_POPPLER_VERSION="${documents_poppler_VERSION}")
# This one check probes memory through a pipe, which a confined worker cannot make.
set_source_files_properties(src/extract/poppler.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)

# A keeper zeroes the memory that libc, the sanitizers and the stack protector depend on.
set_source_files_properties(src/os/keeper_main.c src/os/pages.c PROPERTIES COMPILE_OPTIONS
  "-fno-builtin;-fno-stack-protector;-fno-sanitize=all;-ftrivial-auto-var-init=uninitialized;-fno-exceptions")

add_executable(tacet src/cli/main.c)
target_link_libraries(tacet PRIVATE tacet_cli)

add_executable(tacet-engine src/engine/main.c)
target_link_libraries(tacet-engine PRIVATE tacet_engine)
target_compile_definitions(tacet-engine PRIVATE TACET_LLAMA_VERSION="${LLAMA_VERSION}")

add_executable(tacet-nvml src/nvml/main.c)
target_link_libraries(tacet-nvml PRIVATE ${CMAKE_DL_LIBS})

add_executable(tacet-warden src/warden/main.c)
target_link_libraries(tacet-warden PRIVATE tacet_warden)

add_executable(tacet-extract src/extract/main.c)
target_link_libraries(tacet-extract PRIVATE tacet_extract)

include(cmake/coverage.cmake)
include(cmake/install.cmake)
add_subdirectory(tests EXCLUDE_FROM_ALL)
