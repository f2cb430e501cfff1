// Takes a strip of draws through a program. Each instruction works on a tile of positions at once,
// which spreads the cost of deciding what it is.
#include "cpu/interpreter.hpp"

#include "cpu/products.hpp"

namespace CUELBO_SIMD_NAMESPACE {
namespace {

/// A tile's rows of one strip each. With a step of 0 they are all the same.
template <class Real>
struct Operand {
  const Real* cells;
  Index step;

  [[nodiscard]] CUELBO_INLINE Native<Real> at(Index row, Index draw) const {
    return load<Native<Real>>(cells + row * step + draw);
  }
};

template <class Real, Op op>
__attribute__((flatten)) void compute_tile(Operand<Real> a, Operand<Real> b, Operand<Real> c,
                                           Index rows, Real* results, Real* slopes) {
  using V = Native<Real>;
  for (Index row = 0; row < rows; ++row) {
    CUELBO_UNROLL
    for (Index p = 0; p < kStripPacks; ++p) {
      const Index draw = p * kLanes<V>;
      const Sloped<V> y = apply<op>(a.at(row, draw), b.at(row, draw), c.at(row, draw));
      store(results + row * kStripDraws<Real> + draw, y.value);
      if (op >= Op::square && slopes != nullptr)
        store(slopes + row * kStripDraws<Real> + draw, y.slope);
    }
  }
}

template <class Real, Op op, class K>
__attribute__((flatten)) void compute_kernel_tile(Array<Operand<Real>, kMostArguments> arguments,
                                                  Index rows, Real* results,
                                                  Array<Real*, kMostSlopes> slopes) {
  using V = Native<Real>;
  for (Index cell = 0; cell < rows * kStripDraws<Real>; cell += kLanes<V>) {
    Array<V, kMostArguments> x;
    CUELBO_UNROLL
    for (int i = 0; i < kMostArguments; ++i)
      x[i] = arguments[i].at(cell / kStripDraws<Real>, cell % kStripDraws<Real>);
    const KernelResult<V> y = apply_kernel<op, K>(x);
    store(results + cell, y.value);
    CUELBO_UNROLL
    for (int i = 0; i < kMostSlopes; ++i) {
      if (slopes[i] != nullptr) store(slopes[i] + cell, y.slopes[i]);
    }
  }
}

/// Adds up a tile of terms that have a divisor, with one logarithm for them all. Their Row is data,
/// and so the same in every lane.
template <class Real, class K>
__attribute__((flatten)) void add_term_tile(Operand<Real> d, Operand<Real> first,
                                            Operand<Real> second, Index rows, Real* slopes,
                                            double* sums) {
  static_assert(InterpreterLayout::kMostTileRows <= kMaxRunRows);
  using V = Native<Real>;
  Run<K, V> runs[kStripPacks];
  for (Index row = 0; row < rows; ++row) {
    const Row<Real> seen{first.cells[row * first.step], second.cells[row * second.step]};
    CUELBO_UNROLL
    for (Index p = 0; p < kStripPacks; ++p) {
      const V slope = runs[p].add(d.at(row, p * kLanes<V>), seen, {});
      if (slopes != nullptr) store(slopes + row * kStripDraws<Real> + p * kLanes<V>, slope);
    }
  }
  CUELBO_UNROLL
  for (Index p = 0; p < kStripPacks; ++p) add_to(sums + p * kLanes<V>, runs[p].value());
}

template <class Real, int... Ops>
constexpr auto tile_functions(std::integer_sequence<int, Ops...> /*ops*/) {
  return std::array{compute_tile<Real, static_cast<Op>(Ops)>...};
}

template <class Real>
class Strip {
 public:
  Strip(const Program& program, const InterpreterLayout& layout, const Frame& frame, char* scratch)
      : program_(program),
        frame_(frame),
        values_(reinterpret_cast<Real*>(scratch)),
        adjoints_(reinterpret_cast<double*>(scratch + layout.adjoints)),
        tiles_(reinterpret_cast<Real*>(scratch + layout.tiles)),
        matrix_(reinterpret_cast<Real*>(scratch + layout.matrix)),
        operands_(reinterpret_cast<Operand<Real>*>(scratch + layout.operands)) {}

  void run(Index first) {
    for_cells(frame_.inputs, [&](Index row, Index draw) {
      store(values_ + row * kDraws + draw, frame_.input<V>(row, first + draw));
    });
    if (program_.differentiates) fill_with(adjoints_, program_.rows, 0);
    fill_with(priors_, 1, 0);
    fill_with(likelihoods_, 1, 0);
    for (const Loop& loop : program_.loops) run_loop(loop);

    for_cells(program_.outputs, [&](Index row, Index draw) {
      frame_.outputs.set(row, first + draw,
                         load<V>(values_ + (program_.first_output + row) * kDraws + draw));
    });
    for (Index draw = 0; program_.outputs == 0 && draw < kDraws; ++draw) {
      frame_.add_density(first + draw, priors_[draw], likelihoods_[draw]);
    }
    for (Index row = 0; program_.differentiates && row < frame_.inputs; ++row) {
      narrow(frame_.gradient_row<Real>(row) + first, adjoints_ + row * kDraws);
    }
  }

