// Sweeps the Pima models across the ranks of an MPI program.
#include <cuelbo/cuelbo.hpp>
#include <cuelbo/mpi.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  if (provided < MPI_THREAD_FUNNELED) throw cuelbo::Error("this MPI allows no threads");
  if (argc != 2) throw cuelbo::InputError("usage: mpirun sweep_mpi PATH/TO/pima.csv");
  const cuelbo::Cluster cluster = cuelbo::mpi::cluster(MPI_COMM_WORLD);
  cuelbo::Context context({.threads = 1});
  const cuelbo::Sweep sweep = cuelbo::sweep_subsets(context, cuelbo::read_table(argv[1]),
                                                    {.call = "logistic(type ~ ., prior_scale=10)"},
                                                    {.sharing = {.cluster = cluster}});
  if (cluster.rank == 0) {
    std::cout << sweep.evaluated << " models on " << cluster.size
              << " ranks; the best has probability " << sweep.models[0].probability << '\n';
  }
  MPI_Finalize();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return MPI_Abort(MPI_COMM_WORLD, 1);  // or the other ranks would wait for this one
}
