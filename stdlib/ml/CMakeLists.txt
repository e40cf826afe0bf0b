find_package(Eigen3 3.4 REQUIRED NO_MODULE)
include(trees/sources.cmake)

weft_library(ml
  SOURCES
    core/archive.cpp core/catalogue.cpp core/estimator.cpp core/row_function.cpp core/table.cpp
    core/class_weight.cpp core/loaded_weights.cpp core/validation.cpp
    cluster/agglomerative.cpp cluster/dbscan.cpp cluster/k_means.cpp cluster/mean_shift.cpp cluster/mixture.cpp
    compose/pipeline.cpp compose/step.cpp
    decomposition/fast_ica.cpp decomposition/pca.cpp decomposition/tsne.cpp
    evaluation/metrics.cpp evaluation/model_selection.cpp evaluation/silhouette.cpp
    numeric/blocks.cpp numeric/factorizations.cpp numeric/geometry.cpp numeric/lbfgs.cpp numeric/matrix.cpp
    numeric/neighbor_index.cpp numeric/statistics.cpp
    preprocessing/encoders.cpp preprocessing/numeric.cpp
    supervised/discriminant.cpp supervised/least_squares.cpp supervised/linear_classifiers.cpp
    supervised/naive_bayes.cpp supervised/neighbors.cpp
    ${tree_sources}
  PUBLIC weft::frontend weft::data)
target_include_directories(weft_ml PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include>)
# Only its headers are used, so the installed package does not ask for Eigen.
target_include_directories(weft_ml SYSTEM PRIVATE $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)
# Without optimisation, g++ cannot compile Eigen's prefetches after the pragmas in fmt's header.
set_source_files_properties(numeric/factorizations.cpp TARGET_DIRECTORY weft_ml PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
