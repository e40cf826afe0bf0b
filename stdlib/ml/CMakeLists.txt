find_package(Eigen3 3.4 REQUIRED NO_MODULE)
include(trees/sources.cmake)

weft_library(ml
  SOURCES
    core/archive.cpp core/catalogue.cpp core/estimator.cpp core/row_function.cpp core/table.cpp
    core/validation.cpp
    evaluation/metrics.cpp
    ${tree_sources}
  PUBLIC weft::frontend)
target_include_directories(weft_ml PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include>)
# Only its headers are used, so the installed package does not ask for Eigen.
target_include_directories(weft_ml SYSTEM PRIVATE $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)
