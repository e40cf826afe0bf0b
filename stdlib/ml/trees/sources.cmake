set(tree_sources trees/catalogue.cpp)
