weft_test(gpu-schedules SOURCES schedules_test.cpp LIBRARIES weft_test_support)
weft_test(gpu-programs SOURCES programs_test.cpp fusion_test.cpp narrow_copies_test.cpp LIBRARIES weft_test_support)
weft_test(gpu-device-tensors SOURCES device_tensors_test.cpp LIBRARIES weft_test_support)
weft_test(gpu-gpt SOURCES gpt_test.cpp LIBRARIES weft_test_support weft_bench_gpu_rows)
weft_test(gpu-model-costs SOURCES model_costs_test.cpp LIBRARIES weft_bench_gpu_rows)
weft_test(gpu-libraries SOURCES libraries_test.cpp LIBRARIES weft_test_support)
weft_test(gpu-fast-paths SOURCES attention_test.cpp matmul_test.cpp megakernel_test.cpp LIBRARIES weft_test_support)
weft_test(gpu-machine-code SOURCES machine_code_test.cpp LIBRARIES weft_test_support weft_bench_models)
target_include_directories(test-gpu-machine-code PRIVATE ${PROJECT_SOURCE_DIR}/runtime)

add_test(NAME gpu-oclgrind
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind $<TARGET_FILE:weft-cli> $<TARGET_FILE:test-gpu-schedules>)
add_test(NAME gpu-vendors COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/vendors $<TARGET_FILE:weft-cli> ${CMAKE_C_COMPILER})
set_tests_properties(gpu-oclgrind gpu-vendors PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(gpu-vendors PROPERTIES LABELS unsanitized)

weft_test(gpu-instructions SOURCES instructions_test.cpp LIBRARIES weft::codegen)
target_include_directories(test-gpu-instructions PRIVATE ${PROJECT_SOURCE_DIR}/codegen)
target_include_directories(test-gpu-instructions SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/codegen/generated)
