# Runs while installing: the parts that depend on the prefix.
set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")

# ln finds the way even where bin/ is itself a link.
file(MAKE_DIRECTORY "${root}/bin")
execute_process(COMMAND ln -sfr "${root}/lib/tacet/tacet" "${root}/bin/" COMMAND_ERROR_IS_FATAL ANY)

file(READ "${CMAKE_CURRENT_LIST_DIR}/../packaging/tacet.service" unit)
string(REPLACE "%" "%%" prefix "${CMAKE_INSTALL_PREFIX}")
string(REPLACE "%h/.local/bin/tacet" "\"${prefix}/bin/tacet\"" unit "${unit}")
file(WRITE "${root}/share/systemd/user/tacet.service" "${unit}")

# Debian's zsh does not look in /usr/share/zsh/site-functions.
set(zsh site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
  set(zsh vendor-completions)
endif()
file(INSTALL "${made}/_tacet" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh}")
