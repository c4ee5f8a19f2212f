#include <cordon/plugin.hpp>

#include "base/digest.hpp"

namespace {

struct PrintDigest {
  int operator()(cordon::plugin::Job& job) const {
    cordon::Sha256 hash;
    job.read_pieces([&](std::string_view piece) { hash.update(piece); });
    job.write(cordon::to_hex(hash.finish()) + '\n');
    return 0;
  }
};

}  // namespace

CORDON_PLUGIN_CLASS(PrintDigest);
