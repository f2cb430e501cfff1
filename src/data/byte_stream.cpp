#include "data/byte_stream.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <new>
#include <system_error>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;

[[noreturn]] void fail_to_read(const std::string& name) {
  const int cause = errno;
  throw InputError(fmt::format("cannot read {}: {}", name, std::generic_category().message(cause)));
}

}  // namespace

ByteStream::ByteStream(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()), chunk_(kChunkBytes) {
  const int descriptor =
      path == "-" ? dup(fileno(stdin)) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_read(name_);
  gzFile opened = gzdopen(descriptor, "rb");
  if (opened == nullptr) {
    close(descriptor);
    throw std::bad_alloc();
  }
  file_ = {opened, gzclose};
  struct stat status{};
  if (path != "-" && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
    stored_size_ = static_cast<std::size_t>(status.st_size);
}

std::string_view ByteStream::read() {
  const int count = gzread(file_.get(), chunk_.data(), kChunkBytes);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) fail_to_read(name_);
  if (error == Z_MEM_ERROR) throw std::bad_alloc();
  if (error != Z_OK) {
    throw InputError(fmt::format("cannot read {}: its gzip data are {}", name_,
                                 error == Z_BUF_ERROR ? "cut short" : "damaged"));
  }
  return {chunk_.data(), static_cast<std::size_t>(count)};
}

double ByteStream::share_read() const {
  if (stored_size_ == 0) return 0;
  return static_cast<double>(gzoffset(file_.get())) / static_cast<double>(stored_size_);
}

Decoder::Decoder(const std::string& encoding) {
  // Python writes latin-1 and utf_16_le for what iconv calls latin1 and utf16le.
  std::string joined = encoding;
  std::erase_if(joined, [](char c) { return c == '-' || c == '_'; });
  // To iconv, no name means the locale's encoding, and //IGNORE lets it drop bytes.
  const bool is_name = std::ranges::any_of(joined, is_ascii_letter) &&
                       joined.find_first_of("/,") == std::string::npos;
  for (const std::string& name : {encoding, joined}) {
    if (!is_name) break;
    iconv_t opened = iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<std::intptr_t>(opened) == -1) continue;
    converter_ = {opened, iconv_close};
    return;
  }
  throw InputError(fmt::format(
      "unknown encoding {}; give one that 'iconv -l' lists, such as windows-1252 or UTF-16",
      in_quotes(encoding)));
}

bool Decoder::append(std::string_view bytes, std::string& text) {
  constexpr std::size_t kMostBytesForOne = 12;  // In TSCII a byte can be four characters.
  pending_ += bytes;
  char* from = pending_.data();
  std::size_t left = pending_.size();
  std::size_t room = kMostBytesForOne * (left + 1);
  std::string decoded(room, '\0');
  char* to = decoded.data();
  const bool stopped =
      iconv(converter_.get(), bytes.empty() ? nullptr : &from, &left, &to, &room) == SIZE_MAX;
  const bool sound = bytes.empty() ? left == 0 : !stopped || errno == EINVAL;
  text.append(decoded.data(), to);
  pending_.erase(0, pending_.size() - left);
  return sound;
}

}  // namespace cuelbo::detail
