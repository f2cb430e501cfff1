// Preloaded, to stand for an MPI that was built without support for threads.
#include <mpi.h>

int MPI_Init_thread(int* argc, char*** argv, int /*required*/, int* provided) {
  return PMPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, provided);
}
