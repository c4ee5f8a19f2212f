#pragma once

#include <array>
#include <string>
#include <string_view>

#include <openssl/sha.h>

namespace cordon {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  Digest finish();

 private:
  SHA256_CTX context_{};
};

Digest sha256(std::string_view bytes);

// Lower-case hex, which is also the form of a file's id.
std::string to_hex(const Digest& digest);

}  // namespace cordon
