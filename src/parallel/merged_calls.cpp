#include "parallel/merged_calls.hpp"

#include <algorithm>

#include "parallel/failure.hpp"

namespace cuelbo::detail {
namespace {

/// A callback may make an array of its draws times its rows.
constexpr std::size_t kMostCalledDraws = 1 << 14;

void call_once(Session& session, std::span<CallRequest*> requests) {
  const Callback& callback = requests[0]->callback;
  const std::size_t dim = requests[0]->draws.dim;
  const bool has_gradient = requests[0]->draws.gradient != nullptr;
  std::vector<double> z;
  std::vector<Index> sets;
  for (const CallRequest* own : requests) {
    z.insert(z.end(), own->draws.z, own->draws.z + own->draws.count * dim);
    sets.insert(sets.end(), own->draws.count, own->draws.sets[0]);
  }
  // Whatever the callback leaves unset shows as a fault.
  std::vector<double> results(sets.size() + (has_gradient ? z.size() : 0), kernels::kNotANumber);
  Draws all{.count = sets.size(), .dim = dim, .z = z.data(), .log_density = results.data()};
  all.sets = sets.data();

  Backend& backend = session.backend();
  Workspace& workspace = session.workspace();
  const bool on_device = callback.memory == Memory::device;
  if (on_device) {
    workspace.reset();
    all.z = workspace.copy_of<double>(z);
    all.sets = workspace.copy_of<Index>(sets);
    all.log_density = workspace.copy_of<double>(results);
    all.stream = backend.stream();
    all.gpu = backend.gpu();
  }
  if (has_gradient) all.gradient = all.log_density + all.count;
  backend.lend([&] { callback.evaluate(all); });
  if (on_device) results = workspace.fetch(all.log_density, size_of(results));

  for (std::size_t first = 0; const CallRequest* own : requests) {
    const Draws& draws = own->draws;
    std::copy_n(&results[first], draws.count, draws.log_density);
    if (has_gradient)
      std::copy_n(&results[all.count + first * dim], draws.count * dim, draws.gradient);
    first += draws.count;
  }
}

/// Halves a call that throws, until the data sets at fault stand alone.
void call_or_halve(Session& session, std::span<CallRequest*> requests) {
  const auto call = [&] {
    try {
      call_once(session, requests);
    } catch (...) {
      if (requests.size() == 1) requests[0]->failure = std::current_exception();
      throw;
    }
  };
  if (!failure_of(call) || requests.size() == 1) return;
  call_or_halve(session, requests.first(requests.size() / 2));
  call_or_halve(session, requests.subspan(requests.size() / 2));
}

}  // namespace

void make_calls(Session& session, std::span<CallRequest*> requests) {
  const auto kind_of = [](const CallRequest* own) {
    return std::pair(reinterpret_cast<std::uintptr_t>(&own->callback),
                     own->draws.gradient != nullptr);
  };
  std::ranges::sort(requests, {}, [&](const CallRequest* own) {
    return std::pair(kind_of(own), own->draws.sets[0]);
  });
  while (!requests.empty()) {
    std::size_t count = 1;
    for (std::size_t draws = requests[0]->draws.count; count < requests.size(); ++count) {
      draws += requests[count]->draws.count;
      if (draws > kMostCalledDraws || kind_of(requests[count]) != kind_of(requests[0])) break;
    }
    call_or_halve(session, requests.first(count));
    requests = requests.subspan(count);
  }
}

}  // namespace cuelbo::detail
