// Exceptions thrown inside the shared library can be caught by their types outside it.
#include <cuelbo/cuelbo.hpp>
#include <typeinfo>

namespace {

template <class Caught, class Thrown = Caught, class Call>
bool caught_as(const Call& call) {
  try {
    call();
  } catch (const Caught& error) {
    return typeid(error) == typeid(Thrown);
  } catch (...) {
    return false;
  }
  return false;
}

}  // namespace

int main() {
  const auto refused = [] { cuelbo::make_banana_target(0, 1); };
  const auto cancelled = [] {
    cuelbo::Context context(
        {.device = cuelbo::Device::cpu, .progress = [](const cuelbo::Progress&) { return false; }});
    cuelbo::fit(context, cuelbo::make_banana_target(2, 1));
  };
  const bool all = caught_as<cuelbo::InputError>(refused) &&
                   caught_as<cuelbo::Error, cuelbo::InputError>(refused) &&
                   caught_as<cuelbo::Cancelled>(cancelled);
  return all ? 0 : 1;
}
