#include "base/digest.hpp"

#include <iterator>

#include <boost/algorithm/hex.hpp>

namespace cordon {

// OpenSSL's direct SHA-256 calls, since its EVP layer costs each process a millisecond of start-up.
Sha256::Sha256() { SHA256_Init(&context_); }

void Sha256::update(std::string_view bytes) { SHA256_Update(&context_, bytes.data(), bytes.size()); }

Digest Sha256::finish() {
  Digest digest;
  SHA256_Final(digest.data(), &context_);
  return digest;
}

Digest sha256(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finish();
}

std::string to_hex(const Digest& digest) {
  std::string text;
  boost::algorithm::hex_lower(digest.begin(), digest.end(), std::back_inserter(text));
  return text;
}

}  // namespace cordon
