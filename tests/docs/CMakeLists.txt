# Every C++ block of README.md and docs/ is compiled, and whole programs are run. extract.cmake has the rules.
include(extract.cmake)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../)
set(samples ${CMAKE_CURRENT_BINARY_DIR}/samples)
add_compile_options(-O0)

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${root}docs/*.md)
foreach(page IN LISTS pages ITEMS ${root}README.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  cmake_path(GET page STEM name)
  weft_extract_samples(${page} ${samples}/${name})
endforeach()

add_test(NAME docs-extract
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/extract -P ${CMAKE_CURRENT_SOURCE_DIR}/extract_test.cmake)

# Fragments are not linked, so the names that they take for granted need only be declared.
write_if_changed(${samples}/fragments.inc "${fragment_includes}${fragments}")
add_library(weft_doc_fragments OBJECT fragments.cpp)
target_link_libraries(weft_doc_fragments PRIVATE weft::weft weft::models)
target_include_directories(weft_doc_fragments PRIVATE ${samples} ${root}runtime/collective/mpi/include)  # mpi.h needs no MPI
target_compile_options(weft_doc_fragments PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable)

add_executable(test-readme ${samples}/README/xor.cpp)
target_link_libraries(test-readme PRIVATE weft::weft)
add_test(NAME readme COMMAND test-readme)
set_tests_properties(readme PROPERTIES ENVIRONMENT WEFT_CACHE_DIR= PASS_REGULAR_EXPRESSION "\\[0, 1, 1, 0\\]")

add_executable(test-custom-kernel-page ${samples}/custom-kernels/running_sum.cpp)
target_link_libraries(test-custom-kernel-page PRIVATE weft::weft)
add_test(NAME custom-kernel-page COMMAND test-custom-kernel-page)
set_tests_properties(custom-kernel-page PROPERTIES ENVIRONMENT WEFT_CACHE_DIR= PASS_REGULAR_EXPRESSION "2,  6, 12")

# The tutorial is built by its own CMakeLists.txt. weft's targets are here already, so the package that it finds is empty.
block()
  write_if_changed(${samples}/package/weft-config.cmake "")
  set(weft_DIR ${samples}/package)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tutorial)
  add_subdirectory(${samples}/tutorial tutorial)
endblock()
add_test(NAME tutorial COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay
  ${samples}/tutorial/transcript ${CMAKE_CURRENT_BINARY_DIR}/tutorial $<TARGET_FILE_DIR:weft::cli>)
set_tests_properties(tutorial PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=)

# No page may have a file that nothing above uses.
list(REMOVE_ITEM sample_files ${samples}/README/xor.cpp ${samples}/custom-kernels/running_sum.cpp
  ${samples}/tutorial/CMakeLists.txt ${samples}/tutorial/transcript)
get_property(programs DIRECTORY ${samples}/tutorial PROPERTY BUILDSYSTEM_TARGETS)
foreach(program IN LISTS programs)
  get_target_property(sources ${program} SOURCES)
  list(TRANSFORM sources PREPEND ${samples}/tutorial/)
  list(REMOVE_ITEM sample_files ${sources})
endforeach()
if(sample_files)
  message(FATAL_ERROR "No test builds or runs these samples: ${sample_files}")
endif()
