# The browser UI: Vite builds web/ and writes a C file that includes the result.
set(web ${CMAKE_SOURCE_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
file(GLOB web_settings CONFIGURE_DEPENDS ${web}/*.html ${web}/*.json ${web}/*.ts)
add_custom_command(OUTPUT ${CMAKE_BINARY_DIR}/web/assets.c
  COMMAND ${CMAKE_SOURCE_DIR}/scripts/web vite build --logLevel warn --emptyOutDir
    --outDir ${CMAKE_BINARY_DIR}/web
  DEPENDS ${web_sources} ${web_settings}
  COMMENT "Building the browser UI"
  VERBATIM)
target_sources(tacet_server PRIVATE ${CMAKE_BINARY_DIR}/web/assets.c)
