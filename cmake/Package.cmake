# What `cmake --install` and `cpack` put together, in the components runtime, mpi, compiler and tools.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
set(WEFT_HAS_DATA OFF)
if(TARGET weft_data)
  set(WEFT_HAS_DATA ON)
  install(FILES stdlib/include/weft/data.h stdlib/include/weft/progress.h stdlib/include/weft/state.h
    stdlib/include/weft/tensorboard.h
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT runtime)
  install(DIRECTORY stdlib/include/weft/data DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT runtime)
endif()
if(TARGET weft_text)
  install(FILES stdlib/include/weft/text.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT runtime)
  install(DIRECTORY stdlib/include/weft/text DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT runtime)
endif()
if(TARGET weft_media)
  install(FILES stdlib/include/weft/media.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT runtime)
endif()
configure_file(cmake/weft-config.cmake.in weft-config.cmake @ONLY)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  cmake/CompileModel.cmake cmake/FindLlvm.cmake cmake/FindOnnx.cmake DESTINATION ${package_folder} COMPONENT runtime)
# weft/runtime/ is what the layers share among themselves.
install(DIRECTORY runtime/include/weft TYPE INCLUDE COMPONENT runtime REGEX "include/weft/runtime$" EXCLUDE)
install(EXPORT weft-runtime NAMESPACE weft:: DESTINATION ${package_folder} COMPONENT runtime)

if(TARGET weft_mpi)
  install(DIRECTORY runtime/collective/mpi/include/weft TYPE INCLUDE COMPONENT mpi)
  install(FILES cmake/FindOpenMpi.cmake DESTINATION ${package_folder} COMPONENT mpi)
  install(EXPORT weft-mpi NAMESPACE weft:: DESTINATION ${package_folder} COMPONENT mpi)
endif()

if(WEFT_COMPILER)
  install(DIRECTORY frontend/include/weft stdlib/include/weft TYPE INCLUDE COMPONENT compiler
    REGEX "include/weft/(data|text|(data|media|progress|state|tensorboard|text).h)$" EXCLUDE)
  install(FILES codegen/include/weft/compile_options.h codegen/include/weft/report.h
    codegen/include/weft/tuning_report.h
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT compiler)
  foreach(component IN ITEMS compiler tools)
    install(EXPORT weft-${component} NAMESPACE weft:: DESTINATION ${package_folder} COMPONENT ${component})
  endforeach()
  install(EXPORT weft-onnx NAMESPACE weft:: DESTINATION ${package_folder} COMPONENT compiler)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY OFF)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
