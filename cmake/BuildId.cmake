# A script: writes OUTPUT, a header with a hash of the SOURCES that decide what code is generated.
set(hashes)
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 id "${hashes}")
file(WRITE ${OUTPUT} "#pragma once\n\ninline constexpr const char* build_id = \"${id}\";\n")
