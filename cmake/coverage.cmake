# Line counters for src/; tests/coverage/counters.c says how they get out of a confined process.
option(TACET_COVERAGE "Count the lines that run, for scripts/coverage" OFF)

add_library(counters STATIC EXCLUDE_FROM_ALL tests/coverage/counters.c)
target_compile_definitions(counters PRIVATE COUNTERS="${CMAKE_BINARY_DIR}/counters")
target_link_options(counters INTERFACE --coverage -T${CMAKE_SOURCE_DIR}/tests/coverage/counters.ld
  -Wl,--wrap=__gcov_exit,--undefined=__wrap___gcov_exit)
if(NOT TACET_COVERAGE)
  return()
endif()

# gcov's own versions of these would write and reset the counters.
set(left_alone fork execl execle execlp execv execve execvp)
list(TRANSFORM left_alone PREPEND -fno-builtin-)

# The kernels are in a folder of their own, and stay out: counting there would slow every model.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX ^tacet)
foreach(target ${targets})
  target_compile_options(${target} PRIVATE -fprofile-arcs -ftest-coverage -fprofile-update=atomic
    -fdata-sections ${left_alone})
  target_link_libraries(${target} PUBLIC counters)
endforeach()
# A keeper may touch nothing but its own stack.
set_property(SOURCE src/os/keeper_main.c src/os/pages.c APPEND PROPERTY COMPILE_OPTIONS
  -fno-profile-arcs -fno-test-coverage)
# The search of memory takes nineteen in twenty of a session's counts, which atomics would make slow.
set_property(SOURCE src/os/scan.c APPEND PROPERTY COMPILE_OPTIONS -fprofile-update=single)
