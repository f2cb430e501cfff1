#include "base/packed.hpp"

#include <bit>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

std::string pack_numbers(std::span<const double> numbers) {
  using namespace boost::archive::iterators;
  using Encoder = base64_from_binary<transform_width<const char*, 6, 8>>;
  const auto* bytes = reinterpret_cast<const char*>(numbers.data());
  return {Encoder(bytes), Encoder(bytes + numbers.size_bytes())};
}

std::vector<double> unpack_numbers(const std::string& text) {
  using namespace boost::archive::iterators;
  using Decoder = transform_width<binary_from_base64<const char*>, 8, 6>;
  std::vector<double> numbers(text.size() * 6 / 64);
  const std::size_t bytes = numbers.size() * sizeof(double);
  constexpr const char* kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if ((bytes * 8 + 5) / 6 != text.size() || text.find_first_not_of(kDigits) != std::string::npos)
    throw InputError("its packed numbers are damaged");
  std::copy_n(Decoder(text.data()), bytes, reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

}  // namespace cuelbo::detail
