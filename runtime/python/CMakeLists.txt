# The Python package. pip builds it through pyproject.toml; in weft's own build it lies in build/python.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/weft)
Python_add_library(weft_python MODULE WITH_SOABI module.cpp tensor.cpp)
set_target_properties(weft_python PROPERTIES
  OUTPUT_NAME _runtime LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)
target_link_libraries(weft_python PRIVATE weft::runtime pybind11::headers)
target_include_directories(weft_python SYSTEM PRIVATE ${WEFT_INCLUDE_dlpack_dlpack_h})
target_compile_definitions(weft_python PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Workers outlive their contexts, so the module's code must too.
target_link_options(weft_python PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,-z,nodelete)

if(SKBUILD)
  install(TARGETS weft_python DESTINATION weft)
else()
  foreach(name IN ITEMS __init__.py _arrays.py _model.py _runtime.pyi py.typed)
    configure_file(weft/${name} ${package}/${name} COPYONLY)
  endforeach()
endif()
