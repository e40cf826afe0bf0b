# Finds ONNX's protobuf classes, both to build weft and to link a program with the installed compiler.
find_package(Protobuf QUIET)
if(Protobuf_FOUND)
  find_package(ONNX QUIET CONFIG)
endif()
