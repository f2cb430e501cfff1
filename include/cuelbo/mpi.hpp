// Link cuelbo::mpi. It is all in this header, so it works with whichever MPI the program uses.
#pragma once

#include <mpi.h>

#include <climits>
#include <cstdint>
#include <string>
#include <vector>

#include "cuelbo/error.hpp"
#include "cuelbo/sharing.hpp"

namespace cuelbo::mpi {

/// The processes of a communicator, which must outlive the result. Only the thread that calls the
/// library calls MPI, and only for collectives. The library has threads of its own, so start
/// MPI at MPI_THREAD_FUNNELED or above.
inline Cluster cluster(MPI_Comm communicator) {
  const auto check = [](int status) {
    if (status == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(status, text, &length);
    throw Error(std::string("MPI failed: ") + text);
  };
  Cluster made;
  check(MPI_Comm_rank(communicator, &made.rank));
  check(MPI_Comm_size(communicator, &made.size));
  made.all_gather = [communicator, check,
                     ranks = static_cast<std::size_t>(made.size)](const std::string& own) {
    const std::uint64_t length = own.size();
    std::vector<std::uint64_t> lengths(ranks);
    check(MPI_Allgather(&length, 1, MPI_UINT64_T, lengths.data(), 1, MPI_UINT64_T, communicator));
    std::vector<int> counts;
    std::vector<int> starts;
    std::uint64_t total = 0;
    for (const std::uint64_t each : lengths) {
      if (total + each > INT_MAX) throw Error("MPI cannot exchange more than 2 GiB at once");
      counts.push_back(static_cast<int>(each));
      starts.push_back(static_cast<int>(total));
      total += each;
    }
    std::string all(total, '\0');
    check(MPI_Allgatherv(own.data(), static_cast<int>(length), MPI_BYTE, all.data(), counts.data(),
                         starts.data(), MPI_BYTE, communicator));
    std::vector<std::string> parts(ranks);
    for (std::size_t rank = 0; rank < ranks; ++rank)
      parts[rank] = all.substr(static_cast<std::size_t>(starts[rank]), lengths[rank]);
    return parts;
  };
  return made;
}

}  // namespace cuelbo::mpi
