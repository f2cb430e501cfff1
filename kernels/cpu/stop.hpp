// How long loops learn that the caller wants them to stop. They leave early, and the back end then
// throws, since nothing may be thrown out of a parallel region.
#pragma once

namespace cuelbo::kernels::cpu {

class StopSource {
 public:
  /// Any thread may ask. Once true, it stays so.
  virtual bool requested() noexcept = 0;

  /// The calling thread's, if it has one.
  static inline thread_local StopSource* current = nullptr;

 protected:
  ~StopSource() = default;
};

/// Make it on the calling thread, and give it to the others.
class StopToken {
 public:
  [[nodiscard]] bool requested() const { return source_ != nullptr && source_->requested(); }

 private:
  StopSource* source_ = StopSource::current;
};

}  // namespace cuelbo::kernels::cpu
