// The source holds only numbers and names of our own: no text of the user's, and none of the data.
#include "runtime/cuda_source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/traced_grid.hpp"

namespace cuelbo::detail {
namespace {

using namespace kernels;

class LoopWriter {
 public:
  /// If there are `numbers`, the loop's lengths and places go there, and are read at run time.
  LoopWriter(const Loop& loop, std::vector<Index>* numbers)
      : loop_(loop), numbers_(numbers), count_(number(loop.count)) {
    for (const Instruction& step : loop.body) {
      ++id_;
      step.result == kNoName ? consume(step) : produce(step);
    }
  }

  [[nodiscard]] std::string text() const {
    // A scan falls to the first warp alone.
    const std::string position = loop_.order == Loop::Order::backward ? count_ + " - 1 - "
                                 : loop_.likelihood                   ? "frame.row_at"
                                                                      : "";
    return fmt::format(
        "{{\n{}{} run({}({}), {}); run.remain(); run.next()) {{\n{}"
        "for (Index at = run.first; at < run.end(); ++at) {{\n[[maybe_unused]] const Index i = "
        "{}(at);\n{}}}\n"
        "{}}}\n{}__syncthreads();\n}}\n",
        reads_ + before_,
        loop_.order == Loop::Order::any ? "for (Runs<kWarps>"
                                        : "if (threadIdx.x < kWarp) for (Runs<1>",
        loop_.likelihood ? "frame.visited" : "", count_, cuda::has_action(loop_, Action::add_term),
        begin_run_, position, body_, end_run_, after_);
  }

 private:
  std::string number(Index value) {
    if (numbers_ == nullptr) return std::to_string(value);
    reads_ += fmt::format("const Index n{0} = tile.numbers[{0}];\n", numbers_->size());
    numbers_->push_back(value);
    return fmt::format("n{}", numbers_->size() - 1);
  }

  std::string row_of(const Place& place) {
    const std::string base = number(place.base);
    if (place.table >= 0) return fmt::format("{} + b.index({} + i)", base, number(place.table));
    return base + (place.moves ? " + i" : "");
  }

  std::string declare_product(const Instruction& step) {
    const std::string matrix = number(step.matrix);
    before_ += fmt::format("Product<B, {}> p{}(b, {}, {});\n", step.depth, id_, matrix,
                           number(step.place.base));
    return fmt::format("p{}", id_);
  }

  void produce(const Instruction& step) {
    std::string& to = step.uniform ? before_ : body_;
    std::string value = "b.weight()";
    if (step.action == Action::compute) {
      std::array x = step.arguments;
      std::ranges::replace(x, kNoName, step.arguments[0]);
      const int op = static_cast<int>(step.op);
      const bool is_plain = step.op < Op::term;
      to += is_plain
                ? fmt::format("const auto y{} = apply<Op({})>(v{}, v{}, v{});\n", id_, op, x[0],
                              x[1], x[2])
                : fmt::format(
                      "const auto y{} = apply_kernel<Op({}), AnyKernel::At<{}>, Real>({{v{}}});\n",
                      id_, op, step.kernel.index(), fmt::join(x, ", v"));
      for (std::size_t i = 0; i < step.slopes.size(); ++i) {
        if (step.slopes[i] == kNoName) continue;
        to += fmt::format("const Real v{} = y{}.{};\n", step.slopes[i], id_,
                          is_plain ? "slope" : fmt::format("slopes[{}]", i));
      }
      value = fmt::format("y{}.value", id_);
    } else if (step.action == Action::product) {
      value = declare_product(step) + ".at(i)";
    } else if (step.action != Action::weight) {
      value = fmt::format("b.{}({})",
                          step.action == Action::datum   ? "datum"
                          : step.action == Action::value ? "value"
                                                         : "adjoint",
                          row_of(step.place));
    }
    to += fmt::format("[[maybe_unused]] const Real v{} = {};\n", step.result, value);
  }

  /// The name of the argument's sum over a run.
  std::string sum_over_run(Name x) {
    begin_run_ += fmt::format("Real s{} = 0;\n", id_);
    body_ += fmt::format("s{} += v{};\n", id_, x);
    return fmt::format("s{}", id_);
  }

