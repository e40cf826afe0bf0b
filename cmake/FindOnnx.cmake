# Finds ONNX's protobuf classes, both to build weft and to link a program with the installed compiler.

# Since protobuf 22 only its own package knows which parts of Abseil it needs. Debian's protobuf 21 has no package.
find_package(Protobuf QUIET CONFIG)
if(NOT Protobuf_FOUND)
  find_package(Protobuf QUIET MODULE)
endif()
if(Protobuf_FOUND)
  find_package(ONNX QUIET CONFIG)
endif()

# Newer releases of ONNX put their targets in a namespace, and leave protobuf to the user.
foreach(weft_onnx_library IN ITEMS onnx onnx_proto)
  if(TARGET ONNX::${weft_onnx_library} AND NOT TARGET ${weft_onnx_library})
    add_library(${weft_onnx_library} INTERFACE IMPORTED)
    target_link_libraries(${weft_onnx_library} INTERFACE ONNX::${weft_onnx_library} protobuf::libprotobuf)
  endif()
endforeach()
