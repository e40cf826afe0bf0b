weft_test(random-graphs SOURCES builder.cpp random_graph_test.cpp steps.cpp LIBRARIES weft_test_support)
weft_test(bounded-graphs SOURCES bounded_graph_test.cpp bounded_steps.cpp LIBRARIES weft_test_support)
