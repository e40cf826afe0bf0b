include(GNUInstallDirs)

# weft_install(<target> <component> [<export>]): installs a target with the runtime or with the compiler. An export of its
# own lets the package leave it out where its libraries are missing.
function(weft_install target component)
  list(APPEND ARGN ${component})
  list(GET ARGN 0 export)
  if(WEFT_INSTALL)
    install(TARGETS ${target} EXPORT weft-${export} COMPONENT ${component}
      INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endfunction()

# weft_library(<name> [COMPONENT runtime] [EXPORT onnx] SOURCES ... [PUBLIC ...] [PRIVATE ...])
# Declares the layer in the current folder as weft::<name>, with its public headers in include/.
function(weft_library name)
  cmake_parse_arguments(ARG "" "COMPONENT;EXPORT" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(weft_${name} STATIC ${ARG_SOURCES})
  add_library(weft::${name} ALIAS weft_${name})
  set_target_properties(weft_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(weft_${name} PUBLIC cxx_std_20)
  target_include_directories(weft_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(weft_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(NOT ARG_COMPONENT)
    set(ARG_COMPONENT compiler)
  endif()
  weft_install(weft_${name} ${ARG_COMPONENT} ${ARG_EXPORT})
endfunction()