  void consume(const Instruction& step) {
    const Name x = step.arguments[0];
    const bool has_row =
        step.action != Action::add_term && step.action != Action::add_product_adjoint;
    const std::string row = has_row ? row_of(step.place) : "";
    if (step.action == Action::store) {
      body_ += fmt::format("b.store({}, v{});\n", row, x);
    } else if (step.action == Action::store_sum) {
      before_ += "double sum = 0;\n";
      end_run_ += fmt::format("sum += {};\n", sum_over_run(x));
      after_ += fmt::format("b.store_sum({}, sum);\n", row);
    } else if (step.action == Action::store_max) {
      before_ += "Real peak = -kInfinity;\n";
      body_ += fmt::format("peak = at_least(peak, v{});\n", x);
      after_ += fmt::format("b.store_max({}, peak);\n", row);
    } else if (step.action == Action::add_term) {
      end_run_ +=
          fmt::format("b.{} += {};\n", loop_.likelihood ? "likelihood" : "prior", sum_over_run(x));
    } else if (step.action == Action::add_product_adjoint) {
      const std::string product = declare_product(step);
      body_ += fmt::format("{}.add_adjoint(i, v{});\n", product, x);
      end_run_ += product + ".end_run();\n";
    } else if (step.place.fixed()) {
      end_run_ += fmt::format("b.add_adjoint({}, {});\n", row, sum_over_run(x));
    } else {
      body_ += fmt::format("b.add_adjoint({}, v{});\n", row, x);
    }
  }

  const Loop& loop_;
  std::vector<Index>* numbers_;
  std::string reads_;
  std::string count_;
  int id_ = 0;
  std::string before_;
  std::string begin_run_;
  std::string body_;
  std::string end_run_;
  std::string after_;
};

std::string write_loops(const Program& program, std::vector<Index>* numbers = nullptr) {
  std::string loops;
  for (const Loop& loop : program.loops) loops += LoopWriter(loop, numbers).text();
  return loops;
}

std::string write_file(const Program& program, bool single_precision, Index warps, Index rows,
                       const std::string& kernels) {
  return fmt::format(R"(#include "cuda/traced_block.cuh"
namespace cuelbo::kernels::cuda {{
using Real = {};
constexpr int kWarps = {};
using B = Block<Real, kWarps, {}, {}>;
{}}}
)",
                     single_precision ? "float" : "double", warps, rows, program.differentiates,
                     kernels);
}

}  // namespace

std::string generate_kernels(const Program& program, bool single_precision) {
  const std::string kernels = fmt::format(R"(
extern "C" __global__ void __launch_bounds__(kWarps * kWarp) {}(const __grid_constant__ Frame frame) {{
B b(frame);
for (Index first = blockIdx.x * kWarp; first < frame.draws; first += gridDim.x * kWarp) {{
b.begin(first);
{}b.finish();
}}
}}
extern "C" __global__ void __launch_bounds__(kWarps * kWarp) {}(const __grid_constant__ Frame frame) {{
B::add_splits(frame);
}}
)",
                                          kTracedKernel, write_loops(program), kTracedSplitsKernel);
  return write_file(program, single_precision, cuda::TracedGrid(program).warps(),
                    cuda::TracedGrid::rows_of(program), kernels);
}

ProgramShape generate_shape(const Program& program) {
  std::vector<Index> numbers;
  const std::string kernel = fmt::format(R"(
extern "C" __global__ void __launch_bounds__(kWarp) {}(const __grid_constant__ FrameList list) {{
for (Index t = blockIdx.x; t < list.count; t += gridDim.x) {{
const FrameList::Tile tile = list.tiles[t];
const Frame& frame = *tile.frame;
B b(frame);
b.begin(tile.first);
{}b.finish();
}}
}}
)",
                                         kTracedKernel, write_loops(program, &numbers));
  return {write_file(program, /*single_precision=*/false, /*warps=*/1, /*rows=*/0, kernel),
          std::move(numbers)};
}

}  // namespace cuelbo::detail
