# With TACET_SANITIZE and clang, this makes the programs of tests/fuzz libFuzzer's.
option(TACET_FUZZ "Instrument everything for libFuzzer" OFF)
if(TACET_FUZZ)
  # A pattern, unlike zero, makes the use of an unset variable show.
  add_compile_options(-O1 -gline-tables-only -w -fsanitize=fuzzer-no-link -ftrivial-auto-var-init=pattern)
endif()
