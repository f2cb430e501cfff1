#include "parallel/merged_programs.hpp"

#include <algorithm>
#include <cstring>

#include "cuda/traced_grid.hpp"

namespace cuelbo::detail {
namespace {

namespace tuning = kernels::cuda;

/// Host arrays that cross to the device in one copy. A pointer into it is set once it is there.
class Parcel {
 public:
  /// `pointer` must stay where it is until `send`.
  template <class T>
  void add(T*& pointer, Index count) {
    if (pointer == nullptr) return;
    const std::size_t bytes = to_size(count) * sizeof(T);
    parts_.push_back({static_cast<void*>(&pointer), pointer, bytes_.size(), bytes});
    bytes_.append(reinterpret_cast<const char*>(pointer), bytes);
    bytes_.resize(to_size(kernels::round_up(size_of(bytes_), sizeof(double))));
  }
  void add(kernels::Reals& reals, Index count) {
    if (!reals) return;
    add(reinterpret_cast<char*&>(reals.data), count * Index{sizeof(double)});
  }

  void send(Workspace& workspace) {
    on_device_ = workspace.copy_of<char>(bytes_);
    for (const Part& part : parts_) {
      const void* moved = on_device_ + part.offset;
      std::memcpy(part.pointer, static_cast<const void*>(&moved), sizeof moved);
    }
  }
  /// Into the arrays that were added.
  void bring_back(Backend& backend) {
    backend.download(bytes_.data(), on_device_, bytes_.size());
    for (const Part& part : parts_)
      bytes_.copy(static_cast<char*>(const_cast<void*>(part.host)), part.bytes, part.offset);
  }

 private:
  struct Part {
    void* pointer;
    const void* host;
    std::size_t offset;
    std::size_t bytes;
  };

  std::string bytes_;
  std::vector<Part> parts_;
  const char* on_device_ = nullptr;
};

void launch_together(Workspace& workspace, std::span<RunRequest*> requests) {
  Backend& backend = workspace.backend();
  workspace.reset();
  Parcel inputs;
  Parcel outputs;
  std::vector<kernels::Frame> frames(requests.size());
  std::vector<const Index*> numbers(requests.size());
  Index rows = 0;
  Index tile_count = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const ShapedProgram& shaped = requests[i]->shaped;
    kernels::Frame& f = frames[i] = requests[i]->frame;
    rows = std::max(rows, tuning::TracedGrid::rows_of(shaped.program));
    tile_count += kernels::ceil_div(f.draws, tuning::kWarp);
    inputs.add(numbers[i] = shaped.shape.numbers.data(), size_of(shaped.shape.numbers));
    inputs.add(f.centre, f.inputs);
    inputs.add(f.deviation.values, f.unknowns * f.deviation.stride);
    inputs.add(f.data, size_of(shaped.data));
    inputs.add(f.indices, size_of(shaped.indices));
    inputs.add(f.chosen, f.chosen_count);
    outputs.add(f.log_weights, f.draws);
    outputs.add(f.log_likelihoods, f.draws);
    outputs.add(f.gradient.values, f.unknowns * f.gradient.stride);
    outputs.add(f.tuned_gradient.values, (f.inputs - f.unknowns) * f.tuned_gradient.stride);
  }
  inputs.send(workspace);
  outputs.send(workspace);

  const Index slab =
      tuning::traced_slab_doubles(rows, 1, requests[0]->shaped.program.differentiates);
  const Index blocks = std::min({tile_count, backend.concurrency(),
                                 tuning::kTracedScratchBytes / Index{sizeof(double)} / slab + 1});
  auto* scratch = workspace.array<double>(blocks * slab);
  for (kernels::Frame& f : frames) {
    f.scratch = scratch;
    f.scratch_rows = rows;
  }
  const kernels::Frame* placed = workspace.copy_of<kernels::Frame>(frames);
  std::vector<kernels::FrameList::Tile> tiles;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    for (Index first = 0; first < frames[i].draws; first += tuning::kWarp)
      tiles.push_back({placed + i, numbers[i], first});
  }
  backend.run_together(requests[0]->shaped.shape.source,
                       {workspace.copy_of<kernels::FrameList::Tile>(tiles), tile_count, blocks});
  outputs.bring_back(backend);
}

}  // namespace

void run_programs(Session& session, std::span<RunRequest*> requests) {
  const Backend::Range range(session.backend(), "cuelbo batch");
  while (!requests.empty()) {
    const std::string& source = requests[0]->shaped.shape.source;
    const auto rest = std::ranges::partition(
        requests, [&](const RunRequest* own) { return own->shaped.shape.source == source; });
    launch_together(session.workspace(), requests.first(requests.size() - rest.size()));
    requests = requests.last(rest.size());
  }
}

}  // namespace cuelbo::detail