 private:
  using V = Native<Real>;
  static constexpr Index kDraws = kStripDraws<Real>;

  template <class F>
  static CUELBO_INLINE void for_cells(Index rows, const F& f) {
    for (Index row = 0; row < rows; ++row) {
      for (Index draw = 0; draw < kDraws; draw += kLanes<V>) f(row, draw);
    }
  }
  static CUELBO_INLINE void fill_with(double* to, Index rows, double value) {
    for (Index i = 0; i < rows * kDraws; ++i) to[i] = value;
  }
  static CUELBO_INLINE void narrow(Real* __restrict to, const double* __restrict from) {
    for (Index draw = 0; draw < kDraws; ++draw) to[draw] = static_cast<Real>(from[draw]);
  }

  void run_loop(const Loop& loop) {
    loop_ = &loop;
    sampled_ = loop.likelihood && frame_.chosen != nullptr;
    tile_rows_ = at_least<Index>(
        at_most(InterpreterLayout::kTileBytes / (loop.slots * kDraws * Index{sizeof(Real)}),
                InterpreterLayout::kMostTileRows),
        1);
    if (loop.order != Loop::Order::any) tile_rows_ = 1;
    const Index count = sampled_ ? frame_.chosen_count : loop.count;
    for (Index done = 0; done < count; done += tile_rows_) {
      first_ = loop.order == Loop::Order::backward ? count - 1 - done : done;
      rows_ = at_most(count - done, tile_rows_);
      for (auto step = loop.body.begin(); step != loop.body.end(); ++step) {
        if (step->result == kNoName) {
          consume(*step);
        } else if (add_terms_at_once(*step, step[1])) {
          ++step;
        } else {
          produce(*step);
        }
      }
    }
  }

  [[nodiscard]] double* term_sums() { return loop_->likelihood ? likelihoods_ : priors_; }

  /// Does both steps, if one computes terms with a divisor and the next adds them up.
  bool add_terms_at_once(const Instruction& step, const Instruction& next) {
    if (step.op != Op::term || step.uniform || next.action != Action::add_term) return false;
    bool added = false;
    step.kernel.visit([&]<class K>(K /*chosen*/) {
      if constexpr (kHasDivisor<K>) {
        const auto& x = step.arguments;
        add_term_tile<Real, K>(operands_[x[0]], operands_[x[1]], operands_[x[2]], rows_,
                               step.slopes[0] == kNoName ? nullptr : claim(step.slopes[0], false),
                               term_sums());
        added = true;
      }
    });
    return added;
  }

  /// The place's row for a row of this tile.
  [[nodiscard]] CUELBO_INLINE Index locate(const Place& place, Index row) const {
    const Index i = sampled_ ? frame_.chosen[first_ + row] : first_ + row;
    return place.base + (place.moves ? i : place.table < 0 ? 0 : frame_.indices[place.table + i]);
  }

  Real* claim(Name name, bool uniform) {
    Real* tile = tiles_ + loop_->slot_of[static_cast<std::size_t>(name)] * tile_rows_ * kDraws;
    operands_[name] = {tile, uniform ? 0 : kDraws};
    return tile;
  }

  /// This tile's rows of the instruction's matrix, next to each other.
  const Real* matrix_rows(const Instruction& step) {
    const Real* all = frame_.data.as<Real>() + step.matrix;
    if (!sampled_) return all + first_ * step.depth;
    for (Index row = 0; row < rows_; ++row) {
      std::memcpy(matrix_ + row * step.depth, all + frame_.chosen[first_ + row] * step.depth,
                  static_cast<std::size_t>(step.depth) * sizeof(Real));
    }
    return matrix_;
  }

  void compute(const Instruction& step, Index rows, Real* out) {
    static constexpr auto kCompute =
        tile_functions<Real>(std::make_integer_sequence<int, kOpCount>());
    Array<Operand<Real>, kMostArguments> x;
    for (int i = 0; const Name name : step.arguments)
      x[i++] = operands_[name == kNoName ? step.arguments[0] : name];
    Array<Real*, kMostSlopes> slopes;
    for (int i = 0; const Name name : step.slopes)
      slopes[i++] = name == kNoName ? nullptr : claim(name, step.uniform);
    if (step.op < Op::term)
      return kCompute[static_cast<std::size_t>(step.op)](x[0], x[1], x[2], rows, out, slopes[0]);
    step.kernel.visit([&]<class K>(K /*chosen*/) {
      (step.op == Op::term ? compute_kernel_tile<Real, Op::term, K>
                           : compute_kernel_tile<Real, Op::normaliser, K>)(x, rows, out, slopes);
    });
  }

