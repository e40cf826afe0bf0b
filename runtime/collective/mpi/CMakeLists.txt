weft_library(mpi COMPONENT mpi SOURCES job.cpp ring.cpp transport.cpp PUBLIC weft::runtime PRIVATE MPI::MPI_CXX)
weft_share_header(weft_runtime weft_mpi)
