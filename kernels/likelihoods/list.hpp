// The likelihoods of cuelbo/likelihoods.def, as types.
#pragma once

#include "likelihood_files.hpp"
#include "likelihoods/terms.hpp"

namespace cuelbo::kernels {

template <int Place, class... Types>
struct TypeAt;
template <int Place, class First, class... Rest>
struct TypeAt<Place, First, Rest...> : TypeAt<Place - 1, Rest...> {};
template <class First, class... Rest>
struct TypeAt<0, First, Rest...> {
  using Type = First;
};

/// Names one of a list of types by a number that can be passed to a kernel.
template <class... Types>
class OneOf {
 public:
  template <class T>
  static constexpr bool kHas = (std::is_same_v<T, Types> || ...);

  template <int Place>
  using At = typename TypeAt<Place, Types...>::Type;

  OneOf() = default;
  CUELBO_INLINE constexpr explicit OneOf(int index) : index_(index) {}

  template <class T>
  static constexpr OneOf of() {
    static_assert(kHas<T>);
    int index = 0;
    static_cast<void>(((std::is_same_v<T, Types> || (++index, false)) || ...));
    return OneOf(index);
  }

  [[nodiscard]] constexpr int index() const { return index_; }

  /// Calls `f` with a value of the chosen type.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  template <class F>
  CUELBO_INLINE void visit(const F& f) const {
    int index = 0;
    ((index++ == index_ ? f(Types{}) : void()), ...);
  }

 private:
  int index_ = 0;
};

/// Adds to a OneOf each type that it does not have yet.
template <class Found, class... Rest>
struct Distinct {
  using Type = Found;
};
template <class... Found, class T, class... Rest>
struct Distinct<OneOf<Found...>, T, Rest...>
    : Distinct<std::conditional_t<OneOf<Found...>::template kHas<T>, OneOf<Found...>,
                                  OneOf<Found..., T>>,
               Rest...> {};

template <CompleteLikelihood... Listed>
struct LikelihoodList {
  using AnyKernel =
      typename Distinct<OneOf<>, KernelOf<Listed>..., TrialsKernelOf<Listed>...>::Type;

  static constexpr int most_extras() {
    int most = 0;
    ((most = most < kExtraCount<KernelOf<Listed>> ? kExtraCount<KernelOf<Listed>> : most), ...);
    return most;
  }
};

/// Likelihoods that share a kernel share its compiled code.
using AnyKernel = LikelihoodList<CUELBO_LIKELIHOOD_TYPES>::AnyKernel;
inline constexpr int kMostExtras = LikelihoodList<CUELBO_LIKELIHOOD_TYPES>::most_extras();

/// With room for any likelihood's extras.
template <class T>
using PerExtra = Array<T, kMostExtras>;

}  // namespace cuelbo::kernels
