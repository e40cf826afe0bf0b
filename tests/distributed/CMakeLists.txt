weft_test(exchanges SOURCES exchanges_test.cpp LIBRARIES weft::weft)

if(NOT TARGET weft::mpi OR NOT MPIEXEC_EXECUTABLE)
  add_test(NAME mpi COMMAND ${CMAKE_COMMAND} -E echo "skipped: there is no Open MPI")
  set_tests_properties(mpi PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

set(launcher ${PROJECT_SOURCE_DIR}/tools/mpirun-local)

# Every rank runs these test cases.
add_executable(test-ranks ranks_main.cpp collectives_test.cpp divergence_test.cpp nccl_test.cpp training_test.cpp)
target_link_libraries(test-ranks PRIVATE weft_test_support weft::mpi)
weft_share_header(weft_test_headers test-ranks)
add_test(NAME mpi-2-ranks COMMAND ${launcher} 2 $<TARGET_FILE:test-ranks> --test-suite-exclude=gpu,nccl)
add_test(NAME mpi-3-ranks COMMAND ${launcher} --tcp 3 $<TARGET_FILE:test-ranks> --test-suite-exclude=gpu,nccl,slow)
add_test(NAME mpi-4-ranks COMMAND ${launcher} 4 $<TARGET_FILE:test-ranks> --test-suite-exclude=gpu,nccl,slow)
add_test(NAME mpi-gpu COMMAND ${launcher} 2 $<TARGET_FILE:test-ranks> --test-suite=gpu)
set(nccl_tests mpi-nccl-2-ranks mpi-nccl-3-ranks mpi-nccl-4-ranks)
add_test(NAME mpi-nccl-2-ranks COMMAND ${launcher} 2 $<TARGET_FILE:test-ranks> --test-suite=nccl)
foreach(ranks 3 4)
  add_test(NAME mpi-nccl-${ranks}-ranks
    COMMAND ${launcher} ${ranks} $<TARGET_FILE:test-ranks> "--test-case=ranks train through NCCL*,each collective gives*")
endforeach()
set_tests_properties(mpi-gpu ${nccl_tests} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no GPU.*Status: SUCCESS!\n$")

# These start jobs of their own, and watch them end.
add_executable(test-job job_main.cpp)
target_link_libraries(test-job PRIVATE weft::weft weft::mpi MPI::MPI_CXX weft_cuda_stand_in)
target_include_directories(test-job PRIVATE ${PROJECT_SOURCE_DIR}/tests)
weft_share_header(weft_example_common test-job)
weft_test(mpi-jobs SOURCES jobs_test.cpp LIBRARIES weft::runtime weft_cuda_stand_in)
target_compile_definitions(test-mpi-jobs PRIVATE
  WEFT_MPIRUN="${launcher}" WEFT_JOB="$<TARGET_FILE:test-job>" WEFT_RESNET="$<TARGET_FILE:resnet18>")
add_dependencies(test-mpi-jobs test-job resnet18)

# Open MPI leaks in modules that it unloads, which no suppression can name.
set_tests_properties(mpi-2-ranks mpi-3-ranks mpi-4-ranks mpi-gpu ${nccl_tests} mpi-jobs PROPERTIES
  ENVIRONMENT WEFT_CACHE_DIR= PROCESSORS 2 TIMEOUT 600
  ENVIRONMENT_MODIFICATION ASAN_OPTIONS=string_append::detect_leaks=0)
