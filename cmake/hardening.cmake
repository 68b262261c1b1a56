# The OpenSSF compiler hardening set.
include(CheckCCompilerFlag)

add_compile_options(
  -O2 -g -Wall -Wextra -Wformat=2 -Wconversion -Wshadow -Wimplicit-fallthrough
  -Werror=format-security -fstack-protector-strong -fstack-clash-protection
  -ftrivial-auto-var-init=zero -fexceptions -fno-delete-null-pointer-checks -fno-strict-overflow
  -fno-strict-aliasing -fPIE -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=
  "$<$<COMPILE_LANGUAGE:C>:-Werror=implicit;-Werror=incompatible-pointer-types;-Werror=int-conversion>")
foreach(flag -Wtrampolines -Wbidi-chars=any -fcf-protection=full -mbranch-protection=standard
    -fstrict-flex-arrays=3 -fzero-init-padding-bits=all)
  string(MAKE_C_IDENTIFIER "HAS${flag}" supported)
  check_c_compiler_flag(${flag} ${supported})
  if(${supported})
    add_compile_options(${flag})
  endif()
endforeach()
add_link_options(-pie -Wl,-z,relro,-z,now,-z,noexecstack,-z,nodlopen
  -Wl,--as-needed,--no-copy-dt-needed-entries)

if(TACET_WERROR)
  add_compile_options(-Werror)
endif()
if(TACET_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(TACET_SANITIZED)
else()
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
endif()