  void produce(const Instruction& step) {
    const Place place = step.place;
    const Index rows = step.uniform ? 1 : rows_;
    Real* out = claim(step.result, step.uniform);
    const auto set = [&](const auto& f) {
      for_cells(rows,
                [&](Index row, Index draw) { store(out + row * kDraws + draw, f(row, draw)); });
    };
    if (step.action == Action::compute) {
      compute(step, rows, out);
    } else if (step.action == Action::datum && !sampled_) {
      const Real* data = frame_.data.as<Real>() + locate(place, 0);
      set([data](Index row, Index) { return splat<V>(data[row]); });
    } else if (step.action == Action::datum) {
      set([&](Index row, Index) { return splat<V>(frame_.data.as<Real>()[locate(place, row)]); });
    } else if (step.action == Action::value && (step.uniform || (place.moves && !sampled_))) {
      operands_[step.result].cells = values_ + locate(place, 0) * kDraws;
    } else if (step.action == Action::value) {
      set([&](Index row, Index draw) {
        return load<V>(values_ + locate(place, row) * kDraws + draw);
      });
    } else if (step.action == Action::adjoint) {
      for (Index row = 0; row < rows; ++row)
        narrow(out + row * kDraws, adjoints_ + locate(place, row) * kDraws);
    } else if (step.action == Action::weight) {
      set([&](Index, Index) { return splat<V>(frame_.weight * frame_.row_weight); });
    } else {
      // It fetches the next tile's rows meanwhile, as each strip reads the whole matrix.
      const Real* matrix = matrix_rows(step);
      store_product<Real, true>({matrix, step.depth, 1, values_ + place.base * kDraws, kDraws,
                                 step.depth, false, matrix + rows * step.depth, kBlockRows},
                                rows, out, kDraws);
    }
  }

  void consume(const Instruction& step) {
    const Place place = step.place;
    const Operand<Real> x = operands_[step.arguments[0]];
    Real* stored = values_ + place.base * kDraws;
    if (step.action == Action::store) {
      for_cells(rows_, [&](Index row, Index draw) {
        store(values_ + locate(place, row) * kDraws + draw, x.at(row, draw));
      });
    } else if (step.action == Action::store_sum) {
      if (first_ == 0) fill_with(sums_, 1, 0);
      add_tile(x, sums_);
      narrow(stored, sums_);
    } else if (step.action == Action::store_max) {
      for_cells(rows_, [&](Index row, Index draw) {
        store(stored + draw, first_ + row == 0 ? x.at(0, draw)
                                               : at_least(load<V>(stored + draw), x.at(row, draw)));
      });
    } else if (step.action == Action::add_term) {
      add_tile(x, term_sums());
    } else if (step.action == Action::add_product_adjoint) {
      add_product<Real>({matrix_rows(step), 1, step.depth, x.cells, x.step, rows_}, step.depth,
                        adjoints_ + place.base * kDraws, kDraws);
    } else if (place.fixed()) {
      add_tile(x, adjoints_ + place.base * kDraws);
    } else {
      for_cells(rows_, [&](Index row, Index draw) {
        add_to(adjoints_ + locate(place, row) * kDraws + draw, x.at(row, draw));
      });
    }
  }

  void add_tile(Operand<Real> x, double* sums) const {
    V left{};
    V right{};
    for (Index row = 0; row < rows_; ++row) {
      left += x.at(row, 0);
      right += x.at(row, kLanes<V>);
    }
    add_to(sums, left);
    add_to(sums + kLanes<V>, right);
  }

  const Program& program_;
  const Frame& frame_;
  Real* values_;
  double* adjoints_;
  Real* tiles_;
  Real* matrix_;
  Operand<Real>* operands_;
  double priors_[kDraws]{};
  double likelihoods_[kDraws]{};
  double sums_[kDraws]{};

  const Loop* loop_ = nullptr;
  bool sampled_ = false;
  Index tile_rows_ = 0;
  Index first_ = 0;  ///< The tile's first position,
  Index rows_ = 0;   ///< and how many it has.
};

/// Draws share nothing, so the bits do not depend on who takes which.
template <class Real>
void interpret(const Program& program, const InterpreterLayout& layout, const Frame& frame,
               int workers) {
  const Index strips = ceil_div(frame.draws, kStripDraws<Real>);
  const auto tasks = at_most<Index>(workers, strips);
  Index work = 0;
  for (const Loop& loop : program.loops)
    work += (loop.count + 8) * static_cast<Index>(loop.body.size());
  const bool is_long = work > 1 << 16;
  const StopToken stop;
  for_each_task(workers, tasks, work * frame.draws / 8, [&](Index task) {
    Strip<Real> strip(program, layout, frame,
                      static_cast<char*>(frame.scratch) + task * layout.bytes);
    for (Index i = task * strips / tasks; i < (task + 1) * strips / tasks; ++i) {
      if (is_long && stop.requested()) return;
      strip.run(i * kStripDraws<Real>);
    }
  });
}

}  // namespace
}  // namespace CUELBO_SIMD_NAMESPACE

namespace cuelbo::kernels::cpu {

template <int Bytes>
void Interpreter<Bytes>::run(const Program& program, const InterpreterLayout& layout,
                             const Frame& frame, bool single_precision, int workers) {
  namespace simd = ::CUELBO_SIMD_NAMESPACE;
  (single_precision ? simd::interpret<float> : simd::interpret<double>)(program, layout, frame,
                                                                        workers);
}

template struct Interpreter<CUELBO_PACK_BYTES>;

}  // namespace cuelbo::kernels::cpu
