# What `make install` and `make package` put where; docs/install.md has the layout. Nothing built
# depends on the prefix, so that installing needs no second build.
if(TACET_SANITIZE)
  return()
endif()

# The workers are found beside the program, so all lie in one private folder, and bin/ has a link.
set(private lib/tacet)
install(TARGETS tacet tacet-engine tacet-extract tacet-nvml tacet-warden DESTINATION ${private})

set(licences "")
cmake_path(IS_PREFIX DEPS ${llama_headers} llama_is_ours)
if(llama_is_ours)
  # The C++ runtime and the Vulkan loader are left to the system, which keeps them patched.
  foreach(name libllama.so.0 libggml.so.0 libggml-base.so.0 libggml-cpu.so.0 libggml-vulkan.so.0
      libgomp.so.1)
    file(REAL_PATH ${DEPS}/llama/lib/${name} file)
    install(FILES ${file} RENAME ${name} DESTINATION ${private}/llama)
  endforeach()
  list(APPEND licences ${CMAKE_SOURCE_DIR}/packaging/licences/llama.cpp
    ${CMAKE_SOURCE_DIR}/packaging/licences/llvm-openmp)
  set_target_properties(tacet-engine PROPERTIES INSTALL_RPATH $ORIGIN/llama)

  # libggml names the BLAS back end, which the engine never calls and which would bring Intel's MKL.
  file(CONFIGURE OUTPUT no_blas.c CONTENT "")
  add_library(no_blas SHARED ${CMAKE_BINARY_DIR}/no_blas.c)
  set_target_properties(no_blas PROPERTIES OUTPUT_NAME ggml-blas SOVERSION 0
    LINK_OPTIONS -Wl,-z,relro,-z,now,-z,noexecstack LIBRARY_OUTPUT_DIRECTORY packaging)
  install(TARGETS no_blas LIBRARY DESTINATION ${private}/llama NAMELINK_SKIP)
else()
  set_target_properties(tacet-engine PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

set(made ${CMAKE_BINARY_DIR}/packaging)
set(described ${made}/tacet.1.gz ${made}/tacet.bash ${made}/_tacet ${made}/tacet.fish)
file(GLOB descriptions packaging/describe.sh packaging/*.man packaging/complete.*)
add_custom_command(OUTPUT ${described}
  COMMAND ${CMAKE_SOURCE_DIR}/packaging/describe.sh $<TARGET_FILE:tacet> ${PROJECT_VERSION} ${made}
  DEPENDS tacet ${descriptions}
  COMMENT "Making the man page and the completions"
  VERBATIM)
file(GLOB web_lock web/package-lock.json)
add_custom_command(OUTPUT ${made}/copyright
  COMMAND ${CMAKE_SOURCE_DIR}/packaging/copyright.sh ${made}/copyright ${licences}
  DEPENDS packaging/copyright.sh LICENSE ${licences} ${web_lock}
  COMMENT "Gathering the licences"
  VERBATIM)
add_custom_target(packaging ALL DEPENDS ${described} ${made}/copyright)

install(FILES ${made}/tacet.1.gz DESTINATION share/man/man1)
install(FILES ${made}/tacet.bash RENAME tacet DESTINATION share/bash-completion/completions)
install(FILES ${made}/tacet.fish DESTINATION share/fish/vendor_completions.d)
install(FILES README.md CHANGELOG.md ${made}/copyright DESTINATION share/doc/tacet)
install(DIRECTORY docs DESTINATION share/doc/tacet)
install(CODE "set(made [[${made}]])")
install(SCRIPT cmake/install_at_prefix.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tacet authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "local LLM runtime that forgets, confines and accounts")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Chat, questions about documents, a coding agent and an HTTP API, on llama.cpp.
Models and parsers run confined, memory is wiped and read back, and a signed
ledger records what each model saw without its content.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap, ca-certificates, poppler-data, tesseract-ocr-eng")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS mesa-vulkan-drivers)
include(CPack)
